package egress

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"engage/egress/internal/resolver"
	"engage/egress/internal/uplink"
	"engage/scope"
)

// surveySuffix gives a survey a hub of its own, apart from the engagement's caps.
const surveySuffix = ".survey"

// Survey looks at an uplink before an engagement uses it, from a network that has
// no guest and no target. It pins the ways out if they are the host's own, and
// looks names up. The questions to the uplink's resolvers are all that it sends.
func (g *Guard) Survey(ctx context.Context, engagement string, u Uplink, targets, excluded []string) (found Survey, err error) {
	n, err := g.Create("survey-"+rand.Text(), func(Batch) error { return nil })
	if err != nil {
		return found, err
	}
	defer func() { err = errors.Join(err, n.Close()) }()
	if err := n.Apply(Revision{Engagement: engagement + surveySuffix, Scope: scope.Nothing(), Uplink: u}); err != nil {
		return found, err
	}
	n.mu.Lock()
	view := n.view.Load()
	found.Firewalls = n.hub.status.Load().Firewalls
	n.mu.Unlock()
	if view == nil {
		return found, errClosed
	}
	if found.Firewalls[0] != "" || len(targets)+len(excluded) == 0 {
		return found, nil
	}

	var group errgroup.Group
	group.SetLimit(lookupsAtOnce)
	found.Targets, found.Excluded = make([]Lookup, len(targets)), make([]Lookup, len(excluded))
	look := func(l *Lookup, name string, find func() error) {
		l.Name = name
		group.Go(func() error {
			if err := n.renew(time.Now().Add(maxLease)); err != nil {
				return err
			}
			if err := find(); err != nil {
				l.Failure = err.Error()
			}
			return nil
		})
	}
	for i, name := range excluded {
		l := &found.Excluded[i]
		look(l, name, func() (err error) {
			l.Addrs, err = n.lookUpExcluded(ctx, view, name)
			return err
		})
	}
	for i, name := range targets {
		l := &found.Targets[i]
		look(l, name, func() error {
			answer, err := n.askForAddresses(ctx, n.ns, u.Resolvers, Query{Name: name})
			l.Addrs = resolver.Addresses(answer)
			if chain := resolver.Chain(name, answer); len(chain) > 1 {
				l.Canonical = chain[len(chain)-1]
			}
			return err
		})
	}
	return found, group.Wait()
}

// pin returns the pin of a revision's uplink, which has none if it names its way out.
func (g *Guard) pin(r Revision) uplink.Pin {
	if r.Uplink.Namespace != "" || r.Uplink.Interface != "" || strings.HasSuffix(r.Engagement, toolsSuffix) {
		return uplink.Pin{}
	}
	engagement := strings.TrimSuffix(r.Engagement, surveySuffix)
	return uplink.Pin{File: pinFile(g.dir, engagement), Remedy: "accept the present routes with `engage uplink repin " + engagement + "` on the worker"}
}

func pinFile(dir, engagement string) string {
	return filepath.Join(dir, url.PathEscape(engagement)+".pin")
}

// Repin pins an engagement to the host's routes as they are now, in the folder of
// a guard. Any process with root may call it, and a running guard follows within a second.
func Repin(ctx context.Context, dir, engagement string) error {
	if _, err := os.Stat(pinFile(dir, engagement)); err != nil {
		return fmt.Errorf("%q is not the ID of an engagement that has used this host's own routes: %w", engagement, err)
	}
	scratch, err := os.MkdirTemp(dir, "repin")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	g, err := Open(Config{Dir: scratch})
	if err != nil {
		return err
	}
	_, err = g.Survey(ctx, engagement, Uplink{Name: scope.HostUplink}, nil, nil)
	if err := errors.Join(err, g.Close()); err != nil {
		return fmt.Errorf("read the host's routes: %w", err)
	}
	return os.Rename(pinFile(scratch, engagement), pinFile(dir, engagement))
}
