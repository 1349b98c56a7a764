//go:build linux

package egress_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"engage/egress"
	"engage/egress/internal/netns"
	"engage/test/lab"
)

func TestOnlyTheScopeLeavesAndAllIsRecorded(t *testing.T) {
	r := newRig(t)
	target := r.Host(t, "target", "203.0.113.0/24", "2001:db8:5::/64")
	target.Echo(t, ":7")
	decoy := r.Host(t, "decoy", "203.0.113.9", "198.51.100.0/24", "2001:db8:6::/64").Capture(t)
	rev := revision(t, 4, "targets:\n- 203.0.113.0/24\n- 2001:db8:5::/64\nexclude:\n- 203.0.113.9\n")
	rev.Uplink = egress.Uplink{Name: "lab", Namespace: r.Path()}
	rev.Caps = egress.Caps{PacketsPerSecond: 1000, PerTargetPacketsPerSecond: 1000, BytesPerSecond: 1 << 20, RemainingBytes: new(int64(1 << 30))}
	v := r.start(rev)

	for line, address := range map[int]string{4: "203.0.113.7:7", 5: "[2001:db8:5::7]:7"} {
		conn := v.reach(address)
		f := v.flow(address, egress.Allowed)
		source := target.Router4
		if f.Target.Addr().Is6() {
			source = target.Router6
		}
		near := netip.MustParseAddrPort(conn.LocalAddr().String())
		if f.Guest != near || f.Source != netip.AddrPortFrom(source, near.Port()) || f.Line != line || f.Revision != 4 ||
			f.Origin != egress.FromGuest || f.Protocol != "tcp" || f.Sent.Packets == 0 || f.Received.Packets == 0 {
			t.Errorf("connection from %s by %s, line %d, is recorded as %+v", near, source, line, f)
		}
	}
	for address, want := range map[string]egress.Ruling{
		"203.0.113.9:7":     {Code: "excluded", Line: 7},
		"198.51.100.1:7":    {Code: "not_in_scope"},
		"[2001:db8:6::1]:7": {Code: "not_in_scope"},
	} {
		v.send(to(address, unix.IPPROTO_TCP).bytes())
		if f := v.flow(address, egress.Blocked); f.Code != want.Code || f.Line != want.Line || f.Sent.Packets != 1 || f.Source.IsValid() {
			t.Errorf("%s is recorded as %+v, want %+v", address, f, want)
		}
	}
	nothing(t, "the decoy", decoy)

	must(t, v.Close())
	if all := v.all(); !all.Final || all.Recorded() != all.Counters || all.Counters.Blocked.Packets != 3 || all.Counters.Shut.Packets != 0 {
		t.Errorf("sealed: %t, with %+v for a record of %+v", all.Final, all.Counters, all.Recorded())
	}
}

func TestTheAgentIsReachableWhileShutAndIsNoFlow(t *testing.T) {
	v := newRig(t).create()
	v.os().Echo(t, ":1024")
	ns, err := netns.Open(v.Namespace())
	must(t, err)
	defer ns.Close()
	for _, guest := range []netip.Addr{guest4, guest6} {
		var conn net.Conn
		must(t, ns.Do(func() (err error) {
			conn, err = net.DialTimeout("tcp", netip.AddrPortFrom(guest, 1024).String(), 20*time.Second)
			return err
		}))
		must(t, echo(conn, 1<<20))
		conn.Close()
	}
	if all := v.whole(); all.Counters.Packets() != 0 {
		t.Errorf("the agent's connection was recorded: %+v", all.Flows)
	}
	if err := v.authorize(); err == nil {
		t.Error("a network without a revision was authorized")
	}
	// The agent's port is no way in to the resolver.
	v.send(to("240.0.0.1:53", unix.IPPROTO_TCP).port(1024).bytes())
	v.flow("240.0.0.1:53", egress.Shut)
}

func TestTheGuestReachesNoHostControlPlaneOrOtherVM(t *testing.T) {
	r := newRig(t, netip.MustParsePrefix("203.0.113.5/32"))
	r.Host(t, "target", "203.0.113.0/24").Echo(t, ":7")
	control := r.Host(t, "control", "203.0.113.5").Capture(t)
	r.Run(t, "ip", "addr", "add", "203.0.113.6/32", "dev", "lo")
	rev := revision(t, 1, "targets: [203.0.113.0/24, 'fd65:6e67:6167::/48']")
	v, other := r.start(rev), r.start(rev)
	v.reach("203.0.113.7:7")
	v.reach("203.0.113.8:7")
	neighbour, host := other.os().Capture(t), r.Capture(t)

	// The host gains an address inside the scope.
	r.Run(t, "ip", "addr", "add", "203.0.113.20/32", "dev", "lo")
	eventually(t, "the new address is cut out", func() bool {
		return strings.Contains(inside(t, v.Namespace(), "nft", "list", "ruleset"), "203.0.113.19")
	})
	aims := []string{"203.0.113.5:7", "203.0.113.6:7", "203.0.113.20:7", "240.0.0.1:7", "[fd65:6e67:6167::1]:7", "127.0.0.1:7"}
	for _, field := range strings.Fields(inside(t, other.Namespace(), "ip", "-br", "addr", "show", "up0"))[2:] {
		own := netip.MustParsePrefix(field).Addr()
		aims = append(aims, netip.AddrPortFrom(own, 7).String(), netip.AddrPortFrom(own.Prev(), 7).String())
	}
	host.Take(t)
	for _, address := range aims {
		v.send(to(address, unix.IPPROTO_TCP).bytes())
		v.flow(address, egress.Blocked)
	}
	nothing(t, "the control plane", control)
	nothing(t, "the host", host)
	nothing(t, "the other VM", neighbour)
}

// state is all that a guard may change in an uplink's namespace.
func (r *rig) state() string {
	return r.Run(r.t, "sh", "-c", `nft list ruleset; ip -br link; ip rule; ip -6 rule; ip route show table all | grep -v fe80; conntrack -L 2>&1 | grep -E "=(250\.|fd65:)"
		grep -r . /proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv[46]/conf/*/*forwarding /proc/sys/net/ipv6/conf/*/accept_ra`)
}

func (r *rig) leftNothing(before string) {
	r.t.Helper()
	if diff := cmp.Diff(before, r.state()); diff != "" {
		r.t.Errorf("the uplink's namespace has changed:\n%s", diff)
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	must(r.t, err)
	if files, _ := filepath.Glob(filepath.Join(r.dir, "*", "*")); len(files) > 0 || strings.Contains(string(mounts), r.dir) {
		r.t.Errorf("files or mounts are left: %v", files)
	}
}

func TestClosingLeavesNothing(t *testing.T) {
	r := newRig(t)
	r.Host(t, "target", "203.0.113.0/24", "2001:db8:5::/64").Echo(t, ":7")
	before := r.state()
	var vms []*vm
	for i, uplink := range []egress.Uplink{{}, {}, {Interface: "target"}, {Namespace: r.Path()}} {
		rev := revision(t, 1, "targets: [203.0.113.0/24, '2001:db8:5::/64']")
		rev.Engagement, rev.Uplink = fmt.Sprint(i/2), uplink
		vms = append(vms, r.start(rev))
	}
	for _, v := range vms { // each still works after those before it are gone
		v.reach("203.0.113.7:7")
		v.reach("[2001:db8:5::7]:7")
		must(t, v.Close())
	}
	r.leftNothing(before)
}

func TestWhatOutlivesTheMountsIsRemovedToo(t *testing.T) {
	r := newRig(t)
	must(t, r.guard.Close())
	r.Host(t, "target", "203.0.113.7")
	before := r.state()
	_, rec, stop := r.spawn()
	eventually(t, "the worker has a lease", rec.begun)
	stop()
	r.Run(t, "sh", "-c", "umount $0/networks/*/ns $0/hubs/*/ns $0/hubs/*/uplink", r.dir)
	eventually(t, "the hub is gone", func() bool { return !strings.Contains(r.Run(t, "ip", "link"), "engage-") })
	r.open()
	if _, err := r.guard.Adopt("kept", rec.sink); !errors.Is(err, egress.ErrGone) {
		t.Errorf("adopting: %v", err)
	}
	must(t, r.guard.Remove("kept"))
	r.leftNothing(before)
}

func TestNothingLeavesANamespaceThatHasLostItsRules(t *testing.T) {
	r := newRig(t)
	seen := r.Host(t, "target", "203.0.113.0/24").Capture(t)
	v := r.start(revision(t, 1, twoHosts))
	v.pause()
	inside(t, v.Namespace(), "nft", "flush", "ruleset")
	if v.arrives(seen, "203.0.113.9:7") || v.authorize() == nil || v.Close() == nil {
		t.Error("want no packet, no lease and no seal")
	}
	must(t, r.guard.Remove(v.ID()))
}

func TestNetworksComeAndGoAtOnce(t *testing.T) {
	r := newRig(t)
	r.Host(t, "target", "203.0.113.0/24")
	before, s := r.state(), parse(t, twoHosts)
	var group errgroup.Group
	for i := range 8 {
		group.Go(func() (err error) {
			for round := 0; round < 3 && err == nil; round++ {
				n, e := r.guard.Create(fmt.Sprint(i), func(egress.Batch) error { return nil })
				if e != nil {
					return e
				}
				err = errors.Join(n.Apply(egress.Revision{Engagement: fmt.Sprint(i % 3), Scope: s}), n.Authorize(time.Now().Add(time.Minute)))
				// These may lose the race with Close, and fail.
				group.Go(func() error {
					_, _, _ = n.Apply(egress.Revision{Engagement: "other", Scope: s}), n.Flush(), n.Shut()
					return nil
				})
				time.Sleep(time.Duration(i) * time.Millisecond)
				err = errors.Join(err, n.Close())
			}
			return err
		})
	}
	must(t, group.Wait())
	r.leftNothing(before)
}

var goroutine = regexp.MustCompile(`(?m)^goroutine \d+`)

// held names each open file and each goroutine. A count would not do: what
// earlier tests are still letting go of would make up for a leak.
func held(t *testing.T) (names []string) {
	paths, err := filepath.Glob("/proc/self/fd/*")
	must(t, err)
	for _, path := range paths {
		if file, err := os.Readlink(path); err == nil { // the listing's own is closed by now
			names = append(names, path+" "+file)
		}
	}
	var stacks strings.Builder
	must(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
	return append(names, goroutine.FindAllString(stacks.String(), -1)...)
}

func TestCyclesLeakNoFileOrGoroutine(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would close a forgotten file
	r := newRig(t)
	rev := revision(t, 1, "targets: [203.0.113.0/24]")
	before, cycles := held(t), 5
	if lab.Long() {
		cycles = 300
	}
	for range cycles {
		n, err := r.guard.Create("again", func(egress.Batch) error { return nil })
		must(t, err)
		must(t, errors.Join(n.Apply(rev), n.Authorize(time.Now().Add(time.Minute)), n.Close()))
	}
	var leaked []string
	defer func() { t.Log("left:", leaked) }()
	eventually(t, "no new file or goroutine is left", func() bool {
		leaked = slices.DeleteFunc(held(t), func(name string) bool { return slices.Contains(before, name) })
		return len(leaked) == 0
	})
}

func TestBadInputIsRefused(t *testing.T) {
	r := newRig(t)
	sink := func(egress.Batch) error { return nil }
	v := r.create()
	for _, id := range []string{"", "../up", "a/b", ".", v.ID(), strings.Repeat("x", 200)} {
		if _, err := r.guard.Create(id, sink); err == nil {
			t.Errorf("made a network named %q", id)
		}
	}
	if _, err := egress.Open(egress.Config{Dir: r.dir}); err == nil || !strings.Contains(err.Error(), "another worker") {
		t.Errorf("opening the folder twice: %v", err)
	}
	good := revision(t, 1, "targets: [203.0.113.0/24]")
	for want, spoil := range map[string]func(*egress.Revision){
		"needs an engagement":     func(r *egress.Revision) { r.Scope = nil },
		"negative":                func(r *egress.Revision) { r.Caps.BytesPerSecond = -1 },
		"name of an interface":    func(r *egress.Revision) { r.Uplink.Interface = "../all" },
		"not a network namespace": func(r *egress.Revision) { r.Uplink.Namespace = os.DevNull },
		"no such file":            func(r *egress.Revision) { r.Uplink.Namespace = "/nonexistent" },
		"beyond this host": func(r *egress.Revision) {
			r.Uplink.Resolvers = []netip.AddrPort{netip.MustParseAddrPort("127.0.0.53:53")}
		},
		"needs its Authority": func(r *egress.Revision) { r.Proxy = &egress.Proxy{ProxySettings: egress.ProxySettings{Share: 1}} },
		"share is 0": func(r *egress.Revision) {
			r.Proxy = &egress.Proxy{ProxySettings: egress.ProxySettings{Authority: &tls.Certificate{Leaf: &x509.Certificate{}}, Conceal: noSecrets{}, Redact: noSecrets{}}}
		},
		"time at which it ends": func(r *egress.Revision) { r.Listeners = []egress.Listener{{Protocol: "tcp", Port: 80}} },
	} {
		must(t, errors.Join(v.Apply(good), v.authorize()))
		bad := good
		spoil(&bad)
		if err := v.Apply(bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		before := v.whole().Counters.Shut.Packets
		if v.authorize() == nil {
			t.Errorf("%s: authorized after a failed revision", want)
		}
		if v.send(to("203.0.113.7:7", unix.IPPROTO_UDP).bytes()); v.whole().Counters.Shut.Packets != before+1 {
			t.Errorf("%s: the network is not shut", want)
		}
	}
}

func TestARecordFromANewerEngageIsRefused(t *testing.T) {
	lab.NeedRoot(t)
	dir := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(dir, "networks", "a"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "networks", "a", "network.json"), []byte(`{"version": 2}`), 0o600))
	if _, err := egress.Open(egress.Config{Dir: dir}); err == nil || !strings.Contains(err.Error(), "newer engage") {
		t.Errorf("got %v", err)
	}
}
