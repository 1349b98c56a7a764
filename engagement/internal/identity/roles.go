package identity

import (
	"cmp"
	"context"
	"fmt"

	"engage/engagement"
	"engage/engagement/internal/store/accounts"
	"engage/engagement/internal/txn"
)

func checkRole(role engagement.Role) error {
	// An agent's role comes with a budget, which only a token has.
	if role != "" && (!role.Covers(engagement.Viewer) || role == engagement.Agent) {
		return engagement.Refuse(engagement.CodeInvalid, "%q is no role for a user; choose viewer, operator or admin, and give an agent a token", role)
	}
	return nil
}

// Members tells an engagement's admin which accounts can see it.
func (s *Accounts) Members(ctx context.Context, a engagement.Actor, name string, f engagement.TextFilter) (page engagement.Page[engagement.Member], err error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Admin, name)
	if err != nil {
		return page, err
	}
	return s.db.Members(ctx, e.ID, f)
}

// SetRole gives a user a role on the server or in one engagement, or takes it
// away. It holds from the user's next request on.
func (s *Accounts) SetRole(ctx context.Context, a engagement.Actor, name string, change engagement.RoleChange) (result engagement.RoleResult, err error) {
	realm, err := s.tokenRealm(ctx, a, change.Engagement)
	if err != nil {
		return result, err
	}
	if err := checkRole(change.Role); err != nil {
		return result, err
	}
	err = s.db.EditRealm(ctx, a, realm, func(tx *txn.Tx) error {
		u, err := tx.LockUser(ctx, userName(name))
		if err != nil {
			return noUser(err, name)
		}
		result = resultOf(u, realm, change)
		if err := setRole(ctx, tx, u, change.Role); err != nil {
			return err
		}
		return settleRights(ctx, tx, u.ID)
	})
	if err != nil {
		return engagement.RoleResult{}, err
	}
	return result, s.EndWork(context.WithoutCancel(ctx), a)
}

// resultOf says what a change will leave a user able to do in its realm.
func resultOf(u *accounts.User, realm string, change engagement.RoleChange) engagement.RoleResult {
	before, after, where := actorOf(u).RoleIn(realm), change.Role, "on the whole server"
	if realm != "" {
		where = "in " + change.Engagement
		if !after.Covers(cmp.Or(u.Role, engagement.Viewer)) {
			after = u.Role
		}
	}
	result := engagement.RoleResult{Role: after, Changed: after != before}
	what := cmp.Or(string(after), "without a role") + " " + where
	if after != change.Role {
		what += ", by their role on the whole server"
	}
	if result.Summary = "Nothing changed: " + u.Name + " is still " + what; result.Changed {
		result.Summary = u.Name + " is now " + what
	}
	return result
}

func setRole(ctx context.Context, tx *txn.Tx, u *accounts.User, role engagement.Role) (err error) {
	if tx.Engagement != nil {
		err = tx.SetUserRole(ctx, u.ID, tx.Engagement.ID, role)
	} else {
		u.Role = role
		err = tx.SaveUser(ctx, u)
	}
	if err != nil {
		return err
	}
	return tx.Record(ctx, "user.role_set", u.ID, txn.Fields{"name": u.Name, "role": role})
}

// settleRights ends every change of an account. A token lasts only while its
// maker could make it again, and nobody locks the last admin out with themselves.
func settleRights(ctx context.Context, tx *txn.Tx, userID string) error {
	u, err := tx.User(ctx, userID)
	if err != nil {
		return fmt.Errorf("reading the changed account: %w", err)
	}
	tokens, err := tx.TokensOf(ctx, userID)
	if err != nil {
		return fmt.Errorf("reading the account's tokens: %w", err)
	}
	for _, t := range tokens {
		if u.Disabled || !actorOf(u).RoleIn(realmOf(t)).Covers(engagement.Admin) {
			if err := revokeTokens(ctx, tx, t.ID, userID); err != nil {
				return err
			}
		}
	}
	if tx.Actor.Role != engagement.Admin {
		return nil
	}
	if admins, err := tx.CountAdmins(ctx); err != nil || admins > 0 {
		return err
	}
	a, err := Current(ctx, tx.Queries, tx.Actor.ID)
	if engagement.CodeOf(err) == engagement.CodeUnauthenticated || err == nil && a.Role != engagement.Admin {
		return engagement.Refuse(engagement.CodeConflict, "this would leave the server with no admin, and nothing was done; make another first")
	}
	return err
}
