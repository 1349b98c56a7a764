package worker

import (
	"context"
	"time"

	"engage/egress"
	"engage/engagement/internal/wire"
)

// surveyTime bounds a survey whose resolvers do not answer.
const surveyTime = 15 * time.Second

func (w *Worker) survey(ctx context.Context, order wire.SurveyOrder) (wire.Survey, error) {
	uplink, err := w.uplink(order.Uplink)
	if err != nil {
		return wire.Survey{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	found, err := w.guard.Survey(ctx, order.Engagement, uplink, order.Targets, order.Excluded)
	return wire.Survey{Firewalls: found.Firewalls, Targets: lookupsOf(found.Targets), Excluded: lookupsOf(found.Excluded)}, err
}

func lookupsOf(found []egress.Lookup) (lookups []wire.Lookup) {
	for _, l := range found {
		lookups = append(lookups, wire.Lookup(l))
	}
	return lookups
}

// Repin holds an engagement to the host's routes as they are now, for the worker
// whose folder this is. It needs no running worker, server or NATS.
func Repin(ctx context.Context, dir, engagementID string) error {
	return egress.Repin(ctx, guardDir(dir), engagementID)
}
