package proxyport

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"engage/engagement"
)

func TestBothProtocolsOnOnePort(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, r.RequestURI, " ", r.Header["Proxy-Authorization"], r.Header["X-Forwarded-For"])
	})
	plain, secure := httptest.NewServer(echo), httptest.NewTLSServer(echo)
	defer plain.Close()
	defer secure.Close()
	start := func(password string) string {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go Proxy{User: "engage", Password: password, Dial: func(_ context.Context, address string) (io.ReadWriteCloser, error) {
			server := map[string]*httptest.Server{"example.com:80": plain, "example.com:443": secure}[address]
			if server == nil {
				return nil, engagement.Refuse(engagement.CodeForbidden, "line 7 of the scope")
			}
			return net.Dial("tcp", server.Listener.Addr().String())
		}}.Serve(t.Context(), l) //nolint:errcheck // the requests show it
		return l.Addr().String()
	}
	locked, open := start("right"), start("")
	const sent = "200 example.com/a?b=%zz;c [] [192.0.2.1]"
	for _, c := range []struct{ via, target, want string }{
		{"http://engage:right@" + locked, "http://example.com", sent},
		{"http://engage:right@" + locked, "https://example.com", sent},
		{"socks5h://engage:right@" + locked, "https://example.com", sent},
		{"http://" + open, "http://example.com", sent},
		{"socks5h://" + open, "http://example.com", sent},
		{"http://" + locked, "http://example.com", "407"},
		{"http://engage:wrong@" + locked, "https://example.com", "Proxy Authentication Required"},
		{"socks5h://engage:wrong@" + locked, "http://example.com", "authentication failed"},
		{"socks5h://" + locked, "http://example.com", "no acceptable authentication"},
		{"http://" + open, "http://other.example", "403 engage: line 7 of the scope"},
		{"http://" + open, "https://other.example", "Forbidden"},
		{"socks5h://" + open, "http://other.example", "not allowed by ruleset"},
		{"", "http://" + open, "400 This is engage's proxy"},
	} {
		transport := secure.Client().Transport.(*http.Transport).Clone()
		if via, _ := url.Parse(c.via); c.via != "" {
			transport.Proxy = http.ProxyURL(via)
		}
		req, _ := http.NewRequest(http.MethodGet, c.target+"/a?b=%zz;c", nil)
		req.Header.Set("X-Forwarded-For", "192.0.2.1")
		resp, err := transport.RoundTrip(req)
		got := fmt.Sprint(err)
		if err == nil {
			body, _ := io.ReadAll(resp.Body)
			resp.Body.Close()
			got = fmt.Sprint(resp.StatusCode, " ", string(body))
		}
		if transport.CloseIdleConnections(); !strings.Contains(got, c.want) {
			t.Errorf("%s by %s: got %q, want %q", c.target, c.via, got, c.want)
		}
	}
}
