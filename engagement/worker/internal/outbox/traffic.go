package outbox

import (
	"encoding/json"
	"fmt"
	"time"

	"engage/egress"
	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/internal/safe"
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

// Traffic stores what the guard saw. While it refuses, the lease is not renewed.
// run names the run behind traffic that was last seen at some time.
func (o *Outbox) Traffic(in egress.Batch, run func(time.Time) string, redact func(string) string) error {
	if o.Budget.Used.Load() > o.Budget.Limit && !in.Final {
		return ErrFull
	}
	var batches []wire.Batch
	add := func(t wire.Traffic) { batches = append(batches, wire.Batch{At: in.Time, Traffic: &t}) }
	for _, flows := range fitting(flowsOf(in, run)) {
		add(wire.Traffic{Flows: flows})
	}
	for _, queries := range fitting(queriesOf(in, run, redact)) {
		add(wire.Traffic{Queries: queries})
	}
	for _, requests := range fitting(requestsOf(in, run)) {
		add(wire.Traffic{Requests: requests})
	}
	if len(batches) == 0 {
		add(wire.Traffic{})
	}

	last := batches[len(batches)-1].Traffic
	last.Final, last.Counters = in.Final, &engagement.Counters{
		Allowed: int64(in.Counters.Allowed.Packets), Blocked: int64(in.Counters.Blocked.Packets),
		Throttled: int64(in.Counters.Throttled.Packets), Shut: int64(in.Counters.Shut.Packets),
	}
	for _, event := range in.Events {
		last.Notes = append(last.Notes, Clean(fmt.Sprintf("%s: %s", event.Kind, event.Detail)))
		last.Spent = last.Spent || event.Kind == egress.BytesSpent
	}
	return o.Append(batches...)
}

func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }

func flowsOf(in egress.Batch, run func(time.Time) string) (flows wire.Flows) {
	ruled := func(r egress.Ruling, first, last time.Time, sent egress.Count) engagement.Flow {
		return engagement.Flow{
			First: stamp(first), Last: stamp(last), Run: run(last), Packets: int64(sent.Packets), Bytes: int64(sent.Bytes),
			Verdict: engagement.Fate(r.Verdict), Code: r.Code, Line: r.Line, Reason: Clean(r.Reason), Revision: r.Revision,
		}
	}
	for _, in := range in.Flows {
		f := ruled(in.Ruling, in.First, in.Last, in.Sent)
		f.Origin, f.Protocol, f.Name = string(in.Origin), in.Protocol, Clean(in.Name)
		f.Address, f.Port = in.Target.Addr(), int(in.Target.Port())
		f.GuestAddress, f.GuestPort = in.Guest.Addr(), int(in.Guest.Port())
		f.NATAddress, f.NATPort = in.Source.Addr(), int(in.Source.Port())
		f.ReplyPackets, f.ReplyBytes = int64(in.Received.Packets), int64(in.Received.Bytes)
		f.ServerName, f.RouterReplies = in.ServerName, int64(in.RouterReplies)
		flows = append(flows, f)
	}
	for _, in := range in.Summaries {
		f := ruled(in.Ruling, in.First, in.Last, in.Count)
		f.Summary = true
		flows = append(flows, f)
	}
	return flows
}

func queriesOf(in egress.Batch, run func(time.Time) string, redact func(string) string) (queries []engagement.Query) {
	for _, q := range in.Queries {
		if q.Verdict != egress.Allowed { // a name that was allowed is judged again, so it must stay whole
			q.Name = redact(q.Name)
		}
		queries = append(queries, engagement.Query{
			At: stamp(q.Time), Name: Clean(q.Name), Type: q.Type, Result: q.Result, Run: run(q.Time), Count: 1,
			Answers: q.Answers, Withheld: q.Withheld, Exclusion: q.Exclusion,
			Verdict: engagement.Fate(q.Verdict), Line: q.Line, Reason: Clean(q.Reason), Revision: q.Revision,
		})
	}
	if in.OmittedQueries > 0 {
		queries = append(queries, engagement.Query{
			At: stamp(in.Time), Run: run(in.Time), Count: int64(in.OmittedQueries), Verdict: engagement.Blocked, Reason: "refused, and too many to list",
		})
	}
	return queries
}

// requestsOf converts the guard's records, which it has redacted and bounded.
func requestsOf(in egress.Batch, run func(time.Time) string) (requests []engagement.Request) {
	for _, r := range in.Requests {
		method, path := Clean(r.Method), Clean(r.Path)
		requests = append(requests, engagement.Request{
			At: stamp(r.Time), Name: Clean(r.Name), Port: int(r.Port), TLS: r.TLS, Method: method, Path: path, Abridged: r.Abridged || path != r.Path,
			Address: r.Address, Status: r.Status, ToolSource: r.ToolSource, Replayed: r.Replayed, Secrets: r.Secrets,
			Verdict: engagement.Fate(r.Verdict), Code: r.Code, Line: r.Line, Reason: Clean(r.Reason), Revision: r.Revision, Count: 1 + r.More, Run: run(r.Time),
			Via: r.Via, Service: r.Service, Identified: r.Identified, Size: r.Size, Micros: r.Took.Microseconds(), Unfinished: r.Unfinished,
			Sent: safe.Stored(r.Sent), Answer: safe.Stored(r.Answer),
		})
	}
	if in.OmittedRequests > 0 {
		requests = append(requests, engagement.Request{
			At: stamp(in.Time), Run: run(in.Time), Count: int64(in.OmittedRequests), Verdict: engagement.Blocked, Code: "flood", Reason: "not sent, and too many to list",
		})
	}
	return requests
}
