package server

import (
	"context"
	"encoding/json"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/wire"
)

// There are more messages than connections, and their engagement's lock is not to be had.
func TestOneEngagementsBacklogHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	w, ctx := newWitness(t), t.Context()
	busy, other := w.begin(w.start("busy")), w.begin(w.start("other"))
	holder := must(pgx.Connect(ctx, w.config.Postgres))
	must(holder.Exec(ctx, `BEGIN; SELECT FROM engagements WHERE name = 'busy' FOR NO KEY UPDATE`))

	batch := must(json.Marshal(wire.Batch{Number: busy.batch + 1, Traffic: &wire.Traffic{Flows: wire.Flows{busy.flow("203.0.113.7:80", engagement.Allowed)}}}))
	var waiting sync.WaitGroup
	for range 40 {
		waiting.Go(func() {
			if _, err := w.intake.Store(ctx, busy.worker, wire.Evidence{VM: busy.vm, Batches: []json.RawMessage{batch}}); err != nil {
				t.Error(err)
			}
		})
	}
	const blocked = `SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'`
	for w.exec(blocked) == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	time.Sleep(300 * time.Millisecond)
	if n := w.exec(blocked); n != 1 {
		t.Errorf("%d connections wait for the lock", n)
	} else {
		other.send(other.flow("203.0.113.7:80", engagement.Allowed))
		soon, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		must(w.Status(soon, w.admin, "other"))
	}

	w.check(holder.Close(ctx))
	waiting.Wait()
	if flows := must(w.Flows(ctx, w.admin, "busy", engagement.FlowFilter{})).Items; len(flows) != 1 {
		t.Errorf("the batch that came 40 times gave %d flows", len(flows))
	}
}
