package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/scope"
)

// traffic stores flows and queries, and holds them against the kernel's counters.
func (in intake) traffic(ctx context.Context, b batch) error {
	t, v := b.Traffic, in.vm
	actors := map[string]string{"": v.Actor}
	var sent int64
	for i := range t.Flows {
		f := &t.Flows[i]
		if _, ok := actors[f.Run]; !ok {
			actors[f.Run] = v.Actor
			if r, err := in.Run(ctx, f.Run); err == nil && r.VM == v.ID {
				actors[f.Run] = r.Actor
			}
		}
		f.Actor = actors[f.Run]
		v.Recorded.Add(*f)
		if f.Verdict == engagement.Allowed {
			sent += f.Bytes
		}
	}
	if err := in.AddFlows(ctx, v, t.Flows); err != nil {
		return err
	}
	if err := in.AddQueries(ctx, v, t.Queries); err != nil {
		return err
	}
	if t.Counters != nil {
		v.Counters, v.Unaccounted = *t.Counters, t.Counters.Distance(v.Recorded)
		v.Sealed = v.Sealed || t.Final
	}
	err := in.record(ctx, "traffic", v.ID, fields{
		"batch": b.Number, "sha256": fmt.Sprintf("%x", sha256.Sum256(b.raw)),
		"flows": len(t.Flows), "queries": len(t.Queries), "counters": t.Counters, "final": t.Final,
	})
	for _, note := range t.Notes {
		err = errors.Join(err, in.record(ctx, "network.note", v.ID, fields{"note": note}))
	}
	if err != nil {
		return err
	}
	return in.spend(ctx, sent, t.Spent)
}

// spend counts bytes against the engagement's total, and pauses it when that
// has run out. A worker may have used up only its own share: a new epoch then
// deals out what is left.
func (in intake) spend(ctx context.Context, bytes int64, shareSpent bool) error {
	if bytes == 0 && !shareSpent {
		return nil
	}
	in.e.BytesSent += bytes
	sc, err := in.scope(ctx)
	if err != nil {
		return err
	}
	if in.e.State != engagement.Open || !shareSpent && (!nearlySpent(sc, in.e) || in.e.BytesSent < sc.Limits.TotalEgressBytes) {
		return in.SaveEngagement(ctx, in.e)
	}
	if nearlySpent(sc, in.e) {
		if err := in.shift(ctx, engagement.Paused, "limits.total_egress has run out"); err != nil {
			return err
		}
	}
	_, err = in.newEpoch(ctx)
	return err
}

// nearlySpent reports whether what is left of the byte total may be too little
// for one more packet.
func nearlySpent(sc *scope.Scope, e *store.Engagement) bool {
	total := sc.Limits.TotalEgressBytes
	return total > 0 && total-e.BytesSent <= min(64<<10, total/2)
}
