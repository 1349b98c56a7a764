//go:build linux

package egress_test

import (
	"errors"
	"net/netip"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"engage/egress"
)

func TestOddPacketsAreDecidedOnPurpose(t *testing.T) {
	r := newRig(t)
	target := r.Host(t, "target", "203.0.113.0/24", "2001:db8:5::/64")
	target.Run(t, "nft", "add table inet mute; add chain inet mute in { type filter hook input priority 0; policy drop; }")
	seen := target.Capture(t)
	v := r.start(revision(t, 1, "targets:\n- {host: 203.0.113.7, ports: [80, udp/80, icmp]}\n- {host: '2001:db8:5::7', ports: [80, udp/80, icmp]}"))

	type row struct {
		name    string
		packets [][]byte
		arrive  int
		code    string // of the one blocked packet, if there is one
	}
	var port uint16 = 3000
	for _, host := range []string{"203.0.113.7", "[2001:db8:5::7]"} {
		fresh := func(service string, protocol uint8, change func(*probe)) probe {
			port++
			p := to(host+service, protocol).port(port)
			if change != nil {
				change(&p)
			}
			return p
		}
		one := func(p probe) [][]byte { return [][]byte{p.bytes()} }
		flags := func(f uint8) func(*probe) { return func(p *probe) { p.flags = f } }
		large := func(p *probe) { p.payload = make([]byte, 2000) }
		spoof := func(p *probe) { p.from = netip.AddrPortFrom(p.to.Addr().Next(), port) }
		const tcp, udp, icmp = unix.IPPROTO_TCP, unix.IPPROTO_UDP, unix.IPPROTO_ICMP
		rows := []row{
			{"SYN", one(fresh(":80", tcp, nil)), 1, ""},
			{"SYN to the next port", one(fresh(":81", tcp, nil)), 0, "not_in_scope"},
			{"ACK", one(fresh(":80", tcp, flags(ack))), 1, ""},
			{"ACK to the next port", one(fresh(":81", tcp, flags(ack))), 0, "not_in_scope"},
			{"FIN", one(fresh(":80", tcp, flags(fin))), 0, "state"},
			{"NULL", one(fresh(":80", tcp, flags(0))), 0, "state"},
			{"Xmas", one(fresh(":80", tcp, flags(0x29))), 0, "state"},
			{"ping", one(fresh(":0", icmp, nil)), 1, ""},
			{"spoofed source", one(fresh(":80", udp, spoof)), 0, "source"},
			{"fragments", fresh(":80", udp, large).fragments(1200), 2, ""},
			{"fragments to the next port", fresh(":81", udp, large).fragments(1200), 0, "not_in_scope"},
			{"a first fragment alone", fresh(":80", udp, large).fragments(1200)[:1], 0, ""},
			{"a later fragment alone", fresh(":80", udp, large).fragments(1200)[1:], 0, ""},
			{"GRE", one(fresh(":80", unix.IPPROTO_GRE, nil)), 0, "protocol"},
			{"SCTP", one(fresh(":80", unix.IPPROTO_SCTP, nil)), 0, "protocol"},
			{"IP in IP", one(fresh(":80", unix.IPPROTO_IPIP, nil)), 0, "protocol"},
		}
		garbled := fresh(":80", tcp, nil).bytes()
		garbled[len(garbled)-3]++
		rows = append(rows, row{"a bad checksum", [][]byte{garbled}, 0, "state"})
		p := fresh(":80", udp, nil)
		protocol, body := p.transport()
		if p.to.Addr().Is4() {
			rows = append(rows,
				row{"options", [][]byte{p.wrap(protocol, body, 0, 0, 1, 1, 1, 0)}, 0, "ip_options"},
				row{"ICMP timestamp", one(fresh(":0", icmp, flags(13))), 0, "protocol"},
				row{"ICMP redirect", one(fresh(":0", icmp, flags(5))), 0, "state"})
		} else {
			for name, header := range map[string]uint8{"hop-by-hop": unix.IPPROTO_HOPOPTS, "destination": unix.IPPROTO_DSTOPTS, "routing": unix.IPPROTO_ROUTING} {
				rows = append(rows, row{name + " header", [][]byte{p.wrap(header, append([]byte{protocol, 0, 1, 4, 0, 0, 0, 0}, body...))}, 0, "protocol"})
			}
			rows = append(rows, row{"neighbour solicitation", one(fresh(":0", icmp, flags(135))), 0, "state"})
		}
		for _, row := range rows {
			before := v.whole()
			v.send(row.packets...)
			after := v.whole()
			arrived, code := seen.Take(t), ""
			for _, f := range after.Flows[len(before.Flows):] {
				if f.Verdict == egress.Blocked {
					code += f.Code
				} else if f.Line == 0 || f.Sent.Packets != uint64(row.arrive) {
					t.Errorf("%s to %s is recorded as %+v", row.name, host, f)
				}
			}
			if len(arrived) != row.arrive || code != row.code {
				t.Errorf("%s to %s: %d arrived, blocked for %q; want %d, %q", row.name, host, len(arrived), code, row.arrive, row.code)
			}
		}
	}
}

func TestPacketsThatExpireInsideAreCountedAndBounded(t *testing.T) {
	r := newRig(t)
	r.Host(t, "target", "2001:db8:5::7")
	v := r.start(revision(t, 1, "targets: ['2001:db8:5::7']"))
	p := to("[2001:db8:5::7]:9", unix.IPPROTO_UDP).bytes()
	p[7] = 1 // the hop limit
	for range 3000 {
		v.send(p)
	}
	if c := v.whole().Counters; c.Packets() != 3000 || c.Allowed.Packets < 1000 || c.Throttled.Packets < 1000 {
		t.Errorf("counted as %+v", c)
	}
}

func TestICMPErrorsComeInOnlyForWhatIsAllowed(t *testing.T) {
	r := newRig(t)
	target := r.Host(t, "target", "203.0.113.0/24", "2001:db8:5::/64")
	v := r.start(revision(t, 1, "targets: [{host: 203.0.113.7, ports: [udp/9]}, {host: '2001:db8:5::7', ports: [udp/9]}]"))
	for _, address := range []string{"203.0.113.7:9", "[2001:db8:5::7]:9"} {
		conn, err := v.dial("udp", address, time.Minute)
		must(t, err)
		if err := echo(conn, 1); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("a closed port of %s gave %v", address, err)
		}
		received := uint64(0)
		for _, f := range v.whole().Flows {
			if f.Target.String() == address && f.Protocol == "udp" && f.Verdict == egress.Allowed {
				received += f.Received.Packets
			}
		}
		if received != 1 {
			t.Errorf("%d errors are recorded for %s", received, address)
		}
	}

	// The same error, about a connection that an amendment has withdrawn.
	sent := to("203.0.113.7:9", unix.IPPROTO_UDP)
	v.send(sent.bytes())
	must(t, v.Apply(revision(t, 2, "targets: [203.0.113.8]")))
	guest := v.os().Capture(t)
	sent.from = netip.AddrPortFrom(target.Router4, sent.from.Port())
	_, report := probe{to: sent.from, protocol: unix.IPPROTO_ICMP, flags: 3, payload: sent.bytes()}.transport()
	must(t, target.Do(func() error {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_ICMP)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return unix.Sendto(fd, report, 0, &unix.SockaddrInet4{Addr: target.Router4.As4()})
	}))
	if flows := v.whole().Flows; !slices.ContainsFunc(flows, func(f egress.Flow) bool { return f.Verdict == egress.Blocked && f.Received.Packets == 1 }) {
		t.Errorf("the error is not recorded as blocked: %+v", flows)
	}
	for _, p := range guest.Take(t) {
		if p.Src != sent.to.Addr() { // that one answers the probe, from before the amendment
			t.Errorf("the guest got %v", p)
		}
	}
}
