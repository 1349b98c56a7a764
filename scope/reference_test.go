package scope

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// A model is a random scope, kept as plain lists that share no code with the
// tables. Its addresses crowd round the edges that the address table has.
type model struct {
	targets, exclude []modelEntry
	protected        []netip.Prefix
	granted          []string
}

type modelEntry struct {
	first, last netip.Addr
	ports       []PortRange // nil for all
	approval    bool
}

var (
	modelAddrs = func() (neighbourhoods [][]netip.Addr) {
		for _, text := range []string{
			"192.0.2.250", "9.255.255.250", "126.255.255.250", "168.63.129.10", "255.255.255.244", "0.0.0.0",
			"2001:db8::fffa", "fbff:ffff:ffff:ffff:ffff:ffff:ffff:fffa", "::",
		} {
			addrs := []netip.Addr{netip.MustParseAddr(text)}
			for len(addrs) < 12 {
				addrs = append(addrs, addrs[len(addrs)-1].Next())
			}
			neighbourhoods = append(neighbourhoods, addrs)
		}
		return neighbourhoods
	}()
	modelPorts = []uint16{0, 1, 2, 79, 80, 81, 65534, 65535}
)

func randomModel(r *rand.Rand) model {
	near := [][]netip.Addr{modelAddrs[0], modelAddrs[r.IntN(len(modelAddrs))], modelAddrs[r.IntN(len(modelAddrs))]}
	entry := func() modelEntry {
		addrs := near[r.IntN(len(near))]
		i := r.IntN(len(addrs))
		e := modelEntry{first: addrs[i], last: addrs[i+r.IntN(len(addrs)-i)]}
		for range r.IntN(4) {
			j := 1 + r.IntN(len(modelPorts)-1)
			ports := PortRange{protos[r.IntN(3)], modelPorts[j], modelPorts[j+r.IntN(len(modelPorts)-j)]}
			e.ports = append(e.ports, ports)
		}
		return e
	}
	var m model
	for range 1 + r.IntN(12) {
		e := entry()
		if e.approval = r.IntN(4) == 0; e.approval && r.IntN(2) == 0 {
			m.granted = append(m.granted, e.host())
		}
		m.targets = append(m.targets, e)
	}
	for range r.IntN(4) {
		m.exclude = append(m.exclude, entry())
	}
	if addr := entry().first; r.IntN(3) == 0 {
		m.protected = append(m.protected, netip.PrefixFrom(addr, addr.BitLen()-r.IntN(2)))
	}
	return m
}

func (e modelEntry) host() string { return fmt.Sprintf("%s-%s", e.first, e.last) }

func (e modelEntry) size() (n int) {
	for a := e.first; a != e.last; a = a.Next() {
		n++
	}
	return n
}

func (e modelEntry) holds(d Dest) bool {
	return d.Addr.Compare(e.first) >= 0 && d.Addr.Compare(e.last) <= 0 &&
		(e.ports == nil || slices.ContainsFunc(e.ports, func(p PortRange) bool {
			return p.Proto == d.Proto && (p.Proto == ICMP || p.From <= d.Port && d.Port <= p.To)
		}))
}

func (m model) scope(t *testing.T, more string) *Scope {
	t.Helper()
	var b strings.Builder
	for i, list := range [][]modelEntry{m.targets, m.exclude} {
		b.WriteString([]string{"targets:\n", "exclude:\n"}[i])
		for _, e := range list {
			fmt.Fprintf(&b, "- {host: %q", e.host())
			if e.ports != nil {
				fmt.Fprintf(&b, ", ports: [%s]", Ports(e.ports))
			}
			if e.approval {
				b.WriteString(", approval: true")
			}
			b.WriteString("}\n")
		}
	}
	s := parse(t, b.String()+more).Protect(m.protected...)
	for _, host := range m.granted {
		var err error
		if s, err = s.Grant(host); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func inAny(addr netip.Addr, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return netip.MustParsePrefix(p).Contains(addr) })
}

// allows is the slow reference: it reads the documentation's order off the lists.
func (m model) allows(d Dest) bool {
	holds := func(e modelEntry) bool { return e.holds(d) }
	if !slices.ContainsFunc(m.targets, holds) || slices.ContainsFunc(m.exclude, holds) ||
		inAny(d.Addr, "0.0.0.0/8", "127.0.0.0/8", "240.0.0.0/4", "::/96", "168.63.129.16/32") ||
		slices.ContainsFunc(m.protected, func(p netip.Prefix) bool { return p.Contains(d.Addr) }) {
		return false
	}
	var gate *modelEntry
	for _, e := range m.targets {
		if e.approval && e.holds(d) && (gate == nil || e.size() < gate.size()) {
			gate = &e
		}
	}
	if gate != nil && !slices.Contains(m.granted, gate.host()) {
		return false
	}
	private := func(addr netip.Addr) bool { return inAny(addr, "10.0.0.0/8", "fc00::/7") }
	return slices.ContainsFunc(m.targets, func(e modelEntry) bool { return e.holds(d) && (!private(d.Addr) || private(e.first)) })
}

var modelDests = func() (dests []Dest) {
	for _, addr := range slices.Concat(modelAddrs...) {
		dests = append(dests, Dest{Addr: addr, Proto: ICMP})
		for _, port := range modelPorts {
			dests = append(dests, Dest{Addr: addr, Proto: TCP, Port: port}, Dest{Addr: addr, Proto: UDP, Port: port})
		}
	}
	return dests
}()

func countHolding(boxes []Box, d Dest) (n int) {
	for _, b := range boxes {
		if b.Contains(d) {
			n++
		}
	}
	return n
}

func TestDecideAgainstReference(t *testing.T) {
	allowed := 0
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 1))
		models := []model{randomModel(r)}
		s := models[0].scope(t, "")
		if seed%3 == 0 {
			models = append(models, randomModel(r))
			s = s.Narrow(models[1].scope(t, ""))
		}
		open, shut := s.Allowed(), s.verdicts().where((*rule).denies).boxes()
		for _, d := range modelDests {
			want := !slices.ContainsFunc(models, func(m model) bool { return !m.allows(d) })
			got := s.Decide(d)
			inOpen, inShut := countHolding(open, d), countHolding(shut, d)
			if got.Allowed != want || (inOpen == 1) != want || inOpen+inShut > 1 || (inOpen+inShut == 0) != (got.Code == CodeNotInScope) {
				t.Fatalf("seed %d: %s: %s, in %d allowed and %d denied boxes; want allowed=%t", seed, d, got, inOpen, inShut, want)
			}
			allowed += inOpen
		}
	}
	if allowed < 10_000 {
		t.Errorf("only %d destinations were allowed: the models test too little", allowed)
	}
}

func TestDiffAgainstReference(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 2))
		a := randomModel(r)
		b := a
		b.exclude = randomModel(r).exclude
		diff := Diff(a.scope(t, ""), b.scope(t, ""), monday)
		for _, d := range modelDests {
			if was, is := a.allows(d), b.allows(d); is && !was && !diff.Widens || was && !is && !diff.Narrows {
				t.Fatalf("seed %d: %s went from %t to %t, and the difference is %+v", seed, d, was, is, diff)
			}
		}
	}
}

// For the planner's test, which cannot be in this package.
var ModelDests, CountHolding = modelDests, countHolding

func RandomScope(t *testing.T, seed uint64, more string) (s *Scope, allows func(Dest) bool) {
	m := randomModel(rand.New(rand.NewPCG(seed, 3)))
	return m.scope(t, more), m.allows
}
