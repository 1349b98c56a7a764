package approvals

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
)

// twoPeople reports whether two credentials are known not to be in one hand.
// The owner, who is no person, could hold any.
func twoPeople(a, b string) bool { return a != "" && b != "" && a != b }

const ownerIsNobody = "this server demands a second person, and the owner could be anyone; use a token or an account that the owner has issued"

func notSecond(a engagement.Actor, asked *store.Approval) error {
	if a.Person == "" || asked.Person == "" {
		return engagement.Refuse(engagement.CodeForbidden, ownerIsNobody)
	}
	return engagement.Refuse(engagement.CodeForbidden,
		"this server demands a second person, and you and %s count as one: a token or an account counts as whoever issued it, unless the owner did", asked.RequestedBy)
}

// A Proposal is a start or an amendment that may need a second person.
type Proposal struct {
	Kind engagement.ApprovalKind
	// Realm is the engagement's ID, or "" for a start.
	Realm, Name string
	File        engagement.ScopeFile
}

// Seconded returns the ID of the grant under which the actor may make a change,
// or "" if the server demands none. Without a grant it asks for one and refuses:
// the actor submits the same file again once another person has agreed to it.
func (s *Desk) Seconded(ctx context.Context, a engagement.Actor, p Proposal) (id string, err error) {
	if !s.secondPerson {
		return "", nil
	}
	if a.Person == "" {
		return "", engagement.Refuse(engagement.CodeForbidden, ownerIsNobody)
	}
	var asked *store.Approval
	err = s.editApprovals(ctx, a, p.Realm, func(tx *txn.Tx) error {
		if tx.Engagement != nil && tx.Engagement.State.Final() {
			return txn.NotOpen(tx.Engagement)
		}
		if err := tx.Conceal(ctx, &p.File.Reason); err != nil {
			return err
		}
		asked = newApproval(tx, p.Name, p.File.Reason, defaultGrant)
		asked.Kind, asked.Scope = p.Kind, p.File.Scope
		asked.Summary = fmt.Sprintf("the %s of %s, with the scope file whose SHA-256 is %x", p.Kind, p.Name, sha256.Sum256([]byte(p.File.Scope)))
		live, err := tx.LiveApprovals(ctx, p.Realm)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(live, func(b *store.Approval) bool {
			return b.State == engagement.ApprovalGranted && b.ActorID == a.ID && b.Summary == asked.Summary
		}); i >= 0 {
			asked = live[i]
			return nil
		}
		asked, err = ask(ctx, tx, asked)
		return err
	})
	if err != nil {
		return "", err
	}
	if asked.State == engagement.ApprovalGranted {
		return asked.ID, nil
	}
	refusal := engagement.Refuse(engagement.CodeNeedsApproval,
		"this server demands a second person, and nothing has changed yet; have another operator approve %s, then submit the same file again", asked.ID)
	refusal.Approval = asked.ID
	return "", txn.Later(refusal, 29*time.Second)
}

// Use spends the grant that Seconded returned, in the transaction that makes the change.
func Use(ctx context.Context, tx *txn.Tx, id string) error {
	if id == "" {
		return nil
	}
	if err := tx.LockStarts(ctx); err != nil {
		return err
	}
	a, err := tx.Approval(ctx, id)
	if err != nil {
		return err
	}
	if a.State != engagement.ApprovalGranted || tx.Now.After(a.Expires) {
		return engagement.Refuse(engagement.CodeNeedsApproval, "%s is no longer granted; submit the file again to ask anew", id)
	}
	a.EngagementID = &tx.Engagement.ID
	return settle(ctx, tx, a, engagement.ApprovalUsed, "")
}
