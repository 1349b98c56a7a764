package server

import (
	"context"
	"net/http"
	"time"

	"engage/engagement/internal/metrics"
)

// Metrics returns a handler for Prometheus. Its figures come from the
// database, so all servers give the same, and they name no engagement or target.
func (s *Server) Metrics() http.Handler {
	return metrics.Handler(func(report metrics.Report) {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		report("server_ready", "Whether Postgres and NATS can be reached.", metrics.Bool(s.Ready(ctx) == nil))
		census, _ := s.db.Census(ctx) // without the database there is only the line above
		for _, c := range census {
			switch c.Of {
			case "packets":
				report("packets", "Packets in the stored record, and those that it lacks.", c.Count, "verdict", c.State)
			case "gaps":
				report("gaps", "VMs whose record is not whole.", c.Count)
			default:
				report(c.Of, "How many there are in each state.", c.Count, "state", c.State)
			}
		}
		workers, _ := loadFleet(ctx, s.db.Queries)
		for _, w := range workers {
			report("worker_online", "Whether the worker has reported lately.", metrics.Bool(online(w.Worker)), "worker", w.Name)
			report("worker_capacity", "The VMs that the worker takes at once.", float64(w.Offer.Capacity), "worker", w.Name)
			report("worker_load", "The VMs that the worker holds or has been offered.", float64(w.vms), "worker", w.Name)
		}
	})
}
