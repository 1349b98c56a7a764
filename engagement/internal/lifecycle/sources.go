package lifecycle

import (
	"context"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/control"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/txn"
	"engage/policies"
)

// ScopeSources says from which addresses the workers would reach a scope's targets. It
// sends nothing. Each worker that has the uplink is listed, since any may be given a run.
func (s *Lifecycle) ScopeSources(ctx context.Context, a engagement.Actor, file engagement.ScopeFile) (senders []engagement.Sender, err error) {
	if err := txn.Needs(a, engagement.Operator); err != nil {
		return nil, err
	}
	sc, _, err := s.admitScope(ctx, file.Scope, policies.Start{Actor: control.PolicyActor(a, "")})
	if err != nil {
		return nil, err
	}
	workers, err := fleet.Load(ctx, s.db.Queries)
	if err != nil {
		return nil, err
	}
	uplink := fleet.UplinkOf(sc)
	var offline []engagement.Sender
	for _, w := range workers {
		if w.LastSeen == nil || !slices.Contains(w.Offer.Uplinks, uplink) {
			continue
		}
		sender := engagement.Sender{Worker: w.Name, Isolation: w.Offer.Platform.Isolation, Uplink: uplink, Routes: []engagement.Route{}}
		if fleet.Online(w.Worker) {
			senders = append(senders, sender)
		} else {
			sender.Warning = "it is offline"
			offline = append(offline, sender)
		}
	}
	if len(senders) == 0 {
		return nil, engagement.Refuse(engagement.CodeNoWorker, "no worker that has the uplink %q is online", uplink)
	}
	fleet.FindRoutes(ctx, s.bus, sc.Protect(s.db.Protected...), senders)
	return append(senders, offline...), nil
}
