package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/prose"
	"engage/internal/textfile"
	"engage/policies"
	"engage/scope"
	"engage/web/client"
)

func startCommand() *cobra.Command {
	var detach bool
	cmd := &cobra.Command{
		Use:   "start FILE",
		Short: "Open an engagement, run its plan, and print the findings and the verdict",
		Long: `Open an engagement, run its plan, and print the findings and the verdict.

The engagement stays open for further runs. Ctrl-C stops it. The exit status is
0 if every run came to its own end and the verdict is "in scope", whatever the
commands' own statuses were.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, sc, err := submission(cmd, args[0], false)
			if err != nil {
				return err
			}
			c, err := connect(cmd, planNeed(sc))
			if err != nil {
				return err
			}
			if err := confirmEmulation(cmd, c, sc); err != nil {
				return err
			}
			// Not cancellable: a plan that is queued must be known, so that Ctrl-C can stop it.
			opening, err := c.Start(context.WithoutCancel(cmd.Context()), file)
			if err != nil {
				return refusedAt(cmd, args[0], err)
			}
			printAtLines(cmd.ErrOrStderr(), args[0], "notice: ", opening.Notices)
			say(cmd, "%s is open, under %s", sc.Name, sc.Authorization.Reference)
			return followPlan(cmd, c, opening, detach)
		},
	}
	cmd.Flags().BoolVar(&detach, "detach", false, detachPlanHelp)
	addPoliciesFlag(cmd)
	return withJSON(cmd)
}

// submission reads a scope file for the server. It is put to the policies here
// first, so that a refused one starts nothing, not even the local server.
func submission(cmd *cobra.Command, path string, amend bool) (file engagement.ScopeFile, sc *scope.Scope, err error) {
	source, err := readScopeInput(cmd, path)
	if err != nil {
		return file, nil, err
	}
	if sc, err = scope.Parse(source); err == nil && !remote() {
		var set *policies.Set
		if set, err = policies.Load(cmd.Context(), policyDir()); err == nil {
			err = set.AdmitStart(cmd.Context(), sc, policies.Start{Actor: policies.Actor{Name: "owner", Role: string(engagement.Admin)}, Amend: amend, Now: time.Now()})
		}
	}
	if err != nil {
		return file, nil, reportScopeProblems(cmd, path, err, 1)
	}
	file.Scope, err = asUTF8(source)
	return file, sc, err
}

// asUTF8 returns a file that parsed as a scope in the one encoding that JSON
// carries. Its line ends stay, so that the record holds the file that was given.
func asUTF8(source []byte) (string, error) {
	text, err := io.ReadAll(textfile.NewReader(bytes.NewReader(source)))
	return string(text), err
}

// refusedAt prints the server's refusal of a scope at the lines of its file.
func refusedAt(cmd *cobra.Command, path string, err error) error {
	if refusal, ok := errors.AsType[*engagement.Refusal](err); ok && len(refusal.Problems) > 0 {
		return reportScopeProblems(cmd, path, scope.Problems(refusal.Problems), failure(cmd))
	}
	return err
}

func planNeed(sc *scope.Scope) need {
	n := need{worker: true, toolkits: []string{sc.Toolkit}}
	for _, step := range sc.Plan {
		n.toolkits = append(n.toolkits, step.Toolkit)
	}
	return n
}

// followPlan says how the plan will be run, follows it, and prints the result.
func followPlan(cmd *cobra.Command, c *client.Client, opening engagement.Opening, detach bool) error {
	name := opening.Engagement.Name
	if cmd.Context().Err() != nil {
		return interruptPlan(cmd, c, name)
	}
	announce(cmd, opening)
	if detach || !opening.Window.Open {
		if wantsJSON(cmd) {
			return printJSON(cmd.OutOrStdout(), opening)
		}
		return printIDs(cmd.OutOrStdout(), opening.Runs)
	}

	progress, unfinished, err := watchPlan(cmd, c, opening)
	if cmd.Context().Err() != nil {
		return interruptPlan(cmd, c, name)
	} else if err != nil {
		return err
	}

	status, err := c.Status(cmd.Context(), name)
	if err != nil {
		return err
	}
	found, err := readFindings(cmd.Context(), c, name, engagement.FindingFilter{})
	if err != nil {
		return err
	}
	if wantsJSON(cmd) {
		err = printJSON(cmd.OutOrStdout(), struct {
			foundSoFar
			Status engagement.Status `json:"status"`
		}{found, status})
	} else {
		err = found.print(cmd.OutOrStdout())
		printShutdowns(cmd.OutOrStdout(), status.ShutHosts)
		fmt.Fprintln(cmd.OutOrStdout())
		printVerdict(cmd.OutOrStdout(), status.Verdict)
	}
	switch {
	case err == nil && progress.State == engagement.PlanInterrupted:
		return fmt.Errorf("the plan did not finish: %s; `engage plan %s` goes on where it stopped", progress.Reason, name)
	case err == nil && unfinished > 0:
		return fmt.Errorf("%s of the plan did not finish; see `engage runs %s`", prose.Count(unfinished, "run"), name)
	case err == nil && status.Verdict.Result != engagement.InScope:
		return exitError{status: 1}
	}
	return err
}

func announce(cmd *cobra.Command, opening engagement.Opening) {
	for _, sender := range opening.Senders {
		var ways []string
		for _, r := range sender.Routes {
			ways = append(ways, fmt.Sprintf("by %s from %s", r.Interface, r.Source))
		}
		say(cmd, "worker %s sends through the uplink %s %s", sender.Worker, sender.Uplink, strings.Join(ways, ", and "))
		if sender.Warning != "" {
			say(cmd, "notice: %s", sender.Warning)
		}
		if sender.Isolation == engagement.Emulated {
			say(cmd, "notice: worker %s emulates its VMs, which is slow and no hardware boundary; see `engage doctor`", sender.Worker)
		}
	}
	if len(opening.Senders) == 0 {
		say(cmd, "notice: no worker can run this engagement just now; see `engage worker list`")
	}
	announcePlan(cmd, opening)
	if !opening.Window.Open {
		say(cmd, "the window is closed; the plan waits until %s", when(&opening.Window.Changes))
	}
}

func interruptPlan(cmd *cobra.Command, c *client.Client, name string) error {
	say(cmd, "stopping %s", name)
	change, err := c.Stop(context.WithoutCancel(cmd.Context()), name, "the start was interrupted")
	if err != nil {
		return fmt.Errorf("%s may still be running; try `engage stop %[1]s`: %w", name, err)
	}
	printChange(cmd.ErrOrStderr(), change)
	say(cmd, "go on where it stopped with `engage resume %s` and `engage plan %[1]s`", name)
	return exitError{status: interrupted}
}
