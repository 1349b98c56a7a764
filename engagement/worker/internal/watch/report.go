package watch

import (
	"context"
	"time"

	"engage/engagement/internal/wire"
)

const (
	// reportEvery is how soon the server hears of readings that change nothing.
	reportEvery    = 10 * time.Second
	reportPatience = 3 * time.Second
)

// reportDue needs m.mu.
func (m *monitor) reportDue() bool {
	if len(m.posts) == 0 || len(m.reporting) > 0 {
		return false
	}
	late := time.Since(m.reported) > reportEvery
	for _, s := range m.all {
		if s.urgent || s.news && late {
			return true
		}
	}
	return m.serial < m.terms.Watched || m.blind && !m.toldBlind
}

// report tells the server all that is new, and fetches what it has. What fails is tried again at the next tick.
func (m *monitor) report(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, reportPatience)
	defer cancel()
	select {
	case m.reporting <- struct{}{}:
		defer func() { <-m.reporting }()
	case <-ctx.Done():
		return
	}
	for more := true; more; {
		report, behind := m.gather()
		if len(report.Services) == 0 && !report.Blind && !behind {
			return
		}
		list, err := m.watch.report(ctx, report)
		if err != nil {
			m.watch.log.Debug("cannot report on health", "engagement", m.engagement, "error", err)
		}
		m.settle(report, list, err == nil)
		more = err == nil && max(len(report.Services), len(list.Services)) == wire.MaxWatched
	}
}

func (m *monitor) gather() (report wire.HealthReport, behind bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	report = wire.HealthReport{Engagement: m.engagement, Serial: m.serial, Blind: m.blind && !m.toldBlind}
	for h, s := range m.all {
		if !s.news && !s.urgent || len(report.Services) == wire.MaxWatched {
			continue
		}
		if !h.sentTo.IsZero() {
			s.Tested = new(h.sentTo)
		}
		report.Services, s.news, s.urgent = append(report.Services, s.Watched), false, false
		if s.fault != "" {
			since := s.well
			if since.IsZero() { // it was last well under another worker, or before a break
				since = s.badSince
			}
			report.Failures = append(report.Failures, wire.Failure{Service: s.At(), Fault: s.fault, Ago: time.Since(since)})
		}
	}
	return report, m.serial < m.terms.Watched
}

func (m *monitor) settle(report wire.HealthReport, list wire.WatchList, stored bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !stored {
		for _, w := range report.Services {
			m.service(w.At()).urgent = true
		}
		return
	}
	for _, f := range report.Failures {
		m.service(f.Service).fault = ""
	}
	for _, w := range list.Services {
		m.add(w.At(), w.Found, w.Names()...).learn(w)
	}
	m.serial, m.reported, m.toldBlind = list.Serial, time.Now(), m.toldBlind || report.Blind
}
