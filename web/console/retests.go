package console

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"engage/engagement"
	"engage/findings"
)

func retestsPage(r *request) (view, error) {
	paging := r.newest()
	paging.Limit = 10 // each holds all of its verdicts
	retests, err := r.server.Retests(r.ctx, r.actor, r.name(), paging)
	return view{"Retests": retests}, err
}

// verdicts counts a retest's findings by their verdict.
func verdicts(results []engagement.Retested) map[findings.Verdict]int {
	counts := map[findings.Verdict]int{}
	for _, result := range results {
		counts[result.Verdict]++
	}
	return counts
}

func retestPage(r *request) (view, error) {
	retest, err := r.server.RetestInfo(r.ctx, r.actor, r.id())
	if err != nil {
		return nil, err
	}
	results := slices.DeleteFunc(slices.Clone(retest.Results), func(result engagement.Retested) bool {
		return r.flag("verdict") && string(result.Verdict) != r.text("verdict")
	})
	skip := min(r.number("cursor", math.MaxInt32), len(results))
	shown, more := first(results[skip:], pageSize, 0)
	v := view{"Retest": retest, "Results": shown, "Next": ""}
	if more > 0 {
		v["Next"] = strconv.Itoa(skip + pageSize)
	}
	return v, r.enter(retest.Engagement)
}

// startRetest sends packets, so a form that has ticked nothing never means every finding.
func startRetest(r *request) (outcome, error) {
	if err := r.enterAs(r.name(), engagement.Agent); err != nil {
		return outcome{}, err
	}
	order := engagement.CheckOrder{Findings: r.Request().Form["finding"], DryRun: r.flag("dry_run")}
	if len(order.Findings) == 0 && !r.flag("all") {
		return outcome{}, engagement.Refuse(engagement.CodeInvalid, "tick the findings to retest")
	}
	retest, err := r.server.StartRetest(r.ctx, r.actor, r.name(), order)
	return outcome{To: "/retests/" + retest.ID}, err
}

func (r *request) sign(name string) findings.Sign {
	sign := findings.Sign{Output: r.FormValue(name)} // a pattern's spaces count
	if r.flag(name + "_exit") {
		sign.Exit = new(r.number(name+"_exit", 255))
	}
	return sign
}

func setCheck(r *request) (outcome, error) {
	req := engagement.CheckRequest{Recheck: findings.Recheck{Toolkit: r.text("toolkit"), Secrets: r.words("secrets"), Present: r.sign("present"), Gone: r.sign("gone")}}
	if r.flag("command") { // the server refuses an empty one
		req.Argv = engagement.InBash(r.text("command"))
	}
	files, err := r.uploads("file")
	if err := cmp.Or(err, r.problem); err != nil {
		return outcome{}, err
	}
	for _, f := range files {
		req.Upload = append(req.Upload, engagement.File{Path: f.name, Data: f.data})
	}
	_, err = r.server.SetCheck(r.ctx, r.actor, r.id(), req)
	return outcome{Title: "The finding has its check"}, err
}

func removeCheck(r *request) (outcome, error) {
	_, err := r.server.RemoveCheck(r.ctx, r.actor, r.id())
	return outcome{Title: "The check is removed"}, err
}

func rerun(r *request) (outcome, error) {
	run, err := r.server.Rerun(r.ctx, r.actor, r.id(), engagement.RerunRequest{})
	return outcome{To: "/runs/" + run.ID}, err
}
