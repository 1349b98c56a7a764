package approvals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/store/record"
	"engage/engagement/internal/txn"
	"engage/scope"
)

const (
	// answerWithin is how long a request waits before silence becomes a no.
	answerWithin = time.Hour
	// A grant lasts between these times.
	shortestGrant, defaultGrant, longestGrant = 10 * time.Second, time.Hour, 7 * 24 * time.Hour
	// A caller that keeps asking must not wear a person down, or bury another's request.
	denialHolds = 10 * time.Minute
	maxPending  = 50
	// maxListeners holds for one VM.
	maxListeners = 16
	// agentPort is where a guest's agent listens.
	agentPort = 1024
)

// RequestApproval asks a person to open a gated target, or a listener. If the
// actor has asked for the same and has no answer yet, that request is returned.
func (s *Desk) RequestApproval(ctx context.Context, a engagement.Actor, name string, req engagement.ApprovalRequest) (approval engagement.Approval, err error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Agent, name)
	if err != nil {
		return approval, err
	}
	ttl, err := grantTime(req.TTLSeconds, defaultGrant)
	switch {
	case err != nil:
		return approval, err
	case (req.Target == "") == (req.Listener == nil):
		return approval, txn.Invalid("ask for one target or for one listener")
	case strings.TrimSpace(req.Reason) == "":
		return approval, txn.Invalid("give a reason, for the person who decides")
	}
	if req.Listener != nil {
		req.Listener = new(*req.Listener)
		if req.Listener.VM, err = txn.ShorthandOf(s.db.Queries).ExpandVM(ctx, a, name, req.Listener.VM); err != nil {
			return approval, err
		}
	}
	err = s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) error {
		if tx.Engagement.State.Final() {
			return txn.NotOpen(tx.Engagement)
		}
		if err := tx.Conceal(ctx, &req.Reason); err != nil {
			return err
		}
		asked := newApproval(tx, name, req.Reason, ttl)
		if err := describe(ctx, tx, asked, req); err != nil {
			return err
		}
		if asked, err = ask(ctx, tx, asked); err == nil {
			approval = asked.Approval
		}
		return err
	})
	return approval, err
}

func grantTime(asked float64, otherwise time.Duration) (time.Duration, error) {
	ttl := cmp.Or(txn.Seconds(asked), otherwise)
	if ttl < shortestGrant || ttl > longestGrant {
		return 0, txn.Invalid("an approval lasts between %v and %d days", shortestGrant, longestGrant/(24*time.Hour))
	}
	return ttl, nil
}

func newApproval(tx *txn.Tx, name, reason string, ttl time.Duration) *store.Approval {
	a := &store.Approval{ActorID: tx.Actor.ID, Person: tx.Actor.Person, Approval: engagement.Approval{
		ID: txn.NewID("apr"), Engagement: name, Reason: reason, TTLSeconds: ttl.Seconds(), Requested: tx.Now, RequestedBy: tx.Actor.Name,
		State: engagement.ApprovalPending, Expires: tx.Now.Add(answerWithin),
	}}
	if tx.Engagement != nil {
		a.EngagementID = &tx.Engagement.ID
	}
	return a
}

// describe fills in what a request is for, or refuses what no person could grant.
func describe(ctx context.Context, tx *txn.Tx, a *store.Approval, req engagement.ApprovalRequest) error {
	if l := req.Listener; l != nil {
		a.Kind, a.Listener, a.Summary = engagement.ForListener, l, "let hosts in scope connect to port "+l.String()
		return checkListener(ctx, tx, *l)
	}
	file, err := tx.File(ctx, tx.Engagement.Revision)
	if err != nil {
		return err
	}
	if file, err = txn.Resolved(ctx, tx.Queries, tx.Engagement, file); err != nil {
		return err
	}
	host, err := gatedHost(file, req.Target)
	a.Kind, a.Target, a.Summary = engagement.ForTarget, host, targetSummary(file, host)
	return err
}

// gatedHost returns the host of the gated entry that a caller means.
func gatedHost(file *scope.Scope, target string) (string, error) {
	if dest, err := scope.ParseDest(target); err == nil {
		d := file.Decide(dest)
		if d.Code != scope.CodeNeedsApproval {
			return "", txn.Invalid("no approval applies to %s, which is %v", dest, d)
		}
		return d.Entry, nil
	}
	granted, err := file.Grant(target)
	if err != nil {
		return "", txn.Invalid("%v; only an amendment adds a target", err)
	}
	left := map[string]bool{}
	for _, e := range granted.Gated() {
		left[e.Host] = true
	}
	gated := file.Gated()
	return gated[slices.IndexFunc(gated, func(e scope.Entry) bool { return !left[e.Host] })].Host, nil
}

// targetSummary says all that granting a host would open, so it changes
// whenever an amendment changes that.
func targetSummary(file *scope.Scope, host string) string {
	var entries []string
	for _, e := range file.Gated() {
		if e.Host != host {
			continue
		}
		text := e.String()
		if only := slices.Concat(e.Methods, e.Paths); len(only) > 0 {
			text += " for " + strings.Join(only, " ")
		}
		if e.Reason != "" {
			text += fmt.Sprintf(", of which the scope says %q", e.Reason)
		}
		entries = append(entries, text)
	}
	return "open " + strings.Join(entries, " and ")
}

func checkListener(ctx context.Context, tx *txn.Tx, l engagement.Listener) error {
	switch {
	case l.Protocol != "tcp" && l.Protocol != "udp", l.Port < 1 || l.Port > 65535:
		return txn.Invalid("a listener needs tcp or udp, and a port from 1 to 65535")
	case l.Protocol == "tcp" && l.Port == agentPort:
		return txn.Invalid("port %d is the guest agent's; listen on another", agentPort)
	}
	v, err := tx.VM(ctx, l.VM)
	if errors.Is(err, pg.ErrNotFound) || err == nil && v.EngagementID != tx.Engagement.ID {
		return engagement.Refuse(engagement.CodeNotFound, "%s has no VM %q", tx.Engagement.Name, l.VM)
	} else if err != nil {
		return err
	}
	if err := txn.Running(v); err != nil {
		return err
	}
	granted, err := tx.ListenersOn(ctx, v.Worker)
	if slices.ContainsFunc(granted, func(k engagement.Listener) bool { return k.VM != l.VM && k.Protocol == l.Protocol && k.Port == l.Port }) {
		return engagement.Refuse(engagement.CodeConflict, "another VM of the same worker listens on %d/%s; choose another port", l.Port, l.Protocol)
	}
	if len(slices.DeleteFunc(granted, func(k engagement.Listener) bool { return k.VM != l.VM })) >= maxListeners {
		return engagement.Refuse(engagement.CodeConflict, "%s has %d listeners, which is the limit", l.VM, maxListeners)
	}
	return err
}

// ask stores a request, or returns the actor's own like it that is pending.
func ask(ctx context.Context, tx *txn.Tx, a *store.Approval) (*store.Approval, error) {
	live, err := tx.LiveApprovals(ctx, a.Realm())
	if err != nil {
		return nil, err
	}
	pending := slices.DeleteFunc(live, func(b *store.Approval) bool { return b.State != engagement.ApprovalPending || b.ActorID != a.ActorID })
	if i := slices.IndexFunc(pending, func(b *store.Approval) bool { return b.Summary == a.Summary }); i >= 0 {
		return pending[i], nil
	}
	if len(pending) >= maxPending {
		return nil, txn.Later(engagement.Refuse(engagement.CodeBusy, "%d of your requests wait for an answer, which is the limit", maxPending), 59*time.Second)
	}
	switch denied, err := tx.LastDenial(ctx, a); {
	case err == nil && tx.Now.Before(denied.Decided.Add(denialHolds)):
		refusal := engagement.Refuse(engagement.CodeNeedsApproval, "%s denied this a moment ago: %s", denied.DecidedBy, cmp.Or(denied.Note, "no reason was given"))
		refusal.Approval = denied.ID
		return nil, txn.Later(refusal, denied.Decided.Add(denialHolds).Sub(tx.Now))
	case err != nil && !errors.Is(err, pg.ErrNotFound):
		return nil, err
	}
	if err := tx.AddApproval(ctx, a); err != nil {
		return nil, err
	}
	return a, recordApproval(ctx, tx, "requested", a)
}

func recordApproval(ctx context.Context, tx *txn.Tx, what string, a *store.Approval) error {
	data := a.Approval
	data.Scope = "" // the summary has its hash
	return tx.Record(ctx, "approval."+what, a.ID, data)
}

func (s *Desk) approvalFor(ctx context.Context, a engagement.Actor, role engagement.Role, id string) (*store.Approval, error) {
	return txn.Reach(a, role, "approval", id, func() (*store.Approval, error) { return s.db.Approval(ctx, id) }, (*store.Approval).Realm)
}

// Approval returns one approval. It waits up to the given time for an answer,
// and for the workers to have opened what is granted.
func (s *Desk) Approval(ctx context.Context, a engagement.Actor, id string, wait time.Duration) (engagement.Approval, error) {
	approval, err := s.approvalFor(ctx, a, engagement.Viewer, id)
	if err != nil {
		return engagement.Approval{}, err
	}
	err = s.db.Poll(ctx, cmp.Or(approval.Realm(), record.ServerLog), wait, func() (bool, error) {
		if approval, err = s.db.Approval(ctx, id); err != nil || approval.State != engagement.ApprovalGranted {
			return err != nil || approval.State.Final(), err
		}
		grants, err := s.db.Grants(ctx, approval.Realm())
		return !slices.ContainsFunc(grants, func(g *store.Grant) bool { return g.ConfirmedEpoch < approval.Epoch && g.Expires.After(txn.Now()) }), err
	})
	if err != nil {
		return engagement.Approval{}, err
	}
	return s.withRoutes(ctx, approval)
}

// withRoutes adds the addresses at which a granted listener is reached.
func (s *Desk) withRoutes(ctx context.Context, a *store.Approval) (engagement.Approval, error) {
	if a.Listener == nil || a.State != engagement.ApprovalGranted {
		return a.Approval, nil
	}
	v, err := s.db.VM(ctx, a.Listener.VM)
	if err != nil {
		return a.Approval, err
	}
	e, err := s.db.EngagementNamed(ctx, a.Engagement)
	if err != nil {
		return a.Approval, err
	}
	sc, err := s.db.ScopeAt(ctx, s.db.Queries, e.ID, e.Revision)
	if err != nil {
		return a.Approval, err
	}
	sender := []engagement.Sender{{Worker: v.Worker}}
	fleet.FindRoutes(ctx, s.bus, sc, sender)
	a.Routes = sender[0].Routes
	return a.Approval, nil
}

// Approvals lists an engagement's approvals; with no name, all that the actor may see.
func (s *Desk) Approvals(ctx context.Context, a engagement.Actor, name string, f engagement.ApprovalFilter) (engagement.Page[engagement.Approval], error) {
	if name == "" {
		return s.db.Approvals(ctx, a.Role != "", slices.Collect(maps.Keys(a.Roles)), f)
	}
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (engagement.Page[engagement.Approval], error) {
		return s.db.Approvals(ctx, false, []string{e.ID}, f)
	})
}
