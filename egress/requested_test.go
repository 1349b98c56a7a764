//go:build linux

package egress_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"engage/egress"
)

func TestFlowsNameTheHostThatWasAskedFor(t *testing.T) {
	r := newRig(t)
	target := r.Host(t, "target", "203.0.113.7", "2001:db8:5::7")
	target.HTTP(t, ":80", nil)
	target.HTTPS(t, ":443", nil, "www.example.com")
	v := r.start(revision(t, 1, `targets: [203.0.113.7, "2001:db8:5::7", www.example.com, shop.example.com]`))
	for _, row := range []struct{ to, host, want string }{
		{"203.0.113.7:80", "Shop.Example.com:80", "shop.example.com"},
		{"203.0.113.7:443", "www.example.com", "www.example.com"},
		{"[2001:db8:5::7]:80", "www.example.com", "www.example.com"},
		{"[2001:db8:5::7]:443", "shop.example.com", "shop.example.com"},
		{"203.0.113.7:80", "a-secret.example.org", "203.0.113.7"},
		{"203.0.113.7:80", "", ""},
	} {
		conn, err := v.dial("tcp", row.to, 20*time.Second)
		must(t, err)
		switch {
		case row.host == "":
		case netip.MustParseAddrPort(row.to).Port() == 443:
			must(t, tls.Client(conn, &tls.Config{ServerName: row.host, InsecureSkipVerify: true}).HandshakeContext(t.Context()))
		default:
			fmt.Fprintf(conn, "GET / HTTP/1.1\r\nAccept: */*\r\nHost: %s\r\n\r\n", row.host)
			answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
			must(t, err)
			answer.Body.Close()
		}
		var names []string
		for _, f := range v.whole().Flows {
			if f.Guest.String() == conn.LocalAddr().String() {
				names = append(names, f.ServerName)
			}
		}
		if len(names) == 0 || slices.Max(names) != row.want {
			t.Errorf("asking %s for %q is on record with the names %q, want %q", row.to, row.host, names, row.want)
		}
	}
}

// Coverage takes a flow to have left if it has a source, and to be answered if not all its replies are a router's.
func TestOnlyAFlowThatLeftHasASource(t *testing.T) {
	r := newRig(t)
	seen := r.Host(t, "target", "2001:db8:5::7").Capture(t)
	v := r.start(revision(t, 1, `targets: ["2001:db8:5::7"]`))
	var routerReplies uint64
	for hops := range byte(5) {
		address := fmt.Sprint("[2001:db8:5::7]:", 100+hops)
		packet := to(address, unix.IPPROTO_TCP).bytes()
		packet[7] = hops
		v.send(packet)
		arrived := hops == 4 // the VM's namespace, the hub and the uplink's each take one
		var sum egress.Flow
		eventually(t, "the probe is on record, with any answer", func() bool {
			sum = egress.Flow{}
			for _, f := range v.whole().Flows {
				if f.Target.String() == address {
					sum.Source, sum.Sent.Packets = f.Source, sum.Sent.Packets+f.Sent.Packets
					sum.Received.Packets, sum.RouterReplies = sum.Received.Packets+f.Received.Packets, sum.RouterReplies+f.RouterReplies
				}
			}
			return sum.Sent.Packets == 1 && (hops < 3 || sum.Received.Packets > 0)
		})
		if captured := len(seen.Take(t)) > 0; captured != arrived || sum.Source.IsValid() != captured || sum.Received.Packets > sum.RouterReplies != captured {
			t.Errorf("a probe with %d hops left: the target saw it: %v; it is on record as %+v", hops, captured, sum)
		}
		routerReplies += sum.RouterReplies
	}
	if routerReplies == 0 {
		t.Error("the uplink's word that a probe had expired is not on record as a router's")
	}
}
