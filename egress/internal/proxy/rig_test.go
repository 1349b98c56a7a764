package proxy

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"engage/egress/internal/exchange"
	"engage/egress/internal/leaf"
	"engage/scope"
)

const token, placeholder = "tok-5f1e9c7a", "the-placeholder"

// hide redacts the token.
type hide struct{}

func (hide) Text(text string) string {
	return strings.ReplaceAll(text, token, strings.Repeat("*", len(token)))
}

func (h hide) Reader(r io.Reader) io.Reader {
	all, _ := io.ReadAll(r)
	return strings.NewReader(h.Text(string(all)))
}

func newCA(t *testing.T) (*tls.Certificate, *x509.CertPool) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	ca := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign, NotAfter: time.Now().Add(time.Hour)}
	ca.Subject.CommonName = rand.Text()
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	must(t, err)
	ca, err = x509.ParseCertificate(der)
	must(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(ca)
	return &tls.Certificate{Leaf: ca, PrivateKey: key}, pool
}

// A rig is a proxy on loopback. Behind it, one server has every name.
type rig struct {
	*Proxy
	t       *testing.T
	terms   Terms
	trusted *x509.CertPool

	mu      sync.Mutex
	handler http.HandlerFunc
	arrived []*http.Request
	records []exchange.Request
}

const testScope = `name: test
authorization: {reference: T-1}
targets:
  - {host: shop.example.com, shared: true}
  - {host: untrusted.example.com, shared: true}
  - {host: api.example.com, methods: [GET, POST], paths: [/v2/]}
  - {host: slow.example.com, requests_per_second: 0.01}
tool_sources: [packages.example.org]
services: [model.example.net]
`

func newRig(t *testing.T, change func(*Terms)) *rig {
	sc, err := scope.Parse([]byte(testScope))
	must(t, err)
	r := &rig{t: t, handler: func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "hello") }}
	handler := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		r.arrived = append(r.arrived, req)
		handle := r.handler
		r.mu.Unlock()
		handle(w, req)
	})
	siteCA, roots := newCA(t)
	strangerCA, _ := newCA(t)
	plain, secure := httptest.NewUnstartedServer(handler), httptest.NewUnstartedServer(handler)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if hello.ServerName == "untrusted.example.com" {
			return new(leaf.Cache).Issue(strangerCA, hello.ServerName)
		}
		return new(leaf.Cache).Issue(siteCA, hello.ServerName)
	}}
	secure.EnableHTTP2, secure.TLS.NextProtos = true, []string{"h2", "http/1.1"}
	plain.Config.Protocols = protocols((*http.Protocols).SetHTTP1, (*http.Protocols).SetUnencryptedHTTP2)
	plain.Start()
	secure.StartTLS()
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)

	r.terms = Terms{Revision: 1, Scope: sc, Meters: new(Meters), Settings: Settings{Roots: roots, Share: 1, Conceal: hide{}, Redact: hide{}}}
	r.terms.Authority, r.trusted = newCA(t)
	r.terms.Meters.Allow(1, 1<<30, 1<<30)
	if change != nil {
		change(&r.terms)
	}
	r.Proxy = New(Config{
		Dial: func(ctx context.Context, _ string, port uint16, _ bool) (net.Conn, error) {
			server := map[uint16]*httptest.Server{80: plain, 443: secure}[port]
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
			return conn, err
		},
		Report: func(record exchange.Request) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.records = append(r.records, record)
		},
	}, r.terms)
	t.Cleanup(r.Close)
	return r
}

func (r *rig) serve(h http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handler = h
}

// connect is the guest's connection: in TLS for the given server name, or plain if that is empty.
func (r *rig) connect(serverName string) net.Conn {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	defer l.Close()
	near, err := net.Dial("tcp", l.Addr().String())
	must(r.t, err)
	far, err := l.Accept()
	must(r.t, err)
	r.t.Cleanup(func() { near.Close() })
	must(r.t, near.SetDeadline(time.Now().Add(time.Minute)))
	if serverName == "" {
		r.Serve(far, 80)
		return near
	}
	r.Serve(far, 443)
	return tls.Client(near, &tls.Config{ServerName: serverName, RootCAs: r.trusted})
}

// An outcome is what came of a request, at each of the three places.
type outcome struct {
	*http.Response
	body    string
	arrived *http.Request // nil if it was not sent
	record  exchange.Request
}

// send sends a request as it is written, with | for the end of a line.
func (r *rig) send(serverName, head string, body ...byte) (o outcome) {
	r.t.Helper()
	r.mu.Lock()
	r.arrived, r.records = nil, nil
	r.mu.Unlock()
	conn := r.connect(serverName)
	defer conn.Close()
	_, err := conn.Write(append([]byte(strings.ReplaceAll(head+"||", "|", "\r\n")), body...))
	must(r.t, err)
	o.Response, err = http.ReadResponse(bufio.NewReader(conn), nil)
	must(r.t, err)
	text, err := io.ReadAll(o.Body)
	must(r.t, err)
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.arrived) > 0 {
		o.arrived = r.arrived[0]
	}
	if len(r.records) != 1 {
		r.t.Fatalf("%s: the record has %+v", head, r.records)
	}
	o.body, o.record = string(text), r.records[0]
	return o
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
