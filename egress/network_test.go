//go:build linux

package egress_test

import (
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"

	"engage/egress"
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
func runWorker() {}
