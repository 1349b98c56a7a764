package worker

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"engage/engagement"
	"engage/engagement/worker/internal/record"
)

// adopt takes over each VM that an earlier worker left a record of, and
// removes the VMs and networks that have none, its spares among them.
func (w *Worker) adopt(ctx context.Context) error {
	if err := os.MkdirAll(w.instancesDir(), 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(w.instancesDir())
	if err != nil {
		return err
	}
	networks, err := w.guard.Orphans()
	if err != nil {
		return err
	}
	var instances []*instance
	adopted := map[string]bool{}
	for _, entry := range entries {
		dir := filepath.Join(w.instancesDir(), entry.Name())
		rec, err := record.Read(dir)
		if err != nil {
			return err
		}
		if rec.Version == 0 {
			// What became of it is unknown, but its spool may hold evidence.
			rec.Stage, rec.Order.Kept = record.Networked, true
		}
		w.mu.Lock()
		v := w.newInstance(entry.Name(), rec)
		w.mu.Unlock()
		v.order, v.commands.frozen, v.guest.Secrets.Remembered = rec.Order, rec.Frozen, rec.Redacted
		v.authority.Belong(rec.Order.Engagement)
		for _, r := range rec.Runs {
			r.Conditions = append(r.Conditions, engagement.WorkerRestart)
			v.commands.add(r, true)
		}
		if err := v.open(); err != nil {
			return err
		}
		name := cmp.Or(rec.Spare, v.id)
		v.guest.Machine = w.host.Machine(name)
		if rec.Stage != record.Sealed && rec.Stage != record.Ended && slices.Contains(networks, name) {
			v.network.Network, err = w.guard.Adopt(name, v.takeTraffic)
			v.warn("adopt the network", err)
		}
		if v.network.Network != nil {
			networks = slices.DeleteFunc(networks, func(id string) bool { return id == name })
			adopted[name] = true
		}
		v.endUnlessWhole(rec)
		instances = append(instances, v)
	}

	for _, m := range w.host.Machines() {
		if !adopted[m.ID()] {
			err = errors.Join(err, m.Destroy(ctx))
		}
	}
	for _, id := range networks {
		err = errors.Join(err, w.guard.Remove(id))
	}
	for _, v := range instances {
		runs := v.commands.active()
		life := func() { v.live(runs) }
		if v.record.Stage() == record.Ended {
			life = func() { close(v.ended) }
		}
		w.loops.Go(func() { v.sendEvidence(life) })
	}
	return err
}

// endUnlessWhole ends an adopted VM unless all of it is there to go on with.
func (v *instance) endUnlessWhole(rec record.VM) {
	switch {
	case rec.Stage == record.Claimed || rec.Stage == record.Networked && rec.Version > 0:
		v.end(engagement.RunFailed, "its worker was restarted while the VM was starting")
	case v.guest.Machine == nil || v.network.Network == nil || rec.Stage != record.Started:
		v.end(engagement.RunLost, "the VM did not outlast a restart of its worker")
	case !v.guest.End().Time.IsZero():
		v.end(engagement.RunLost, "the VM ended while its worker was away: "+v.guest.End().String())
	case !rec.Order.Kept && len(rec.Runs) == 0:
		v.end(engagement.RunFinished, "its run ended")
	}
}

func (w *Worker) instancesDir() string { return filepath.Join(w.config.Dir, "vms") }

func (w *Worker) orphansDir() string { return filepath.Join(w.config.Dir, "orphans") }

// orphans returns the folders of evidence that no server would take, by engagement.
func (w *Worker) orphans() map[string][]string {
	entries, _ := os.ReadDir(w.orphansDir()) // there are usually none
	found := map[string][]string{}
	for _, entry := range entries {
		dir := filepath.Join(w.orphansDir(), entry.Name())
		if r, err := record.Read(dir); err == nil && r.Order.Engagement != "" {
			found[r.Order.Engagement] = append(found[r.Order.Engagement], dir)
		}
	}
	return found
}

// erase removes the orphans of purged engagements. A VM that outlived its
// engagement's purge is ended as unknown, and its spool then ends up here.
func (w *Worker) erase(orphans map[string][]string, purged []string) {
	for _, id := range purged {
		for _, dir := range orphans[id] {
			if err := removeFolder(dir); err != nil {
				w.log.Error("cannot erase a purged engagement's evidence", "folder", dir, "error", err)
			}
		}
	}
}
