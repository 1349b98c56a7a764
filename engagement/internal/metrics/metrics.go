// Package metrics serves what a daemon reads about itself at each scrape, for Prometheus.
package metrics

import (
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// A Report takes one value. A name that ends in _total is a counter, and any
// other a gauge. The labels come in pairs of name and value.
type Report func(name, help string, value float64, labels ...string)

// Handler serves what read reports, beside the usual metrics of a Go process.
func Handler(read func(Report)) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), reader(read))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 2})
}

type reader func(Report)

// Describe promises nothing, since what cannot be read is left out.
func (reader) Describe(chan<- *prometheus.Desc) {}

func (read reader) Collect(out chan<- prometheus.Metric) {
	read(func(name, help string, value float64, pairs ...string) {
		kind, labels := prometheus.GaugeValue, prometheus.Labels{}
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		for i := 0; i < len(pairs); i += 2 {
			labels[pairs[i]] = pairs[i+1]
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("engage_"+name, help, nil, labels), kind, value)
	})
}

// Bool returns 1 for true and 0 for false.
func Bool(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
