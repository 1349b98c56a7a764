package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"engage/engagement"
)

func TestWhereTheCookieGoes(t *testing.T) {
	t.Parallel()
	s := newStack(t, Config{})
	pages := must(New(s.Server, Config{}))
	browser := http.Header{"Sec-Fetch-Dest": {"document"}}
	for _, c := range []struct {
		name, host, query string
		header            http.Header
		want              string
	}{
		{"behind a proxy that says so", "engage.example.com", "", http.Header{"X-Forwarded-Proto": {"https"}}, "secure"},
		{"behind one that says so as RFC 7239 does", "engage.example.com", "", http.Header{"Forwarded": {`for=192.0.2.1;proto=https`}}, "secure"},
		{"behind one that says nothing", "engage.example.com", "", browser, "secure"},
		{"behind one that hides the host too", "127.0.0.1:7070", "&here", browser, "secure"},
		{"over a VPN, without TLS", "10.0.0.5:7070", "", http.Header{}, "plain"},
		{"a browser at 127.0.0.1", "127.0.0.1:7070", "", browser, "none"},
		{"a browser at localhost", "localhost:7070", "", browser, "none"},
		{"a browser at a name of its own", "engage-4f1c.localhost:7070", "", browser, "plain"},
	} {
		link := must(s.CreateLink(t.Context(), s.owner, engagement.LinkRequest{})).Path
		req, w := httptest.NewRequest(http.MethodGet, "http://"+c.host+link+c.query, nil), httptest.NewRecorder()
		req.Header = c.header
		pages.ServeHTTP(w, req)
		got := "plain"
		if cookie := w.Header().Get("Set-Cookie"); cookie == "" {
			got = "none"
			s.stranger().get(link).expect(t, http.StatusSeeOther, "/") // it is still good
		} else if strings.HasPrefix(cookie, "__Host-") && strings.Contains(cookie, "; Secure") {
			got = "secure"
		}
		if got != c.want {
			t.Errorf("%s: the cookie is %s, want %s", c.name, got, c.want)
		}
	}
}
