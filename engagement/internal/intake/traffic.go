package intake

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/lifecycle"
	"engage/engagement/internal/monitor"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/record"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// traffic stores flows and queries, and holds them against the kernel's
// counters and against the scope.
func (in vmTx) traffic(ctx context.Context, b wire.Batch) error {
	t, v := b.Traffic, in.vm
	records, err := in.attribute(ctx, t)
	if err != nil {
		return err
	}
	vouched, err := ledger.Attach(records)
	if err != nil {
		return err
	}
	// The flows now have their final form. Another core packs them while they are judged.
	var (
		packing errgroup.Group
		packed  flows.Batch
	)
	packing.Go(func() (err error) { packed, err = flows.Pack(t.Flows); return err })
	at := record.Batch{Engagement: v.EngagementID, VM: v.ID, Number: v.Batch}
	at.Entry, err = in.RecordNumbered(ctx, ledger.KindTraffic, v.ID, ledger.Traffic{Batch: b.Number, Records: len(records), Counters: t.Counters, Final: t.Final}, vouched)
	if err == nil {
		err = in.checkScope(ctx, records)
	}
	if err := errors.Join(err, packing.Wait()); err != nil {
		return err
	}
	if err := in.AddQueries(ctx, at, t.Queries); err != nil {
		return err
	}
	if err := in.AddFlows(ctx, at, packed); err != nil {
		return err
	}
	if err := monitor.NoteTraffic(ctx, in.Tx, t.Flows); err != nil {
		return err
	}
	if err := in.proxied(ctx, at, t); err != nil {
		return err
	}
	for _, note := range t.Notes {
		if err := in.Record(ctx, "network.note", v.ID, txn.Fields{"note": note}); err != nil {
			return err
		}
	}

	var sent int64
	for _, f := range t.Flows {
		if v.Recorded.Add(f); f.Verdict == engagement.Allowed && f.Origin != engagement.ToolOrigin && f.Origin != engagement.ServiceOrigin {
			sent += f.Bytes
		}
	}
	if t.Counters != nil {
		before := v.Unaccounted
		v.Counters, v.Unaccounted = *t.Counters, t.Counters.Distance(v.Recorded)
		if v.Sealed = v.Sealed || t.Final; v.Unaccounted > before {
			if err := in.Record(ctx, ledger.KindGap, v.ID, txn.Fields{"batch": b.Number, "missing_packets": v.Unaccounted - before}); err != nil {
				return err
			}
		}
	}
	return in.countBytes(ctx, sent, t.Spent)
}

// checkScope puts a batch's records to the judge that the offline check uses, with
// the same entries before it, and pauses the engagement for what it finds.
func (in vmTx) checkScope(ctx context.Context, records []ledger.Line) error {
	if len(records) == 0 {
		return nil
	}
	judge, err := in.judge(ctx)
	if err != nil {
		return err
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
	in.intake.log.Error("a worker let through traffic that the scope does not allow", "engagement", in.Engagement.ID, "worker", in.vm.Worker, "vm", in.vm.ID, "records", found.Records)
	if err := in.Record(ctx, ledger.KindViolation, in.vm.ID, found); err != nil || in.Engagement.State != engagement.Open {
		return err
	}
	// A guard that has failed once is not trusted again until a person has looked.
	return in.pause(ctx, "worker "+in.vm.Worker+" let through traffic that the scope does not allow")
}

func (in vmTx) judge(ctx context.Context) (*ledger.Judge, error) {
	if in.known.judge != nil {
		return in.known.judge, nil
	}
	history, err := in.Precedents(ctx, in.Engagement.ID, in.vm.ID)
	if err != nil {
		return nil, err
	}
	judge := ledger.NewJudge(func(revision int) (*scope.Scope, error) { return in.File(ctx, revision) }, &in.intake.db.Scopes)
	for _, e := range history {
		if err := judge.Observe(e.Entry); err != nil {
			return nil, err
		}
	}
	in.known.judge = judge
	return judge, nil
}

// pause pauses the engagement for what a batch has shown, and tells its workers.
func (in vmTx) pause(ctx context.Context, reason string) error {
	*in.known = known{}
	if err := lifecycle.SetState(ctx, in.Tx, engagement.Paused, reason); err != nil {
		return err
	}
	_, err := in.NewEpoch(ctx)
	return err
}

// countBytes counts bytes against the engagement's total, and pauses it when that
// has run out. A worker may have used up only its own share: a new epoch then
// deals out what is left.
func (in vmTx) countBytes(ctx context.Context, bytes int64, shareSpent bool) error {
	if bytes == 0 && !shareSpent {
		return nil
	}
	in.Engagement.BytesSent += bytes
	sc, err := in.Scope(ctx)
	if err != nil {
		return err
	}
	if in.Engagement.State != engagement.Open || !shareSpent && (!lifecycle.NearlySpent(sc, in.Engagement) || in.Engagement.BytesSent < sc.Limits.TotalEgressBytes) {
		return in.SaveEngagement(ctx, in.Engagement)
	}
	if lifecycle.NearlySpent(sc, in.Engagement) {
		return in.pause(ctx, "limits.total_egress has run out")
	}
	_, err = in.NewEpoch(ctx)
	return err
}

// proxied stores a batch's requests, and counts its flows against limits.tool_traffic and service_traffic.
func (in vmTx) proxied(ctx context.Context, at record.Batch, t *wire.Traffic) error {
	var tools, services int64
	for _, f := range t.Flows {
		switch {
		case f.Verdict != engagement.Allowed:
		case f.Origin == engagement.ToolOrigin:
			tools += f.Bytes + f.ReplyBytes
		case f.Origin == engagement.ServiceOrigin:
			services += f.Bytes + f.ReplyBytes
		}
	}
	if tools+services > 0 {
		if err := in.AddAsideBytes(ctx, in.Engagement.ID, tools, services); err != nil {
			return err
		}
	}
	return in.AddProxyRequests(ctx, at, t.Requests)
}
