package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

const metricsUsage = "serve /metrics, /healthz and /readyz on this `address`, without credentials"

// addProbes adds /healthz, which says that the process answers, and /readyz,
// which says that it can do its work. Neither says why not: the log does.
func addProbes(mux *http.ServeMux, ready func(context.Context) error) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if ready(r.Context()) != nil {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}

// serveMetrics serves a daemon's metrics and probes, if there is an address, until the process ends.
func serveMetrics(address string, metrics http.Handler, ready func(context.Context) error) error {
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("--metrics-listen: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	addProbes(mux, ready)
	web := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go web.Serve(listener) //nolint:errcheck // whoever scrapes it notices
	return nil
}
