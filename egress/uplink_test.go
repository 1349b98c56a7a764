//go:build linux

package egress_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"engage/egress"
	"engage/egress/internal/uplink"
	"engage/test/lab"
)

// tunnel joins the lab to a client's network by a point-to-point interface, as a VPN does. It adds no route.
func (r *rig) tunnel(name, address string, client *lab.Namespace) (remove func()) {
	remove = relay(r.t, openTap(r.t, r.Do, name, unix.IFF_TUN), openTap(r.t, client.Do, "tun0", unix.IFF_TUN))
	r.Sysctl(r.t, "ipv4/conf/"+name+"/rp_filter", "1")
	client.Run(r.t, "sh", "-c", "ip link set tun0 mtu 1280 up; ip route add default dev tun0; ip route replace local 10.0.5.0/24 dev lo")
	r.Run(r.t, "sh", "-c", "ip addr add $1 dev $0; ip link set $0 mtu 1280 up", name, address)
	return remove
}

const privateScope = "targets: [10.0.5.0/24]"

func TestATunnelIsDeletedAndMadeAgain(t *testing.T) {
	r := newRig(t)
	office := r.Host(t, "office", "10.0.5.0/24")
	office.DefaultRoute(t)
	leaks, client := office.Capture(t), lab.NewNamespace(t)
	client.Echo(t, ":7")
	before, remove := r.state(), r.tunnel("vpn0", "10.8.0.2", client)
	rev := revision(t, 1, privateScope)
	rev.Uplink = egress.Uplink{Name: "vpn", Interface: "vpn0"}
	v := r.start(rev)
	must(t, echo(v.reach("10.0.5.1:7"), 100_000))

	stop := background(t, func() { v.send(to("10.0.5.2:9", unix.IPPROTO_UDP).bytes()); time.Sleep(time.Millisecond) })
	remove()
	eventually(t, "the record says that it is down", func() bool { return v.saw(egress.UplinkDown) })
	if _, err := r.guard.Route(rev.Uplink, netip.MustParseAddr("10.0.5.1")); err == nil {
		t.Error("a route over a tunnel that is down")
	}
	eventually(t, "a packet is shut", func() bool { return v.whole().Counters.Shut.Packets > 0 })
	if f := v.flow("10.0.5.2:9", egress.Shut); f.Code != "uplink_down" || !strings.Contains(f.Reason, "vpn0") {
		t.Errorf("recorded as %+v", f)
	}
	remove = r.tunnel("vpn0", "10.8.0.3", client)
	eventually(t, "the record says that it is back", func() bool { return v.saw(egress.UplinkUp) })
	stop()
	must(t, echo(v.reach("10.0.5.3:7"), 100_000))
	route, err := r.guard.Route(rev.Uplink, netip.MustParseAddr("10.0.5.3"))
	if f := v.flow("10.0.5.3:7", egress.Allowed); err != nil || f.Source.Addr().String() != "10.8.0.3" || route != (egress.Route{Interface: "vpn0", Source: f.Source.Addr()}) {
		t.Errorf("sent from %s, and the route is %v, %v", f.Source, route, err)
	}
	nothing(t, "the default route", leaks)
	must(t, v.Close())
	remove()
	r.leftNothing(before)
}

func TestOnePrivateRangeOverSeveralUplinks(t *testing.T) {
	r := newRig(t)
	says := func(ns *lab.Namespace, word string) *lab.Namespace {
		ns.Serve(t, ":7", func(c net.Conn) { _, _ = io.WriteString(c, word) })
		return ns
	}
	other := lab.New(t)
	says(r.Host(t, "office", "10.0.5.0/24").Namespace, "host")
	says(other.Host(t, "far", "10.0.5.0/24").Namespace, "far")
	r.tunnel("vpn0", "10.8.0.2", says(lab.NewNamespace(t), "a"))
	r.tunnel("vpn1", "10.8.0.2", says(lab.NewNamespace(t), "b"))
	hears := func(v *vm, word string) {
		t.Helper()
		conn, err := v.dial("tcp", "10.0.5.1:7", 20*time.Second)
		must(t, err)
		_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
		if got, err := io.ReadAll(conn); string(got) != word {
			t.Errorf("reached %q (%v), want %q", got, err, word)
		}
	}
	moving, number := r.create(), 0
	for _, u := range []egress.Uplink{{Name: "host"}, {Name: "a", Interface: "vpn0"}, {Name: "b", Interface: "vpn1"}, {Name: "far", Namespace: other.Path()}} {
		number++
		rev := revision(t, number, privateScope)
		rev.Uplink = u
		must(t, errors.Join(moving.Apply(rev), moving.authorize()))
		hears(moving, u.Name)
		rev.Engagement = u.Name
		defer hears(r.start(rev), u.Name) // when all four are open
	}
	moving.whole()
}

func TestAFixedSourceIsTheOnlyOne(t *testing.T) {
	r := newRig(t)
	seen := r.Host(t, "target", "203.0.113.7", "2001:db8:5::7").Capture(t)
	r.Run(t, "ip", "addr", "add", "192.0.2.44/32", "dev", "lo")
	rev := revision(t, 1, "targets: [203.0.113.7, '2001:db8:5::7']")
	rev.Uplink.Source = netip.MustParseAddr("192.0.2.44")
	v := r.start(rev)
	v.send(to("203.0.113.7:7", unix.IPPROTO_TCP).bytes(), to("[2001:db8:5::7]:7", unix.IPPROTO_TCP).bytes())
	if got := seen.Take(t); len(got) != 1 || got[0].Src != rev.Uplink.Source {
		t.Errorf("arrived: %v", got)
	}
	v.flow("[2001:db8:5::7]:7", egress.Shut)
	if route, err := r.guard.Route(rev.Uplink, netip.MustParseAddr("203.0.113.7")); err != nil || route != (egress.Route{Interface: "target", Source: rev.Uplink.Source}) {
		t.Errorf("the route is %v, %v", route, err)
	}
	r.Run(t, "ip", "addr", "del", "192.0.2.44/32", "dev", "lo")
	eventually(t, "the uplink is down", func() bool { return v.saw(egress.UplinkDown) })
	if v.arrives(seen, "203.0.113.7:8") {
		t.Error("sent from an address that the host has lost")
	}
}

func TestTheHostForwardsForOthersOnlyIfItDidBefore(t *testing.T) {
	for _, forwarding := range []string{"0", "1"} {
		r := newRig(t)
		r.Sysctl(t, "ipv4/ip_forward", forwarding)
		r.Sysctl(t, "ipv6/conf/all/forwarding", forwarding)
		target, stranger := r.Host(t, "target", "203.0.113.7", "2001:db8:5::7"), r.Host(t, "stranger", "198.51.100.1")
		target.Echo(t, ":7")
		before, v := r.state(), r.start(revision(t, 1, "targets: [203.0.113.7, '2001:db8:5::7']"))
		for _, flushed := range []bool{false, true} {
			if flushed { // as a firewall does when it is reloaded
				r.Run(t, "nft", "flush", "ruleset")
				eventually(t, "the rules are back", func() bool {
					return strings.Count(r.Run(t, "nft", "list", "tables"), "engage") == map[string]int{"0": 2, "1": 1}[forwarding]
				})
			}
			for _, address := range []string{"203.0.113.7", "[2001:db8:5::7]"} {
				v.reach(address + ":7")
				seen := target.ListenUDP(t, ":0")
				conn, err := stranger.Dial(t.Context(), "udp", fmt.Sprint(address, ":", seen.LocalAddr().(*net.UDPAddr).Port))
				must(t, err)
				_, err = conn.Write([]byte("x"))
				must(t, errors.Join(err, conn.Close(), seen.SetDeadline(time.Now().Add(map[string]time.Duration{"0": 100 * time.Millisecond, "1": time.Minute}[forwarding]))))
				if _, err := seen.Read(make([]byte, 1)); (err == nil) != (forwarding == "1") {
					t.Errorf("with forwarding %s, a stranger's packet to %s: %v", forwarding, address, err)
				}
			}
		}
		must(t, v.Close())
		r.leftNothing(before)
	}
}

func TestAScanLeavesHalfOfTheHostsConnectionTable(t *testing.T) {
	if !lab.Long() {
		uplink.Portions = 32
		t.Cleanup(func() { uplink.Portions = 2 })
	}
	r := newRig(t)
	target := r.Host(t, "target", "203.0.113.0/24")
	target.Run(t, "nft", "add table inet mute; add chain inet mute in { type filter hook input priority 0; policy drop; }")
	rev := revision(t, 1, "targets: [203.0.113.0/24]")
	vms := []*vm{r.start(rev), r.start(rev)}
	vms[0].scan("203.0.113.1", 1, 1)
	if entry := r.Run(t, "conntrack", "-L"); !regexp.MustCompile(` [12]?\d SYN_SENT`).MatchString(entry) {
		t.Errorf("an unanswered probe is kept for long: %s", entry)
	}
	var count, most int
	read := func() {
		_, err := fmt.Sscan(r.Run(t, "cat", "/proc/sys/net/netfilter/nf_conntrack_count", "/proc/sys/net/netfilter/nf_conntrack_max"), &count, &most)
		must(t, err)
	}
	read()
	share := most / uplink.Portions
	// Four times its share, and slowly, since the table is looked at four times a second.
	for i := range 64 {
		vms[i%2].scan(fmt.Sprint("203.0.113.", 1+i), min(share/16, 65535), uint16(1+i))
		time.Sleep(30 * time.Millisecond)
	}
	read()
	if t.Logf("%d of %d entries", count, most); count > min(3*share, most*3/4) {
		t.Errorf("the scan's share is %d", share)
	}
	all := vms[0].whole()
	if !slices.ContainsFunc(all.Flows, func(f egress.Flow) bool { return f.Code == "connection_table" }) {
		t.Errorf("the record does not say that probes were held back: %+v", all.Counters)
	}
}

func TestANamespaceThatIsMadeAgainIsFollowed(t *testing.T) {
	r, path := newRig(t), filepath.Join(t.TempDir(), "vpn")
	point := func() *lab.Capture {
		l := lab.New(t)
		must(t, os.Symlink(l.Path(), path))
		return l.Host(t, "target", "203.0.113.7").Capture(t)
	}
	old, rev := point(), revision(t, 1, twoHosts)
	rev.Uplink.Namespace = path
	v := r.start(rev)
	if !v.arrives(old, "203.0.113.7:7") {
		t.Fatal("nothing arrives")
	}
	must(t, os.Remove(path))
	eventually(t, "the uplink is down", func() bool { return v.saw(egress.UplinkDown) })
	fresh := point()
	eventually(t, "packets take the new way", func() bool { return v.arrives(fresh, "203.0.113.7:7") })
	nothing(t, "the old way", old)
	v.whole()
}

func TestAListenerAdmitsOnlyHostsInScopeUntilItEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	target, stranger := r.Host(t, "target", "203.0.113.7", "2001:db8:5::7"), r.Host(t, "stranger", "198.51.100.1")
	call := func(h *lab.Host, from string, port uint16, patience time.Duration) (conn net.Conn, err error) {
		source, router := netip.MustParseAddr(from), h.Router4
		if source.Is6() {
			router = h.Router6
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		return conn, h.Do(func() (err error) {
			conn, err = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: source.AsSlice()}}).DialContext(ctx, "tcp", netip.AddrPortFrom(router, port).String())
			return err
		})
	}
	rev := revision(t, 1, "targets: [{host: 203.0.113.7, ports: [80]}, '2001:db8:5::7']")
	rev.Listeners = []egress.Listener{{Protocol: "tcp", Port: 4444, Until: time.Now().Add(time.Hour)}}
	v := r.start(rev)
	v.os().Echo(t, ":4444")
	v.os().Echo(t, ":4445")
	seen := v.os().Capture(t)
	if _, err := call(stranger, "198.51.100.1", 4444, 200*time.Millisecond); err == nil {
		t.Error("a stranger connected")
	}
	if _, err := call(target, "203.0.113.7", 4445, 200*time.Millisecond); err == nil {
		t.Error("connected to another port")
	}
	nothing(t, "the guest", seen)
	for _, from := range []string{"203.0.113.7", "2001:db8:5::7"} {
		conn, err := call(target, from, 4444, 20*time.Second)
		must(t, err)
		defer conn.Close()
		must(t, echo(conn, 5))
		stream(t, conn)
		if f := v.flow(conn.LocalAddr().String(), egress.Allowed); f.Origin != egress.FromTarget || f.Source.String() != conn.RemoteAddr().String() || f.Code != "listener" {
			t.Errorf("recorded as %+v", f)
		}
	}
	if f := v.all().Flows[0]; f.Verdict != egress.Blocked || f.Origin != egress.FromTarget || f.Target.Addr().String() != "198.51.100.1" {
		t.Errorf("the stranger is recorded as %+v", f)
	}
	second := r.create()
	if err := second.Apply(rev); err == nil || !strings.Contains(err.Error(), "port 4444") {
		t.Errorf("a second listener on the port: %v", err)
	}
	rev.Listeners[0].Until = time.Now().Add(300 * time.Millisecond)
	must(t, v.Apply(rev))
	ends(t, seen, rev.Listeners[0].Until, 100*time.Millisecond)
	eventually(t, "the port is free", func() bool {
		rev.Listeners[0].Until = time.Now().Add(time.Hour)
		return second.Apply(rev) == nil
	})
}

func TestDoctorFindsAFirewallAndItsFixWorks(t *testing.T) {
	r := newRig(t)
	seen := r.Host(t, "target", "203.0.113.7").Capture(t)
	v, way := r.start(revision(t, 1, twoHosts)), egress.Uplink{Name: "lab", Namespace: r.Path()}
	for _, rules := range []string{"policy drop;", "ct state established accept; counter reject;"} {
		if problems := egress.Doctor(way); len(problems) > 0 {
			t.Fatalf("on a sound host: %v", problems)
		}
		r.Run(t, "nft", "add table inet wall; delete table inet wall; add table inet wall { chain across { type filter hook forward priority 0; "+rules+" }; }")
		problems := egress.Doctor(way)
		if len(problems) != 1 || !strings.Contains(problems[0].What, "inet wall across") || v.arrives(seen, "203.0.113.7:7") {
			t.Fatalf("with %s: %v", rules, problems)
		}
		r.Run(t, "sh", "-c", problems[0].Fix)
		eventually(t, problems[0].Fix+" has helped", func() bool { return v.arrives(seen, "203.0.113.7:7") })
	}
}
