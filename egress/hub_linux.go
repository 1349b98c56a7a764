package egress

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go4.org/netipx"

	"engage/egress/internal/netns"
	"engage/egress/internal/nft"
	"engage/egress/internal/proxy"
	"engage/egress/internal/ruleset"
	"engage/egress/internal/uplink"
	"engage/internal/sleep"
	"engage/scope"
)

// A hub is the namespace in which an engagement's networks on one uplink meet.
// Limits and quotas belong to a namespace, so this is where the caps are.
type hub struct {
	key, dir   string
	identity   uint64 // of the uplink's namespace
	ns, beyond *netns.Namespace
	rules      *nft.Conn
	nat        *translations
	stop       context.CancelFunc
	done       sync.WaitGroup
	status     atomic.Pointer[hubStatus]

	meters proxy.Meters

	seats map[int]bool // under Guard.hubsMu

	mu       sync.Mutex
	link     *uplink.Link
	reserved map[ruleset.Forward]func()

	capsMu sync.Mutex
	caps   *ruleset.Caps              // nil until a revision has set them
	grant  [2]int                     // their revision and allotment
	own    atomic.Pointer[TargetCaps] // stored under capsMu

	scopeMu sync.Mutex
	last    *compiled
}

// A hubStatus is how the uplink stood when it was last looked at.
type hubStatus struct {
	uplink.State
	crowded, spent bool
}

// watchEvery is how often the uplink's connection table is looked at, and each
// network's rules are compared with what has changed around it.
const watchEvery = 250 * time.Millisecond

func (h *hub) watch(ctx context.Context) {
	for i := 1; sleep.For(ctx, watchEvery) == nil; i++ {
		h.mu.Lock()
		if i%8 == 0 {
			h.link.ReadFirewalls()
		}
		if i%2 == 0 {
			_ = h.sync() // the networks learn of a failure from the status
		} else {
			h.publish(h.status.Load().State)
		}
		h.mu.Unlock()
	}
}

// inspect looks at the uplink now, for a network that is about to use it.
func (h *hub) inspect(pin uplink.Pin) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.link.Pin = pin
	h.link.ReadFirewalls()
	_ = h.sync() // an uplink that cannot be set up is down, and says why
}

// sync needs h.mu.
func (h *hub) sync() error {
	state, err := h.link.Sync()
	if err != nil {
		if last := h.status.Load(); last != nil {
			state.Addrs = last.Addrs
		}
		state.Down = [2]string{err.Error(), err.Error()}
	}
	h.publish(state)
	return err
}

func (h *hub) publish(state uplink.State) {
	status := &hubStatus{State: state, crowded: h.link.Crowded()}
	h.capsMu.Lock()
	defer h.capsMu.Unlock()
	if h.caps != nil && h.caps.HasTotal {
		left, err := h.rules.Left(ruleset.HubTable, ruleset.TotalChain)
		status.spent = err == nil && left == 0
	}
	h.status.Store(status)
}

// serve makes the uplink do what one seat needs of it: carry IPv6, and lead to its listeners.
func (h *hub) serve(seat ruleset.Seat, ipv6 bool, listeners []ruleset.Listener) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var want []ruleset.Forward
	for _, l := range listeners {
		want = append(want, ruleset.Forward{Protocol: l.Protocol, Port: l.Port, To: seat})
	}
	changed := ipv6 && !h.link.IPv6
	h.link.IPv6 = h.link.IPv6 || ipv6
	h.link.Forwards = slices.DeleteFunc(h.link.Forwards, func(f ruleset.Forward) bool {
		if f.To != seat || slices.Contains(want, f) {
			return false
		}
		h.reserved[f]()
		delete(h.reserved, f)
		changed = true
		return true
	})
	for _, f := range want {
		if h.reserved[f] != nil {
			continue
		}
		release, err := h.link.Reserve(f.Protocol, f.Port)
		if err != nil {
			return err
		}
		h.reserved[f], h.link.Forwards, changed = release, append(h.link.Forwards, f), true
	}
	if !changed {
		return nil
	}
	return h.sync()
}

// compiled is a scope with what was cut out of it, as the kernel will search it.
type compiled struct {
	from      *scope.Scope
	protected []netip.Prefix
	scope     *scope.Scope
	targets   ruleset.Destinations
	excluded  []string             // names
	hosts     func() *netipx.IPSet // the addresses of targets
}

// compile is shared by the hub's networks, since a large scope takes a while.
func (h *hub) compile(s *scope.Scope, protected []netip.Prefix) *compiled {
	h.scopeMu.Lock()
	defer h.scopeMu.Unlock()
	if h.last == nil || h.last.from != s || !slices.Equal(h.last.protected, protected) {
		cut := s.Protect(protected...)
		h.last = &compiled{s, protected, cut, ruleset.NewDestinations("targets", cut.Allowed()), cut.ExcludedNames(), sync.OnceValue(func() *netipx.IPSet {
			var hosts netipx.IPSetBuilder
			for _, dest := range cut.Allowed() {
				hosts.AddRange(netipx.IPRangeFrom(dest.First, dest.Last))
			}
			set, _ := hosts.IPSet() // the ranges are valid
			return set
		})}
	}
	return h.last
}

// seat wires a network's namespace to the hub. Its packets are counted from the first.
func (h *hub) seat(seat ruleset.Seat, vm *netns.Namespace) error {
	if err := h.rules.Install(seat.Table()); err != nil {
		return err
	}
	if err := h.ns.Wire(seat.Name(), vm, ruleset.Up); err != nil {
		return err
	}
	guest, own := seat.Guest(), seat.Own()
	var routes []netip.Prefix
	for _, a := range append(guest[:], own[:]...) {
		routes = append(routes, netip.PrefixFrom(a, a.BitLen()))
	}
	return errors.Join(vm.Segment(ruleset.Up), h.ns.Raise(seat.Name(), nil, routes), vm.Raise(ruleset.Up, own[:], netns.Everywhere))
}

// halt stops what runs in the background.
func (h *hub) halt() {
	if h.stop != nil {
		h.stop()
	}
	if h.nat != nil {
		h.nat.events.Close()
	}
	h.done.Wait()
}

// release lets go of the hub, and leaves it as it is.
func (h *hub) release() {
	h.halt()
	for _, release := range h.reserved {
		release()
	}
	clear(h.reserved)
	if h.link != nil {
		h.link.Close()
		h.beyond.Close()
	}
	if h.ns != nil {
		h.rules.Close()
		h.ns.Close()
	}
}
