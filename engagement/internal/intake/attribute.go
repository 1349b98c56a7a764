package intake

import (
	"context"
	"fmt"

	"engage/engagement"
	"engage/engagement/internal/attribution"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/wire"
)

// attribute says whose each record is, which is not for a worker to say, and
// returns them all in the order of record.Records.
func (in vmTx) attribute(ctx context.Context, t *wire.Traffic) ([]ledger.Line, error) {
	v := in.vm
	records := make([]ledger.Line, 0, len(t.Queries)+len(t.Flows)+len(t.Requests))
	for i := range t.Queries {
		q := &t.Queries[i]
		if q.VM = v.ID; q.Exclusion {
			q.Run = "" // the guard asked
		}
		records = append(records, ledger.Line{Query: q})
	}
	if len(t.Flows)+len(t.Requests) > 0 && in.known.histories == nil {
		var err error
		if in.known.histories, err = in.Histories(ctx, []string{v.ID}, false); err != nil {
			return nil, fmt.Errorf("read what was done in the VM: %w", err)
		}
	}
	history := in.known.histories[v.ID]
	sole := len(history) == 1 // as in most VMs, whose flows can be many
	for i := range t.Flows {
		f := &t.Flows[i]
		if f.VM = v.ID; f.Origin == engagement.WatchOrigin {
			f.Run, f.Actor = "", engagement.WatchActor
		} else if sole && f.Run != "" && f.Run == history[0].Run {
			f.Actor = history[0].Actor
		} else {
			f.Run, f.Actor = sender(*f, history, v.Actor)
		}
		records = append(records, ledger.Line{Flow: f})
	}
	for i := range t.Requests {
		r := &t.Requests[i]
		if r.VM = v.ID; !sole {
			r.Run, _ = sender(engagement.Flow{First: r.At, Last: r.At, Protocol: "tcp", Address: r.Address, Port: r.Port, Run: r.Run}, history, v.Actor)
		}
		records = append(records, ledger.Line{Request: r})
	}
	return records, nil
}

// sender returns a flow's run, and everybody who may have sent it. The worker names the one
// command that was running, and knows neither of jobs left behind nor of callers' connections.
func sender(f engagement.Flow, history attribution.History, owner string) (run, actor string) {
	candidates := history.Candidates(attribution.OfFlow(f))
	if len(candidates) == 0 {
		return f.Run, owner // nothing but the guest's own system had run
	}
	if candidates.Connected() {
		return "", candidates.Actors()
	}
	return f.Run, candidates.Actors()
}
