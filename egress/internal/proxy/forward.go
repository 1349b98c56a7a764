package proxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"

	"golang.org/x/net/http/httpguts"

	"engage/egress/internal/exchange"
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

// forward sends the request, and passes on the answer. It returns an error only if there is none.
func (f *flight) forward() error {
	out, socket := f.out, f.wantsWebSocket()
	if socket {
		if f.key != "" || f.record.ToolSource {
			return refuse("protocol", "a WebSocket cannot go to a tool source, or be recorded")
		}
		out.Header.Set("Connection", "Upgrade")
		out.Header.Set("Upgrade", "websocket")
	}
	if _, ok := out.Header["User-Agent"]; !ok {
		out.Header.Set("User-Agent", "") // or net/http would add its own
	}
	out.Close, out.Trailer = false, nil
	if f.in.ProtoMajor > 1 && httpguts.HeaderValuesContainsToken(f.in.Header["Te"], "trailers") {
		out.Header.Set("Te", "trailers") // gRPC's servers insist
	}
	// A server may answer while the guest is still sending.
	_ = http.NewResponseController(f.w).EnableFullDuplex() // HTTP/1 always can, and HTTP/2 always does
	resp, err := f.transport().RoundTrip(out.WithContext(httptrace.WithClientTrace(out.Context(), &httptrace.ClientTrace{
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
	f.answer(resp, body)
	return nil
}

// transport speaks to the server as the guest spoke to the proxy. In TLS it falls back to HTTP/1.
func (f *flight) transport() *http.Transport {
	switch {
	case f.in.ProtoMajor == 1:
		return f.p.http1
	case f.record.TLS:
		return f.p.http2
	}
	return f.p.plainHTTP2
}

// answer streams an answer to the guest, and reports the request as allowed.
func (f *flight) answer(resp *http.Response, body io.Reader) {
	f.record.Verdict, f.record.Status = exchange.Allowed, resp.StatusCode
	empty := resp.ContentLength == 0 || f.in.Method == http.MethodHead
	body, report := f.noteAnswer(resp, body)
	defer report()
	// Without these, net/http would make up what the server left out.
	f.w.Header()["Content-Type"], f.w.Header()["Date"] = nil, nil
	maps.Copy(f.w.Header(), resp.Header)
	f.w.WriteHeader(resp.StatusCode)
	w := flusher{f.w}
	if resp.Header.Get("Content-Length") == "" && f.key == "" && !empty {
		_, _ = w.Write(nil) // the first event of a stream may be long in coming
	}
	if _, err := io.Copy(w, body); err != nil {
		report()
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			f.record.Verdict, f.record.Code, f.record.Line, f.record.Reason = exchange.Blocked, refusal.Code, refusal.Line, refusal.Reason
			f.p.report(f.terms, f.record)
		}
		panic(http.ErrAbortHandler) // so that half an answer cannot pass for a whole one
	}
	for name, values := range redactHeader(f.terms.Conceal, resp.Trailer) { // gRPC has its status there
		f.w.Header()[http.TrailerPrefix+name] = values
	}
}

type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (n int, err error) {
	if len(p) > 0 {
		n, err = f.w.Write(p)
	}
	return n, errors.Join(err, http.NewResponseController(f.w).Flush())
}
