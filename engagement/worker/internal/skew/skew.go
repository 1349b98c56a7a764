// Package skew notices that a worker's clock differs from its server's. That clock stamps
// the evidence, so "was that you?" would be answered for the wrong time.
package skew

import (
	"fmt"
	"sync/atomic"
	"time"
)

// tolerated is far more than clocks that are kept in step differ by.
const tolerated = 5 * time.Second

// A Gauge holds what the last answer showed. The zero value is ready, and safe for concurrent use.
type Gauge struct{ ahead atomic.Int64 }

// Note takes the time that the server gave in an answer. It read its clock at some moment
// between the other two, so a slow answer is never taken for a wrong clock.
func (g *Gauge) Note(asked, server, answered time.Time) {
	if !server.IsZero() {
		g.ahead.Store(int64(max(asked.Sub(server), 0) + min(answered.Sub(server), 0)))
	}
}

// Problem says why the worker should take no work, or nothing.
func (g *Gauge) Problem() string {
	ahead, way := time.Duration(g.ahead.Load()), "ahead of"
	if ahead.Abs() <= tolerated {
		return ""
	}
	if ahead < 0 {
		way = "behind"
	}
	return fmt.Sprintf("its clock is %s %s the server's, and would stamp evidence wrongly; set both by NTP", ahead.Abs().Round(time.Second), way)
}
