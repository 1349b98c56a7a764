package server

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// traffic stores flows and queries, and holds them against the kernel's
// counters and against the scope.
func (in intake) traffic(ctx context.Context, b batch) error {
	t, v := b.Traffic, in.vm
	records := in.attribute(ctx, t)
	vouched, err := ledger.Attach(records)
	if err != nil {
		return err
	}
	at := store.Batch{VM: v}
	at.Entry, err = in.append(ctx, ledger.KindTraffic, v.ID, ledger.Traffic{Batch: b.Number, Records: len(records), Counters: t.Counters, Final: t.Final}, vouched)
	if err != nil {
		return err
	}
	if err := in.AddQueries(ctx, at, t.Queries); err != nil {
		return err
	}
	if err := in.AddFlows(ctx, at, t.Flows); err != nil {
		return err
	}
	if err := in.proxied(ctx, at, t); err != nil {
		return err
	}
	if err := in.judge(ctx, records); err != nil {
		return err
	}
	for _, note := range t.Notes {
		if err := in.record(ctx, "network.note", v.ID, fields{"note": note}); err != nil {
			return err
		}
	}

	var sent int64
	for _, f := range t.Flows {
		if v.Recorded.Add(f); f.Verdict == engagement.Allowed && f.Origin != engagement.ToolOrigin {
			sent += f.Bytes
		}
	}
	if t.Counters != nil {
		before := v.Unaccounted
		v.Counters, v.Unaccounted = *t.Counters, t.Counters.Distance(v.Recorded)
		if v.Sealed = v.Sealed || t.Final; v.Unaccounted > before {
			if err := in.record(ctx, ledger.KindGap, v.ID, fields{"batch": b.Number, "missing_packets": v.Unaccounted - before}); err != nil {
				return err
			}
		}
	}
	return in.spend(ctx, sent, t.Spent)
}

// attribute says whose each record is, which is not for a worker to say, and
// returns them all in the order of store.Records.
func (in intake) attribute(ctx context.Context, t *wire.Traffic) (records []ledger.Line) {
	v := in.vm
	records = make([]ledger.Line, 0, len(t.Queries)+len(t.Flows)+len(t.Requests))
	actors := map[string]string{"": v.Actor}
	actor := func(run string) string {
		if _, ok := actors[run]; !ok {
			actors[run] = v.Actor
			if r, err := in.Run(ctx, run); err == nil && r.VM == v.ID {
				actors[run] = r.Actor
			}
		}
		return actors[run]
	}
	for i := range t.Queries {
		t.Queries[i].VM = v.ID
		records = append(records, ledger.Line{Query: &t.Queries[i]})
	}
	for i := range t.Flows {
		f := &t.Flows[i]
		f.VM, f.Actor = v.ID, actor(f.Run)
		records = append(records, ledger.Line{Flow: f})
	}
	for i := range t.Requests {
		t.Requests[i].VM = v.ID
		records = append(records, ledger.Line{Request: &t.Requests[i]})
	}
	return records
}

// judge puts a batch's records to the judge that the offline check uses, with
// the same entries before it, and pauses the engagement for what it finds.
func (in intake) judge(ctx context.Context, records []ledger.Line) error {
	if len(records) == 0 {
		return nil
	}
	history, err := in.Precedents(ctx, in.e.ID, in.vm.ID)
	if err != nil {
		return err
	}
	judge := ledger.NewJudge(func(revision int) (*scope.Scope, error) {
		rev, err := in.Revision(ctx, in.e.ID, revision)
		if err != nil {
			return nil, err
		}
		return in.server.fileOf(ctx, in.Queries, rev)
	}, &in.server.scopes)
	for _, e := range history {
		if err := judge.Observe(e.Entry); err != nil {
			return err
		}
	}
	var found ledger.Violation
	for _, record := range records {
		breach, err := judge.Record(in.vm.ID, record)
		if err != nil {
			return err
		}
		if breach != nil {
			if found.Records++; len(found.First) < 10 {
				found.First = append(found.First, *breach)
			}
		}
	}
	if found.Records == 0 {
		return nil
	}
	in.server.log.Error("a worker let through traffic that the scope does not allow", "engagement", in.e.ID, "worker", in.vm.Worker, "vm", in.vm.ID, "records", found.Records)
	if err := in.record(ctx, ledger.KindViolation, in.vm.ID, found); err != nil || in.e.State != engagement.Open {
		return err
	}
	// A guard that has failed once is not trusted again until a person has looked.
	return in.pause(ctx, "worker "+in.vm.Worker+" let through traffic that the scope does not allow")
}

// pause pauses the engagement for what a batch has shown, and tells its workers.
func (in intake) pause(ctx context.Context, reason string) error {
	if err := in.shift(ctx, engagement.Paused, reason); err != nil {
		return err
	}
	_, err := in.newEpoch(ctx)
	return err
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
		return in.pause(ctx, "limits.total_egress has run out")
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
