package dispatch

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/approvals"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// grant renews a worker's authority over the engagement, and notes what it
// says that it has applied.
func grant(ctx context.Context, tx *txn.Tx, worker string, applied wire.Applied) (wire.Grant, error) {
	sc, err := tx.Scope(ctx)
	if err != nil {
		return wire.Grant{}, err
	}
	grants, err := tx.Grants(ctx, tx.Engagement.ID)
	if err != nil {
		return wire.Grant{}, err
	}
	serial, err := tx.NextSerial(ctx)
	if err != nil {
		return wire.Grant{}, err
	}

	own := &store.Grant{EngagementID: tx.Engagement.ID, Worker: worker}
	var others []*store.Grant
	for _, g := range grants {
		if g.Worker == worker {
			own = g
		} else if g.Expires.After(tx.Now) {
			others = append(others, g)
		}
	}
	if applied.Epoch > own.ConfirmedEpoch {
		own.ConfirmedEpoch, own.Confirmed = min(applied.Epoch, tx.Engagement.Epoch), tx.Now
		tx.Notify(tx.Engagement.ID)
	}
	// A share of the total bytes can only fall, so it must not follow the work.
	wasIdle := own.Idle
	own.Idle = applied.Idle && sc.Limits.TotalEgressBytes == 0
	if divide(own, others, applied.Serial, serial) || own.Idle != wasIdle {
		for _, g := range others {
			tx.Nudge(g.Worker)
		}
	}
	own.Expires = tx.Now.Add(wire.Authority)

	ring, err := tx.Keyring(ctx, tx.Engagement.ID)
	if err != nil {
		return wire.Grant{}, err
	}
	window := txn.WindowOf(sc, tx.Engagement, tx.Now)
	renewed := wire.Grant{
		Engagement: tx.Engagement.ID, Serial: serial, Epoch: tx.Engagement.Epoch, State: tx.Engagement.State, Revision: tx.Engagement.Revision,
		WindowOpen: window.Open, Share: own.Share, BytesSent: tx.Engagement.BytesSent, ToolBytes: ring.ToolBytes, ServiceBytes: ring.ServiceBytes, Secrets: ring.Changes,
		Watched: tx.Engagement.WatchSerial,
	}
	if tx.Engagement.State == engagement.Open && window.Open {
		if renewed.For, err = approvals.Authority(ctx, tx, min(wire.Authority, window.Changes.Sub(tx.Now))); err != nil {
			return wire.Grant{}, err
		}
	}
	return renewed, tx.SaveGrant(ctx, own)
}

// divide sets a worker's share of the caps for the grant with this serial. The
// shares in use never add up to more than the whole: a newcomer gets only what
// the others are known to have given up. It reports whether the others have
// something to gain or give up at once.
func divide(own *store.Grant, others []*store.Grant, applied, serial int64) (urgent bool) {
	if applied >= own.Lowered && own.Held > own.Share {
		own.Held, urgent = own.Share, true
	}
	free := wire.WholeShare
	for _, g := range others {
		free -= g.Held
	}
	fair := fairShare(own, others)
	share := max(0, min(fair, free))
	if share < own.Share {
		own.Lowered = serial
	}
	urgent = urgent || own.Expires.IsZero() && share < fair
	own.Share, own.Held = share, max(own.Held, share)
	return urgent
}

// fairShare divides the caps evenly among the workers that are using them. An idle
// one keeps a little, so that it stays open and can say when its guests send again.
func fairShare(own *store.Grant, others []*store.Grant) int {
	all, idle := len(others)+1, 0
	for _, g := range append([]*store.Grant{own}, others...) {
		if g.Idle {
			idle++
		}
	}
	if idle == 0 || idle == all {
		return wire.WholeShare / all
	}
	little := max(wire.WholeShare/25/max(idle, 2), 1)
	if own.Idle {
		return little
	}
	return (wire.WholeShare - idle*little) / (all - idle)
}
