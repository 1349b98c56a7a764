package egress

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"engage/internal/sleep"
	"engage/scope"
)

// An excluded name may stand for an address inside a target range. So the guard
// resolves each, under the lease, and holds the guest until all have an address or
// are said to have none. It then asks again now and then, and addresses only add up.
const askAgainEvery = 30 * time.Second

const lookupsAtOnce = 16

// unresolved returns those of a scope's excluded names that hold the guest. It needs n.mu.
func (n *Network) unresolved(s *scope.Scope, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		addrs, answered := n.excluded[name]
		return len(addrs) > 0 || answered && s.MayLackAddress(name)
	})
}

// awaitExclusions makes the first attempt for a revision, so that a run does not
// begin while it is held. Later attempts are for watchExclusions.
func (n *Network) awaitExclusions() error {
	view := n.view.Load()
	if view == nil || !view.policy.Hold || !n.leased() {
		return nil
	}
	if n.awaited.Swap(view) != view {
		ctx, cancel := context.WithTimeout(n.ctx, 2*time.Second)
		defer cancel()
		if err := n.resolveMissing(ctx, view); err != nil {
			n.rec.event(Unresolved, err.Error())
			return fmt.Errorf("network %s is held: %w", n.id, err)
		}
		return nil
	}
	if why := n.held.Load(); why != nil {
		return fmt.Errorf("network %s is held: %w", n.id, *why)
	}
	return fmt.Errorf("network %s is held: an excluded name has yet to resolve", n.id)
}

func (n *Network) resolveMissing(ctx context.Context, view *ruleState) error {
	missing := func() []string {
		n.mu.Lock()
		defer n.mu.Unlock()
		return n.unresolved(view.scope, view.excluded)
	}
	err := n.resolveExclusions(ctx, view, missing())
	if left := missing(); err == nil && len(left) > 0 {
		err = errors.New(view.scope.Addressless(left[0]).Message())
	}
	if err != nil {
		n.held.Store(&err)
	}
	return err
}

func (n *Network) watchExclusions() {
	asked := time.Now()
	for range sleep.Every(n.ctx, time.Second) {
		// Failures are on the record as queries, and the next round tries again.
		switch view := n.view.Load(); {
		case view == nil || !n.leased():
		case view.policy.Hold:
			_ = n.resolveMissing(n.ctx, view)
		case time.Since(asked) >= askAgainEvery:
			_ = n.resolveExclusions(n.ctx, view, view.excluded)
			asked = time.Now()
		}
	}
}

func (n *Network) resolveExclusions(ctx context.Context, view *ruleState, names []string) error {
	if len(names) == 0 || view.policy.Replay || n.isTools() {
		return nil
	}
	var (
		group errgroup.Group
		mu    sync.Mutex
		found = map[string][]netip.Addr{}
	)
	group.SetLimit(lookupsAtOnce)
	for _, name := range names {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			addrs, err := n.lookUpExcluded(ctx, view, name)
			if err != nil {
				return fmt.Errorf("the excluded name %s did not resolve: %w", name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			found[name] = addrs
			return nil
		})
	}
	err := group.Wait()
	if err == nil && len(found) < len(names) {
		err = fmt.Errorf("%d excluded names have yet to resolve", len(names)-len(found))
	}
	return errors.Join(err, n.exclude(view, found))
}

// addExcluded needs n.mu. The scope must then be derived again.
func (n *Network) addExcluded(name string, addrs []netip.Addr) {
	known := n.excluded[name]
	for _, addr := range addrs {
		if !slices.Contains(known, addr) {
			known, n.scope = append(known, addr), nil
		}
	}
	n.excluded[name] = known
}

func (n *Network) exclude(asked *ruleState, found map[string][]netip.Addr) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.view.Load() == nil || n.ctx.Err() != nil || n.seat != asked.policy.Seat {
		return nil
	}
	if n.excluded == nil {
		n.excluded = map[string][]netip.Addr{}
	}
	for name, addrs := range found {
		n.addExcluded(name, addrs)
	}
	if err := n.refresh(); err != nil {
		return n.fail(err)
	}
	return nil
}
