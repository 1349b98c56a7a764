package uplink

import (
	"strings"
	"testing"

	"engage/egress/internal/netns"
	"engage/egress/internal/ruleset"
	"engage/test/lab"
)

func attach(t *testing.T) (*lab.Lab, *Link) {
	t.Helper()
	lab.NeedRoot(t)
	l := lab.New(t)
	l.Host(t, "wan", "203.0.113.7")
	ns, err := netns.Open(l.Path())
	must(t, err)
	t.Cleanup(ns.Close)
	hub, err := netns.New()
	must(t, err)
	t.Cleanup(hub.Close)
	link := New(ns, ruleset.Exit{})
	t.Cleanup(link.Close)
	must(t, link.Attach(hub, func() error { return nil }))
	return l, link
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnOlderKernelKeepsItsRouterAdvertisements(t *testing.T) {
	real := perInterfaceIPv6
	perInterfaceIPv6 = func(*netns.Namespace) bool { return false }
	defer func() { perInterfaceIPv6 = real }()
	l, link := attach(t)
	expect := func(when, settings string, drops bool) {
		t.Helper()
		got := link.ns.Get("ipv6/conf/all/forwarding") + link.ns.Get("ipv6/conf/wan/accept_ra")
		if rules := l.Run(t, "nft", "list", "ruleset"); got != settings || strings.Contains(rules, "meta nfproto ipv6 drop") != drops {
			t.Errorf("%s, forwarding and accept_ra are %s, want %s, with\n%s", when, got, settings, rules)
		}
	}
	_, err := link.Sync()
	must(t, err)
	expect("with no use for IPv6", "01", false)
	link.IPv6 = true
	_, err = link.Sync()
	must(t, err)
	expect("in use", "12", true)
	must(t, link.Detach(false))
	expect("afterwards", "01", false)
}

func TestForwardingThatTheHostTurnsOnIsLeftOn(t *testing.T) {
	l, link := attach(t)
	_, err := link.Sync()
	must(t, err)
	l.Sysctl(t, "ipv4/ip_forward", "1")
	_, err = link.Sync()
	must(t, err)
	if rules := l.Run(t, "nft", "list", "ruleset"); strings.Contains(rules, `"wan"`) {
		t.Errorf("the host's own forwarding is still dropped:\n%s", rules)
	}
	must(t, link.Detach(false))
	if got := link.ns.Get("ipv4/conf/wan/forwarding"); got != "1" {
		t.Errorf("forwarding is %s", got)
	}
}
