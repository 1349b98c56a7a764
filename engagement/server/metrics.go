package server

import (
	"context"
	"net/http"
	"time"

	"engage/engagement"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/lifecycle"
	"engage/engagement/internal/metrics"
)

// Metrics returns a handler for Prometheus. Its figures come from the
// database, so all servers give the same, and they name no engagement or target.
func (s *Server) Metrics() http.Handler {
	return metrics.Handler(func(report metrics.Report) {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		report("server_ready", "Whether Postgres and NATS can be reached.", metrics.Bool(s.Ready(ctx) == nil))
		census, err := s.db.Census(ctx)
		if err != nil {
			return // what cannot be read is left out, and not given as zero
		}
		report("gaps", "VMs whose record is not whole.", census.Gaps)
		reportEach(report, "packets", "Packets in the stored record, and those that it lacks.", "verdict", census.Packets,
			engagement.Allowed, engagement.Blocked, engagement.Throttled, engagement.Shut, "unaccounted")
		const byState = "How many there are in each state."
		reportEach(report, "engagements", byState, "state", census.Engagements, lifecycle.States...)
		reportEach(report, "vms", byState, "state", census.VMs,
			engagement.VMQueued, engagement.VMStarting, engagement.VMRunning, engagement.VMEnded, engagement.VMLost)
		reportEach(report, "runs", byState, "state", census.Runs,
			engagement.RunQueued, engagement.RunStarting, engagement.RunRunning, engagement.RunFinished, engagement.RunTimedOut,
			engagement.RunCancelled, engagement.RunCutShort, engagement.RunFailed, engagement.RunLost)

		if used, limit, err := s.depot.Room(ctx); err == nil {
			report("snapshot_store_bytes", "What the copies of snapshots take.", float64(used))
			report("snapshot_store_limit_bytes", "The size of the store at which no more are made.", float64(limit))
		}
		workers, _ := fleet.Load(ctx, s.db.Queries)
		for _, w := range workers {
			report("worker_online", "Whether the worker has reported lately.", metrics.Bool(fleet.Online(w.Worker)), "worker", w.Name)
			report("worker_capacity", "The VMs that the worker takes at once.", float64(w.Offer.Capacity), "worker", w.Name)
			report("worker_load", "The VMs that the worker holds or has been offered.", float64(w.VMs), "worker", w.Name)
		}
	})
}

// reportEach gives a count for each of a label's values, zeros too: to
// Prometheus a series that begins at 1 has not risen, so no alert would fire
// for the first run that is lost.
func reportEach[S ~string](report metrics.Report, name, help, label string, counts map[S]float64, values ...S) {
	for _, value := range values {
		report(name, help, counts[value], label, string(value))
	}
}
