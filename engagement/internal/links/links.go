// Package links gives the client's own staff a brake that needs no account.
//
// A link is no token. It opens the three methods of visit.go, which choose what
// its holder sees, and nothing else takes it.
package links

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/delivery"
	"engage/engagement/internal/identity"
	"engage/engagement/internal/lifecycle"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/safety"
	"engage/engagement/internal/txn"
	"engage/engagement/stoplink"
	"engage/internal/safe"
)

// The kinds of event. A pause is on the record as any other is.
const (
	kindCreated = "link.created"
	kindRevoked = "link.revoked"
	kindOpened  = "link.opened"
	kindAsked   = "link.asked"
)

const (
	// afterWindow is how long a link outlasts the test by default: alerts are often looked into days later.
	afterWindow = 7 * 24 * time.Hour
	longest     = 366 * 24 * time.Hour
)

// Links makes stop links, and serves their holders.
type Links struct {
	db        *txn.DB
	lifecycle *lifecycle.Lifecycle
	delivery  *delivery.Delivery
	url       string
}

// New returns the links of a server that people reach at url, if that is known.
func New(db *txn.DB, life *lifecycle.Lifecycle, record *delivery.Delivery, url string) *Links {
	return &Links{db, life, record, strings.TrimSuffix(url, "/")}
}

// CreateStopLink makes a link. Its secret is in the answer, and nowhere else.
func (s *Links) CreateStopLink(ctx context.Context, a engagement.Actor, name string, req stoplink.Request) (stoplink.Link, error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return stoplink.Link{}, err
	}
	ttl := txn.Seconds(req.TTLSeconds)
	if ttl < 0 || ttl > longest {
		return stoplink.Link{}, txn.Invalid("a link can last for at most 366 days")
	}
	if req.Name = strings.TrimSpace(req.Name); len(req.Name) > 64 || safe.Line(req.Name) != req.Name || strings.Contains(req.Name, ",") {
		return stoplink.Link{}, txn.Invalid("%q cannot name a link; use up to 64 characters that print, and no comma", req.Name)
	}
	secret := rand.Text()
	l := &safety.StopLink{EngagementID: e.ID, Hash: identity.HashSecret(secret)}
	l.ID, l.CreatedBy = txn.NewID("link"), a.Name
	l.Name = cmp.Or(req.Name, l.ID)
	err = s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) error {
		if err := identity.Confirm(ctx, tx, engagement.Operator); err != nil {
			return err
		}
		sc, err := tx.Scope(ctx)
		if err != nil {
			return err
		}
		if err := tx.Conceal(ctx, &l.Name); err != nil {
			return err
		}
		left := max(sc.Window.Bounds(e.Started).End.Sub(tx.Now), 0)
		l.Created, l.Expires = tx.Now, tx.Now.Add(cmp.Or(ttl, min(left, longest-afterWindow)+afterWindow))
		if err := tx.SaveStopLink(ctx, l); err != nil {
			return err
		}
		return tx.Record(ctx, kindCreated, l.ID, l.Link)
	})
	if err != nil {
		return stoplink.Link{}, err
	}
	if l.Path = stoplink.Path + secret; s.url != "" {
		l.URL = s.url + l.Path
	}
	return l.Link, nil
}

// StopLinks lists an engagement's links, without their secrets.
func (s *Links) StopLinks(ctx context.Context, a engagement.Actor, name string, p engagement.Paging) (engagement.Page[stoplink.Link], error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (engagement.Page[stoplink.Link], error) {
		return s.db.StopLinks(ctx, e.ID, p)
	})
}

// RevokeStopLink ends a link. A pause that it has ordered still holds.
func (s *Links) RevokeStopLink(ctx context.Context, a engagement.Actor, id string) error {
	l, err := txn.Reach(a, engagement.Operator, "stop link", id,
		func() (*safety.StopLink, error) { return s.db.StopLink(ctx, id) },
		func(l *safety.StopLink) string { return l.EngagementID })
	if err != nil {
		return err
	}
	return s.db.Edit(ctx, a, l.EngagementID, func(tx *txn.Tx) error {
		l, err := tx.StopLink(ctx, id)
		if err != nil || l.Revoked != nil {
			return err
		}
		l.Revoked = &tx.Now
		if err := tx.SaveStopLink(ctx, l); err != nil {
			return err
		}
		return tx.Record(ctx, kindRevoked, id, nil)
	})
}
