package identity

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"engage/engagement"
	"engage/engagement/internal/password"
	"engage/engagement/internal/store/accounts"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
)

// Limits on an account, in characters.
const (
	longestUserName  = 254
	shortestPassword = 12
	longestPassword  = 256
)

// userName is the one form in which an account's name is stored and compared.
func userName(typed string) string { return strings.ToLower(norm.NFC.String(strings.TrimSpace(typed))) }

func hashPassword(ctx context.Context, name, secret string) (string, error) {
	switch n := utf8.RuneCountInString(secret); {
	case n < shortestPassword || n > longestPassword:
		return "", engagement.Refuse(engagement.CodeInvalid, "a password has %d to %d characters, and this one has %d", shortestPassword, longestPassword, n)
	case userName(secret) == name:
		return "", engagement.Refuse(engagement.CodeInvalid, "the password is the account's name; choose another")
	}
	return password.Hash(ctx, secret)
}

// CreateUser makes an account, with one role or none.
func (s *Accounts) CreateUser(ctx context.Context, a engagement.Actor, req engagement.UserRequest) (user engagement.User, err error) {
	if err := txn.Needs(a, engagement.Admin); err != nil {
		return user, err
	}
	if err := checkRole(req.Role); err != nil {
		return user, err
	}
	realm, err := s.tokenRealm(ctx, a, req.Engagement)
	if err != nil {
		return user, err
	}
	u := &accounts.User{User: engagement.User{ID: txn.NewID("user"), Name: userName(req.Name), SignIn: cmp.Or(req.SignIn, engagement.ByPassword), CreatedBy: a.Name}}
	u.Person = personOf(a, u.ID)
	switch {
	case !mayName(u.Name) || utf8.RuneCountInString(u.Name) > longestUserName:
		err = engagement.Refuse(engagement.CodeInvalid, "%.80q cannot name a user; %s", u.Name, nameRule)
	case u.SignIn == engagement.ByPassword:
		u.Password, err = hashPassword(ctx, u.Name, req.Password)
	case u.SignIn != engagement.ByOIDC:
		err = engagement.Refuse(engagement.CodeInvalid, "%.80q is no way to sign in; choose password or oidc", u.SignIn)
	case req.Password != "" || !strings.Contains(u.Name, "@"):
		err = engagement.Refuse(engagement.CodeInvalid, "an account for OpenID Connect has an e-mail address for its name, and no password")
	}
	if err != nil {
		return user, err
	}
	err = s.editUsers(ctx, a, realm, func(tx, inRealm *txn.Tx) error {
		u.Created = tx.Now
		if err := tx.AddUser(ctx, u); errors.Is(err, pg.ErrExists) {
			return engagement.Refuse(engagement.CodeExists, "the user %s exists; give them a role instead", u.Name)
		} else if err != nil {
			return err
		}
		if err := tx.Record(ctx, "user.created", u.ID, txn.Fields{"name": u.Name, "sign_in": u.SignIn}); err != nil || req.Role == "" {
			return err
		}
		return setRole(ctx, inRealm, u, req.Role)
	})
	if err != nil {
		return user, err
	}
	return s.User(ctx, a, u.Name)
}

// editUsers gives f two views of one transaction: one whose log is the
// server's, and one whose log is that of the realm.
func (s *Accounts) editUsers(ctx context.Context, a engagement.Actor, realm string, f func(tx, inRealm *txn.Tx) error) error {
	return s.db.EditRealm(ctx, a, realm, func(inRealm *txn.Tx) error {
		tx := *inRealm
		tx.Engagement = nil
		return f(&tx, inRealm)
	})
}

func noUser(err error, name string) error {
	if errors.Is(err, pg.ErrNotFound) || errors.Is(err, pg.ErrBadValue) {
		return engagement.Refuse(engagement.CodeNotFound, "there is no user %.80q", name)
	}
	return err
}

// User returns an account to an admin, or to its own user.
func (s *Accounts) User(ctx context.Context, a engagement.Actor, name string) (engagement.User, error) {
	u, err := s.db.UserNamed(ctx, userName(name))
	own := err == nil && u.ID == a.ID
	if err := txn.Needs(a, engagement.Admin); err != nil && !own {
		return engagement.User{}, err
	}
	if err != nil {
		return engagement.User{}, noUser(err, name)
	}
	return u.User, nil
}

// Users lists the accounts.
func (s *Accounts) Users(ctx context.Context, a engagement.Actor, f engagement.TextFilter) (page engagement.Page[engagement.User], err error) {
	if err := txn.Needs(a, engagement.Admin); err != nil {
		return page, err
	}
	locked, err := s.db.LockedNames(ctx, txn.Now().Add(-attemptWindow), attemptsPerPair, attemptsPerName)
	if err != nil {
		return page, fmt.Errorf("counting failed sign-ins: %w", err)
	}
	page, err = s.db.Users(ctx, f, mostWrongCodes)
	for i, u := range page.Items {
		page.Items[i].LockedOut = u.LockedOut || slices.ContainsFunc(locked, func(name []byte) bool { return bytes.Equal(name, HashSecret(u.Name)) })
	}
	return page, err
}

// ChangeUser sets an account's password, removes its second factor, or disables or
// enables it. The account's sessions end, and its failed sign-ins are forgotten.
// Disabling it also ends its work, and revokes the tokens that it made.
func (s *Accounts) ChangeUser(ctx context.Context, a engagement.Actor, name string, change engagement.UserChange) (user engagement.User, err error) {
	if err := txn.Needs(a, engagement.Admin); err != nil {
		return user, err
	}
	var hash string
	if name = userName(name); change.Password != nil {
		if hash, err = hashPassword(ctx, name, *change.Password); err != nil {
			return user, err
		}
	}
	err = s.db.EditServer(ctx, a, func(tx *txn.Tx) error {
		u, err := tx.LockUser(ctx, name)
		if err != nil {
			return noUser(err, name)
		}
		if change.Disabled != nil {
			u.Disabled = *change.Disabled
		}
		if hash != "" {
			if u.SignIn != engagement.ByPassword {
				return engagement.Refuse(engagement.CodeInvalid, "%s signs in with OpenID Connect, and has no password here", name)
			}
			// Whoever sets another's password could keep it, and so be two people.
			if u.Password = hash; a.ID != u.ID {
				u.Person = personOf(a, u.ID)
				// Nor may the account be a second person to its own earlier tokens and requests.
				if err := tx.MergePerson(ctx, u.ID, u.Person); err != nil {
					return err
				}
			}
		}
		if change.RemoveSecondFactor {
			if err := removeCodeKey(ctx, tx, u); err != nil {
				return err
			}
		}
		u.WrongCodes, user = 0, u.User
		if err := tx.SaveUser(ctx, u); err != nil {
			return err
		}
		if err := tx.EndSessions(ctx, u.ID); err != nil {
			return err
		}
		if err := tx.ForgetSignIns(ctx, HashSecret(name), ""); err != nil {
			return err
		}
		if err := tx.Record(ctx, "user.changed", u.ID, txn.Fields{"name": name, "disabled": u.Disabled, "password_set": hash != ""}); err != nil {
			return err
		}
		return settleRights(ctx, tx, u.ID)
	})
	if err != nil || !user.Disabled {
		return user, err
	}
	return user, s.EndWork(ctx, a)
}
