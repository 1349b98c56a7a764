package console

import "engage/engagement"

// A plan is the latest plan's progress, by stage.
type plan struct {
	engagement.PlanProgress
	Stages []stage
}

type stage struct {
	Steps string
	// Standing is for a stage without runs: they are known only once the one before has ended.
	Standing    string
	Runs, Ended int
	States      map[engagement.RunState]int
}

// plan returns nil for an engagement that has run none, or one with no steps.
func (r *request) plan() (*plan, error) {
	progress, err := r.server.PlanProgress(r.ctx, r.actor, r.name())
	if err != nil || len(progress.Stages) == 0 {
		return nil, err
	}
	p := &plan{PlanProgress: progress}
	for i, steps := range progress.Stages {
		s := stage{Steps: steps, Standing: "not begun", States: map[engagement.RunState]int{}}
		for _, run := range progress.Runs {
			if run.Stage != i+1 {
				continue
			}
			s.Runs++
			if s.States[run.State]++; run.State.Final() {
				s.Ended++
			}
		}
		if n := len(progress.Runs); progress.State == engagement.PlanDone || n > 0 && progress.Runs[n-1].Stage > i+1 {
			s.Standing = "had nothing to run"
		}
		p.Stages = append(p.Stages, s)
	}
	return p, nil
}

func runPlan(r *request) (outcome, error) {
	begin := r.server.RunPlan
	if r.flag("restart") {
		begin = r.server.RestartPlan
	}
	opening, err := begin(r.ctx, r.actor, r.name())
	return opened("The plan is queued", opening), err
}
