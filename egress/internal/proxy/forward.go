package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"
)

// dropHopHeaders removes what concerns one connection, and not the message.
func dropHopHeaders(h http.Header) {
	for _, list := range h["Connection"] {
		for name := range strings.SplitSeq(list, ",") {
			h.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range []string{"Connection", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade", "Http2-Settings", "Expect"} {
		h.Del(name)
	}
}

// wantsWebSocket is the one upgrade that passes. After any other, such as h2c,
// the guest could send requests that nobody has judged.
func (f *flight) wantsWebSocket() bool {
	return strings.EqualFold(f.in.Header.Get("Upgrade"), "websocket") && httpguts.HeaderValuesContainsToken(f.in.Header["Connection"], "upgrade")
}

// forward sends the request, and passes on the answer. It returns an error only if there is none.
func (f *flight) forward() error {
	out, socket := f.out, f.wantsWebSocket()
	if socket {
		if f.conceal || f.key != "" || f.record.ToolSource {
			return refuse("protocol", "a WebSocket cannot go to a tool source or to a host with a brokered secret, or be recorded")
		}
		out.Header.Set("Connection", "Upgrade")
		out.Header.Set("Upgrade", "websocket")
	}
	if _, ok := out.Header["User-Agent"]; !ok {
		out.Header.Set("User-Agent", "") // or net/http would add its own
	}
	out.Close, out.Trailer = false, nil
	// A server may answer while the guest is still sending.
	_ = http.NewResponseController(f.w).EnableFullDuplex() // HTTP/1 always can
	resp, err := f.p.transport.RoundTrip(out.WithContext(httptrace.WithClientTrace(out.Context(), &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			if addr, ok := info.Conn.RemoteAddr().(*net.TCPAddr); ok {
				f.record.Address = addr.AddrPort().Addr().Unmap()
			}
		},
	})))
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &Refusal{Code: "certificate", Reason: "the server's certificate is not trusted: " + bad.Err.Error(), status: http.StatusBadGateway}
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()

	if resp.StatusCode == http.StatusSwitchingProtocols {
		far, ok := resp.Body.(io.ReadWriteCloser)
		if !socket || !ok || !strings.EqualFold(resp.Header.Get("Upgrade"), "websocket") {
			return errors.New("the server switched to a protocol that was not asked for")
		}
		return f.splice(resp, far)
	}
	if resp.StatusCode < http.StatusOK {
		return fmt.Errorf("the server sent the status %d", resp.StatusCode)
	}
	dropHopHeaders(resp.Header)
	var body io.Reader = resp.Body
	if f.conceal || f.key != "" {
		if body, err = legible(resp); err != nil {
			return err
		}
	}
	if f.key != "" {
		body = f.recordAnswer(resp, body)
	}
	if f.conceal {
		resp.Header, body = redactHeader(f.terms.Conceal, resp.Header), f.terms.Conceal.Reader(body)
	}
	f.answer(resp.StatusCode, resp.Header, body)
	return nil
}

// answer reports the request as allowed, and streams the answer to the guest.
func (f *flight) answer(status int, header http.Header, body io.Reader) {
	f.record.Verdict, f.record.Status = Allowed, status
	f.p.report(f.terms, f.record)
	// Without these, net/http would make up what the server left out.
	f.w.Header()["Content-Type"], f.w.Header()["Date"] = nil, nil
	maps.Copy(f.w.Header(), header)
	f.w.WriteHeader(status)
	w := flusher{f.w}
	if header.Get("Content-Length") == "" && f.key == "" {
		_, _ = w.Write(nil) // the first event of a stream may be long in coming
	}
	if _, err := io.Copy(w, body); err != nil {
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			f.record.Verdict, f.record.Code, f.record.Line, f.record.Reason = Blocked, refusal.Code, refusal.Line, refusal.Reason
			f.p.report(f.terms, f.record)
		}
		panic(http.ErrAbortHandler) // so that half an answer cannot pass for a whole one
	}
}

type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (n int, err error) {
	if len(p) > 0 {
		n, err = f.w.Write(p)
	}
	return n, errors.Join(err, http.NewResponseController(f.w).Flush())
}

// splice joins the guest to a server that has agreed to a WebSocket.
func (f *flight) splice(resp *http.Response, far io.ReadWriteCloser) error {
	near, buffered, err := http.NewResponseController(f.w).Hijack()
	if err != nil {
		return err
	}
	f.record.Verdict, f.record.Status = Allowed, resp.StatusCode
	f.p.report(f.terms, f.record)
	end := func() { near.Close(); far.Close() }
	defer context.AfterFunc(f.out.Context(), end)()
	head := *resp
	head.Body = nil
	var ways sync.WaitGroup
	if head.Write(near) == nil {
		ways.Go(func() { _, _ = io.Copy(far, buffered); end() })
		_, _ = io.Copy(near, far)
	}
	end()
	ways.Wait()
	return nil
}
