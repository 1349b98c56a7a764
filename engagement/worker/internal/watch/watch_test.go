package watch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"engage/egress"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// A manner is how a service meets a probe.
type manner int

const (
	well manner = iota
	refusing
	silent
	hung
	slow
	hindered // the guard holds the probe back
)

// A world is a VM's network, its targets and the server, on a test's own clock.
type world struct {
	t       *testing.T
	post    *Post
	running atomic.Bool

	mu      sync.Mutex
	manners map[netip.Addr]manner
	probes  map[netip.AddrPort]int
	shut    map[netip.Addr]time.Time
	blind   int
}

func inWorld(t *testing.T, name, targets string, planned bool, test func(*world)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			sc, err := scope.Parse([]byte("name: w\nauthorization: {reference: r}\ntargets: [" + targets + "]"))
			if err != nil {
				t.Fatal(err)
			}
			w := &world{t: t, manners: map[netip.Addr]manner{}, probes: map[netip.AddrPort]int{}, shut: map[netip.Addr]time.Time{}}
			w.post = &Post{Watch: &Watch{life: t.Context(), report: w.report, log: slog.New(slog.DiscardHandler)}, Running: w.running.Load}
			w.post.Follow(w, planned, Terms{wire.Grant{Engagement: "e", Revision: 1, Share: wire.WholeShare}, sc})
			defer w.post.Leave()
			w.post.Before(t.Context(), false)
			w.running.Store(true)
			test(w)
		})
	})
}

func at(n int) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, byte(n)}) }

func (w *world) set(m manner, hosts ...int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range hosts {
		w.manners[at(n)] = m
	}
}

func (w *world) Flush() error                                        { return nil }
func (w *world) Locate(context.Context, string, uint16) []netip.Addr { return []netip.Addr{at(1)} }

func (w *world) Reaches(to netip.AddrPort) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.shut[to.Addr()].IsZero()
}

func (w *world) Probe(ctx context.Context, to netip.AddrPort, p egress.Patience) (result egress.Probed, err error) {
	w.mu.Lock()
	w.probes[to]++
	m := w.manners[to.Addr()]
	w.mu.Unlock()
	took := time.Millisecond
	switch m {
	case well:
		result = egress.Probed{Connected: true, Answered: p.Answer > 0, Took: took}
	case refusing:
		result.Refused = true
	case silent:
		took = p.Handshake
	case hung:
		result, took = egress.Probed{Connected: true, Took: took}, p.Answer
	case slow:
		result, took = egress.Probed{Connected: true, Answered: true, Took: 2 * time.Second}, 2*time.Second
	case hindered:
		err, took = errors.New("held back"), p.Handshake
	}
	select {
	case <-time.After(took):
		return result, err
	case <-ctx.Done():
		return egress.Probed{}, ctx.Err()
	}
}

func (w *world) report(_ context.Context, r wire.HealthReport) (wire.WatchList, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range r.Failures {
		w.shut[f.Service.Addr()] = time.Now()
	}
	if r.Blind {
		w.blind++
	}
	return wire.WatchList{}, nil
}

// send has the guest connect to a port of each host, once a second for some time.
func (w *world) send(d time.Duration, port uint16, hosts ...int) {
	for range d / time.Second {
		var flows []egress.Flow
		w.mu.Lock()
		for _, n := range hosts {
			f := egress.Flow{First: time.Now(), Last: time.Now(), Origin: egress.FromGuest, Target: netip.AddrPortFrom(at(n), port), Sent: egress.Count{Packets: 1}}
			if f.Verdict = egress.Allowed; w.manners[at(n)] != silent {
				f.Received.Packets, f.Accepted = 1, w.manners[at(n)] != refusing
			}
			flows = append(flows, f)
		}
		w.mu.Unlock()
		time.Sleep(time.Second)
		w.post.Saw(flows)
	}
}

func (w *world) wantShut(hosts ...int) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.shut) != len(hosts) || slices.ContainsFunc(hosts, func(n int) bool { return w.shut[at(n)].IsZero() }) {
		w.t.Fatalf("shut: %v, want %v", w.shut, hosts)
	}
}

// count returns how many services have been probed since it was last called, and how often in all.
func (w *world) count() (services, probes int) {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range w.probes {
		services, probes = services+1, probes+n
	}
	clear(w.probes)
	return services, probes
}

const two = "{host: 192.0.2.1-2, watch: 443}, 192.0.2.0/24"

func TestAFailureIsReportedInTime(t *testing.T) {
	for _, m := range []manner{refusing, silent, hung, slow} {
		for phase := time.Duration(0); phase < idleEvery; phase += 700 * time.Millisecond {
			for _, targets := range []string{two, "{host: 192.0.2.1, watch: 443}", "{host: www.example.com, watch: 443}"} {
				inWorld(t, fmt.Sprint(m, phase, targets), targets, false, func(w *world) {
					time.Sleep(phase)
					w.set(m, 1)
					time.Sleep(18 * time.Second) // which leaves two for the order to go round
					w.wantShut(1)
				})
			}
		}
	}
}

func TestWhatIsNoFailure(t *testing.T) {
	for name, trouble := range map[string]func(*world){
		"a restart": func(w *world) {
			w.set(refusing, 1)
			w.send(5*time.Second, 443, 1)
		},
		"one lost probe": func(w *world) {
			w.set(silent, 1)
			w.send(5*time.Second, 443, 1)
		},
		"the guard's doing": func(w *world) {
			w.set(hindered, 1)
			w.send(time.Minute, 443, 1, 2)
		},
		"a dead way": func(w *world) {
			w.set(silent, 1, 2)
			w.send(time.Minute, 443, 1)
		},
		"a dead way, with nothing sent": func(w *world) {
			w.set(silent, 1, 2)
			time.Sleep(time.Minute)
		},
	} {
		inWorld(t, name, two, false, func(w *world) {
			for round := range 20 {
				trouble(w)
				w.set(well, 1, 2)
				w.send(5*time.Second, 443, 1, 2)
				time.Sleep(time.Duration(round) * 430 * time.Millisecond)
			}
			w.wantShut()
		})
	}
	inWorld(t, "a dead way, of which only the guest's traffic tells", "{host: 192.0.2.1, watch: 443}, 192.0.2.2", false, func(w *world) {
		w.send(5*time.Second, 80, 2)
		w.set(silent, 1, 2)
		w.send(time.Minute, 80, 2)
		if w.wantShut(); w.blind != 1 {
			w.t.Errorf("the server was told %d times that the watch is blind", w.blind)
		}
		w.set(well, 2)
		w.send(18*time.Second, 80, 2)
		w.wantShut(1)
	})
}

func TestOnlyAnOrderProbes(t *testing.T) {
	inWorld(t, "", two, false, func(w *world) {
		if services, probes := w.count(); services != 2 || probes != 2 {
			w.t.Errorf("the baseline took %d probes of %d services", probes, services)
		}
		w.send(2*time.Second, 80, 1)
		w.post.After(w.t.Context())
		if _, probes := w.count(); probes != 1 {
			w.t.Errorf("%d probes followed a command that sent to one host", probes)
		}
		w.running.Store(false)
		time.Sleep(time.Hour)
		if _, probes := w.count(); probes > 0 {
			w.t.Errorf("%d probes were sent with nothing going on", probes)
		}
		// A job that a command has left behind is watched.
		w.set(refusing, 1)
		w.send(18*time.Second, 80, 1)
		w.wantShut(1)
	})
}

func TestFoundServices(t *testing.T) {
	const targets = "192.0.2.0/24, {host: 192.0.2.3, watch: false}, {host: 192.0.2.4, packets_per_second: 20}"
	inWorld(t, "one that fails under the plan", targets, true, func(w *world) {
		w.send(time.Second, 80, 1, 3)
		w.set(refusing, 1, 3) // before its first probe
		w.post.After(w.t.Context())
		w.send(18*time.Second, 22, 3)
		w.wantShut(1)
	})
	inWorld(t, "one that was turned off between runs", targets, true, func(w *world) {
		w.send(time.Second, 80, 1)
		w.post.After(w.t.Context())
		w.running.Store(false)
		time.Sleep(time.Second)
		w.set(refusing, 1)
		w.running.Store(true)
		w.send(time.Minute, 22, 1)
		w.wantShut()
	})
	inWorld(t, "a port for one connection", targets, true, func(w *world) {
		w.send(time.Second, 50123, 1)
		w.set(refusing, 1)
		w.send(time.Minute, 21, 1)
		w.wantShut()
	})
	inWorld(t, "only the plan finds", targets, false, func(w *world) {
		w.send(time.Minute, 80, 1)
		if _, probes := w.count(); probes > 0 {
			w.t.Errorf("%d probes were sent", probes)
		}
	})
	inWorld(t, "a fragile host with every port open", targets, true, func(w *world) {
		for port := range uint16(100) {
			w.send(time.Second, port+1, 4)
		}
		if services, probes := w.count(); services != maxFoundPerHost || probes > 26 {
			w.t.Errorf("%d probes of %d services in 100 s, at a cap of 20 packets a second", probes, services)
		}
	})
	inWorld(t, "a whole network", targets, true, func(w *world) {
		var hosts []int
		for n := 5; n < 255; n++ {
			hosts = append(hosts, n)
		}
		w.send(100*time.Second, 80, hosts...)
		if services, probes := w.count(); services != len(hosts) || probes*probePackets > 100*1000*105/1000 {
			w.t.Errorf("%d probes of %d services in 100 s, at a cap of 1,000 packets a second", probes, services)
		}
	})
}
