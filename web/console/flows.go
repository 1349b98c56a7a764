package console

import (
	"math"
	"slices"
	"strings"
	"time"

	"engage/engagement"
)

func flowsPage(r *request) (view, error) {
	filter := engagement.FlowFilter{
		Paging: r.newest(), Verdict: engagement.Fate(r.text("verdict")), Address: r.text("address"), Port: r.number("port", math.MaxUint16),
		VM: r.text("vm"), Run: r.text("run"), Since: r.moment("since"), Until: r.moment("until"),
	}
	if !slices.Contains([]engagement.Fate{"", engagement.Allowed, engagement.Blocked, engagement.Throttled, engagement.Shut}, filter.Verdict) {
		r.misread("verdict", "allowed, blocked, throttled or shut")
	}
	timeline, err := r.server.Timeline(r.ctx, r.actor, r.name(), engagement.TimelineRequest{Since: filter.Since, Until: filter.Until})
	if err != nil {
		return nil, err
	}
	v := view{"Chart": drawChart(timeline, r.status.Limits.PacketsPerSecond)}
	return r.filtered(v, func() (err error) {
		v["Flows"], err = r.server.Flows(r.ctx, r.actor, r.name(), filter)
		return err
	})
}

func queriesPage(r *request) (view, error) {
	queries, err := r.server.Queries(r.ctx, r.actor, r.name(), r.newest())
	return view{"Queries": queries}, err
}

func blockedPage(r *request) (view, error) {
	blocked, err := r.server.Blocked(r.ctx, r.actor, r.name(), engagement.BlockedFilter{Paging: r.newest()})
	return view{"Blocked": blocked}, err
}

func whoPage(r *request) (view, error) {
	v := view{"Still": true}
	if !r.flag("address") && !r.flag("at") {
		return v, nil
	}
	req := engagement.WhoRequest{At: r.moment("at"), WithinSeconds: r.seconds("within"), Address: r.text("address"), Port: r.number("port", math.MaxUint16)}
	if midnight, err := time.Parse(time.DateOnly, strings.TrimSuffix(r.text("at"), " UTC")); err == nil {
		req.WholeDay(midnight, time.Now())
	}
	return r.filtered(v, func() error {
		answer, err := r.server.Who(r.ctx, r.actor, req)
		if err == nil {
			v["Answer"] = answer
		}
		return err
	})
}
