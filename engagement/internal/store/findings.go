package store

import (
	"context"
	"errors"
	"time"

	"engage/engagement"
	"engage/findings"
)

// SeeService merges a sighting into what is known of a service.
func (q Queries) SeeService(ctx context.Context, engagementID, run string, s findings.Service, now time.Time) error {
	known, err := scalar[findings.Service](ctx, q, `SELECT doc FROM services WHERE engagement_id = $1 AND key = $2`, engagementID, s.Key())
	if err == nil {
		s = known.Merge(s)
	} else if !errors.Is(err, ErrNotFound) {
		return err
	}
	return q.exec(ctx, `INSERT INTO services (engagement_id, key, doc, run, first_seen, last_seen) VALUES ($1, $2, $3, $4, $5, $5)
		ON CONFLICT (engagement_id, key) DO UPDATE SET doc = $3, run = $4, last_seen = $5`, engagementID, s.Key(), s, run, now)
}

// SeeFinding stores a finding under the given ID, or brings up to date the one
// that has its key.
func (q Queries) SeeFinding(ctx context.Context, engagementID, run, id string, f findings.Finding, now time.Time) error {
	return q.exec(ctx, `INSERT INTO findings (id, engagement_id, key, severity, doc, run, first_seen, last_seen) VALUES ($1, $2, $3, $4, $5, $6, $7, $7)
		ON CONFLICT (engagement_id, key) DO UPDATE SET severity = $4, doc = $5, run = $6, last_seen = $7`, id, engagementID, f.Key(), f.Severity, f, run, now)
}

type service struct {
	engagement.Sighting
	N   int64
	Doc findings.Service
}

func (s service) listing() (int64, engagement.Service) {
	return s.N, engagement.Service{Service: s.Doc, Sighting: s.Sighting}
}

// Services lists an engagement's services.
func (q Queries) Services(ctx context.Context, engagementID string, p engagement.Paging) (engagement.Page[engagement.Service], error) {
	return page[service](ctx, q, p, `SELECT n, doc, run, first_seen, last_seen FROM services WHERE engagement_id = $1`, engagementID)
}

type finding struct {
	engagement.Sighting
	N   int64
	ID  string
	Doc findings.Finding
}

func (f finding) listing() (int64, engagement.Finding) {
	return f.N, engagement.Finding{ID: f.ID, Finding: f.Doc, Sighting: f.Sighting}
}

// Findings lists an engagement's findings.
func (q Queries) Findings(ctx context.Context, engagementID string, p engagement.Paging) (engagement.Page[engagement.Finding], error) {
	return page[finding](ctx, q, p, `SELECT n, id, doc, run, first_seen, last_seen FROM findings WHERE engagement_id = $1`, engagementID)
}
