package scope_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"engage/scope"
)

func watching(targets string) (*scope.Scope, error) {
	return scope.Parse([]byte("name: w\nauthorization: {reference: r}\ntargets: [" + targets + "]\n"))
}

func mustWatch(t *testing.T, targets string) *scope.Scope {
	t.Helper()
	s, err := watching(targets)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestWatch(t *testing.T) {
	at := netip.MustParseAddr
	s := mustWatch(t, `{host: 192.0.2.4/31, watch: 443}, {host: App.example.com, watch: [22, 80]}, {host: 192.0.2.64/26, watch: false}, {host: "*.example.org", watch: false}`)
	want := []scope.Watch{{Addr: at("192.0.2.4"), Port: 443}, {Addr: at("192.0.2.5"), Port: 443}, {Name: "app.example.com", Port: 22}, {Name: "app.example.com", Port: 80}}
	if got := s.Watches(); !slices.Equal(got, want) {
		t.Errorf("it watches %v, want %v", got, want)
	}
	if !s.Unwatched(at("192.0.2.70"), "") || !s.Unwatched(at("198.51.100.1"), "a.example.org") || s.Unwatched(at("192.0.2.4"), "app.example.com") {
		t.Error("watch: false holds for the wrong hosts")
	}

	for targets, want := range map[string]string{
		`{host: "*.example.com", watch: [443]}`:      "a wildcard's hosts cannot be listed",
		`{host: 192.0.2.1, watch: [udp/53]}`:         "only TCP ports",
		`{host: 192.0.2.1, watch: [1-9]}`:            "the limit is 8",
		`{host: 192.0.2.1, watch: true}`:             "is not a port",
		`{host: 192.0.2.1, ports: 80, watch: [443]}`: "not among the ports",
		`{host: "2001:db8::/64", watch: [443]}`:      "more than 256 services",
	} {
		if _, err := watching(targets); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", targets, err, want)
		}
	}
}

func TestToWatchLessWidens(t *testing.T) {
	for _, c := range [][2]string{
		{`{host: 192.0.2.1, watch: [80, 443]}`, `{host: 192.0.2.1, watch: [80]}`},
		{`192.0.2.1`, `{host: 192.0.2.1, watch: false}`},
		{`192.0.2.0/24, {host: 192.0.2.1, watch: [80]}`, `192.0.2.0/24`},
	} {
		more, less := mustWatch(t, c[0]), mustWatch(t, c[1])
		if d := scope.Diff(more, less, time.Now()); !d.Widens || d.Narrows {
			t.Errorf("from %s to %s: %+v", c[0], c[1], d)
		}
		if d := scope.Diff(less, more, time.Now()); d.Widens || !d.Narrows {
			t.Errorf("from %s to %s: %+v", c[1], c[0], d)
		}
	}
}

func TestAWatchedNewTargetNarrowsNothing(t *testing.T) {
	d := scope.Diff(mustWatch(t, `192.0.2.1`), mustWatch(t, `192.0.2.1, {host: 192.0.2.2, watch: [80]}`), time.Now())
	if !d.Widens || d.Narrows || d.Changes[len(d.Changes)-1].Before != "not watched" {
		t.Errorf("%+v", d)
	}
}

func TestShutHosts(t *testing.T) {
	shut, other := netip.MustParseAddr("192.0.2.4"), netip.MustParseAddr("192.0.2.5")
	s := mustWatch(t, `192.0.2.0/24, app.example.com, {host: cdn.example.com, shared: true}`).ShutHosts(shut)
	for _, name := range []string{"", "app.example.com", "cdn.example.com"} {
		if d := s.Decide(scope.Dest{Name: name, Addr: shut, Proto: scope.TCP, Port: 443}); d.Allowed || d.Code != scope.CodeHostShut {
			t.Errorf("the shut host, by the name %q: %v", name, d)
		}
		if d := s.Decide(scope.Dest{Name: name, Addr: other, Proto: scope.TCP, Port: 443}); !d.Allowed {
			t.Errorf("its neighbour, by the name %q: %v", name, d)
		}
	}
}
