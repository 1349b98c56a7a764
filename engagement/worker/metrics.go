package worker

import (
	"context"
	"errors"
	"net/http"
	"time"

	"engage/engagement/internal/metrics"
	"engage/engagement/internal/wire"
)

// silence returns for how long the server has not answered a beat.
func (w *Worker) silence() time.Duration {
	return time.Duration(w.tick() - max(w.heard.Load(), w.started.UnixNano()))
}

// Ready returns why the worker cannot take work, if it cannot.
func (w *Worker) Ready(context.Context) error {
	if w.heard.Load() == 0 || w.silence() > 10*wire.BeatInterval {
		return errors.New("the server does not answer")
	}
	if unfit := w.offer().Unfit; unfit != "" {
		return errors.New(unfit)
	}
	return nil
}

// Metrics returns a handler for Prometheus, with what only the worker knows.
func (w *Worker) Metrics() http.Handler {
	return metrics.Handler(func(report metrics.Report) {
		report("worker_vms", "VMs that are alive, or whose evidence is still on its way.", float64(len(w.allBoxes())))
		report("worker_spool_bytes", "Evidence that waits for the server.", float64(w.spooled.Load()))
		report("worker_spool_limit_bytes", "The size of the spool at which traffic stops.", float64(w.config.SpoolBytes))
		report("worker_silence_seconds", "Since the server last answered. Traffic stops by 30.", w.silence().Seconds())
	})
}
