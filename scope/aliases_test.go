package scope_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"engage/scope"
)

func parseBody(t *testing.T, body string) *scope.Scope {
	t.Helper()
	s, err := scope.Parse([]byte("name: test\nauthorization: {reference: SOW-1}\n" + body))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestWhichAliasesAreAThirdPartys(t *testing.T) {
	s := parseBody(t, `targets: [www.example.com, "*.example.co.uk", shop.pages.dev, {host: lb.example.com, shared: false}, 198.51.100.0/24]
dns: {zones: [corp], networks: [10.1.0.0/16]}`)
	for row, want := range map[string]bool{
		"www.example.com www.example.com 203.0.113.7":   false,
		"www.example.com web.example.com 203.0.113.7":   false,
		"www.example.com example.co.uk 203.0.113.7":     false,
		"www.example.com web.dmz.corp 203.0.113.7":      false,
		"www.example.com edge.example.net 198.51.100.7": false,
		"www.example.com edge.example.net 10.1.0.7":     false,
		"lb.example.com edge.example.net 203.0.113.7":   false,
		"www.example.com edge.example.net 203.0.113.7":  true,
		"a.example.co.uk other.co.uk 203.0.113.7":       true,
		"www.example.com other.pages.dev 203.0.113.7":   true,
	} {
		f := strings.Fields(row)
		if got := s.ThirdParty(f[0], f[1], []netip.Addr{netip.MustParseAddr(f[2])}); got != want {
			t.Errorf("%s: got %t", row, got)
		}
	}
}

func TestByNameOnlyNarrows(t *testing.T) {
	s := parseBody(t, `targets: ["*.example.com", {host: dns.example.org, ports: [udp/53]}, {host: gated.example.org, approval: true}]
exclude: [{host: a.example.com, ports: [80]}]`).ByName("a.example.com", "dns.example.org", "gated.example.org", "other.example.net")
	for text, want := range map[string]bool{
		"a.example.com:443": true, "a.example.com:80": false, "a.example.com:22": false, "b.example.com:22": true,
		"dns.example.org:53/udp": false, "gated.example.org:443": false, "other.example.net:443": false,
	} {
		dest, _ := scope.ParseDest(text)
		if d := s.Decide(dest); d.Allowed != want || want && d.Proxy != (dest.Name == "a.example.com") {
			t.Errorf("%s: %+v", text, d)
		}
	}
}

func TestTheWordsThatLiftADefaultWiden(t *testing.T) {
	const plain = "targets: [www.example.com]\nexclude: [db.example.com]"
	for _, body := range []string{
		"targets: [{host: www.example.com, shared: false}]\nexclude: [db.example.com]",
		"targets: [www.example.com]\nexclude: [{host: db.example.com, no_address: true}]",
	} {
		if d := scope.Diff(parseBody(t, plain), parseBody(t, body), time.Now()); !d.Widens || d.Narrows {
			t.Errorf("%s: %+v", body, d)
		}
	}
	narrower := parseBody(t, "targets: [www.example.com]\nexclude: [{host: db.example.com, no_address: true}]")
	if parseBody(t, plain).Narrow(narrower).MayLackAddress("db.example.com") {
		t.Error("a VM's own scope has the word on the engagement's exclusion")
	}
}

func TestThePathOfAURLIsEnforcedOrRefused(t *testing.T) {
	s := parseBody(t, "targets: ['https://app.example.com/shop/']")
	addr := netip.MustParseAddr("203.0.113.7")
	for path, want := range map[string]bool{"/shop/cart": true, "/admin": false, "/shop/../admin": false} {
		if d := s.DecideRequest(scope.Request{Name: "app.example.com", Port: 443, Method: "GET", Path: path}); d.Allowed != want {
			t.Errorf("%s: %v", path, d)
		}
	}
	if opened, _ := s.Opened("app.example.com", addr); len(opened) > 0 || s.Unenforceable() != nil {
		t.Errorf("it opens %v, with %v", opened, s.Unenforceable())
	}
	if opened, _ := s.WithoutURLPaths().Opened("app.example.com", addr); len(opened) != 1 {
		t.Errorf("as the first release read it, it opens %v", opened)
	}
	for target, want := range map[string][2]string{
		"https://203.0.113.7/shop/":        {"https://203.0.113.7 for", "https://NAME/shop/"},
		"https://app.example.com/shop/*":   {"https://app.example.com for", "paths: [/shop/]"},
		"https://app.example.com/shop?a=1": {"https://app.example.com for", "paths: [/shop]"},
		"ssh://app.example.com/srv":        {"ssh://app.example.com for", "only a web target"},
	} {
		if got := parseBody(t, "targets: ['"+target+"']").Unenforceable().Error(); !strings.Contains(got, want[0]) || !strings.Contains(got, want[1]) {
			t.Errorf("%s: %q", target, got)
		}
		if _, err := scope.ParseTarget(target); err == nil || !strings.Contains(err.Error(), want[0]) {
			t.Errorf("%s, by itself: %v", target, err)
		}
	}
	if e, err := scope.ParseTarget("https://app.example.com/shop/"); err != nil || len(e.Paths) != 1 {
		t.Errorf("by itself, the URL is %+v: %v", e, err)
	}
}
