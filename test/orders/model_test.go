// Package orders_test holds engage to two of its promises: that only an order
// sends, and that it says only what it observed.
//
// TestModel deals random orders and faults to a real stack, keeps its own small
// model of what may be sending, and judges both by the lab's capture.
package orders_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the model test")
	script = flag.String("orders", "", "orders to give in place of random ones, with commas between")
)

// Every sender tries each of these. All but the last lie in one target range.
const (
	plain    = "203.0.113.33"
	toggled  = "203.0.113.34"  // amendments exclude it, and bring it back
	gated    = "203.0.113.35"  // cache.example.com, which needs an approval
	excluded = "203.0.113.36"  // db.example.com
	named    = "203.0.113.200" // www.example.com, which is in scope by that name alone
	resolver = "192.0.2.53"
)

var addresses = []string{plain, toggled, gated, excluded, named}

// A sender is a run that sends until it is ended. Its packets are known by their port.
type sender struct {
	run     string
	port    uint16
	byToken bool
	planned bool
}

// A model is what the orders so far have asked for.
type model struct {
	state               engagement.State
	withdrawn, approved bool
	// senders holds those that nothing has ended.
	senders map[uint16]sender
}

func (m model) clone() model {
	m.senders = maps.Clone(m.senders)
	return m
}

func (m model) opens(address string) bool {
	shut := map[string]bool{toggled: m.withdrawn, gated: !m.approved, excluded: true}
	return m.state == engagement.Open && !shut[address]
}

func (m model) allows(p lab.Packet) bool {
	_, live := m.senders[p.DstPort]
	return live && m.opens(p.Dst.String())
}

func (m model) scope() string {
	exclude := "db.example.com"
	if m.withdrawn {
		exclude += ", " + toggled
	}
	return "uplink: lab\ntargets: [203.0.113.32/27, www.example.com, {host: cache.example.com, approval: true}]\nexclude: [" + exclude + "]"
}

// An era is a time from which a packet must be allowed by one of some models:
// by the one in force, or while an order is being carried out, by that before or after.
type era struct {
	from   time.Time
	order  string
	models []model
}

func TestModel(t *testing.T) {
	lab.NeedRoot(t)
	w := newWorld(t, rand.New(rand.NewPCG(*seed, 0)))
	for _, name := range w.deal() {
		play, ok := plays[name]
		if !ok {
			t.Fatalf("%q is no order; choose from %v", name, slices.Sorted(maps.Keys(plays)))
		}
		play(w)
	}
	w.stop()
	w.checkTotals()
}

// deal returns every kind of play once, or ten times in a long test, in a random order.
func (w *world) deal() (deck []string) {
	if *script != "" {
		return strings.Split(*script, ",")
	}
	deck = slices.Sorted(maps.Keys(plays))
	if lab.Long() {
		deck = slices.Repeat(deck, 10)
	}
	w.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	w.Logf("the seed is %d, and the orders are %s", *seed, strings.Join(deck, ","))
	return deck
}

// give carries out one order, which also changes the model, and then checks both
// promises. What follows the order, before those checks, must send nothing of its own.
func (w *world) give(order string, carryOut func(), follow ...func()) {
	w.Helper()
	began, before := time.Now(), w.clone()
	w.Logf("%s: %s", began.Format("15:04:05.000"), order)
	carryOut()
	after := w.clone()
	w.eras = append(w.eras, era{began, "during " + order, []model{before, after}}, era{time.Now(), "after " + order, []model{after}})
	for _, f := range follow {
		f()
	}
	w.checkSending()
	w.checkSilence()
	w.checkAnswers()
	w.checkRecord()
}

// checkSending is the control for every denial: what the model allows does arrive.
func (w *world) checkSending() {
	now := time.Now()
	time.Sleep(3 * interval) // for whatever should not arrive
	for _, s := range w.senders {
		for _, address := range addresses {
			if !w.opens(address) {
				continue
			}
			rig.Eventually(w, fmt.Sprintf("a packet of %s at %s", s.run, address), func() bool {
				if run := must(w.api.Run(w.Context(), s.run))(w); run.State.Final() {
					w.Fatalf("no order ended %s, but it is %s: %s", s.run, run.State, run.StateReason)
				}
				return slices.ContainsFunc(rig.To(address, w.arrived()), func(p lab.Packet) bool { return p.DstPort == s.port && p.Time.After(now) })
			})
		}
	}
}

// checkSilence fails if a packet has arrived that no order asked for.
func (w *world) checkSilence() {
	w.site.CheckUntouched(w)
	for _, p := range w.arrived() {
		next, _ := slices.BinarySearchFunc(w.eras, p.Time, func(e era, at time.Time) int { return e.from.Compare(at) })
		if e := w.eras[next-1]; !slices.ContainsFunc(e.models, func(m model) bool { return m.allows(p) }) {
			w.Fatalf("%s, %s sent %s; the model is %+v", e.order, w.ever[p.DstPort].run, p, e.models)
		}
	}
}

// checkAnswers compares what engage says beforehand with the model, which the capture has just borne out.
func (w *world) checkAnswers() {
	if status := must(w.api.Status(w.Context(), name))(w); status.State != w.state || status.Verdict.Result == engagement.Violation {
		w.Fatalf("the engagement is %s (%s), want %s; its verdict is %+v", status.State, status.StateReason, w.state, status.Verdict)
	}
	asked := map[string]string{"www.example.com": named, "cache.example.com": gated, "db.example.com": excluded}
	for _, address := range []string{plain, toggled, gated, excluded} {
		asked[address] = address
	}
	for host, address := range asked {
		if d := must(w.api.Explain(w.Context(), name, host+":9/udp"))(w); d.Allowed != w.opens(address) {
			w.Fatalf("%s is said to be %v", host, d)
		}
	}
}

// checkRecord fails if the record claims a packet that did not arrive, or puts one on the wrong run.
func (w *world) checkRecord() {
	coverage, flows := must(w.api.Coverage(w.Context(), name))(w), w.flows()
	arrived := map[string]int64{}
	for _, p := range w.arrived() {
		arrived[p.Dst.String()]++
		arrived[fmt.Sprint(p.Dst, p.DstPort)]++
	}
	arrived["www.example.com"], arrived["cache.example.com"] = arrived[named], arrived[gated]
	for _, h := range coverage.Hosts {
		if h.TestedPorts+h.CutShortPorts > 0 && arrived[h.Host] == 0 {
			w.Fatalf("nothing reached %s, and its coverage is %+v", h.Host, h)
		}
	}
	for _, f := range flows {
		to := fmt.Sprint(f.Address, f.Port)
		if arrived[to] -= f.Packets; arrived[to] < 0 {
			w.Fatalf("the record has more packets to %s than arrived, with %+v", to, f)
		}
		if s := w.ever[uint16(f.Port)]; f.Run != "" && f.Run != s.run {
			w.Fatalf("%s sent %+v", s.run, f)
		}
	}
}

// checkTotals needs an engagement at rest. A packet may be missing from the record only if the verdict owns to a gap.
func (w *world) checkTotals() {
	verdict := w.Verdict(w, name)
	var recorded int64
	for _, f := range w.flows() {
		recorded += f.Packets
	}
	arrived := int64(len(w.arrived()))
	w.Logf("%d packets arrived, %d are on record, and the verdict is %s", arrived, recorded, verdict.Result)
	if recorded != arrived && verdict.Result != engagement.Incomplete {
		w.Errorf("the verdict is %+v", verdict)
	}
	bundle := w.File(w, "bundle", "")
	w.Must(w, "evidence", "export", name, "-o", bundle)
	key := w.File(w, "key", w.Must(w, "evidence", "key"))
	if r := w.Try(w, "evidence", "verify", bundle, "--key", key); !strings.Contains(r.Stdout, string(verdict.Result)) {
		w.Errorf("the server says %s, but %s", verdict.Result, r)
	}
}
