package egress

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"go4.org/netipx"

	"engage/egress/internal/netns"
	"engage/egress/internal/ruleset"
	"engage/internal/sleep"
	"engage/scope"
)

// enforced is what a network's rules are made from. It is under Network.mu.
type enforced struct {
	revision *Revision // nil before the first, and after one has failed
	hub      *hub
	seat     ruleset.Seat
	policy   ruleset.Policy // as read back; zero after a failure
	told     told
	served   served

	answers  map[netip.Addr][]string // the names that resolved to each address; never changed in place
	opened   map[netip.Addr][]scope.Box
	excluded map[string][]netip.Addr // what excluded names resolved to
	aliases  map[string]Lookup       // the names that proved to be a third party's

	// These are made from the above. Whoever changes that sets base, scope or answered to nil.
	base     *compiled
	scope    *scope.Scope
	targets  ruleset.Destinations
	answered *ruleset.Destinations // of opened
}

// served is what the hub was last asked for.
type served struct {
	seat      ruleset.Seat
	ipv6      bool
	listeners []ruleset.Listener
}

// told is what the record has last been told about the uplink.
type told struct {
	down  string
	index int
	spent bool
}

// Apply puts a revision in force in one step, for open connections too, and
// returns when it has been read back from the kernel. It grants no lease. If it
// fails, the network is shut until an Apply succeeds. Only what differs from the
// last revision is touched.
func (n *Network) Apply(r Revision) error {
	r.Listeners, r.Uplink.Resolvers = slices.Clone(r.Listeners), slices.Clone(r.Uplink.Resolvers)
	err := r.validate()
	if err == nil {
		n.resolveAhead(r)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		return errClosed
	}
	if err == nil {
		err = n.apply(r)
	}
	if err != nil {
		n.revision = nil
		return n.fail(fmt.Errorf("apply revision %d: %w", r.Number, err))
	}
	return nil
}

// fail shuts the network because its rules are in doubt.
func (n *Network) fail(err error) error {
	shut := n.disarm(err)
	n.policy = ruleset.Policy{}
	if n.view.Swap(nil) != nil {
		n.rec.event(Failure, err.Error())
	}
	return errors.Join(err, shut)
}

func (n *Network) apply(r Revision) error {
	identity, err := netns.Identity(n.guard.uplinkPath(r.Uplink))
	if err != nil {
		return fmt.Errorf("uplink %s: %w", r.Uplink.Name, err)
	}
	if n.hub == nil || n.hub.key != hubKey(r, identity) {
		if err := n.move(r, identity); err != nil {
			return err
		}
	}
	if err := n.setCaps(r); err != nil {
		return err
	}
	if n.revision == nil || n.revision.Number != r.Number {
		// So that no record has packets of two revisions.
		if err := n.rec.cut(ifNews); err != nil {
			return err
		}
	}
	n.revision = &r
	n.rec.wire.revision.Store(&r)
	return n.refresh()
}

// move seats the network at another hub. What it knew of names and connections
// was true only of the old way out.
func (n *Network) move(r Revision, identity uint64) error {
	if n.hub != nil {
		n.closeProxy()
		n.closeRelay()
		if err := errors.Join(n.disarm(errors.New("the network is moving to another uplink")), n.unseat()); err != nil {
			return err
		}
	}
	h, seat, err := n.guard.join(r, identity)
	if err != nil {
		return err
	}
	n.hub, n.seat, n.answers, n.excluded, n.aliases, n.base, n.dialled, n.told.index = h, seat, nil, nil, nil, nil, nil, 0
	h.inspect(n.guard.pin(r))
	err = n.rec.note(func(r *networkRecord) { r.Hub, r.Seat = h.key, seat })
	if err == nil {
		err = h.seat(seat, n.ns)
	}
	if err == nil {
		err = n.rec.attachHub(h, seat)
	}
	if err != nil {
		return errors.Join(err, n.unseat())
	}
	return nil
}

func (n *Network) unseat() error {
	if err := errors.Join(n.ns.Cut(ruleset.Up), n.rec.detachHub()); err != nil {
		return err
	}
	h := n.hub
	n.hub, n.served = nil, served{}
	return errors.Join(n.guard.leave(h.key, n.seat), forgetConnections(n.ns))
}

// refresh makes the rules what the revision and the present call for. It needs n.mu.
func (n *Network) refresh() error {
	r := n.revision
	protected, err := n.guard.protect(n.hub.status.Load().Addrs)
	if err != nil {
		return err
	}
	n.derive(protected)
	p := ruleset.Policy{
		Seat: n.seat, Revision: r.Number, Targets: n.targets, Answers: *n.answered,
		Resolvers: r.Uplink.Resolvers, Listeners: r.listeners(), Hold: len(n.unresolved(r.Scope, n.base.excluded)) > 0,
	}
	n.shapeForProxy(&p)
	if err := errors.Join(n.instructProxy(), n.shapeForRelay(&p)); err != nil {
		return err
	}
	ipv6 := p.Targets.IPv6() || p.Proxied.IPv6() || p.Answers.IPv6() || slices.ContainsFunc(p.Resolvers, func(a netip.AddrPort) bool { return a.Addr().Is6() })
	// Only if need be: the hub may be busy with the uplink, and an amendment must not wait.
	if n.served.seat != n.seat || ipv6 && !n.served.ipv6 || !slices.Equal(n.served.listeners, p.Listeners) {
		n.served = served{}
		if err := n.hub.serve(n.seat, ipv6, p.Listeners); err != nil {
			return err
		}
		n.served = served{n.seat, ipv6, p.Listeners}
	}
	status := *n.hub.status.Load()
	if identity, _ := netns.Identity(n.guard.uplinkPath(r.Uplink)); identity != n.hub.identity {
		why := "namespace " + r.Uplink.Namespace + " is gone"
		status.Down = [2]string{why, why}
	}
	p.Down, p.Unrouted, p.Crowded = [2]bool{status.Down[0] != "", status.Down[1] != ""}, status.Unrouted, status.crowded
	firewall := status.Firewalls[0]
	if firewall == "" && p.Targets.IPv6() {
		firewall = status.Firewalls[1]
	}
	n.tell(status, firewall)

	last := n.view.Load()
	same := last != nil && reflect.DeepEqual(p, n.policy)
	if same && last.scope == n.scope && last.answered == n.answered && last.dialled == n.dialled && last.firewall == firewall {
		return nil
	}
	view := &ruleState{
		since: time.Now(), scope: n.scope, answers: n.answers, answered: n.answered, dialled: n.dialled, policy: p,
		excluded: n.base.excluded, uplink: r.Uplink, down: status.Down, gaps: status.Gaps, firewall: firewall, own: &n.hub.own,
	}
	n.rec.consider(view)
	defer n.rec.commit()
	if !same {
		if err := n.rules.Install(p.Table()); err != nil {
			return err
		}
	}
	n.policy = p
	n.view.Store(view)
	n.arm()
	return nil
}

// derive makes again whatever is out of date.
func (n *Network) derive(protected []netip.Prefix) {
	if n.base == nil || n.base.from != n.revision.Scope || !slices.Equal(n.base.protected, protected) {
		n.base, n.scope = n.hub.compile(n.revision.Scope, protected), nil
	}
	if n.scope == nil {
		n.scope, n.targets = n.base.scope, n.base.targets
		for _, name := range n.base.excluded {
			if addrs := n.excluded[name]; len(addrs) > 0 {
				n.scope = n.scope.ExcludeResolved(name, addrs)
			}
		}
		if n.scope != n.base.scope {
			n.targets = ruleset.NewDestinations("targets", n.scope.Allowed())
		}
		n.scope = n.scope.ByName(n.thirdParties()...)
		// Every answer so far is judged again.
		n.opened, n.answered = map[netip.Addr][]scope.Box{}, nil
		for addr, names := range n.answers {
			for _, name := range names {
				dests, _ := n.scope.Opened(name, addr)
				n.open(addr, dests)
			}
		}
	}
	if n.answered == nil {
		var all []scope.Box
		for _, dests := range n.opened {
			all = append(all, dests...)
		}
		n.answered = new(ruleset.NewDestinations("answers", all))
	}
}

// tell puts changes of the uplink on the record.
func (n *Network) tell(status hubStatus, firewall string) {
	now, name := told{down: n.whyDown(status, firewall), index: status.Index, spent: status.spent}, "uplink "+n.revision.Uplink.Name
	switch was := n.told; {
	case now.down != "" && was.down == "":
		n.rec.event(UplinkDown, name+": "+now.down)
	case now.down == "" && was.down != "":
		n.rec.event(UplinkUp, name+" is back")
	case now.down == "" && was.index != 0 && was.index != now.index:
		n.rec.event(UplinkDown, name+": its interface was deleted")
		n.rec.event(UplinkUp, name+" is back")
	}
	if now.spent && !n.told.spent {
		n.rec.event(BytesSpent, "the engagement has sent all the bytes that it may")
	}
	n.told = now
}

// whyDown says why the uplink does not lead to all that it did of the network's targets, or nothing.
func (n *Network) whyDown(status hubStatus, firewall string) string {
	switch {
	case firewall != "":
		return firewall
	case status.Down[0] != "" && status.Down[1] != "" && n.revision.Uplink.Source.Is6():
		return status.Down[1]
	case status.Down[0] != "" && status.Down[1] != "":
		return status.Down[0]
	}
	for _, gap := range status.Gaps {
		if gap.Lost && n.aimsAt(gap.To) {
			return gap.Why
		}
	}
	return ""
}

func (n *Network) aimsAt(addrs *netipx.IPSet) bool {
	for addr := range n.opened {
		if addrs.Contains(addr) {
			return true
		}
	}
	return !n.isTools() && addrs.Overlaps(n.base.hosts())
}

// watch follows what changes without a revision: addresses, the uplink, the end of a listener.
func (n *Network) watch() {
	for range sleep.Every(n.ctx, watchEvery) {
		n.mu.Lock()
		if n.revision != nil && n.ctx.Err() == nil {
			if err := n.follow(); err != nil {
				_ = n.fail(err) // on the record, and Authorize will return it
			}
		}
		n.mu.Unlock()
	}
}

// follow moves to an uplink's namespace that has been made anew. A path in /proc
// is not followed: its number may by now be another process's, on the host's own routes.
func (n *Network) follow() error {
	path := n.revision.Uplink.Namespace
	if identity, err := netns.Identity(path); n.hub == nil || err == nil && identity != n.hub.identity && !strings.HasPrefix(path, "/proc/") {
		return n.apply(*n.revision)
	}
	return n.refresh()
}

// resolveAhead looks up an amendment's new excluded names while the old rules
// still stand, so that the guest need not be held for them. It is brief, since
// the amendment may be withdrawing a host.
func (n *Network) resolveAhead(r Revision) {
	view := n.view.Load()
	if view == nil || !n.leased() || !reflect.DeepEqual(view.uplink, r.Uplink) {
		return
	}
	n.mu.Lock()
	var missing []string
	if n.revision != nil && n.revision.Scope != r.Scope {
		missing = n.unresolved(r.Scope, r.Scope.ExcludedNames())
	}
	n.mu.Unlock()
	ctx, cancel := context.WithTimeout(n.ctx, 300*time.Millisecond)
	defer cancel()
	_ = n.resolveExclusions(ctx, view, missing) // what is left is tried again, with the guest held
}
