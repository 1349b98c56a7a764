package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/approvals"
	"engage/engagement/internal/control"
	"engage/engagement/internal/identity"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/policies"
	"engage/scope"
)

func (s *Lifecycle) storeFile(ctx context.Context, tx *txn.Tx, file engagement.ScopeFile, sc *scope.Scope) (wire.Blob, error) {
	source, err := tx.AddBlob(ctx, tx.Engagement.ID, []byte(file.Scope))
	if err != nil {
		return source, err
	}
	_, _ = s.db.Scopes.Get(source.SHA256, func() (*scope.Scope, error) { return sc, nil }) // spares parsing it again
	return source, nil
}

// addRevision stores a scope file as the engagement's next revision, and puts it in force.
func (s *Lifecycle) addRevision(ctx context.Context, tx *txn.Tx, file engagement.ScopeFile, sc *scope.Scope, known wire.Known) error {
	source, err := s.storeFile(ctx, tx, file, sc)
	if err != nil {
		return err
	}
	if err := approvals.RevokeChanged(ctx, tx, sc); err != nil {
		return err
	}
	open, err := approvals.Granted(ctx, tx)
	if err != nil {
		return err
	}
	return tx.ReviseTo(ctx, wire.RevisionDoc{Source: source, Approved: open, Known: known}, file.Reason)
}

// admitScope reads a scope file and puts it to the policies.
func (s *Lifecycle) admitScope(ctx context.Context, source string, start policies.Start) (*scope.Scope, []scope.Problem, error) {
	sc, err := txn.ParseScope(source)
	if err != nil {
		return nil, nil, err
	}
	start.Now = txn.Now()
	if err := s.policies.AdmitStart(ctx, sc, start); err != nil {
		return nil, nil, txn.ScopeRefusal(err)
	}
	return sc, sc.Protect(s.db.Protected...).Notices, nil
}

// endUnfit ends the VMs that an amended scope would not have started.
func endUnfit(ctx context.Context, tx *txn.Tx, sc *scope.Scope) error {
	if sc.Isolation != scope.IsolationHardware {
		return nil
	}
	vms, err := tx.LiveVMs(ctx, tx.Engagement.ID)
	for _, v := range vms {
		platform := v.Platform
		if platform == nil && v.Worker != "" { // it is offered or starting, and will be what its worker is
			platform = &engagement.Platform{}
			if w, err := tx.Worker(ctx, v.Worker); err == nil {
				platform = &w.Offer.Platform
			}
		}
		if platform != nil && platform.Isolation != engagement.Hardware {
			err = errors.Join(err, control.OrderEnd(ctx, tx, v, "the scope now demands hardware isolation"))
		}
	}
	return err
}

// Amend puts a new scope file in force, for running VMs too.
func (s *Lifecycle) Amend(ctx context.Context, a engagement.Actor, name string, file engagement.ScopeFile) (engagement.Change, error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return engagement.Change{}, err
	}
	sc, notices, err := s.admitScope(ctx, file.Scope, policies.Start{Actor: control.PolicyActor(a, e.ID), Amend: true})
	if err != nil {
		return engagement.Change{}, err
	}
	if sc.Name != name {
		return engagement.Change{}, engagement.Refuse(engagement.CodeInvalid, "this scope is for %s, not for %s; an amendment keeps the name", sc.Name, name)
	}
	second, err := s.approvals.Seconded(ctx, a, approvals.Proposal{Kind: engagement.ForAmendment, Realm: e.ID, Name: name, File: file})
	if err != nil {
		return engagement.Change{}, err
	}
	found, err := s.surveyAdded(ctx, e, sc.Protect(s.db.Protected...))
	if err != nil {
		return engagement.Change{}, err
	}
	change, err := s.db.Change(ctx, a, e.ID, func(tx *txn.Tx) error {
		if tx.Engagement.State.Final() {
			return txn.NotOpen(tx.Engagement)
		}
		if err := identity.Confirm(ctx, tx, engagement.Operator); err != nil {
			return err
		}
		if err := unchangedSince(ctx, tx, file.Against); err != nil {
			return err
		}
		if err := approvals.Use(ctx, tx, second); err != nil {
			return err
		}
		if err := s.addRevision(ctx, tx, file, sc, found.known); err != nil {
			return err
		}
		if err := found.record(ctx, tx); err != nil {
			return err
		}
		return endUnfit(ctx, tx, sc)
	})
	change.Notices = slices.Concat(notices, found.notices)
	return change, err
}

// unchangedSince refuses an amendment that was written from a file which is no
// longer in force: it would silently undo the one between, exclusions and all.
// A revision that only grants or ends an approval has the same file.
// Whoever names no revision is taken to know only their own last file, or the first.
func unchangedSince(ctx context.Context, tx *txn.Tx, revision int) (err error) {
	if revision == 0 {
		if revision, err = tx.LastWrittenBy(ctx, tx.Engagement.ID, tx.Actor.Name); err != nil {
			return fmt.Errorf("finding the caller's last revision: %w", err)
		}
	}
	if revision < 0 || revision > tx.Engagement.Revision {
		return txn.Invalid("%s has no revision %d", tx.Engagement.Name, revision)
	}
	seen, err := tx.File(ctx, revision)
	if err != nil {
		return err
	}
	current, err := tx.File(ctx, tx.Engagement.Revision)
	if err != nil {
		return err
	}
	changes := scope.Diff(seen, current, tx.Engagement.Started).Changes
	if len(changes) == 0 {
		return nil
	}
	var lines strings.Builder
	for _, c := range changes[:min(len(changes), 20)] {
		fmt.Fprintf(&lines, "\n  %v", c)
	}
	return engagement.Refuse(engagement.CodeConflict, "the scope has been amended since revision %d, and nothing was done; write your change into revision %d and amend against that. It differs in:%s", revision, tx.Engagement.Revision, &lines)
}
