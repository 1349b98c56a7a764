package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"engage/engagement"
	"engage/engagement/server"
)

// OIDC names an OpenID Connect provider, and the console's registration there.
// Its redirect URI is the server's URL followed by /signin/oidc/callback.
type OIDC struct {
	Issuer   string
	ClientID string
	// ClientSecret is empty for a public client.
	ClientSecret string
}

const (
	callbackPath = "/signin/oidc/callback"
	// oidcCookie ties a sign-in to the browser that began it.
	oidcCookie = "oidc"
	oidcLife   = 10 * time.Minute
	// providerWait bounds all that one step of a sign-in asks of the provider.
	providerWait = 10 * time.Second
)

type provider struct {
	OIDC
	callback string
	client   *http.Client
	log      *slog.Logger
	// found is set by the first sign-in that reaches the provider. A provider
	// that is down must not keep the server, and its stop button, from starting.
	found atomic.Pointer[oidc.Provider]
}

func newProvider(config OIDC, serverURL string, log *slog.Logger) (*provider, error) {
	switch u, err := url.Parse(config.Issuer); {
	case config == OIDC{}:
		return nil, nil
	case config.Issuer == "" || config.ClientID == "" || serverURL == "":
		return nil, errors.New("to use OpenID Connect, give an issuer, a client ID and the server's own URL")
	case err != nil || u.Scheme != "https" && (u.Scheme != "http" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()):
		return nil, fmt.Errorf("the OpenID Connect issuer %q is not an https URL", config.Issuer)
	}
	return &provider{OIDC: config, callback: serverURL + callbackPath, client: &http.Client{Timeout: providerWait}, log: log}, nil
}

func (p *provider) discover(ctx context.Context) (*oauth2.Config, *oidc.IDTokenVerifier, error) {
	found := p.found.Load()
	if found == nil {
		var err error
		if found, err = oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.Issuer); err != nil {
			return nil, nil, err
		}
		p.found.Store(found)
	}
	config := &oauth2.Config{ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: found.Endpoint(), RedirectURL: p.callback, Scopes: []string{oidc.ScopeOpenID, "email"}}
	return config, found.Verifier(&oidc.Config{ClientID: p.ClientID}), nil
}

func noProvider() error {
	return engagement.Refuse(engagement.CodeNotFound, "this server has no OpenID Connect provider")
}

// providerFailed logs why, which is for the admin and not for a stranger.
func (r *request) providerFailed(err error, next string) error {
	r.log.Warn("a sign-in with OpenID Connect failed", "from", r.from(), "error", fmt.Sprintf("%.500s", err))
	return r.showSignIn(http.StatusUnauthorized, "your provider did not sign you in; try again, or ask the server's admin to read its log", next)
}

func beginOIDC(r *request) error {
	if r.provider == nil {
		return noProvider()
	}
	next := localPath(r.QueryParam("next"))
	config, _, err := r.provider.discover(r.ctx)
	if err != nil {
		return r.providerFailed(err, next)
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	r.remember(oidcCookie, url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {next}}.Encode(), oidcLife)
	return r.Redirect(http.StatusSeeOther, config.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)))
}

func finishOIDC(r *request) error {
	if r.provider == nil {
		return noProvider()
	}
	began, _ := url.ParseQuery(r.recall(oidcCookie)) // a damaged cookie matches nothing
	if !same(began.Get("state"), r.QueryParam("state")) {
		return r.showSignIn(http.StatusUnauthorized, "this sign-in began in another browser, or too long ago; try again", "/")
	}
	r.forget(oidcCookie)
	id, err := r.provider.identify(r.ctx, began, r.QueryParams())
	if err != nil {
		return r.providerFailed(err, began.Get("next"))
	}
	s, err := r.server.SignInByIdentity(r.ctx, id, r.from())
	return r.arrive(s, began.Get("next"), err)
}

func same(want, got string) bool {
	return want != "" && subtle.ConstantTimeCompare([]byte(want), []byte(got)) == 1
}

// identify trades the provider's answer for an ID token, and checks its
// signature, issuer, audience, expiry and nonce.
func (p *provider) identify(ctx context.Context, began, answer url.Values) (id server.Identity, err error) {
	if answer.Has("error") {
		return id, fmt.Errorf("the provider said %q: %q", answer.Get("error"), answer.Get("error_description"))
	}
	ctx, cancel := context.WithTimeout(ctx, providerWait)
	defer cancel()
	config, verifier, err := p.discover(ctx)
	if err != nil {
		return id, err
	}
	tokens, err := config.Exchange(oidc.ClientContext(ctx, p.client), answer.Get("code"), oauth2.VerifierOption(began.Get("verifier")))
	if err != nil {
		return id, err
	}
	raw, _ := tokens.Extra("id_token").(string) // Verify refuses an empty one
	token, err := verifier.Verify(ctx, raw)
	if err != nil {
		return id, err
	}
	if !same(began.Get("nonce"), token.Nonce) || token.Subject == "" {
		return id, errors.New("the ID token is not for this sign-in, or names nobody")
	}
	id = server.Identity{Issuer: token.Issuer, Subject: token.Subject}
	// An account that is bound already needs no address.
	if id.Email, err = p.verifiedEmail(ctx, token, tokens); err != nil {
		p.log.Warn("the provider vouches for no e-mail address, which a first sign-in needs", "subject", id.Subject, "error", fmt.Sprintf("%.500s", err))
	}
	return id, nil
}

// verifiedEmail returns the address that the provider says is the subject's own.
func (p *provider) verifiedEmail(ctx context.Context, token *oidc.IDToken, tokens *oauth2.Token) (string, error) {
	var claims struct {
		Email    string `json:"email"`
		Verified any    `json:"email_verified"`
		// Entra ID says instead that the owner of the address' domain is verified.
		DomainVerified any `json:"xms_edov"`
	}
	if err := token.Claims(&claims); err != nil {
		return "", err
	}
	if verified := cmp.Or(claims.Verified, claims.DomainVerified); verified != nil {
		// Some providers write "true", or 1.
		if yes, _ := strconv.ParseBool(fmt.Sprint(verified)); !yes {
			return "", fmt.Errorf("it says that %q is not verified", claims.Email)
		}
		return claims.Email, nil
	}
	// Okta leaves the claim out of a token that comes with an access token.
	info, err := p.found.Load().UserInfo(oidc.ClientContext(ctx, p.client), oauth2.StaticTokenSource(tokens))
	if err != nil {
		return "", fmt.Errorf("the ID token has no email_verified, and asking for it failed: %w", err)
	}
	if info.Subject != token.Subject || !info.EmailVerified {
		return "", errors.New("neither the ID token nor userinfo has email_verified; in Entra ID, add the optional claim xms_edov")
	}
	return info.Email, nil
}
