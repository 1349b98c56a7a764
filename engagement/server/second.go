package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
)

// personOf returns who a credential with this ID counts as, when a issues it.
// Whoever issues a credential could keep it, so only the owner can add a person.
func personOf(a engagement.Actor, id string) string {
	if a.ID == owner.ID {
		return id
	}
	return cmp.Or(a.Person, a.ID)
}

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

// A proposal is a start or an amendment that may need a second person.
type proposal struct {
	kind engagement.ApprovalKind
	// realm is the engagement's ID, or "" for a start.
	realm, name string
	file        engagement.ScopeFile
}

// seconded returns the ID of the grant under which the actor may make a change,
// or "" if the server demands none. Without a grant it asks for one and refuses:
// the actor submits the same file again once another person has agreed to it.
func (s *Server) seconded(ctx context.Context, a engagement.Actor, p proposal) (id string, err error) {
	if !s.config.SecondPerson {
		return "", nil
	}
	if a.Person == "" {
		return "", engagement.Refuse(engagement.CodeForbidden, ownerIsNobody)
	}
	var asked *store.Approval
	err = s.editApprovals(ctx, a, p.realm, func(ed *edit) error {
		if ed.e != nil && ed.e.State.Final() {
			return notOpen(ed.e)
		}
		asked = ed.newApproval(p.name, p.file.Reason, defaultGrant)
		asked.Kind, asked.Scope = p.kind, p.file.Scope
		asked.Summary = fmt.Sprintf("the %s of %s, with the scope file whose SHA-256 is %x", p.kind, p.name, sha256.Sum256([]byte(p.file.Scope)))
		live, err := ed.LiveApprovals(ctx, p.realm)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(live, func(b *store.Approval) bool {
			return b.State == engagement.ApprovalGranted && b.ActorID == a.ID && b.Summary == asked.Summary
		}); i >= 0 {
			asked = live[i]
			return nil
		}
		asked, err = ed.ask(ctx, asked)
		return err
	})
	if err != nil {
		return "", err
	}
	if asked.State == engagement.ApprovalGranted {
		return asked.ID, nil
	}
	refusal := engagement.Refuse(engagement.CodeNeedsApproval,
		"this server demands a second person, and nothing has changed yet; have another operator run `engage approve %s`, then submit the same file again", asked.ID)
	refusal.Approval = asked.ID
	return "", later(refusal, 29*time.Second)
}

// spend uses up the grant that seconded returned, in the edit that makes the change.
func (ed *edit) spend(ctx context.Context, id string) error {
	if id == "" {
		return nil
	}
	if err := ed.LockStarts(ctx); err != nil {
		return err
	}
	a, err := ed.Approval(ctx, id)
	if err != nil {
		return err
	}
	if a.State != engagement.ApprovalGranted || ed.now.After(a.Expires) {
		return engagement.Refuse(engagement.CodeNeedsApproval, "%s is no longer granted; submit the file again to ask anew", id)
	}
	a.EngagementID = &ed.e.ID
	return ed.settle(ctx, a, engagement.ApprovalUsed, "")
}
