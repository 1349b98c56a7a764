package console

import (
	"math"
	"slices"

	"engage/engagement"
	"engage/internal/typed"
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
		if filter.Address, filter.Port, err = typed.Place(filter.Address, filter.Port); err != nil {
			return engagement.Refuse(engagement.CodeInvalid, "%v", err)
		}
		v["Flows"], err = r.server.Flows(r.ctx, r.actor, r.name(), filter)
		return err
	})
}

func requestsPage(r *request) (view, error) {
	filter := engagement.RequestFilter{
		Paging: r.newest(), Host: r.text("host"), Method: r.text("method"), Path: r.text("path"), Status: r.text("status"), Run: r.text("run"),
	}
	v := view{}
	return r.filtered(v, func() (err error) {
		v["Requests"], err = r.server.Requests(r.ctx, r.actor, r.name(), filter)
		return err
	})
}

func requestPage(r *request) (view, error) {
	id := r.number("id", math.MaxInt)
	if r.problem != nil {
		return nil, r.problem
	}
	request, err := r.server.Request(r.ctx, r.actor, r.name(), int64(id))
	return view{"Request": request}, err
}

func queriesPage(r *request) (view, error) {
	queries, err := r.server.Queries(r.ctx, r.actor, r.name(), engagement.QueryFilter{Paging: r.newest(), Text: r.text("text"), Run: r.text("run")})
	return view{"Queries": queries}, err
}

func blockedPage(r *request) (view, error) {
	blocked, err := r.server.Blocked(r.ctx, r.actor, r.name(), engagement.BlockedFilter{Paging: r.newest(), Host: r.text("host"), Run: r.text("run")})
	return view{"Blocked": blocked}, err
}
