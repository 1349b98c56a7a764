package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/prose"
	"engage/internal/sleep"
	"engage/scope"
	"engage/web/client"
)

func planCommand() *cobra.Command {
	var detach, restart bool
	cmd := &cobra.Command{
		Use:   "plan NAME",
		Short: "Run the plan of an engagement's current scope, or go on where it stopped",
		Long: `Run the plan of an engagement's current scope, as start does. If the last plan has
not come to its end, this goes on with it: what that has done is not sent again.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connect(cmd, need{worker: true})
			if err != nil {
				return err
			}
			order := c.RunPlan
			if restart {
				order = c.RestartPlan
			}
			opening, err := order(context.WithoutCancel(cmd.Context()), args[0])
			if err != nil {
				return err
			}
			return followPlan(cmd, c, opening, detach)
		},
	}
	cmd.Flags().BoolVar(&detach, "detach", false, detachPlanHelp)
	cmd.Flags().BoolVar(&restart, "restart", false, "begin at the first stage, even if the last plan was interrupted")
	return withJSON(cmd)
}

const detachPlanHelp = "print the IDs of the first stage's runs, and leave the plan going"

// announcePlan says what the plan will leave out, and how long it may take.
func announcePlan(cmd *cobra.Command, opening engagement.Opening) {
	sayUntested(cmd, opening.Untested...)
	name, estimate := opening.Engagement.Name, roughly(opening.EstimatedSeconds)
	switch runs := prose.Count(len(opening.Runs), "run"); {
	case opening.Done > 0:
		say(cmd, "the plan goes on where it stopped, with %s done; `engage plan %s --restart` begins anew", prose.Count(opening.Done, "run"), name)
	case len(opening.Runs) == 0:
		say(cmd, "the plan has nothing to run, so nothing is sent; try `engage run %s -- COMMAND`", name)
	case len(opening.Stages) > 1:
		say(cmd, "the plan has %d stages: %s. If every host answers, its scans take about %v", len(opening.Stages), strings.Join(opening.Stages, "; "), estimate)
	case estimate > 0:
		say(cmd, "the plan has %s; its scans take about %v", runs, estimate)
	default:
		say(cmd, "the plan has %s", runs)
	}
}

func sayUntested(cmd *cobra.Command, list ...scope.Untested) {
	for _, u := range list {
		say(cmd, "untested by %s: %s: %s", u.Step, u.Target, u.Reason)
	}
}

func roughly(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second)
}

// A planWatch shows a plan's runs as progress, one stage after another.
type planWatch struct {
	cmd *cobra.Command
	c   *client.Client
	// shown has the runs that need no more following.
	shown      map[string]bool
	untested   map[scope.Untested]bool
	unfinished int
}

// watchPlan returns once the plan is done or interrupted.
func watchPlan(cmd *cobra.Command, c *client.Client, opening engagement.Opening) (last engagement.PlanProgress, unfinished int, err error) {
	w := planWatch{cmd: cmd, c: c, shown: map[string]bool{}, untested: map[scope.Untested]bool{}}
	for _, u := range opening.Untested {
		w.untested[u] = true
	}
	for first := true; ; first = false {
		if last, err = c.PlanProgress(cmd.Context(), opening.Engagement.Name); err != nil {
			return last, 0, err
		}
		if first {
			for _, r := range last.Runs[:min(opening.Done, len(last.Runs))] {
				w.shown[r.ID] = true
			}
		}
		if err := w.show(last); err != nil || last.State != engagement.PlanRunning {
			return last, w.unfinished, err
		}
		if err := sleep.For(cmd.Context(), 200*time.Millisecond); err != nil {
			return last, 0, err
		}
	}
}

// show follows the runs that are new.
func (w *planWatch) show(p engagement.PlanProgress) error {
	for _, u := range p.Untested {
		if !w.untested[u] {
			w.untested[u] = true
			sayUntested(w.cmd, u)
		}
	}
	for stage, steps := range p.Stages {
		runs := slices.DeleteFunc(slices.Clone(p.Runs), func(r engagement.PlannedRun) bool { return r.Stage != stage+1 || w.shown[r.ID] })
		if len(runs) > 0 && len(p.Stages) > 1 {
			say(w.cmd, "stage %d of %d, %s: %s", stage+1, len(p.Stages), steps, prose.Count(len(runs), "run"))
		}
		left := 0.0
		for _, r := range runs {
			left += r.EstimatedSeconds
		}
		for i, r := range runs {
			run, err := followStep(w.cmd, w.c, r.ID, fmt.Sprintf("[%d/%d]", i+1, len(runs)), roughly(left))
			if err != nil {
				return err
			}
			if w.shown[r.ID], left = true, left-r.EstimatedSeconds; run.State != engagement.RunFinished {
				w.unfinished++
			}
		}
	}
	return nil
}

// followStep shows one run of the plan. Left is the time that its stage still needs, if that is known.
func followStep(cmd *cobra.Command, c *client.Client, id, place string, left time.Duration) (engagement.Run, error) {
	out := &lineWriter{line: func(line string) { say(cmd, "    %s", line) }}
	announced := false
	run, err := c.Follow(cmd.Context(), id, 0, func(o engagement.Output) error {
		if !announced && o.Run.State != engagement.RunQueued {
			line := fmt.Sprintf("%s %s (%s)", place, o.Run.Step, id)
			if host := o.Run.Env["HOST"]; host != "" {
				line += fmt.Sprintf(" for %s, port %s", host, o.Run.Env["PORT"])
			}
			if left > 0 {
				line += fmt.Sprintf("; about %v left in this stage", left)
			}
			say(cmd, "%s", line)
			announced = true
		}
		return writeChunks(o.Chunks, out, out)
	})
	out.flush()
	if err == nil {
		say(cmd, "%s %s: %s", place, run.Step, outcome(run))
		reportConditions(cmd, run)
	}
	return run, err
}
