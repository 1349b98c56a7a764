package console

import (
	"cmp"
	"io"

	"engage/engagement"
	"engage/findings"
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

func findingsPage(r *request) (view, error) {
	filter := engagement.FindingFilter{
		Paging: r.paging(), BySeverity: true,
		Severity: r.words("severity"), Status: r.words("status"), Host: r.text("host"), Text: r.text("text"), Run: r.text("run"),
	}
	v := view{}
	switch r.text("status") {
	case "":
		filter.Status, filter.Drafts = engagement.StandingStatuses(), engagement.NoDrafts
		waiting, err := r.server.Findings(r.ctx, r.actor, r.name(), engagement.FindingFilter{
			Paging: engagement.Paging{Limit: 10}, BySeverity: true, Status: filter.Status, Drafts: engagement.OnlyDrafts,
		})
		if err != nil {
			return nil, err
		}
		v["Drafts"] = waiting
	case "draft":
		filter.Status, filter.Drafts = engagement.StandingStatuses(), engagement.OnlyDrafts
	case "any":
		filter.Status = nil
	}
	return r.filtered(v, func() (err error) {
		v["Findings"], err = r.server.Findings(r.ctx, r.actor, r.name(), filter)
		return err
	})
}

func findingPage(r *request) (view, error) {
	finding, err := r.server.Finding(r.ctx, r.actor, r.id())
	if err != nil {
		return nil, err
	}
	return view{"Finding": finding}, r.enter(finding.Engagement)
}

// citations reads the run, and perhaps its artifact, that a form gives as evidence.
func (r *request) citations() []engagement.Citation {
	if !r.flag("run") && !r.flag("artifact") {
		return nil
	}
	return []engagement.Citation{{Run: r.text("run"), Artifact: r.text("artifact")}}
}

func triage(r *request) (outcome, error) {
	finding, err := r.server.Triage(r.ctx, r.actor, r.id(), engagement.Triage{
		Status: engagement.FindingStatus(r.text("status")), Severity: findings.Severity(r.text("severity")), Note: r.text("note"), Citations: r.citations(),
	})
	return outcome{Title: "The finding is " + words(finding.Status) + ", and its severity is " + string(finding.Severity)}, err
}

func sourceFile(r *request) (string, io.Reader, error) {
	body, err := r.server.SourceFile(r.ctx, r.actor, r.id())
	return cmp.Or(r.text("name"), r.id()), body, err
}
