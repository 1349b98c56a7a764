package server

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"time"

	"engage/engagement"
	"engage/engagement/internal/password"
	"engage/engagement/internal/store"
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
func (s *Server) attempt(ctx context.Context, name string, from netip.Addr) error {
	return s.transact(ctx, system, func(ed *edit) error {
		n, err := ed.SignInAttempts(ctx, hashSecret(name), sourceOf(from), ed.now.Add(-attemptWindow))
		if err != nil {
			return err
		}
		if n.OfPair >= attemptsPerPair || n.OfSource >= attemptsPerSource || n.OfName >= attemptsPerName {
			return later(engagement.Refuse(engagement.CodeBusy, "too many sign-ins have failed; try again in %.0f minutes", attemptWindow.Minutes()), attemptWindow)
		}
		return ed.AddSignIn(ctx, hashSecret(name), sourceOf(from), ed.now)
	})
}

// refuseSignIn records a failed sign-in, even if the caller has hung up.
func (s *Server) refuseSignIn(ctx context.Context, userID string, data fields, refusal *engagement.Refusal) error {
	ctx = context.WithoutCancel(ctx)
	return cmp.Or[error](s.transact(ctx, system, func(ed *edit) error { return ed.record(ctx, "session.refused", userID, data) }), refusal)
}

// checkPassword returns the account that has this name and password.
func (s *Server) checkPassword(ctx context.Context, name, secret string, from netip.Addr) (*store.User, error) {
	if err := s.attempt(ctx, name, from); err != nil {
		return nil, err
	}
	u, err := s.db.UserNamed(ctx, name)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrBadValue) {
		u = &store.User{} // the name stays out of the log: it may be a password in the wrong field
	} else if err != nil {
		return nil, err
	}
	matches, err := password.Matches(ctx, secret, u.Password)
	if err == nil && (!matches || u.Disabled) {
		err = s.refuseSignIn(ctx, u.ID, fields{"name": u.Name, "by": engagement.ByPassword, "from": from}, wrongPassword())
	}
	return u, err
}

func wrongPassword() *engagement.Refusal {
	return engagement.Refuse(engagement.CodeUnauthenticated, "the name or the password is wrong")
}

// admitUser opens a session for an account whose proof was checked against the
// row checked. First it makes the change, if there is one.
func (s *Server) admitUser(ctx context.Context, checked *store.User, from netip.Addr, change func(*edit, *store.User) error) (session Session, err error) {
	err = s.transact(ctx, actorOf(checked), func(ed *edit) error {
		u, err := ed.LockUser(ctx, checked.Name)
		if err != nil {
			return err
		}
		if u.Disabled || u.Password != checked.Password { // changed while the proof was checked
			return wrongPassword()
		}
		if change != nil {
			if err := change(ed, u); err != nil {
				return err
			}
		}
		u.SignedIn = &ed.now
		if err := cmp.Or(ed.SaveUser(ctx, u), ed.ForgetSignIns(ctx, hashSecret(u.Name), sourceOf(from))); err != nil {
			return err
		}
		session, err = ed.openSession(ctx, &store.Session{ID: newID("ses"), UserID: &u.ID}, string(u.SignIn), from)
		return err
	})
	return session, err
}

// SignInByPassword opens a session for a local account.
func (s *Server) SignInByPassword(ctx context.Context, name, secret string, from netip.Addr) (Session, error) {
	u, err := s.checkPassword(ctx, userName(name), secret, from)
	if err != nil {
		return Session{}, err
	}
	return s.admitUser(ctx, u, from, nil)
}

// ChangePassword changes the actor's own password. It ends the account's
// sessions, and returns a new one.
func (s *Server) ChangePassword(ctx context.Context, a engagement.Actor, current, next string, from netip.Addr) (Session, error) {
	u, err := s.db.User(ctx, a.ID)
	if errors.Is(err, store.ErrNotFound) || err == nil && u.SignIn != engagement.ByPassword {
		return Session{}, engagement.Refuse(engagement.CodeForbidden, "you did not sign in with a password")
	} else if err != nil {
		return Session{}, err
	}
	hash, err := hashPassword(ctx, u.Name, next)
	if err != nil {
		return Session{}, err
	}
	if u, err = s.checkPassword(ctx, u.Name, current, from); engagement.CodeOf(err) == engagement.CodeUnauthenticated {
		return Session{}, engagement.Refuse(engagement.CodeInvalid, "the current password is wrong")
	} else if err != nil {
		return Session{}, err
	}
	return s.admitUser(ctx, u, from, func(ed *edit, u *store.User) error {
		u.Password = hash
		return cmp.Or(ed.EndSessions(ctx, u.ID), ed.record(ctx, "user.changed", u.ID, fields{"name": u.Name, "disabled": false, "password_set": true}))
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
func (s *Server) SignInByIdentity(ctx context.Context, id Identity, from netip.Addr) (Session, error) {
	identity, name := id.Issuer+" "+id.Subject, userName(id.Email)
	u, err := s.db.UserWithIdentity(ctx, identity)
	if errors.Is(err, store.ErrNotFound) {
		u, err = s.db.UserNamed(ctx, name)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrBadValue) {
		return Session{}, err
	}
	refusal := engagement.Refuse(engagement.CodeUnauthenticated, "your provider knows you, but this server has no account for you; ask its admin to add your verified e-mail address")
	mayBind := func(u *store.User) bool { return u.Identity == nil || *u.Identity == identity }
	if err != nil || u.SignIn != engagement.ByOIDC || u.Disabled || !mayBind(u) {
		if err := s.attempt(ctx, identity, from); err != nil {
			return Session{}, err
		}
		return Session{}, s.refuseSignIn(ctx, "", fields{"name": name, "identity": identity, "by": engagement.ByOIDC, "from": from}, refusal)
	}
	return s.admitUser(ctx, u, from, func(_ *edit, u *store.User) error {
		if !mayBind(u) {
			return refusal
		}
		u.Identity = &identity
		return nil
	})
}
