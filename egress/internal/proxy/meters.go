package proxy

import (
	"math"
	"sync"
	"time"
)

// Meters count what an engagement's proxies do together. The zero Meters has
// nothing left for tool sources.
type Meters struct {
	mu sync.Mutex
	// sent holds, by the scope's entry, when its latest requests were admitted.
	sent map[string][]time.Time
	// toolBytes is what is left of the allowance of that revision.
	toolBytes int64
	revision  int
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

// Allow says how many more bytes may be exchanged with tool sources. That figure
// is always a little stale, so only a later revision can raise what is left.
func (m *Meters) Allow(revision int, toolBytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if revision > m.revision || revision == m.revision && toolBytes < m.toolBytes {
		m.revision, m.toolBytes = revision, toolBytes
	}
}

// take reports whether there was room for the bytes.
func (m *Meters) take(bytes int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.toolBytes -= bytes
	return m.toolBytes > 0
}
