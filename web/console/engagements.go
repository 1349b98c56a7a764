package console

import (
	"context"
	"fmt"
	"time"

	"engage/engagement"
	"engage/internal/prose"
)

func engagementsPage(r *request) (view, error) {
	paging := r.newest()
	paging.Limit = 20 // each costs a status
	list, err := r.server.Engagements(r.ctx, r.actor, paging)
	statuses := make([]engagement.Status, len(list.Items))
	for i, e := range list.Items {
		if statuses[i], err = r.server.Status(r.ctx, r.actor, e.Name); err != nil {
			break
		}
	}
	return view{"Engagements": statuses, "Next": list.Next}, err
}

func overviewPage(r *request) (view, error) {
	s, name, v := r.server, r.name(), view{}
	few := engagement.Paging{Limit: 6, Newest: true}
	var err error
	if v["Runs"], err = s.Runs(r.ctx, r.actor, name, engagement.RunFilter{Paging: few}); err != nil {
		return nil, err
	}
	if v["Plan"], err = r.plan(); err != nil {
		return nil, err
	}
	if v["VMs"], err = s.VMs(r.ctx, r.actor, name, engagement.VMFilter{Paging: engagement.Paging{Limit: 100, Newest: true}}); err != nil {
		return nil, err
	}
	if v["Blocked"], err = s.Blocked(r.ctx, r.actor, name, engagement.BlockedFilter{Paging: few}); err != nil {
		return nil, err
	}
	if v["Findings"], err = s.Findings(r.ctx, r.actor, name, engagement.FindingFilter{Paging: engagement.Paging{Limit: 5}, BySeverity: true, Status: engagement.StandingStatuses(), Drafts: engagement.NoDrafts}); err != nil {
		return nil, err
	}

	// An engagement at work shows its last minutes, and any other all of its time.
	var span engagement.TimelineRequest
	if r.status.VMs > 0 {
		span.Until = time.Now()
		span.Since = span.Until.Add(-4*time.Minute + 2*time.Second)
		if span.Since.Before(r.status.Started) {
			span.Since = r.status.Started
		}
	}
	timeline, err := s.Timeline(r.ctx, r.actor, name, span)
	v["Chart"] = drawChart(timeline, r.status.Limits.PacketsPerSecond)
	return v, err
}

// shift changes an engagement's state, and says how each worker came to obey.
func shift(change func(context.Context, engagement.Actor, string, string) (engagement.Change, error)) action {
	return func(r *request) (outcome, error) {
		c, err := change(r.ctx, r.actor, r.name(), r.text("reason"))
		out := confirmations(fmt.Sprintf("%s is %s", c.Engagement.Name, c.Engagement.State), c)
		out.Lasts = &standing{c.Engagement.ID, c.Engagement.State}
		return out, err
	}
}

func confirmations(title string, c engagement.Change) outcome {
	out := outcome{Title: title}
	for _, w := range c.Workers {
		line := "Worker %s confirmed at %s UTC."
		if !w.Confirmed {
			line, out.Warning = "Worker %s did not answer. Its authority ran out at %s UTC, and its kernel has stopped the traffic.", true
		}
		out.Lines = append(out.Lines, fmt.Sprintf(line, w.Worker, w.At.UTC().Format(time.TimeOnly)))
	}
	if len(c.Workers) == 0 {
		out.Lines = []string{"No worker held its authority, so none had to confirm."}
	}
	return out
}

// opened says by which way an engagement's plan will be sent.
func opened(title string, o engagement.Opening) outcome {
	out := outcome{To: pathOf(o.Engagement.Name), Title: title, Lines: []string{"It has no plan, so nothing is sent until you start a run."}}
	if len(o.Runs) > 0 {
		out.Lines[0] = "Its plan has " + prose.Count(len(o.Runs), "run") + "."
		if len(o.Stages) > 1 {
			out.Lines[0] = "Its plan has " + prose.Count(len(o.Stages), "stage") + ", and each is queued when the one before has ended."
		}
	}
	for _, s := range o.Senders {
		for _, route := range s.Routes {
			out.Lines = append(out.Lines, fmt.Sprintf("Worker %s (%s) sends through the uplink %s, by %s, from %s.", s.Worker, s.Isolation, s.Uplink, route.Interface, route.Source))
		}
		if s.Warning != "" {
			out.Lines, out.Warning = append(out.Lines, fmt.Sprintf("Worker %s: %s.", s.Worker, s.Warning)), true
		}
	}
	if len(o.Senders) == 0 {
		out.Lines, out.Warning = append(out.Lines, "No worker can run it just now."), true
	}
	return out
}
