package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"regexp"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
)

const defaultTokenTTL = 30 * 24 * time.Hour

// defaultBudget holds for each part of an agent's budget that is not given, so
// that no retry loop runs for ever.
var defaultBudget = engagement.Budget{Runs: 1000, VMs: 25, VMSeconds: 500 * 3600}

// owner is the holder of Config.OwnerToken.
var owner = engagement.Actor{ID: "owner", Name: "owner", Role: engagement.Admin}

// actorName leaves out the colon of a worker's name in the log.
var actorName = regexp.MustCompile(`^[\pL\pN][\pL\pN ._@+-]*$`)

// newSecret returns a credential with 130 random bits, and its hash. So strong
// a secret needs neither salt nor a slow hash.
func newSecret(kind string) (secret string, hash []byte) {
	secret = "engage_" + kind + "_" + rand.Text()
	return secret, hashSecret(secret)
}

func hashSecret(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// Authenticate returns the holder of a bearer token.
func (s *Server) Authenticate(ctx context.Context, secret string) (engagement.Actor, error) {
	return s.tokenHolder(ctx, s.db.Queries, hashSecret(secret))
}

func (s *Server) tokenHolder(ctx context.Context, q store.Queries, hash []byte) (engagement.Actor, error) {
	if s.config.OwnerToken != "" && subtle.ConstantTimeCompare(hash, hashSecret(s.config.OwnerToken)) == 1 {
		return owner, nil
	}
	t, err := q.TokenByHash(ctx, hash)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return engagement.Actor{}, engagement.Refuse(engagement.CodeUnauthenticated, "this is no token of this server")
	case err != nil:
		return engagement.Actor{}, err
	case t.Revoked != nil:
		return engagement.Actor{}, engagement.Refuse(engagement.CodeUnauthenticated, "this token was revoked")
	case !t.Expires.After(clock()):
		return engagement.Actor{}, engagement.Refuse(engagement.CodeUnauthenticated, "this token has expired")
	}
	a := engagement.Actor{ID: t.ID, Name: t.Name, Person: t.Person, Role: t.Role, Budget: t.Budget}
	if t.EngagementID != nil {
		a.Role, a.Roles = "", map[string]engagement.Role{*t.EngagementID: t.Role}
	}
	return a, nil
}

// CreateToken makes a bearer token. Its secret is in the answer, and nowhere else.
func (s *Server) CreateToken(ctx context.Context, a engagement.Actor, req engagement.TokenRequest) (engagement.Token, error) {
	engagementID, err := s.tokenRealm(ctx, a, req.Engagement)
	if err != nil {
		return engagement.Token{}, err
	}
	t := &store.Token{Token: engagement.Token{ID: newID("tok"), Role: req.Role, Engagement: req.Engagement, Budget: req.Budget, CreatedBy: a.Name}}
	t.Name, t.Person = cmp.Or(req.Name, string(req.Role)+"-"+t.ID), personOf(a, t.ID)
	switch {
	case !req.Role.Covers(engagement.Viewer):
		return t.Token, engagement.Refuse(engagement.CodeInvalid, "%q is no role; choose viewer, agent, operator or admin", req.Role)
	case !actorName.MatchString(t.Name) || t.Name == owner.Name || t.Name == system.Name:
		return t.Token, engagement.Refuse(engagement.CodeInvalid, "%q cannot name a token; use letters, digits, spaces and . _ @ + -, and neither owner nor engage", t.Name)
	case req.Role == engagement.Agent:
		b := &t.Budget
		b.Runs, b.VMs, b.VMSeconds = cmp.Or(b.Runs, defaultBudget.Runs), cmp.Or(b.VMs, defaultBudget.VMs), cmp.Or(b.VMSeconds, defaultBudget.VMSeconds)
	}
	if engagementID != "" {
		t.EngagementID = &engagementID
	}
	var secret string
	secret, t.Hash = newSecret("token")
	err = s.editRealm(ctx, a, engagementID, func(ed *edit) error {
		t.Created, t.Expires = ed.now, ed.now.Add(cmp.Or(seconds(req.TTLSeconds), defaultTokenTTL))
		if err := ed.AddToken(ctx, t); err != nil {
			return err
		}
		return ed.record(ctx, "token.created", t.ID, t.Token)
	})
	t.Secret = secret
	return t.Token, err
}

// Tokens lists an engagement's tokens; every token if the name is empty.
func (s *Server) Tokens(ctx context.Context, a engagement.Actor, name string, p engagement.Paging) (engagement.Page[engagement.Token], error) {
	engagementID, err := s.tokenRealm(ctx, a, name)
	if err != nil {
		return engagement.Page[engagement.Token]{}, err
	}
	return s.db.Tokens(ctx, engagementID, p)
}

// RevokeToken ends a token's validity. Its runs go on.
func (s *Server) RevokeToken(ctx context.Context, a engagement.Actor, id string) error {
	realm := func(t *store.Token) string { return *cmp.Or(t.EngagementID, new(string)) }
	t, err := reach(a, engagement.Admin, "token", id, func() (*store.Token, error) { return s.db.Token(ctx, id) }, realm)
	if err != nil || t.Revoked != nil {
		return err
	}
	return s.editRealm(ctx, a, realm(t), func(ed *edit) error {
		if err := ed.RevokeToken(ctx, id, ed.now); err != nil {
			return err
		}
		return ed.record(ctx, "token.revoked", id, nil)
	})
}

// tokenRealm returns the ID of the engagement whose tokens an admin means, or
// "" for the whole server.
func (s *Server) tokenRealm(ctx context.Context, a engagement.Actor, name string) (string, error) {
	if name == "" {
		return "", needs(a, engagement.Admin)
	}
	e, err := s.engagementFor(ctx, a, engagement.Admin, name)
	if err != nil {
		return "", err
	}
	return e.ID, nil
}

func (s *Server) editRealm(ctx context.Context, a engagement.Actor, engagementID string, f func(*edit) error) error {
	if engagementID == "" {
		return s.transact(ctx, a, f)
	}
	return s.edit(ctx, a, engagementID, f)
}
