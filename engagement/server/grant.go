package server

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
)

// grant renews a worker's authority over the engagement, and notes what it
// says that it has applied.
func (ed *edit) grant(ctx context.Context, worker string, applied wire.Applied) (wire.Grant, error) {
	sc, err := ed.scope(ctx)
	if err != nil {
		return wire.Grant{}, err
	}
	grants, err := ed.Grants(ctx, ed.e.ID)
	if err != nil {
		return wire.Grant{}, err
	}
	serial, err := ed.NextSerial(ctx)
	if err != nil {
		return wire.Grant{}, err
	}

	own := &store.Grant{EngagementID: ed.e.ID, Worker: worker}
	var others []*store.Grant
	for _, g := range grants {
		if g.Worker == worker {
			own = g
		} else if g.Expires.After(ed.now) {
			others = append(others, g)
		}
	}
	if applied.Epoch > own.ConfirmedEpoch {
		own.ConfirmedEpoch, own.Confirmed = min(applied.Epoch, ed.e.Epoch), ed.now
		ed.Notify(ed.e.ID)
	}
	if divide(own, others, applied.Serial, serial) {
		for _, g := range others {
			ed.nudges[g.Worker] = true
		}
	}
	own.Expires = ed.now.Add(wire.Authority)

	ring, err := ed.Keyring(ctx, ed.e.ID)
	if err != nil {
		return wire.Grant{}, err
	}
	window := windowOf(sc, ed.e, ed.now)
	grant := wire.Grant{
		Engagement: ed.e.ID, Serial: serial, Epoch: ed.e.Epoch, State: ed.e.State, Revision: ed.e.Revision,
		WindowOpen: window.Open, Share: own.Share, BytesSent: ed.e.BytesSent, ToolBytes: ring.ToolBytes, Secrets: ring.Changes,
	}
	if ed.e.State == engagement.Open && window.Open {
		if grant.For, err = ed.approvedFor(ctx, min(wire.Authority, window.Changes.Sub(ed.now))); err != nil {
			return wire.Grant{}, err
		}
	}
	return grant, ed.SaveGrant(ctx, own)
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
	fair := wire.WholeShare / (len(others) + 1)
	share := max(0, min(fair, free))
	if share < own.Share {
		own.Lowered = serial
	}
	urgent = urgent || own.Expires.IsZero() && share < fair
	own.Share, own.Held = share, max(own.Held, share)
	return urgent
}
