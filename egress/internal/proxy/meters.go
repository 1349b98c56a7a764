package proxy

import (
	"math"
	"sync"
	"time"

	"engage/scope"
)

// Meters count what an engagement's proxies do together. The zero Meters has
// nothing left for tool sources or services.
type Meters struct {
	mu sync.Mutex
	// sent holds, by the scope's entry, when its latest requests were admitted.
	sent map[string][]time.Time
	// These are what is left of the allowances of that revision.
	toolBytes, serviceBytes int64
	revision                int
}

// admit counts a request, or says how long it would have to wait. It keeps a
// sliding window, since a token bucket lets twice the rate into one second.
func (m *Meters) admit(entry string, perSecond float64, now time.Time) (wait time.Duration) {
	if perSecond <= 0 {
		return 0
	}
	most := max(math.Floor(perSecond), 1)
	window := time.Duration(min(most/perSecond, 1e9) * float64(time.Second))
	m.mu.Lock()
	defer m.mu.Unlock()
	sent := m.sent[entry]
	for len(sent) > 0 && now.Sub(sent[0]) >= window {
		sent = sent[1:]
	}
	if float64(len(sent)) >= most {
		return window - now.Sub(sent[0])
	}
	if m.sent == nil {
		m.sent = map[string][]time.Time{}
	}
	m.sent[entry] = append(sent, now)
	return 0
}

// Allow says how many more bytes may be exchanged with tool sources, and with services.
// Those figures are always a little stale, so only a later revision can raise what is left.
func (m *Meters) Allow(revision int, toolBytes, serviceBytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case revision > m.revision:
		m.revision, m.toolBytes, m.serviceBytes = revision, toolBytes, serviceBytes
	case revision == m.revision:
		m.toolBytes, m.serviceBytes = min(m.toolBytes, toolBytes), min(m.serviceBytes, serviceBytes)
	}
}

// spend counts the bytes of a host that is no target, and refuses if there was no room for them.
func (t *Terms) spend(kind scope.Code, bytes int) error {
	if !kind.Aside() {
		return nil
	}
	m := t.Meters
	left, limit, hosts := &m.toolBytes, "tool_traffic", "tool sources"
	if kind == scope.CodeService {
		left, limit, hosts = &m.serviceBytes, "service_traffic", "services"
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if *left -= int64(bytes); *left > 0 {
		return nil
	}
	return &Refusal{
		Code: limit, Line: t.Scope.Line("limits." + limit),
		Reason: "the engagement has exchanged all that limits." + limit + " allows with its " + hosts,
	}
}
