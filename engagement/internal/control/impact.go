package control

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/approvals"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/internal/safe"
	"engage/policies"
	"engage/policies/impact"
	"engage/scope"
)

// maxSummary bounds what an approver is shown of a command.
const maxSummary = 2000

// toJudge returns all of a request that says what it will do.
func toJudge(req engagement.ExecRequest) impact.Command {
	c := impact.Command{Argv: req.Argv, Env: req.Env, Files: map[string][]byte{}}
	for _, f := range req.Files {
		c.Files[f.Path] = f.Data
	}
	return c
}

// toJudgeAgain is toJudge for a run that was queued. Its files are read only if they may matter.
func toJudgeAgain(ctx context.Context, tx *txn.Tx, r *store.Run) (impact.Command, error) {
	c := toJudge(engagement.ExecRequest{Command: r.Command})
	if !r.Impact.Exceeds(scope.Ordinary) {
		return c, nil
	}
	for _, f := range r.Files {
		data, err := io.ReadAll(tx.OpenBlob(ctx, r.EngagementID, f.ID, f.Size))
		if err != nil {
			return c, fmt.Errorf("reading the file %s of %s: %w", f.Path, r.ID, err)
		}
		c.Files[f.Path] = data
	}
	return c, nil
}

// An assessment is what a piece of work may do, and to which critical targets.
type assessment struct {
	impact.Judgement
	critical []string
}

func assess(sc *scope.Scope, w work) assessment {
	a := assessment{Judgement: impact.Judge(w.judged)}
	words := slices.Clone(w.judged.Argv)
	for _, call := range a.Calls {
		words = append(words, call.Argv...)
	}
	a.critical = sc.CriticalIn(words)
	return a
}

// summary says what a grant permits. It is all that a grant is matched by, so it has
// the calls that were judged, and not the script around them.
func (a assessment) summary(argv []string) string {
	text := "run " + engagement.CommandLine(argv)
	if len(a.Calls) > 0 {
		var calls []string
		for _, call := range a.Calls {
			calls = append(calls, engagement.CommandLine(call.Argv)+" ("+call.Why+")")
		}
		text = "run what is " + string(a.Class) + ": " + strings.Join(calls, "; ")
	}
	if len(a.critical) > 0 {
		text = "on the critical " + strings.Join(a.critical, ", ") + ", " + text
	}
	if len(text) > maxSummary {
		text = fmt.Sprintf("%s… (%d bytes in all, with the SHA-256 %x)", safe.Head(text, maxSummary), len(text), sha256.Sum256([]byte(text)))
	}
	return safe.Line(text)
}

// needsPerson lets work pass of which the policies want only that a person agrees, if one has.
func needsPerson(ctx context.Context, tx *txn.Tx, w work, a assessment, why string) error {
	if !slices.Contains([]policies.Kind{policies.KindRun, policies.KindExec, policies.KindInput}, w.kind) {
		return engagement.Refuse(engagement.CodePolicy, "%s; but only a single command can be approved", why)
	}
	return approvals.Permit(ctx, tx, a.summary(w.argv), w.reason, why)
}
