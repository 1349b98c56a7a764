package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"engage/egress"
	"engage/policies"
	"engage/scope"
	"engage/test/bench/figure"
	"engage/test/lab"
	"engage/vm"
)

const target = "10.0.0.2"

// manyHosts returns a scope of addresses that cannot be merged, the target among them.
func manyHosts(entries int) []byte {
	text := []byte("name: bench\nauthorization: {reference: LAB-1}\nuplink: host\ntargets:\n")
	for i := range entries {
		text = fmt.Appendf(text, "  - 10.%d.%d.%d\n", i>>15, i>>7&255, i&127*2)
	}
	return text
}

// cappedHosts is manyHosts with a different cap on each, too high to be reached.
func cappedHosts(entries int) []byte {
	rate := 10_000_000
	return regexp.MustCompile(`10\.[\d.]+`).ReplaceAllFunc(manyHosts(entries), func(host []byte) []byte {
		rate += 1000
		return fmt.Appendf(nil, "{host: %s, packets_per_second: %d}", host, rate)
	})
}

func newTarget(b *testing.B) *lab.Lab {
	lab.NeedRoot(b)
	l := lab.New(b)
	l.Host(b, "target", "10.0.0.0/12").Sink(b, target+":9")
	return l
}

// revision has no caps, but for those that targets have of their own.
func revision(n *egress.Network, sc *scope.Scope) egress.Revision {
	return egress.Revision{Engagement: n.ID(), Number: 1, Scope: sc, Uplink: egress.Uplink{Name: scope.HostUplink}}
}

// BenchmarkInstall times a large scope from its text until it is read back from the kernel.
func BenchmarkInstall(b *testing.B) {
	x, text := newGuard(b, newTarget(b).Namespace), manyHosts(100_000)
	admission, err := policies.Load(b.Context(), "")
	must(b, err)
	for b.Loop() {
		n, began := x.network(nil), time.Now()
		sc, err := scope.Parse(text)
		must(b, err)
		must(b, admission.AdmitScope(b.Context(), sc))
		figure.Add("  of which parsed and admitted", figure.Since(began), 0)
		must(b, n.Apply(revision(n, sc)))
		figure.Add("100,000 entries checked and installed", figure.Since(began), 0)
		must(b, n.Close())
	}
}

// A guest is a VM with an open network and an uplink's link of its own.
type guest struct {
	*bare
	*vm.Machine
	net *egress.Network
	// flows counts the flows that the guard has recorded, and sent those that the guest has opened.
	flows atomic.Int64
	sent  int64
}

func (x *bare) guest(text []byte) *guest {
	g := &guest{bare: x}
	g.net = x.network(func(batch egress.Batch) error {
		g.flows.Add(int64(len(batch.Flows)))
		return nil
	})
	sc, err := scope.Parse(text)
	must(x, err)
	must(x, g.net.Apply(revision(g.net, sc)))
	g.Machine, err = x.restore(x.template, g.net)
	must(x, err)

	var renewing sync.WaitGroup
	x.Cleanup(renewing.Wait)
	renewing.Go(func() {
		for ; x.Context().Err() == nil; time.Sleep(500 * time.Millisecond) {
			_ = g.net.Authorize(time.Now().Add(time.Minute)) // without a lease the samples fail
		}
	})
	return g
}

// unfilter deletes the filters from namespaces, and leaves their address translation.
func unfilter(b *testing.B, via *lab.Namespace, paths ...string) {
	for _, path := range paths {
		var listing struct {
			Nftables []struct {
				Chain struct{ Family, Table, Name, Type string }
			}
		}
		must(b, json.Unmarshal([]byte(via.Run(b, "nsenter", "--net="+path, "nft", "--json", "list", "chains")), &listing))
		for _, item := range listing.Nftables {
			if c := item.Chain; c.Type == "filter" {
				via.Run(b, "nsenter", "--net="+path, "nft", fmt.Sprintf("flush chain %s %s %s; delete chain %[1]s %[2]s %[3]s", c.Family, c.Table, c.Name))
			}
		}
	}
}

// rate runs a Python program that prints how much it did in a second.
func (g *guest) rate(program string) float64 {
	var out strings.Builder
	must(g.B, run(g.Context(), g.Machine, &out, "python3", "-ISc", "import _socket as socket, time\nto = '"+target+"'\n"+program))
	rate, err := strconv.ParseFloat(strings.TrimSpace(out.String()), 64)
	must(g.B, err)
	must(g.B, g.net.Flush()) // so that its record is not made during another's sample
	return rate
}

func (g *guest) throughput() float64 {
	return g.rate(`
s = socket.socket(); s.connect((to, 9))
block, sent, began = bytes(1 << 20), 0, time.monotonic()
while time.monotonic() < began + 1: sent += s.send(block)
s.shutdown(socket.SHUT_WR); s.recv(1)
print(sent * 8e-6 / (time.monotonic() - began))`)
}

// newFlows sends a datagram to each of many closed ports, which answer.
func (g *guest) newFlows() float64 {
	const ports = 5000
	g.sent += ports
	return g.rate(fmt.Sprintf(`
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM); s.bind(("", %d))
began = time.monotonic()
for port in range(%d): s.sendto(b"", (to, 1 + port))
print(%[2]d / (time.monotonic() - began))`, 1024+g.sent/ports, ports))
}

// BenchmarkGuard compares guests whose paths differ only in their rules.
func BenchmarkGuard(b *testing.B) {
	l := newTarget(b)
	x := newBare(b, l.Namespace)
	open := x.guest(manyHosts(10))
	hubs, err := filepath.Glob(filepath.Join(x.guardDir, "hubs", "*", "ns"))
	must(b, err)
	unfilter(b, l.Namespace, append(hubs, open.net.Namespace())...)
	small, large := x.guest(manyHosts(10)), x.guest(manyHosts(100_000))
	for _, g := range []*guest{open, small, large} {
		g.throughput()
		g.newFlows()
	}
	for b.Loop() {
		figure.Pair("throughput", small.throughput, open.throughput)
		figure.Pair("new flows", small.newFlows, open.newFlows)
		figure.Pair("throughput, 100,000 entries", large.throughput, small.throughput)
		figure.Pair("new flows, 100,000 entries", large.newFlows, small.newFlows)
	}
	if open.flows.Load() > 0 || slices.ContainsFunc([]*guest{small, large}, func(g *guest) bool { return g.flows.Load() < g.sent }) {
		b.Errorf("%d flows are on record without rules, and %d of %d and %d of %d with them", open.flows.Load(), small.flows.Load(), small.sent, large.flows.Load(), large.sent)
	}
}

// BenchmarkCaps compares a guest whose 10,000 targets each have a cap with one whose ten have none.
func BenchmarkCaps(b *testing.B) {
	x := newBare(b, newTarget(b).Namespace)
	plain, capped := x.guest(manyHosts(10)), x.guest(cappedHosts(10_000))
	if own := len(capped.net.TargetCaps().Listed); own != 10_000 {
		b.Fatalf("%d caps are in force", own)
	}
	for _, g := range []*guest{plain, capped} {
		g.throughput()
		g.newFlows()
	}
	for b.Loop() {
		figure.Pair("throughput, 10,000 caps", capped.throughput, plain.throughput)
		figure.Pair("new flows, 10,000 caps", capped.newFlows, plain.newFlows)
	}
}
