package worker

import (
	"encoding/json"
	"fmt"
	"time"

	"engage/egress"
	"engage/engagement"
	"engage/engagement/internal/wire"
)

// batchBytes is the most JSON that one batch's records take, so that it fits a message.
const batchBytes = 512 << 10

// fitting halves a list of records until each part fits a batch. How many fit
// is not known ahead, since each repeats the words of the scope that decided it.
func fitting[List ~[]T, T any](records List) []List {
	const most = 1000
	if len(records) == 0 {
		return nil
	}
	if len(records) <= most {
		if data, _ := json.Marshal(records); len(data) <= batchBytes || len(records) == 1 { // the spool reports an error
			return []List{records}
		}
	}
	half := min(len(records)/2, most)
	return append(fitting(records[:half]), fitting(records[half:])...)
}

// sink takes the guard's evidence. While it refuses, the lease is not renewed.
func (b *box) sink(in egress.Batch) error {
	if b.w.spooled.Load() > b.w.config.SpoolBytes && !in.Final {
		return errSpoolFull
	}
	run := b.attribution()
	var batches []wire.Batch
	for _, flows := range fitting(flowsOf(in, run)) {
		batches = append(batches, wire.Batch{At: in.Time, Traffic: &wire.Traffic{Flows: flows}})
	}
	for _, queries := range fitting(b.queriesOf(in, run)) {
		batches = append(batches, wire.Batch{At: in.Time, Traffic: &wire.Traffic{Queries: queries}})
	}
	for _, requests := range fitting(requestsOf(in, run)) {
		batches = append(batches, wire.Batch{At: in.Time, Traffic: &wire.Traffic{Requests: requests}})
	}
	if len(batches) == 0 {
		batches = append(batches, wire.Batch{At: in.Time, Traffic: &wire.Traffic{}})
	}

	last := batches[len(batches)-1].Traffic
	last.Final, last.Counters = in.Final, &engagement.Counters{
		Allowed: int64(in.Counters.Allowed.Packets), Blocked: int64(in.Counters.Blocked.Packets),
		Throttled: int64(in.Counters.Throttled.Packets), Shut: int64(in.Counters.Shut.Packets),
	}
	for _, event := range in.Events {
		last.Notes = append(last.Notes, clean(fmt.Sprintf("%s: %s", event.Kind, event.Detail)))
		switch event.Kind {
		case egress.BytesSpent:
			last.Spent = true
		case egress.UplinkDown, egress.UplinkUp:
			b.befall(engagement.UplinkWasDown)
		}
	}
	if err := b.spool.Append(batches...); err != nil {
		return err
	}
	if in.Final {
		b.note(func(r *record) { r.Stage = sealed })
	}
	return nil
}

// attribution returns what names the run behind traffic last seen at some
// time: the only one that had begun by then, or none. The record is flushed
// before a run leaves the box, so no earlier run can have a claim.
func (b *box) attribution() func(time.Time) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	began := map[string]time.Time{}
	for id, r := range b.runs {
		if !r.Began.IsZero() {
			began[id] = r.Began
		}
	}
	return func(last time.Time) (run string) {
		for id, at := range began {
			if at.After(last) {
				continue
			}
			if run != "" {
				return ""
			}
			run = id
		}
		return run
	}
}

func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }

func flowsOf(in egress.Batch, run func(time.Time) string) (flows wire.Flows) {
	ruled := func(r egress.Ruling, first, last time.Time, sent egress.Count) engagement.Flow {
		return engagement.Flow{
			First: stamp(first), Last: stamp(last), Run: run(last), Packets: int64(sent.Packets), Bytes: int64(sent.Bytes),
			Verdict: engagement.Fate(r.Verdict), Code: r.Code, Line: r.Line, Reason: clean(r.Reason), Revision: r.Revision,
		}
	}
	for _, in := range in.Flows {
		f := ruled(in.Ruling, in.First, in.Last, in.Sent)
		f.Origin, f.Protocol, f.Name = string(in.Origin), in.Protocol, clean(in.Name)
		f.Address, f.Port = in.Target.Addr(), int(in.Target.Port())
		f.GuestAddress, f.GuestPort = in.Guest.Addr(), int(in.Guest.Port())
		f.NATAddress, f.NATPort = in.Source.Addr(), int(in.Source.Port())
		f.ReplyPackets, f.ReplyBytes = int64(in.Received.Packets), int64(in.Received.Bytes)
		flows = append(flows, f)
	}
	for _, in := range in.Summaries {
		f := ruled(in.Ruling, in.First, in.Last, in.Count)
		f.Summary = true
		flows = append(flows, f)
	}
	return flows
}

func (b *box) queriesOf(in egress.Batch, run func(time.Time) string) (queries []engagement.Query) {
	for _, q := range in.Queries {
		if q.Verdict != egress.Allowed { // a name that was allowed is judged again, so it must stay whole
			q.Name = b.vault.redact.Text(q.Name)
		}
		queries = append(queries, engagement.Query{
			At: stamp(q.Time), Name: clean(q.Name), Type: q.Type, Result: q.Result, Run: run(q.Time), Count: 1,
			Answers: q.Answers, Withheld: q.Withheld, Exclusion: q.Exclusion,
			Verdict: engagement.Fate(q.Verdict), Line: q.Line, Reason: clean(q.Reason), Revision: q.Revision,
		})
	}
	if in.OmittedQueries > 0 {
		queries = append(queries, engagement.Query{
			At: stamp(in.Time), Run: run(in.Time), Count: int64(in.OmittedQueries), Verdict: engagement.Blocked, Reason: "refused, and too many to list",
		})
	}
	return queries
}
