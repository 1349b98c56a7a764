package console

import (
	"cmp"

	"engage/engagement"
	"engage/findings"
	"engage/internal/prose"
)

func findingsPage(r *request) (view, error) {
	filter := engagement.FindingFilter{
		Paging: r.paging(), BySeverity: true,
		Severity: r.words("severity"), Status: r.words("status"), Host: r.text("host"), Text: r.text("text"), Run: r.text("run"),
	}
	filter.Limit = cmp.Or(r.number("rows", 500), pageSize)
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

func (r *request) judgement() engagement.Triage {
	return engagement.Triage{
		Status: engagement.FindingStatus(r.text("status")), Severity: findings.Severity(r.text("severity")), Note: r.text("note"), Citations: r.citations(),
	}
}

func triage(r *request) (outcome, error) {
	finding, err := r.server.Triage(r.ctx, r.actor, r.id(), r.judgement())
	return outcome{Title: "The finding is " + words(finding.Status) + ", and its severity is " + string(finding.Severity)}, err
}

// triageTicked gives one judgement to the findings that are ticked in the list.
func triageTicked(r *request) (outcome, error) {
	changed, err := r.server.TriageMany(r.ctx, r.actor, r.name(), r.Request().Form["finding"], r.judgement())
	return outcome{Title: prose.Count(changed, "finding") + " changed", Warning: changed == 0}, err
}
