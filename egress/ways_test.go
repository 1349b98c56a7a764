//go:build linux

package egress_test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"engage/egress"
	"engage/test/lab"
)

// shutFor waits until a probe to the address is shut for the uplink's sake, and checks why.
func (v *vm) shutFor(address, why string) {
	v.t.Helper()
	eventually(v.t, "a probe is shut", func() bool {
		before := v.whole().Counters.Shut.Packets
		v.send(to(address, unix.IPPROTO_TCP).bytes())
		return v.whole().Counters.Shut.Packets > before
	})
	if f := v.flow(address, egress.Shut); f.Code != "uplink_down" || !strings.Contains(f.Reason, why) || !v.saw(egress.UplinkDown) {
		v.t.Errorf("recorded as %+v, with the events %v; want %q", f, v.all().Events, why)
	}
}

func TestTheHostUplinkDoesNotFollowADroppedVPN(t *testing.T) {
	r := newRig(t)
	office := r.Host(t, "office", "10.0.0.0/8", "fd00:5::/32", "203.0.113.7")
	office.DefaultRoute(t)
	vpn := r.Host(t, "vpn", "10.0.5.0/24", "fd00:5::/64")
	leaks, client := office.Capture(t), vpn.Capture(t)
	rev := revision(t, 1, "targets: [10.0.5.0/24, 'fd00:5::/64', 203.0.113.7]")
	v, targets := r.start(rev), []string{"10.0.5.1:7", "[fd00:5::1]:7"}
	for _, address := range targets {
		if !v.arrives(client, address) {
			t.Fatalf("nothing arrives at %s by the VPN", address)
		}
	}

	stop := background(t, func() { v.send(to("10.0.5.2:9", unix.IPPROTO_UDP).bytes()); time.Sleep(time.Millisecond) })
	vpn.Unplug(t)
	for _, address := range targets {
		v.shutFor(address, "left by vpn")
	}
	stop()
	nothing(t, "the tester's own network", leaks)
	if !v.arrives(leaks, "203.0.113.7:7") {
		t.Error("a target whose way has not changed is shut")
	}

	// Neither the end of the engagement's last VM nor that of the worker forgets the way.
	must(t, r.guard.Close())
	r.open()
	v = r.start(rev)
	v.shutFor(targets[0], "left by vpn")
	nothing(t, "the tester's own network", leaks)

	vpn.Plug(t, 1400)
	client = vpn.Capture(t)
	eventually(t, "the VPN is used again", func() bool { return v.arrives(client, targets[0]) })
	nothing(t, "the tester's own network", leaks)

	// A person accepts another way.
	vpn.Unplug(t)
	v.shutFor("10.0.5.1:8", "engage uplink repin test")
	must(t, r.Do(func() error { return egress.Repin(t.Context(), r.dir, "test") }))
	eventually(t, "the new way is used", func() bool { return v.arrives(leaks, targets[0]) })
}

func TestAnotherGatewayIsAnotherWay(t *testing.T) {
	r := newRig(t)
	lan := r.Host(t, "lan", "203.0.113.7")
	seen, v := lan.Capture(t), r.start(revision(t, 1, twoHosts))
	if !v.arrives(seen, "203.0.113.7:7") {
		t.Fatal("nothing arrives")
	}
	r.Run(t, "ip", "route", "replace", "203.0.113.7", "via", "198.18.9.9", "dev", "lan", "onlink")
	v.shutFor("203.0.113.7:8", "198.18.9.9")
}

func TestATunnelWhoseRouteHasGoneIsDown(t *testing.T) {
	for _, kind := range []string{"host", "interface", "namespace"} {
		r := newRig(t)
		seen := r.Host(t, "tap9", "10.0.5.0/24").Capture(t)
		rev := revision(t, 1, privateScope)
		rev.Uplink = map[string]egress.Uplink{"interface": {Interface: "tap9"}, "namespace": {Namespace: r.Path()}}[kind]
		v := r.start(rev)
		if !v.arrives(seen, "10.0.5.1:7") {
			t.Fatalf("%s: nothing arrives", kind)
		}
		route := strings.Fields(r.Run(t, "ip", "route", "show", "10.0.5.0/24"))
		r.Run(t, "ip", "route", "del", "10.0.5.0/24")
		eventually(t, kind+" is reported as down", func() bool { return v.saw(egress.UplinkDown) })
		v.shutFor("10.0.5.1:8", "no route")
		must(t, v.Close())

		v = r.start(rev) // which has never seen the route
		v.shutFor("10.0.5.1:8", "no route")
		r.Run(t, "ip", append([]string{"route", "add"}, route...)...)
		eventually(t, kind+" is back", func() bool { return v.arrives(seen, "10.0.5.1:9") })
	}
}

// wg-quick adds its rules with no priority, which the kernel puts just ahead of all others.
func TestAnUplinkOutlivesTheRulesOfALaterVPN(t *testing.T) {
	r := newRig(t)
	before, client, other := r.state(), lab.NewNamespace(t), lab.NewNamespace(t)
	removeOwn, removeOther := r.tunnel("vpn0", "10.8.0.2", client), r.tunnel("wg0", "10.9.0.2", other)
	seen, leaks := client.Capture(t), other.Capture(t)
	rev := revision(t, 1, privateScope)
	rev.Uplink.Interface = "vpn0"
	v := r.start(rev)
	r.Run(t, "sh", "-ec", "ip route add default dev wg0 table 51820; ip rule add not fwmark 51820 table 51820; ip rule add table main suppress_prefixlength 0")
	eventually(t, "packets arrive", func() bool { return v.arrives(seen, "10.0.5.1:7") })
	nothing(t, "the other VPN", leaks)
	must(t, v.Close())
	r.Run(t, "sh", "-ec", "ip rule del table 51820; ip rule del table main suppress_prefixlength 0")
	removeOwn()
	removeOther()
	r.leftNothing(before)
}

// Many networks drop the ICMP error by which a sender would learn of a narrow tunnel.
func TestSegmentsAreClampedToATunnel(t *testing.T) {
	r, client := newRig(t), lab.NewNamespace(t)
	r.tunnel("vpn0", "10.8.0.2", client)
	client.Run(t, "ip", "link", "set", "tun0", "mtu", "1500")
	client.Serve(t, ":7", func(c net.Conn) { _, _ = io.Copy(c, c) })
	r.Run(t, "nft", "add table inet mute; add chain inet mute out { type filter hook output priority 0; }; add rule inet mute out meta l4proto icmp drop")
	rev := revision(t, 1, privateScope)
	rev.Uplink.Interface = "vpn0"
	v := r.start(rev)
	seen := v.os().Capture(t)
	must(t, echo(v.reach("10.0.5.1:7"), 100_000))
	for _, p := range seen.Take(t) {
		if p.Length > 1280 {
			t.Fatalf("the target sent %d bytes into a tunnel of 1280", p.Length)
		}
	}
}

func TestAFirewallThatWouldDropEverythingRefusesTheRun(t *testing.T) {
	r := newRig(t)
	seen := r.Host(t, "target", "203.0.113.7").Capture(t)
	wall := func(family string) {
		r.Run(t, "nft", "add table "+family+" wall { chain across { type filter hook forward priority 0; policy drop; }; }")
	}
	wall("ip6") // which this scope has no use for
	v := r.start(revision(t, 1, twoHosts))
	if !v.arrives(seen, "203.0.113.7:7") {
		t.Fatal("nothing arrives")
	}
	wall("ip")
	next := r.create()
	must(t, next.Apply(revision(t, 1, twoHosts)))
	err := next.authorize()
	if err == nil || !strings.Contains(err.Error(), "ip wall across") {
		t.Fatalf("authorizing behind a firewall: %v", err)
	}
	v.shutFor("203.0.113.7:8", "ip wall across")
	_, remedy, _ := strings.Cut(err.Error(), "run: ")
	r.Run(t, "sh", "-c", remedy)
	eventually(t, "the remedy has helped", func() bool { return next.authorize() == nil && next.arrives(seen, "203.0.113.7:7") })
}

func TestASurveyPinsTheWayAndSaysWhereNamesLead(t *testing.T) {
	r := newRig(t)
	leaks, vpn := r.Host(t, "office", "10.0.0.0/8").Capture(t), r.Host(t, "vpn", "10.0.5.0/24")
	r.Host(t, "dns", "192.0.2.53").DNS(t, "192.0.2.53:53", "www.example.com. CNAME edge.example.net.", "edge.example.net. A 203.0.113.7", "db.example.com. A 10.0.5.9")
	before, rev := r.state(), named(revision(t, 1, privateScope))
	found, err := r.guard.Survey(t.Context(), rev.Engagement, rev.Uplink, []string{"www.example.com"}, []string{"db.example.com", "gone.example.com"})
	must(t, err)
	if got, want := fmt.Sprint(found.Targets, found.Excluded), "[{www.example.com edge.example.net [203.0.113.7] }] [{db.example.com  [10.0.5.9] } {gone.example.com  [] }]"; got != want {
		t.Errorf("found %s, want %s", got, want)
	}
	r.leftNothing(before)
	vpn.Unplug(t) // before the first VM
	r.start(rev).shutFor("10.0.5.1:7", "left by vpn")
	nothing(t, "the tester's own network", leaks)
}
