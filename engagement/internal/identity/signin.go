package identity

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"time"

	"engage/engagement"
	"engage/engagement/internal/password"
	"engage/engagement/internal/store/accounts"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
)

// Limits on failed sign-ins within attemptWindow. That of a name alone is the
// loosest, so that one stranger cannot lock its user out.
const (
	attemptWindow     = 15 * time.Minute
	attemptsPerPair   = 5
	attemptsPerSource = 25
	attemptsPerName   = 50
)

// sourceOf counts an IPv6 /64 as one source, since one host may hold all of it.
func sourceOf(from netip.Addr) string {
	if from = from.Unmap(); from.Is6() {
		return netip.PrefixFrom(from, 64).Masked().String()
	}
	return from.String()
}

// attempt counts a sign-in as failed before it is judged, or refuses it.
func (s *Accounts) attempt(ctx context.Context, name string, from netip.Addr) error {
	return s.db.EditServer(ctx, txn.System, func(tx *txn.Tx) error {
		n, err := tx.SignInAttempts(ctx, HashSecret(name), sourceOf(from), tx.Now.Add(-attemptWindow))
		if err != nil {
			return err
		}
		if n.OfPair >= attemptsPerPair || n.OfSource >= attemptsPerSource || n.OfName >= attemptsPerName {
			return txn.Later(engagement.Refuse(engagement.CodeBusy, "too many sign-ins have failed; try again in %.0f minutes", attemptWindow.Minutes()), attemptWindow)
		}
		return tx.AddSignIn(ctx, HashSecret(name), sourceOf(from), tx.Now)
	})
}

// refuseSignIn records a failed sign-in, even if the caller has hung up.
func (s *Accounts) refuseSignIn(ctx context.Context, userID string, data txn.Fields, refusal *engagement.Refusal) error {
	ctx = context.WithoutCancel(ctx)
	if err := s.db.EditServer(ctx, txn.System, func(tx *txn.Tx) error { return tx.Record(ctx, "session.refused", userID, data) }); err != nil {
		return err
	}
	return refusal
}

// A Proof is what a local account's user knows and holds.
type Proof struct {
	Password string
	// Code is from their authenticator, if the account has a second factor.
	Code string
}

// checkProof returns the account that has this name, password and code. It is
// the only check of a password, so nothing takes one without the code.
func (s *Accounts) checkProof(ctx context.Context, name string, proof Proof, from netip.Addr) (*accounts.User, error) {
	if err := s.attempt(ctx, name, from); err != nil {
		return nil, err
	}
	u, err := s.db.UserNamed(ctx, name)
	if errors.Is(err, pg.ErrNotFound) || errors.Is(err, pg.ErrBadValue) {
		u = &accounts.User{} // the name stays out of the log: it may be a password in the wrong field
	} else if err != nil {
		return nil, err
	}
	matches, err := password.Matches(ctx, proof.Password, u.Password)
	if err != nil {
		return nil, err
	}
	logged := txn.Fields{"name": u.Name, "by": engagement.ByPassword, "from": from}
	if !matches || u.Disabled {
		return nil, s.refuseSignIn(ctx, u.ID, logged, wrongProof())
	}
	if u.CodeKey == nil {
		return u, nil
	}
	taken, err := s.spendCode(ctx, u.Name, proof.Code)
	if err != nil || taken {
		return u, err
	}
	logged["wrong"] = "code" // an admin learns that the password is known
	return nil, s.refuseSignIn(ctx, u.ID, logged, wrongProof())
}

// wrongProof is the same whichever part is wrong, so that it confirms no guess at a password.
func wrongProof() *engagement.Refusal {
	return engagement.Refuse(engagement.CodeUnauthenticated, "the name or the password is wrong, or else the code of an account that takes one")
}

// admitUser opens a session for an account whose proof was checked against the
// row checked. First it makes the change, if there is one.
func (s *Accounts) admitUser(ctx context.Context, checked *accounts.User, from netip.Addr, change func(*txn.Tx, *accounts.User) error) (session Session, err error) {
	err = s.db.EditServer(ctx, actorOf(checked), func(tx *txn.Tx) error {
		u, err := tx.LockUser(ctx, checked.Name)
		if err != nil {
			return err
		}
		if u.Disabled || u.Password != checked.Password || !bytes.Equal(u.CodeKey, checked.CodeKey) { // changed while the proof was checked
			return wrongProof()
		}
		if change != nil {
			if err := change(tx, u); err != nil {
				return err
			}
		}
		u.SignedIn = &tx.Now
		if err := tx.SaveUser(ctx, u); err != nil {
			return err
		}
		if err := tx.ForgetSignIns(ctx, HashSecret(u.Name), sourceOf(from)); err != nil {
			return err
		}
		session, err = openSession(ctx, tx, &accounts.Session{ID: txn.NewID("ses"), UserID: &u.ID}, string(u.SignIn), from)
		return err
	})
	return session, err
}

// SignInByPassword opens a session for a local account.
func (s *Accounts) SignInByPassword(ctx context.Context, name string, proof Proof, from netip.Addr) (Session, error) {
	u, err := s.checkProof(ctx, userName(name), proof, from)
	if err != nil {
		return Session{}, err
	}
	return s.admitUser(ctx, u, from, nil)
}

// ownAccount returns the actor's account, if it has a password.
func (s *Accounts) ownAccount(ctx context.Context, a engagement.Actor) (*accounts.User, error) {
	u, err := s.db.User(ctx, a.ID)
	if errors.Is(err, pg.ErrNotFound) || err == nil && u.SignIn != engagement.ByPassword {
		return nil, engagement.Refuse(engagement.CodeForbidden, "you did not sign in with a password")
	}
	return u, err
}

// changeProof changes how a user signs in, once they have signed in again. It
// ends the account's sessions, and returns a new one.
func (s *Accounts) changeProof(ctx context.Context, u *accounts.User, proof Proof, from netip.Addr, change func(*txn.Tx, *accounts.User) error) (Session, error) {
	checked, err := s.checkProof(ctx, u.Name, proof, from)
	switch wrong := engagement.CodeOf(err) == engagement.CodeUnauthenticated; {
	case wrong && u.SecondFactor:
		return Session{}, txn.Invalid("the current password or the code is wrong; a code works once, so wait for the next")
	case wrong:
		return Session{}, txn.Invalid("the current password is wrong")
	case err != nil:
		return Session{}, err
	}
	return s.admitUser(ctx, checked, from, func(tx *txn.Tx, u *accounts.User) error {
		if err := change(tx, u); err != nil {
			return err
		}
		return tx.EndSessions(ctx, u.ID)
	})
}

// ChangePassword changes the actor's own password. It ends the account's
// sessions, and returns a new one.
func (s *Accounts) ChangePassword(ctx context.Context, a engagement.Actor, current Proof, next string, from netip.Addr) (Session, error) {
	u, err := s.ownAccount(ctx, a)
	if err != nil {
		return Session{}, err
	}
	hash, err := hashPassword(ctx, u.Name, next)
	if err != nil {
		return Session{}, err
	}
	return s.changeProof(ctx, u, current, from, func(tx *txn.Tx, u *accounts.User) error {
		u.Password = hash
		return tx.Record(ctx, "user.changed", u.ID, txn.Fields{"name": u.Name, "disabled": false, "password_set": true})
	})
}

// An Identity is what an OpenID Connect provider has vouched for.
type Identity struct {
	Issuer, Subject string
	// Email is empty unless the provider has verified it.
	Email string
}

// SignInByIdentity opens a session for someone whose ID token the caller has
// verified. An account is found by its e-mail address only once: from then on
// it is bound to the subject, since an address may pass to someone else.
func (s *Accounts) SignInByIdentity(ctx context.Context, id Identity, from netip.Addr) (Session, error) {
	identity, name := id.Issuer+" "+id.Subject, userName(id.Email)
	u, err := s.db.UserWithIdentity(ctx, identity)
	if errors.Is(err, pg.ErrNotFound) {
		u, err = s.db.UserNamed(ctx, name)
	}
	if err != nil && !errors.Is(err, pg.ErrNotFound) && !errors.Is(err, pg.ErrBadValue) {
		return Session{}, err
	}
	refusal := engagement.Refuse(engagement.CodeUnauthenticated, "your provider knows you, but this server has no account for you; ask its admin to add your verified e-mail address")
	mayBind := func(u *accounts.User) bool { return u.Identity == nil || *u.Identity == identity }
	if err != nil || u.SignIn != engagement.ByOIDC || u.Disabled || !mayBind(u) {
		if err := s.attempt(ctx, identity, from); err != nil {
			return Session{}, err
		}
		return Session{}, s.refuseSignIn(ctx, "", txn.Fields{"name": name, "identity": identity, "by": engagement.ByOIDC, "from": from}, refusal)
	}
	return s.admitUser(ctx, u, from, func(_ *txn.Tx, u *accounts.User) error {
		if !mayBind(u) {
			return refusal
		}
		u.Identity = &identity
		return nil
	})
}
