package proxyport

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"engage/engagement"
	"engage/internal/forward"
)

// An httpSide is an HTTP server, and the listener from which it takes the connections that are not SOCKS.
type httpSide struct {
	Proxy
	ctx   context.Context
	addr  net.Addr
	conns chan net.Conn
	plain *httputil.ReverseProxy
}

func (p Proxy) startHTTP(ctx context.Context, addr net.Addr) *httpSide {
	quiet := log.New(io.Discard, "", 0) // it would quote a target
	h := &httpSide{Proxy: p, ctx: ctx, addr: addr, conns: make(chan net.Conn)}
	h.plain = &httputil.ReverseProxy{
		Transport:     &http.Transport{DialContext: h.dial, DisableCompression: true, MaxIdleConnsPerHost: 8, IdleConnTimeout: 30 * time.Second},
		FlushInterval: -1, ErrorLog: quiet, ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { refuse(w, err) },
		// A tester's odd query and forwarding headers are part of the test.
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, ok := r.In.Header[name]; ok {
					r.Out.Header[name] = values
				}
			}
		},
	}
	server := &http.Server{Handler: h, ReadHeaderTimeout: patience, ErrorLog: quiet, BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() { _ = server.Serve(h) }() // until ctx ends
	return h
}

// serve returns when the server has done with the connection.
func (h *httpSide) serve(c *peeked) {
	select {
	case h.conns <- c:
		<-c.closed
	case <-h.ctx.Done():
	}
}

func (h *httpSide) Accept() (net.Conn, error) {
	select {
	case c := <-h.conns:
		return c, nil
	case <-h.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (h *httpSide) Close() error   { return nil }
func (h *httpSide) Addr() net.Addr { return h.addr }

func (h *httpSide) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	user, password, _ := (&http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}).BasicAuth()
	switch {
	// A web page can have the browser ask this port for a path, but never for another host.
	case r.Method != http.MethodConnect && (r.URL.Scheme != "http" || r.URL.Host == ""):
		http.Error(w, "This is engage's proxy. Set it as the browser's HTTP or SOCKS5 proxy.", http.StatusBadRequest)
	case !h.admits(user, password):
		w.Header().Set("Proxy-Authenticate", `Basic realm="engage"`)
		http.Error(w, "Give the user name and the password that engage printed.", http.StatusProxyAuthRequired)
	case r.Method == http.MethodConnect:
		h.tunnel(w, r.Host)
	default:
		w.Header()["Content-Type"], w.Header()["Date"] = nil, nil // or net/http would make up what the target left out
		h.plain.ServeHTTP(w, r)
	}
}

func (h *httpSide) tunnel(w http.ResponseWriter, address string) {
	far, err := h.Dial(h.ctx, address)
	if err != nil {
		refuse(w, err)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	if _, err := io.WriteString(near, "HTTP/1.1 200 Connected\r\n\r\n"); err == nil {
		forward.Join(struct {
			io.Reader
			io.Writer
		}{buffered.Reader, near}, far)
	}
}

// dial gives net/http the net.Conn that it wants.
func (h *httpSide) dial(_ context.Context, _, address string) (net.Conn, error) {
	far, err := h.Dial(h.ctx, address)
	if err != nil {
		return nil, err
	}
	ours, theirs := net.Pipe()
	go func() {
		defer ours.Close()
		forward.Join(ours, far)
	}()
	return theirs, nil
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if engagement.CodeOf(err) == engagement.CodeForbidden {
		status = http.StatusForbidden
	}
	http.Error(w, "engage: "+err.Error(), status)
}
