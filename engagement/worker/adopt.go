package worker

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"engage/engagement"
)

// adopt takes over each VM that an earlier worker left a record of, and
// removes the VMs and networks that have none, its spares among them.
func (w *Worker) adopt(ctx context.Context) error {
	entries, err := os.ReadDir(w.boxesDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	networks, err := w.guard.Orphans()
	if err != nil {
		return err
	}
	var boxes []*box
	adopted := map[string]bool{}
	for _, entry := range entries {
		dir := filepath.Join(w.boxesDir(), entry.Name())
		rec, err := readRecord(dir)
		if err != nil {
			return err
		}
		if rec.Version == 0 {
			// What became of it is unknown, but its spool may hold evidence.
			rec.Stage, rec.Order.Kept = networked, true
		}
		w.mu.Lock()
		b := w.newBox(entry.Name())
		b.engagement, b.record = rec.Order.Engagement, rec
		w.mu.Unlock()
		for _, r := range rec.Runs {
			r.Conditions = append(r.Conditions, engagement.WorkerRestart)
			b.addRun(r).claimed = true
		}
		if err := b.open(); err != nil {
			return err
		}
		name := cmp.Or(rec.Spare, b.id)
		b.machine = w.host.Machine(name)
		if rec.Stage != sealed && rec.Stage != ended && slices.Contains(networks, name) {
			b.network, err = w.guard.Adopt(name, b.sink)
			b.warn("adopt the network", err)
		}
		if b.network != nil {
			networks = slices.DeleteFunc(networks, func(id string) bool { return id == name })
			adopted[name] = true
		}
		b.judge(rec)
		boxes = append(boxes, b)
	}

	for _, m := range w.host.Machines() {
		if !adopted[m.ID()] {
			err = errors.Join(err, m.Destroy(ctx))
		}
	}
	for _, id := range networks {
		err = errors.Join(err, w.guard.Remove(id))
	}
	for _, b := range boxes {
		runs := b.activeRuns()
		w.loops.Go(func() {
			if b.stage() == ended {
				b.sendEvidence()
				b.forget()
			} else {
				b.live(runs, func() error { return nil })
			}
		})
	}
	return err
}

// judge ends an adopted VM unless all of it is there to go on with.
func (b *box) judge(rec record) {
	switch {
	case rec.Stage == claimed || rec.Stage == networked && rec.Version > 0:
		b.end(engagement.RunFailed, "its worker was restarted while the VM was starting")
	case b.machine == nil || b.network == nil || rec.Stage != started:
		b.end(engagement.RunLost, "the VM did not outlast a restart of its worker")
	case !b.machine.End().Time.IsZero():
		b.end(engagement.RunLost, "the VM ended while its worker was away: "+b.machine.End().String())
	case !rec.Order.Kept && len(rec.Runs) == 0:
		b.end(engagement.RunFinished, "its run ended")
	}
}
