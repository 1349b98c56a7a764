package server

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/engagement/internal/lifecycle"
	"engage/engagement/internal/planner"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

const (
	stagedPlan = "plan: [discover, nmap: {ports: [21, 80], services: true}, {each: ftp, run: 'true'}]\n"

	oneAnswers = `<nmaprun scanner="nmap"><host><status state="up" reason="reset"/><address addr="203.0.113.77" addrtype="ipv4"/></host>
		<runstats><finished exit="success"/></runstats></nmaprun>`
	hasFTP = `<nmaprun scanner="nmap"><host><status state="up" reason="user-set"/><address addr="203.0.113.77" addrtype="ipv4"/>
		<ports><port protocol="tcp" portid="21"><state state="open"/><service name="ftp" method="probed"/></port></ports></host>
		<runstats><finished exit="success"/></runstats></nmaprun>`
)

// A planned is an engagement whose plan has the stages of stagedPlan.
type planned struct {
	*puppet
	name string
}

func (p planned) file(targets, more string) engagement.ScopeFile {
	return engagement.ScopeFile{Scope: "name: " + p.name + "\nauthorization: {reference: T-1}\ntargets: [" + targets + "]\n" + more}
}

// progress returns the plan once the server has done all that it would by itself.
func (p planned) progress() engagement.PlanProgress {
	p.t.Helper()
	p.say(wire.Beat{})
	p.ok(planner.Advancer(p.Planner, p.Ready)(p.t.Context()))
	return must(p.PlanProgress(p.t.Context(), owner, p.name))
}

func (p planned) want(state engagement.PlanState, runs int) engagement.PlanProgress {
	p.t.Helper()
	got := p.progress()
	if got.State != state || len(got.Runs) != runs {
		p.t.Fatalf("the plan is %s with %d runs (%s), want %s with %d", got.State, len(got.Runs), got.Reason, state, runs)
	}
	return got
}

func (p planned) hostsOf(id string) string {
	r := must(p.db.Run(p.t.Context(), id))
	return strings.TrimSpace(string(must(io.ReadAll(p.db.OpenBlob(p.t.Context(), r.EngagementID, r.Files[0].ID, r.Files[0].Size)))))
}

// discoverWhilePaused leaves the plan between its first two stages.
func (p planned) discoverWhilePaused() {
	job, _ := p.win()
	p.ok(p.db.Edit(p.t.Context(), owner, must(p.db.EngagementNamed(p.t.Context(), p.name)).ID, func(tx *txn.Tx) error {
		return errors.Join(lifecycle.SetState(p.t.Context(), tx, engagement.Paused, ""), tx.SaveEngagement(p.t.Context(), tx.Engagement))
	}))
	p.jobEnds(job, cleanEnd, nil, oneAnswers)
	p.want(engagement.PlanRunning, 1)
}

func TestAPlanGoesOnOnlyByOrder(t *testing.T) {
	s, ctx := newStage(t), t.Context()
	worker := s.puppet("one", 10)
	begin := func(name string, a engagement.Actor) planned {
		p := planned{worker, name}
		p.say(wire.Beat{})
		if opening := must(s.Start(ctx, a, p.file("203.0.113.0/24", stagedPlan))); len(opening.Runs) != 1 || len(opening.Stages) != 3 {
			t.Fatalf("%s opens with %+v", name, opening)
		}
		return p
	}
	// finish plays the last two stages.
	finish := func(p planned) {
		t.Helper()
		if scan := p.want(engagement.PlanRunning, 2).Runs[1]; p.hostsOf(scan.ID) != "203.0.113.77" {
			t.Errorf("%s scans %s", p.name, p.hostsOf(scan.ID))
		}
		p.play(cleanEnd, nil, hasFTP)
		p.want(engagement.PlanRunning, 3)
		if env := must(s.Run(ctx, owner, p.play(cleanEnd, nil))).Env; env["HOST"] != "203.0.113.77" || env["PORT"] != "21" {
			t.Errorf("the last stage is told %v", env)
		}
		p.want(engagement.PlanDone, 3)
	}
	order := func(p planned, done int) {
		t.Helper()
		if opening := must(s.RunPlan(ctx, owner, p.name)); opening.Done != done || len(opening.Runs) != 1 {
			t.Fatalf("%s goes on with %d done and %v to run", p.name, opening.Done, opening.Runs)
		}
	}

	p := begin("undisturbed", owner)
	order(p, 0) // it takes over the run that waits
	p.play(cleanEnd, nil, oneAnswers)
	finish(p)
	order(p, 0)
	must(s.Stop(ctx, owner, p.name, ""))
	must(s.Resume(ctx, owner, p.name, ""))

	p = begin("paused", owner)
	p.discoverWhilePaused()
	must(s.Resume(ctx, owner, p.name, ""))
	finish(p)

	p = begin("stopped", owner)
	p.discoverWhilePaused()
	must(s.Stop(ctx, owner, p.name, ""))
	must(s.Resume(ctx, owner, p.name, ""))
	p.want(engagement.PlanInterrupted, 1)
	order(p, 1)
	finish(p)

	holder := s.holder(engagement.TokenRequest{Role: engagement.Operator})
	p = begin("revoked", holder)
	p.discoverWhilePaused()
	s.ok(s.RevokeToken(ctx, owner, holder.ID))
	must(s.Resume(ctx, owner, p.name, ""))
	if reason := p.want(engagement.PlanInterrupted, 1).Reason; !strings.Contains(reason, "refused") {
		t.Errorf("it was interrupted because %q", reason)
	}
	order(p, 1)
	finish(p)

	p = begin("cancelled", owner)
	p.play(cleanEnd, nil, oneAnswers)
	p.want(engagement.PlanRunning, 2)
	p.play(wire.RunEnded{State: engagement.RunCancelled}, nil, hasFTP)
	p.want(engagement.PlanInterrupted, 2)
	order(p, 1)
	finish(p)

	p = begin("cut-off", owner)
	p.play(wire.RunEnded{State: engagement.RunFinished, ExitCode: new(0), Conditions: []engagement.Condition{engagement.UplinkWasDown}}, nil, oneAnswers)
	p.want(engagement.PlanInterrupted, 1)

	p = begin("amended", owner)
	p.discoverWhilePaused()
	must(s.Amend(ctx, owner, p.name, p.file("{host: 203.0.113.0/24, ports: [21]}, 198.51.100.1", "plan: [run: other]")))
	must(s.Resume(ctx, owner, p.name, ""))
	if scan := must(s.Run(ctx, owner, p.want(engagement.PlanRunning, 2).Runs[1].ID)); !strings.Contains(engagement.CommandLine(scan.Argv), " -p 21 ") {
		t.Errorf("after the amendment it runs %v", scan.Argv)
	}
	finish(p)

	// Between two stages a plan has no VM, and a recovery must see it all the same.
	p = begin("recovered", owner)
	p.discoverWhilePaused()
	if id := must(s.db.EngagementNamed(ctx, p.name)).ID; !slices.Equal(must(s.db.AtWork(ctx, false)), []string{id}) {
		t.Error("a recovery would not pause it")
	}
	s.ok(lifecycle.NewWatch(s.db, Recovery{Restored: true}).Attend(ctx))
	must(s.Resume(ctx, owner, p.name, ""))
	p.want(engagement.PlanInterrupted, 1)
	if opening := must(s.RestartPlan(ctx, owner, p.name)); opening.Done != 0 || must(s.Run(ctx, owner, opening.Runs[0])).Step != "discover" {
		t.Errorf("restarted, it opens with %+v", opening)
	}
}
