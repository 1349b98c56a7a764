package console

import (
	"net/netip"
	"net/url"

	"engage/engagement"
	"engage/engagement/health"
	"engage/scope"
)

func (r *request) assetFilter() engagement.AssetFilter {
	return engagement.AssetFilter{Paging: r.paging(), Host: r.text("host"), Run: r.text("run")}
}

func hostsPage(r *request) (view, error) {
	v := view{}
	return r.filtered(v, func() (err error) {
		v["Hosts"], err = r.server.Hosts(r.ctx, r.actor, r.name(), r.assetFilter())
		return err
	})
}

func servicesPage(r *request) (view, error) {
	v := view{}
	return r.filtered(v, func() (err error) {
		v["Services"], err = r.server.Services(r.ctx, r.actor, r.name(), r.assetFilter())
		return err
	})
}

func coveragePage(r *request) (view, error) {
	coverage, err := r.server.Coverage(r.ctx, r.actor, r.name())
	// The API gives a thousand of each, and each target has up to 256 cells.
	const targets, hosts = 40, 100
	coverage.Targets, coverage.MoreTargets = first(coverage.Targets, targets, coverage.MoreTargets)
	coverage.Hosts, coverage.MoreHosts = first(coverage.Hosts, hosts, coverage.MoreHosts)
	coverage.Untried, coverage.MoreUntried = first(coverage.Untried, hosts, coverage.MoreUntried)
	coverage.Former, coverage.MoreFormer = first(coverage.Former, hosts, coverage.MoreFormer)
	coverage.Outside, coverage.MoreOutside = first(coverage.Outside, hosts, coverage.MoreOutside)
	return view{"Coverage": coverage}, err
}

// first cuts a list short, and adds what it leaves out to more.
func first[T any](items []T, n, more int) ([]T, int) {
	n = min(n, len(items))
	return items[:n], more + len(items) - n
}

func triedPage(r *request) (view, error) {
	v := view{}
	return r.filtered(v, func() (err error) {
		v["Tried"], err = r.server.Tried(r.ctx, r.actor, r.name(), r.text("host"), r.paging())
		return err
	})
}

// target reads the address or the name in the path. The address is not valid for a name.
func (r *request) target() (string, netip.Addr, error) {
	typed, _ := url.PathUnescape(r.Param("host")) // or else it is empty, and no host
	if addr, err := netip.ParseAddr(typed); err == nil {
		addr = addr.Unmap().WithZone("")
		return addr.String(), addr, nil
	}
	if name, ok := scope.NormalName(typed); ok {
		return name, netip.Addr{}, nil
	}
	return "", netip.Addr{}, engagement.Refuse(engagement.CodeNotFound, "%.80q is neither an address nor a name", typed)
}

// hostPage gathers all that is known of one address or name.
func hostPage(r *request) (view, error) {
	host, addr, err := r.target()
	if err != nil {
		return nil, err
	}
	s, name, v := r.server, r.name(), view{"Host": host, "IsAddress": addr.IsValid()}
	some, few := engagement.Paging{Limit: pageSize}, engagement.Paging{Limit: 10, Newest: true}
	if v["Hosts"], err = s.Hosts(r.ctx, r.actor, name, engagement.AssetFilter{Paging: some, Host: host}); err != nil {
		return nil, err
	}
	if v["Services"], err = s.Services(r.ctx, r.actor, name, engagement.AssetFilter{Paging: some, Host: host}); err != nil {
		return nil, err
	}
	if v["Findings"], err = s.Findings(r.ctx, r.actor, name, engagement.FindingFilter{
		Paging: engagement.Paging{Limit: 20}, Host: host, BySeverity: true, Status: engagement.StandingStatuses(), Drafts: engagement.NoDrafts,
	}); err != nil {
		return nil, err
	}
	if r.status.State == engagement.Purged { // which has no scope to lay anything over
		return v, nil
	}
	if v["Health"], err = s.Health(r.ctx, r.actor, name, health.Filter{Host: host}); err != nil {
		return nil, err
	}
	if v["Tried"], err = s.Tried(r.ctx, r.actor, name, host, few); err != nil {
		return nil, err
	}
	if v["Requests"], err = s.Requests(r.ctx, r.actor, name, engagement.RequestFilter{Paging: few, Host: host}); err != nil {
		return nil, err
	}
	if addr.IsValid() {
		v["Flows"], err = s.Flows(r.ctx, r.actor, name, engagement.FlowFilter{Paging: few, Address: host})
	}
	return v, err
}
