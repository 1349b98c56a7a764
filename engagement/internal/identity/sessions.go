package identity

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/accounts"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
)

const (
	sessionLife = 12 * time.Hour
	linkLife    = 10 * time.Minute
)

// A Session is a browser's credential. It has the rights that its user or its
// token has at each request, and none of its own.
type Session struct {
	// Secret is not stored; its hash is.
	Secret  string
	Expires time.Time
	// LeadsTo is the name of the engagement for which a link was made, if any.
	LeadsTo string
}

func actorOf(u *accounts.User) engagement.Actor {
	return engagement.Actor{ID: u.ID, Name: u.Name, Person: u.Person, Role: u.Role, Roles: u.RolesByID}
}

// CreateLink makes a link that signs one browser in as the actor's token.
func (s *Accounts) CreateLink(ctx context.Context, a engagement.Actor, req engagement.LinkRequest) (link engagement.Link, err error) {
	if req.Engagement != "" {
		if _, err := s.db.EngagementFor(ctx, a, engagement.Viewer, req.Engagement); err != nil {
			return link, err
		}
	}
	row := &accounts.Session{ID: txn.NewID("ses"), Link: true, TokenHash: s.owners.newest(), LeadsTo: req.Engagement}
	if a.ID != owner.ID {
		t, err := s.db.Token(ctx, a.ID)
		if errors.Is(err, pg.ErrNotFound) {
			return link, engagement.Refuse(engagement.CodeForbidden, "only a token can ask for a sign-in link")
		} else if err != nil {
			return link, err
		}
		row.TokenHash = t.Hash
	}
	var secret string
	secret, row.Hash = NewSecret("link")
	err = s.db.EditServer(ctx, a, func(tx *txn.Tx) error {
		row.Expires = tx.Now.Add(linkLife)
		if err := tx.AddSession(ctx, row, tx.Now); err != nil {
			return err
		}
		return tx.Record(ctx, "session.link_created", row.ID, txn.Fields{"credential": a.ID})
	})
	return engagement.Link{Path: engagement.LinkPath + "?code=" + secret, Expires: row.Expires}, err
}

// SignInByLink uses up a link's code.
func (s *Accounts) SignInByLink(ctx context.Context, code string, from netip.Addr) (session Session, err error) {
	err = s.db.EditServer(ctx, txn.System, func(tx *txn.Tx) error {
		row, err := tx.TakeSession(ctx, HashSecret(code), true, tx.Now)
		if errors.Is(err, pg.ErrNotFound) {
			return engagement.Refuse(engagement.CodeUnauthenticated, "this link was used or has expired; get another with `engage console`")
		} else if err != nil {
			return err
		}
		if tx.Actor, err = s.tokenHolder(ctx, tx.Queries, row.TokenHash); err != nil {
			return err
		}
		session, err = openSession(ctx, tx, row, "link", from)
		return err
	})
	return session, err
}

// openSession gives a row that names a user or a token a new secret and a full life.
func openSession(ctx context.Context, tx *txn.Tx, row *accounts.Session, by string, from netip.Addr) (Session, error) {
	session := Session{Expires: tx.Now.Add(sessionLife), LeadsTo: row.LeadsTo}
	session.Secret, row.Hash = NewSecret("session")
	row.Link, row.LeadsTo, row.Expires = false, "", session.Expires
	if from.IsValid() {
		row.Source = from.Unmap().String()
	}
	if err := tx.AddSession(ctx, row, tx.Now); err != nil {
		return Session{}, err
	}
	return session, tx.Record(ctx, "session.started", row.ID, txn.Fields{"credential": tx.Actor.ID, "by": by, "from": from})
}

func signedOut() error {
	return engagement.Refuse(engagement.CodeUnauthenticated, "you are not signed in")
}

// AuthenticateSession returns the holder of a session's secret.
func (s *Accounts) AuthenticateSession(ctx context.Context, secret string) (engagement.Actor, error) {
	row, err := s.db.Session(ctx, HashSecret(secret), txn.Now())
	switch {
	case errors.Is(err, pg.ErrNotFound):
		return engagement.Actor{}, signedOut()
	case err != nil:
		return engagement.Actor{}, fmt.Errorf("looking up a session: %w", err)
	case row.UserID == nil:
		return s.tokenHolder(ctx, s.db.Queries, row.TokenHash)
	}
	u, err := s.db.User(ctx, *row.UserID)
	switch {
	case err != nil:
		return engagement.Actor{}, err
	case u.Disabled:
		return engagement.Actor{}, signedOut()
	}
	return actorOf(u), nil
}

// SignOut ends the actor's session that has this secret.
func (s *Accounts) SignOut(ctx context.Context, a engagement.Actor, secret string) error {
	return s.endSession(ctx, a, HashSecret(secret))
}

// An OwnSession is what its holder may know of a session.
type OwnSession struct {
	ID string
	// From is the address that it was opened from, if that is known.
	From             string
	Started, Expires time.Time
	// Current marks the session that asked.
	Current bool
}

// OwnSessions lists the sessions of the user or the token whose session has this secret.
func (s *Accounts) OwnSessions(ctx context.Context, secret string) ([]OwnSession, error) {
	hash := HashSecret(secret)
	rows, err := s.db.SessionsLike(ctx, hash, txn.Now())
	own := make([]OwnSession, len(rows))
	for i, row := range rows {
		own[i] = OwnSession{row.ID, row.Source, row.Expires.Add(-sessionLife), row.Expires, bytes.Equal(row.Hash, hash)}
	}
	return own, err
}

// EndOwnSession ends one of those that OwnSessions lists.
func (s *Accounts) EndOwnSession(ctx context.Context, a engagement.Actor, secret, id string) error {
	rows, err := s.db.SessionsLike(ctx, HashSecret(secret), txn.Now())
	if err != nil {
		return err
	}
	for _, row := range rows {
		if row.ID == id {
			return s.endSession(ctx, a, row.Hash)
		}
	}
	return engagement.Refuse(engagement.CodeNotFound, "you have no session %.80q", id)
}

func (s *Accounts) endSession(ctx context.Context, a engagement.Actor, hash []byte) error {
	return s.db.EditServer(ctx, a, func(tx *txn.Tx) error {
		row, err := tx.TakeSession(ctx, hash, false, tx.Now)
		if errors.Is(err, pg.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		return tx.Record(ctx, "session.ended", row.ID, nil)
	})
}
