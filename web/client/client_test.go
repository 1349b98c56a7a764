package client_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"engage/web/client"
)

func TestDialAtAServerThatOffersHTTP2(t *testing.T) {
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: engage-tunnel/1\r\n\r\nbanner")
	}))
	web.EnableHTTP2, web.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	web.StartTLS()
	defer web.Close()
	roots := x509.NewCertPool()
	roots.AddCert(web.Certificate())

	c, err := client.New(client.Config{URL: web.URL, TLS: &tls.Config{RootCAs: roots}})
	if err != nil {
		t.Fatal(err)
	}
	conn, err := c.Dial(t.Context(), "vm-1", "203.0.113.7:22")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if got, err := io.ReadAll(conn); string(got) != "banner" {
		t.Errorf("the tunnel gave %q, %v", got, err)
	}
}

func TestRedirectIsNoSuccess(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/v1/", http.RedirectHandler("/moved", http.StatusMovedPermanently))
	mux.HandleFunc("GET /moved", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") })
	web := httptest.NewServer(mux)
	defer web.Close()

	c, err := client.New(client.Config{URL: web.URL})
	if err != nil {
		t.Fatal(err)
	}
	if err := c.DestroySnapshot(t.Context(), "snap-1"); err == nil || !strings.Contains(err.Error(), "redirects to "+web.URL+"/moved") {
		t.Errorf("got %v", err)
	}
}
