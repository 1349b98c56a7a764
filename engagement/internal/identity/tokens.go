package identity

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/accounts"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
)

const defaultTokenTTL = 30 * 24 * time.Hour

// defaultBudget holds for each part of an agent's budget that is not given, so
// that no retry loop runs for ever.
var defaultBudget = engagement.Budget{Runs: 1000, VMs: 25, VMSeconds: 500 * 3600}

// owner is the holder of the owner's token.
var owner = engagement.Actor{ID: "owner", Name: "owner", Role: engagement.Admin}

// NewSecret returns a credential with 130 random bits, and its hash. So strong
// a secret needs neither salt nor a slow hash.
func NewSecret(kind string) (secret string, hash []byte) {
	secret = "engage_" + kind + "_" + rand.Text()
	return secret, HashSecret(secret)
}

// HashSecret returns what is stored of a credential.
func HashSecret(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// Authenticate returns the holder of a bearer token.
func (s *Accounts) Authenticate(ctx context.Context, secret string) (engagement.Actor, error) {
	return s.tokenHolder(ctx, s.db.Queries, HashSecret(secret))
}

func (s *Accounts) tokenHolder(ctx context.Context, q store.Queries, hash []byte) (engagement.Actor, error) {
	if found, expired := s.owners.find(hash); expired {
		return engagement.Actor{}, engagement.Refuse(engagement.CodeUnauthenticated, "this owner's token has expired; the server's file owner-token holds the next")
	} else if found {
		return owner, nil
	}
	t, err := q.TokenByHash(ctx, hash)
	switch {
	case errors.Is(err, pg.ErrNotFound):
		return engagement.Actor{}, engagement.Refuse(engagement.CodeUnauthenticated, "this is no token of this server")
	case err != nil:
		return engagement.Actor{}, fmt.Errorf("looking up a token: %w", err)
	}
	return holderOf(ctx, q, t)
}

func holderOf(ctx context.Context, q store.Queries, t *accounts.Token) (_ engagement.Actor, err error) {
	switch {
	case t.Revoked != nil:
		return engagement.Actor{}, engagement.Refuse(engagement.CodeUnauthenticated, "this token was revoked")
	case !t.Expires.After(txn.Now()):
		return engagement.Actor{}, engagement.Refuse(engagement.CodeUnauthenticated, "this token has expired")
	}
	a := engagement.Actor{ID: t.ID, Name: t.Name, Person: t.Person, Role: t.Role, Budget: t.Budget}
	if a.Name, err = nameOnRecord(ctx, q, t.Name); err != nil {
		return engagement.Actor{}, err
	}
	if t.EngagementID != nil {
		a.Role, a.Roles = "", map[string]engagement.Role{*t.EngagementID: t.Role}
	}
	return a, nil
}

// CreateToken makes a bearer token. Its secret is in the answer, and nowhere else.
func (s *Accounts) CreateToken(ctx context.Context, a engagement.Actor, req engagement.TokenRequest) (engagement.Token, error) {
	engagementID, err := s.tokenRealm(ctx, a, req.Engagement)
	if err != nil {
		return engagement.Token{}, err
	}
	t := &accounts.Token{Issuer: a.ID, Token: engagement.Token{ID: txn.NewID("tok"), Role: req.Role, Engagement: req.Engagement, Budget: req.Budget, CreatedBy: a.Name}}
	t.Name, t.Person = cmp.Or(req.Name, string(req.Role)+"-"+t.ID), personOf(a, t.ID)
	switch {
	case !req.Role.Covers(engagement.Viewer):
		return t.Token, engagement.Refuse(engagement.CodeInvalid, "%q is no role; choose viewer, agent, operator or admin", req.Role)
	case !mayName(t.Name):
		return t.Token, engagement.Refuse(engagement.CodeInvalid, "%q cannot name a token; %s", t.Name, nameRule)
	case req.Role == engagement.Agent:
		b := &t.Budget
		b.Runs, b.VMs, b.VMSeconds = cmp.Or(b.Runs, defaultBudget.Runs), cmp.Or(b.VMs, defaultBudget.VMs), cmp.Or(b.VMSeconds, defaultBudget.VMSeconds)
	}
	if engagementID != "" {
		t.EngagementID = &engagementID
	}
	var secret string
	secret, t.Hash = NewSecret("token")
	err = s.db.EditRealm(ctx, a, engagementID, func(tx *txn.Tx) error {
		t.Created, t.Expires = tx.Now, tx.Now.Add(cmp.Or(txn.Seconds(req.TTLSeconds), defaultTokenTTL))
		if err := tx.AddToken(ctx, t); err != nil {
			return err
		}
		return tx.Record(ctx, "token.created", t.ID, t.Token)
	})
	t.Secret = secret
	return t.Token, err
}

// Tokens lists an engagement's tokens; every token if the name is empty.
func (s *Accounts) Tokens(ctx context.Context, a engagement.Actor, name string, f engagement.TextFilter) (engagement.Page[engagement.Token], error) {
	engagementID, err := s.tokenRealm(ctx, a, name)
	if err != nil {
		return engagement.Page[engagement.Token]{}, err
	}
	return s.db.Tokens(ctx, engagementID, f)
}

// OwnTokens lists the tokens that the actor has made, and that still hold.
func (s *Accounts) OwnTokens(ctx context.Context, a engagement.Actor, p engagement.Paging) (engagement.Page[engagement.Token], error) {
	return s.db.LiveTokensOf(ctx, a.ID, txn.Now(), p)
}

// RevokeToken ends a token, the tokens that it made, and all their work.
func (s *Accounts) RevokeToken(ctx context.Context, a engagement.Actor, id string) error {
	t, err := txn.Reach(a, engagement.Admin, "token", id, func() (*accounts.Token, error) { return s.db.Token(ctx, id) }, realmOf)
	if err != nil {
		return err
	}
	if err := s.db.EditRealm(ctx, a, realmOf(t), func(tx *txn.Tx) error { return revokeTokens(ctx, tx, id, id) }); err != nil {
		return err
	}
	return s.EndWork(context.WithoutCancel(ctx), a) // the caller may have revoked itself
}

// realmOf returns the ID of a token's engagement, or "" for the whole server.
func realmOf(t *accounts.Token) string { return *cmp.Or(t.EngagementID, new(string)) }

// revokeTokens revokes the token with this ID, and those that descend from it.
// The cause is the ID of the token or the account that they end with.
func revokeTokens(ctx context.Context, tx *txn.Tx, id, cause string) error {
	revoked, err := tx.RevokeTokens(ctx, id, tx.Now)
	if err != nil {
		return err
	}
	for _, token := range revoked {
		var data any
		if token != cause {
			data = txn.Fields{"with": cause}
		}
		if err := tx.Record(ctx, "token.revoked", token, data); err != nil {
			return err
		}
	}
	return nil
}

// tokenRealm returns the ID of the engagement whose tokens an admin means, or
// "" for the whole server.
func (s *Accounts) tokenRealm(ctx context.Context, a engagement.Actor, name string) (string, error) {
	if name == "" {
		return "", txn.Needs(a, engagement.Admin)
	}
	e, err := s.db.EngagementFor(ctx, a, engagement.Admin, name)
	if err != nil {
		return "", err
	}
	return e.ID, nil
}

// personOf returns who a credential with this ID counts as, when a issues it.
// Whoever issues a credential could keep it, so only the owner can add a person.
func personOf(a engagement.Actor, id string) string {
	if a.ID == owner.ID {
		return id
	}
	return cmp.Or(a.Person, a.ID)
}
