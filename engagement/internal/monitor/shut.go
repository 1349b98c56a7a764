package monitor

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"engage/engagement"
	"engage/engagement/health"
	"engage/engagement/internal/identity"
	"engage/engagement/internal/mask"
	"engage/engagement/internal/store/safety"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/internal/safe"
)

// The kinds of event.
const (
	KindShut   = "health.shut"
	KindOpened = "health.opened"
	KindBlind  = "health.blind"
)

const maxSuspects = 20

// shut shuts a host, unless it is shut. The caller then revises.
func shut(ctx context.Context, tx *txn.Tx, w *safety.Watched, f wire.Failure) (news bool, err error) {
	already, err := tx.ShutHosts(ctx, tx.Engagement.ID)
	if err != nil || slices.ContainsFunc(already, func(s health.Shutdown) bool { return s.Address == w.Address }) {
		return false, err
	}
	s := health.Shutdown{Address: w.Address, Port: w.Port, Name: w.Name, Fault: f.Fault, Since: tx.Now.Add(-f.Ago), At: tx.Now, Running: []health.Suspect{}}
	runs, err := tx.RunsSince(ctx, tx.Engagement.ID, s.Since, s.Address)
	if err != nil {
		return false, fmt.Errorf("finding what was running: %w", err)
	}
	ids := make([]string, len(runs))
	for i, r := range runs {
		if ids[i] = r.ID; i < maxSuspects {
			mask.Texts(mask.Credentials, &r.Argv) // a webhook carries it to a chat
			s.Running = append(s.Running, health.Suspect{Run: r.ID, Actor: r.Actor, Command: safe.Shorten(engagement.CommandLine(r.Argv), 200), Sent: r.Sent})
		}
	}
	if err := tx.AddShutdown(ctx, tx.Engagement.ID, s, ids); err != nil {
		return false, err
	}
	return true, tx.Record(ctx, KindShut, s.Address.String(), s)
}

// revise makes the next revision, in which the hosts that are shut now are.
func revise(ctx context.Context, tx *txn.Tx, reason string) error {
	rev, err := tx.Revision(ctx, tx.Engagement.ID, tx.Engagement.Revision)
	if err != nil {
		return err
	}
	return tx.ReviseTo(ctx, rev.Doc, reason)
}

// OpenHost opens a shut host again. Its services can fail anew once they have been up.
func (s *Monitor) OpenHost(ctx context.Context, a engagement.Actor, name string, req health.Reopening) (engagement.Change, error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return engagement.Change{}, err
	}
	if req.Host == "" {
		return engagement.Change{}, txn.Invalid("name the host to open")
	}
	return s.db.Change(ctx, a, e.ID, func(tx *txn.Tx) error {
		if tx.Engagement.State.Final() {
			return txn.NotOpen(tx.Engagement)
		}
		if err := identity.Confirm(ctx, tx, engagement.Operator); err != nil {
			return err
		}
		if err := tx.Conceal(ctx, &req.Reason); err != nil {
			return err
		}
		hosts, err := tx.ShutHosts(ctx, e.ID)
		if err != nil {
			return err
		}
		watched, err := tx.WatchedServices(ctx, e.ID)
		if err != nil {
			return err
		}
		meant := hostFilter(req.Host, watched)
		if hosts = slices.DeleteFunc(hosts, func(s health.Shutdown) bool { return !meant(s.Name, s.Address) }); len(hosts) == 0 {
			return engagement.Refuse(engagement.CodeConflict, "%q is not shut", req.Host)
		}
		for _, host := range hosts {
			host.Opened, host.OpenedBy, host.Note = &tx.Now, tx.Actor.Name, req.Reason
			if err := reopen(ctx, tx, host); err != nil {
				return fmt.Errorf("opening %s: %w", host.Address, err)
			}
		}
		return revise(ctx, tx, cmp.Or(hosts[0].Name, hosts[0].Address.String())+" is open again")
	})
}

func reopen(ctx context.Context, tx *txn.Tx, host health.Shutdown) error {
	e := tx.Engagement
	services, err := tx.WatchedAt(ctx, e.ID, []netip.Addr{host.Address})
	if err != nil {
		return err
	}
	for _, w := range services {
		e.WatchSerial++
		w.Serial, w.Reopened, w.Armed = e.WatchSerial, w.Reopened+1, false
		if err := tx.SaveWatched(ctx, e.ID, w); err != nil {
			return err
		}
	}
	if err := tx.EndShutdown(ctx, e.ID, host); err != nil {
		return err
	}
	return tx.Record(ctx, KindOpened, host.Address.String(), txn.Fields{"reason": host.Note})
}
