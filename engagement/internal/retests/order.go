package retests

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/control"
	"engage/engagement/internal/recheck"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/findings"
	"engage/scope"
)

const (
	maxFindings = 5000
	maxCommands = 500 // half of the VMs that an engagement may have waiting
	timeout     = 10 * time.Minute
)

// An order is a retest that is being queued.
type order struct {
	*Checker
	row *inventory.Retest
	// runs has those that are queued, by their request: weaknesses of one service often share a command.
	runs   map[string]string
	stored bool
}

// StartRetest queues the findings' checks, each as a run that passes the gate in the
// caller's name. One that is refused leaves its finding unverified, with the reason.
func (s *Checker) StartRetest(ctx context.Context, a engagement.Actor, name string, req engagement.CheckOrder) (engagement.Retest, error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Agent, name)
	if err != nil {
		return engagement.Retest{}, err
	}
	chosen, err := s.choose(ctx, a, e, req.Findings)
	if err != nil {
		return engagement.Retest{}, err
	}
	o := &order{Checker: s, runs: map[string]string{}, row: &inventory.Retest{EngagementID: e.ID, Retest: engagement.Retest{
		ID: txn.NewID("retest"), Actor: a.Name, Created: txn.Now(), DryRun: req.DryRun,
	}}}
	for _, f := range chosen {
		// One at a time, since a stop needs the engagement's lock.
		if err := s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) error { return o.queue(ctx, tx, f) }); err != nil {
			if o.stored {
				err = fmt.Errorf("%s goes on with the findings before %s: %w", o.row.ID, f.ID, err)
			}
			return engagement.Retest{}, err
		}
		o.stored = true
	}
	return s.RetestInfo(ctx, a, o.row.ID)
}

func (s *Checker) choose(ctx context.Context, a engagement.Actor, e *store.Engagement, ids []string) (chosen []*inventory.Finding, err error) {
	listed, err := results.ToRetest(ctx, s.results, a, e, ids)
	switch {
	case err != nil:
		return nil, err
	case len(listed) == 0:
		return nil, engagement.Refuse(engagement.CodeConflict, "%s has no finding that stands, so there is nothing to check", e.Name)
	case len(listed) > maxFindings:
		return nil, engagement.Refuse(engagement.CodeTooLarge, "%s has %d findings, and one retest takes %d; name those to check", e.Name, len(listed), maxFindings)
	}
	commands := map[string]bool{}
	for _, l := range listed {
		f, err := s.db.Finding(ctx, l.ID)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", l.ID, err)
		}
		for _, c := range recheck.Of(f) {
			if c.Argv != nil {
				commands[identity(c)] = true
			}
		}
		chosen = append(chosen, f)
	}
	if len(commands) > maxCommands {
		return nil, engagement.Refuse(engagement.CodeTooLarge, "these checks take %d runs, and one retest has at most %d; name fewer findings", len(commands), maxCommands)
	}
	return chosen, nil
}

// identity is the same for checks that one run can serve.
func identity(c recheck.Check) string {
	return fmt.Sprintf("%q %q %q %q %v", c.Argv, c.Env, c.Toolkit, c.Secrets, c.Files)
}

func (o *order) queue(ctx context.Context, tx *txn.Tx, f *inventory.Finding) error {
	sc, err := tx.Scope(ctx)
	if err != nil {
		return err
	}
	if !o.stored {
		if err := o.begin(ctx, tx, sc); err != nil {
			return err
		}
	}
	for _, c := range recheck.Of(f) {
		row := &inventory.Check{EngagementID: f.EngagementID, Retest: o.row.ID, Finding: f.ID, Asset: c.Place.Asset, Verdict: findings.Unverified}
		if row.Criteria, err = json.Marshal(c.Criteria); err != nil {
			return err
		}
		if row.Reason = obstacle(sc, c); row.Reason == "" {
			switch row.Run, err = o.run(ctx, tx, sc, f, c); {
			case err == nil:
				row.Verdict, row.Reason = engagement.Pending, "its check has not ended"
			case !aboutOneCheck(err):
				return err
			default:
				row.Reason = "its check was refused: " + err.Error()
			}
		}
		if err := tx.Retests().AddCheck(ctx, row); err != nil {
			return err
		}
	}
	return nil
}

func (o *order) begin(ctx context.Context, tx *txn.Tx, sc *scope.Scope) error {
	if tx.Engagement.State.Final() {
		return engagement.Refuse(engagement.CodeClosed, "%s is %s, and sends nothing more; retest it in a follow-on engagement", tx.Engagement.Name, tx.Engagement.State)
	}
	if err := txn.MaySend(sc, tx.Engagement, tx.Now); err != nil {
		return err
	}
	if err := tx.Retests().Add(ctx, o.row); err != nil {
		return err
	}
	return tx.Record(ctx, "retest.ordered", o.row.ID, txn.Fields{"dry_run": o.row.DryRun})
}

// aboutOneCheck reports whether a refusal leaves other checks their chance.
func aboutOneCheck(err error) bool {
	return !slices.Contains([]engagement.Code{
		"", engagement.CodeUnauthenticated, engagement.CodeForbidden, engagement.CodeBudget,
		engagement.CodePaused, engagement.CodeStopped, engagement.CodeClosed, engagement.CodeOutsideWindow,
	}, engagement.CodeOf(err))
}

// obstacle says why a check is not run, if it is not.
func obstacle(sc *scope.Scope, c recheck.Check) string {
	at := c.Place.Asset
	addr, _ := netip.ParseAddr(at.Address) // none is the invalid address
	switch {
	case c.Argv == nil:
		return "it has no check"
	case results.OutsideOf(sc)(at):
		return at.Endpoint() + " is outside the scope, so nothing was sent"
	case c.Direct && sc.Decide(scope.Dest{Addr: addr, Name: at.Hostname, Proto: scope.Proto(at.Protocol), Port: uint16(at.Port)}).Proxy:
		return at.Endpoint() + " is reached only through the proxy, which this check would test in its place"
	}
	return ""
}

func (o *order) run(ctx context.Context, tx *txn.Tx, sc *scope.Scope, f *inventory.Finding, c recheck.Check) (id string, err error) {
	if id, queued := o.runs[identity(c)]; queued {
		return id, nil
	}
	req := engagement.RunRequest{Machine: engagement.Machine{Toolkit: c.Toolkit}, ExecRequest: engagement.ExecRequest{
		Command: engagement.Command{Argv: c.Argv, Env: c.Env, Secrets: c.Secrets, TimeoutSeconds: min(timeout, sc.Limits.RunTimeout).Seconds()},
		Labels:  map[string]string{engagement.RetestLabel: o.row.ID}, Reason: "to check " + engagement.FirstID(f.ID) + " again",
	}}
	var refs []wire.FileRef
	for _, file := range c.Files {
		refs = append(refs, wire.FileRef{Path: file.Path, Executable: file.Executable, Blob: blobOf(file)})
	}
	if req.Files, err = readFiles(ctx, tx.Queries, f.EngagementID, refs); err != nil {
		return "", err
	}
	req.Files = append(req.Files, c.Scripts...)
	r, err := control.QueueRun(ctx, o.control, tx, req, "")
	if err != nil {
		return "", err
	}
	o.runs[identity(c)] = r.ID
	return r.ID, nil
}

func blobOf(file findings.RecheckFile) wire.Blob {
	return wire.Blob{ID: "sha256/" + file.SHA256, Size: file.Size, SHA256: file.SHA256}
}
