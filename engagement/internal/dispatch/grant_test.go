package dispatch

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
)

// Whatever order grants arrive in, and whichever are lost, the shares that
// workers are using never add up to more than the whole.
func TestSharesNeverPassTheWhole(t *testing.T) {
	type grant struct {
		serial int64
		share  int
	}
	type worker struct {
		row      store.Grant
		using    grant
		inFlight []grant
	}
	rapid.Check(t, func(t *rapid.T) {
		var (
			workers []*worker
			serial  int64
		)
		ask := func(w *worker) {
			var others []*store.Grant
			for _, other := range workers {
				if other != w {
					others = append(others, &other.row)
				}
			}
			serial++
			divide(&w.row, others, w.using.serial, serial)
			w.inFlight = append(w.inFlight, grant{serial, w.row.Share})
		}
		deliver := func(w *worker, i int) {
			if w.inFlight[i].serial > w.using.serial {
				w.using = w.inFlight[i]
			}
			w.inFlight = slices.Delete(w.inFlight, i, i+1)
		}
		for range 60 {
			i := rapid.IntRange(0, min(len(workers), 3)).Draw(t, "worker")
			if i == len(workers) {
				workers = append(workers, &worker{})
			}
			if w := workers[i]; len(w.inFlight) > 0 && rapid.Bool().Draw(t, "deliver") {
				deliver(w, rapid.IntRange(0, len(w.inFlight)-1).Draw(t, "which"))
			} else {
				w.row.Idle = rapid.Bool().Draw(t, "idle")
				ask(w)
			}
			total := 0
			for _, w := range workers {
				total += w.using.share
			}
			if total > wire.WholeShare {
				t.Fatalf("the workers use %d", total)
			}
		}

		for range 4 {
			for _, w := range workers {
				ask(w)
				deliver(w, len(w.inFlight)-1)
			}
		}
		busy := slices.DeleteFunc(slices.Clone(workers), func(w *worker) bool { return w.row.Idle })
		for _, w := range workers {
			least := 1
			if len(busy) == 0 || len(busy) == len(workers) {
				least = wire.WholeShare / len(workers)
			} else if !w.row.Idle {
				least = wire.WholeShare * 96 / 100 / len(busy)
			}
			if w.using.share < least {
				t.Fatalf("once all is delivered, one of %d workers, of which %d are busy, has %d", len(workers), len(busy), w.using.share)
			}
		}
	})
}
