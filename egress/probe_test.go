//go:build linux

package egress_test

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"engage/egress"
	"engage/test/lab"
)

func TestProbes(t *testing.T) {
	r := newRig(t)
	host, decoy := r.Host(t, "target", "203.0.113.0/24", "2001:db8::/64"), r.Host(t, "decoy", "198.51.100.7")
	var payload atomic.Int64
	host.Serve(t, ":80", func(conn net.Conn) {
		n, _ := io.Copy(io.Discard, conn)
		payload.Add(n)
	})
	host.SSH(t, ":22")
	host.Source(t, ":19")
	host.Listen(t, ":81") // and never accepts
	host.ListenUDP(t, ":9")
	host.DNS(t, "203.0.113.53:53", "www.example.com. A 203.0.113.200")
	host.Run(t, "nft", "table ip mute { chain in { type filter hook input priority 0; tcp dport 82 drop; }; }")
	seen, strayed := host.Capture(t), decoy.Capture(t)

	rules := revision(t, 1, "targets: [203.0.113.0/28, '2001:db8::/64', www.example.com]")
	rules.Uplink.Resolvers = []netip.AddrPort{netip.MustParseAddrPort("203.0.113.53:53")}
	v := r.start(rules)
	// ask waits long for what must come, and briefly for what must not.
	ask := func(to string, want egress.Probed) {
		t.Helper()
		patience := egress.Patience{Handshake: time.Minute, Answer: time.Minute}
		if !want.Answered {
			patience.Answer = 300 * time.Millisecond
		}
		if want == (egress.Probed{}) {
			patience.Handshake = 300 * time.Millisecond
		}
		got, err := v.Probe(t.Context(), netip.MustParseAddrPort(to), patience)
		if got.Took = 0; err != nil || got != want {
			t.Errorf("%s: got %+v and %v, want %+v", to, got, err, want)
		}
	}
	answered := egress.Probed{Connected: true, Answered: true}
	for _, to := range []string{"203.0.113.1:80", "[2001:db8::1]:80", "203.0.113.1:22", "203.0.113.1:19"} {
		ask(to, answered)
	}
	ask("203.0.113.1:81", egress.Probed{Connected: true})
	ask("203.0.113.1:82", egress.Probed{})
	ask("203.0.113.1:83", egress.Probed{Refused: true})

	t.Run("by name", func(t *testing.T) {
		named := netip.MustParseAddrPort("203.0.113.200:80")
		if v.Reaches(named) || v.Locate(t.Context(), "other.example.com", 80) != nil {
			t.Error("it reaches what no answer has opened")
		}
		if addrs := v.Locate(t.Context(), "www.example.com", 80); !slices.Equal(addrs, []netip.Addr{named.Addr()}) {
			t.Fatalf("the name leads to %v", addrs)
		}
		ask(named.String(), answered)
		if f := v.flow(named.String(), egress.Allowed); f.Name != "www.example.com" || f.Origin != egress.FromWatch || !f.Accepted || !f.Source.IsValid() {
			t.Errorf("the flow: %+v", f)
		}
	})

	t.Run("the record equals the capture", func(t *testing.T) {
		eventually(t, "the last packets", func() bool {
			var recorded int
			for _, f := range v.whole().Flows {
				if f.Origin == egress.FromWatch && f.Verdict == egress.Allowed {
					recorded += int(f.Sent.Packets)
				}
			}
			return recorded == len(slices.DeleteFunc(seen.Packets(t), func(p lab.Packet) bool { return p.Protocol != unix.IPPROTO_TCP }))
		})
		if n := payload.Load(); n > 0 {
			t.Errorf("the probes sent %d bytes of data", n)
		}
	})

	t.Run("a guest can neither use up the probes' way, nor take it", func(t *testing.T) {
		rules.Caps = egress.Caps{PacketsPerSecond: 1, PerTargetPacketsPerSecond: 1, BytesPerSecond: 1000}
		must(t, v.Apply(rules))
		for range 5 {
			for range 20 {
				v.send(to("203.0.113.1:84", unix.IPPROTO_TCP).port(0xf001).bytes())
			}
			ask("203.0.113.1:80", answered)
		}
		eventually(t, "the guest's packets to be throttled", func() bool { return v.whole().Counters.Throttled.Packets >= 50 })
		if slices.ContainsFunc(v.whole().Flows, func(f egress.Flow) bool {
			return f.Origin == egress.FromWatch && (f.Verdict == egress.Throttled || f.Target.Port() == 84)
		}) {
			t.Error("a probe was throttled, or the guest passed for one")
		}
	})

	t.Run("what the guard holds back says nothing of the service", func(t *testing.T) {
		inconclusive := func(to string) {
			t.Helper()
			if got, err := v.Probe(t.Context(), netip.MustParseAddrPort(to), egress.Patience{Handshake: 300 * time.Millisecond}); err == nil {
				t.Errorf("%s: got %+v", to, got)
			}
		}
		inconclusive("198.51.100.7:80")
		rules.Caps = egress.Caps{RemainingBytes: new(int64(0))}
		must(t, v.Apply(rules))
		inconclusive("203.0.113.2:80")
		rules.Number, rules.Caps = 2, egress.Caps{}
		must(t, v.Apply(rules))
		v.pause()
		must(t, v.Shut())
		inconclusive("203.0.113.2:80")
		if slices.ContainsFunc(seen.Packets(t), func(p lab.Packet) bool { return p.Dst.String() == "203.0.113.2" }) {
			t.Error("a probe left past the total, or without a lease")
		}
		nothing(t, "the decoy", strayed)
	})
}
