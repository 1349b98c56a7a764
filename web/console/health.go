package console

import (
	"cmp"
	"slices"

	"engage/engagement"
	"engage/engagement/health"
	"engage/engagement/stoplink"
)

func healthPage(r *request) (view, error) {
	v := view{}
	return r.filtered(v, func() error {
		h, err := r.server.Health(r.ctx, r.actor, r.name(), health.Filter{Host: r.text("host")})
		// What needs a look must not be among what is left out.
		rank := func(s health.Service) int {
			return slices.Index([]health.State{health.NotVerified, health.Failing}, s.State)
		}
		slices.SortStableFunc(h.Services, func(a, b health.Service) int { return rank(b) - rank(a) })
		h.Services, v["More"] = first(h.Services, 4*pageSize, 0)
		v["Health"] = h
		return err
	})
}

func checkHealth(r *request) (outcome, error) {
	run, err := r.server.CheckHealth(r.ctx, r.actor, r.name())
	return outcome{Title: "Each watched service is probed once, by " + run.ID}, err
}

func openHost(r *request) (outcome, error) {
	change, err := r.server.OpenHost(r.ctx, r.actor, r.name(), health.Reopening{Host: r.text("host"), Reason: r.text("reason")})
	return confirmations(r.text("host")+" is open again", change), err
}

func stopLinksPage(r *request) (view, error) {
	if err := r.need(engagement.Operator); err != nil {
		return nil, err
	}
	links, err := r.server.StopLinks(r.ctx, r.actor, r.name(), r.newest())
	return view{"Links": links}, err
}

func createStopLink(r *request) (outcome, error) {
	req := stoplink.Request{Name: r.text("holder"), TTLSeconds: r.seconds("ttl")}
	if r.problem != nil {
		return outcome{}, r.problem
	}
	link, err := r.server.CreateStopLink(r.ctx, r.actor, r.name(), req)
	out := outcome{Title: "The link is shown only now", Secret: cmp.Or(link.URL, link.Path)}
	if link.URL == "" {
		out.Lines = []string{"Put the address at which the client reaches this server before it."}
	}
	return out, err
}

func revokeStopLink(r *request) (outcome, error) {
	return outcome{Title: "The link is revoked"}, r.server.RevokeStopLink(r.ctx, r.actor, r.id())
}
