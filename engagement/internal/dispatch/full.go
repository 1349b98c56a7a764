package dispatch

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/wire"
)

// endsOnly answers a worker while the server cannot record. It grants nothing,
// writes nothing, and passes on the orders to end, held ones too.
func (s *Dispatcher) endsOnly(ctx context.Context, worker string, orders *wire.Orders) error {
	claimed, err := s.db.HoldingsOf(worker).VMs(ctx)
	if err != nil {
		return err
	}
	stopped := map[string]string{}
	for _, b := range s.db.Held() {
		if b.Run != "" {
			orders.EndRuns[b.Run] = b.Reason
		} else if b.State == engagement.Stopped {
			stopped[b.EngagementID] = "the engagement was stopped by " + b.Actor.Name
		}
	}
	var ids []string
	for _, v := range claimed {
		ids = append(ids, v.ID)
		if v.Ending != "" {
			orders.EndVMs[v.ID] = v.Ending
		} else if reason, ok := stopped[v.EngagementID]; ok {
			orders.EndVMs[v.ID] = reason
		}
	}
	runs, err := s.db.ActiveRuns(ctx, ids...)
	for _, r := range runs {
		if r.Ending != "" {
			orders.EndRuns[r.ID] = r.Ending
		}
	}
	return err
}
