package server

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
	"engage/policies"
	"engage/scope"
)

// RunPlan queues the plan of the revision in force, as Start does.
func (s *Server) RunPlan(ctx context.Context, a engagement.Actor, name string) (opening engagement.Opening, err error) {
	e, err := s.engagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return opening, err
	}
	var sc *scope.Scope
	err = s.edit(ctx, a, e.ID, func(ed *edit) error {
		if ed.e.State != engagement.Open {
			return notOpen(ed.e)
		}
		if sc, err = ed.scope(ctx); err == nil {
			opening, err = ed.queuePlan(ctx, sc)
		}
		return err
	})
	if err == nil {
		s.findRoutes(ctx, sc, opening.Senders)
	}
	return opening, err
}

// findRoutes asks each sender by which interface and address it would send.
func (s *Server) findRoutes(ctx context.Context, sc *scope.Scope, senders []engagement.Sender) {
	query := wire.RouteQuery{Uplink: uplinkOf(sc)}
	for _, box := range sc.Allowed() {
		if len(query.To) < 100 && !slices.Contains(query.To, box.Last) {
			query.To = append(query.To, box.Last)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var asking sync.WaitGroup
	for i := range senders {
		asking.Go(func() {
			found, err := bus.Call(ctx, s.bus, senders[i].Worker, wire.FindRoutes, query)
			senders[i].Routes, senders[i].Warning = found.Routes, found.Warning
			if err != nil {
				senders[i].Warning = err.Error()
			}
		})
	}
	asking.Wait()
}

// queuePlan queues a run for each batch of the plan. They start one after
// another, while the window is open. If no worker could run one, none is queued.
func (ed *edit) queuePlan(ctx context.Context, sc *scope.Scope) (engagement.Opening, error) {
	schedule := sc.Protect(ed.server.config.Protected...).Schedule()
	opening := engagement.Opening{
		Engagement: ed.e.Engagement, Window: windowOf(sc, ed.e, ed.now), Notices: []scope.Problem{}, Senders: []engagement.Sender{},
		Runs: []string{}, EstimatedSeconds: schedule.Estimate.Seconds(), Untested: schedule.Untested,
	}
	workers, err := loadFleet(ctx, ed.Queries)
	if err != nil {
		return opening, err
	}
	for _, batch := range schedule.Batches {
		v, _, err := ed.newVM(ctx, sc, engagement.Machine{Toolkit: batch.Toolkit}, nil)
		if err != nil {
			return opening, err
		}
		v.Planned, v.TTL = true, batch.Timeout+runGrace
		if _, err := workers.able(demand{scope: sc, machine: v.Machine}); err != nil {
			return opening, err
		}
		if err := ed.admit(ctx, sc, work{kind: policies.KindPlan, vm: v, vms: 1, argv: batch.Argv, timeout: batch.Timeout}); err != nil {
			return opening, err
		}
		if err := ed.queueVM(ctx, v, nil, ""); err != nil {
			return opening, err
		}
		req := engagement.ExecRequest{Command: engagement.Command{Argv: batch.Argv, TimeoutSeconds: batch.Timeout.Seconds()}}
		for _, path := range slices.Sorted(maps.Keys(batch.Files)) {
			req.Files = append(req.Files, engagement.File{Path: path, Data: []byte(batch.Files[path])})
		}
		run, err := ed.queueRun(ctx, v, req, origin{step: batch.Name})
		if err != nil {
			return opening, err
		}
		opening.Runs = append(opening.Runs, run.ID)
	}

	v, _, err := ed.newVM(ctx, sc, engagement.Machine{}, nil)
	if err != nil {
		return opening, err
	}
	able, _ := workers.able(demand{scope: sc, machine: v.Machine}) // with no plan, the engagement may open before its worker comes
	for _, c := range able {
		opening.Senders = append(opening.Senders, engagement.Sender{Worker: c.Name, Isolation: c.Offer.Platform.Isolation, Uplink: uplinkOf(sc)})
	}
	return opening, nil
}
