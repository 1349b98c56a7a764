package console

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"engage/engagement"
)

// An issuer is an OpenID Connect provider on loopback. It gives each code's ID
// token once, to the client that shows its secret and the PKCE verifier.
type issuer struct {
	url    string
	key    *rsa.PrivateKey
	grants sync.Map // the ID token by the code and the challenge
	// userinfo is what its endpoint of that name says.
	userinfo atomic.Pointer[claims]
}

func newIssuer(t *testing.T) *issuer {
	p := &issuer{key: must(rsa.GenerateKey(rand.Reader, 2048))}
	discovery := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: p.key.Public(), KeyID: "key", Algorithm: oidc.RS256}}}
	mux := http.NewServeMux()
	mux.Handle("/", discovery)
	answer := func(w http.ResponseWriter, v any) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(must(json.Marshal(v)))
	}
	mux.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, claims{"issuer": p.url, "authorization_endpoint": p.url + "/auth", "token_endpoint": p.url + "/token", "jwks_uri": p.url + "/keys", "userinfo_endpoint": p.url + "/userinfo"})
	})
	mux.HandleFunc("GET /userinfo", func(w http.ResponseWriter, r *http.Request) {
		if info := p.userinfo.Load(); info != nil && *info != nil && r.Header.Get("Authorization") == "Bearer access" {
			answer(w, info)
			return
		}
		w.WriteHeader(http.StatusUnauthorized)
	})
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("code") == "hang" {
			<-r.Context().Done()
			return
		}
		token, granted := p.grants.LoadAndDelete(r.FormValue("code") + oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")))
		if id, secret, _ := r.BasicAuth(); !granted || id != "console" || secret != "its-secret" {
			http.Error(w, "invalid_grant", http.StatusBadRequest)
			return
		}
		answer(w, claims{"access_token": "access", "token_type": "Bearer", "id_token": token})
	})
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	p.url = web.URL
	discovery.SetIssuer(p.url)
	return p
}

type claims = map[string]any

// authorize begins a visitor's sign-in, and returns the path that the provider sends them back to.
func (p *issuer) authorize(v *visitor, key *rsa.PrivateKey, changed claims) string {
	asked := must(url.Parse(v.get("/signin/oidc?next=/account").header.Get("Location"))).Query()
	token := claims{
		"iss": p.url, "aud": asked.Get("client_id"), "exp": time.Now().Add(time.Hour).Unix(), "nonce": asked.Get("nonce"),
		"sub": "1", "email": "Tester@example.com", "email_verified": true,
	}
	maps.Copy(token, changed)
	maps.DeleteFunc(token, func(_ string, value any) bool { return value == nil })
	code := rand.Text()
	p.grants.Store(code+asked.Get("code_challenge"), oidctest.SignIDToken(key, "key", oidc.RS256, string(must(json.Marshal(token)))))
	return must(url.Parse(asked.Get("redirect_uri"))).Path + "?code=" + code + "&state=" + asked.Get("state")
}

func TestOIDC(t *testing.T) {
	t.Parallel()
	p := newIssuer(t)
	s := newStack(t, Config{OIDC: OIDC{Issuer: p.url, ClientID: "console", ClientSecret: "its-secret"}})
	must(s.CreateUser(t.Context(), s.owner, engagement.UserRequest{Name: "tester@example.com", SignIn: engagement.ByOIDC}))
	s.addUser(t, "local@example.com", engagement.Admin, "")
	s.stranger().get("/signin").expect(t, http.StatusOK, "single sign-on")

	const provider, account = "did not sign you in", "has no account for you"
	for _, c := range []struct {
		name    string
		claims  claims
		refusal string
	}{
		{"an address that is not verified", claims{"email_verified": false}, account},
		{"an unknown address", claims{"email": "nobody@example.com"}, account},
		{"the name of a local account", claims{"email": "local@example.com"}, account},
		{"another nonce", claims{"nonce": "another"}, provider},
		{"another audience", claims{"aud": "another"}, provider},
		{"another issuer", claims{"iss": "https://example.com"}, provider},
		{"an expired token", claims{"exp": time.Now().Add(-time.Hour).Unix()}, provider},
		{"the first sign-in", nil, ""},
		{"the same subject at a new address", claims{"email": "new@example.com"}, ""},
		{"a new subject at the same address", claims{"sub": "2"}, account},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := s.stranger()
			if a := v.get(p.authorize(v, p.key, c.claims)); c.refusal == "" {
				a.expect(t, http.StatusSeeOther, "/account")
				v.get("/account").expect(t, http.StatusOK, "tester@example.com")
			} else if a.expect(t, http.StatusUnauthorized, c.refusal); v.signedIn() {
				t.Error("signed in all the same")
			}
		})
	}

	v, other := s.stranger(), s.stranger()
	v.get(p.authorize(v, must(rsa.GenerateKey(rand.Reader, 2048)), nil)).expect(t, http.StatusUnauthorized, provider)
	back := p.authorize(v, p.key, nil)
	other.get(back).expect(t, http.StatusUnauthorized, "another browser")
	// One browser's code is of no use with another's state, which has another verifier.
	mixed := must(url.Parse(p.authorize(other, p.key, nil))).Query()
	mixed.Set("code", must(url.Parse(back)).Query().Get("code"))
	other.get(callbackPath+"?"+mixed.Encode()).expect(t, http.StatusUnauthorized, provider)
	v.get(back).expect(t, http.StatusSeeOther, "/account")
	other.signIn("tester@example.com", "").expect(t, http.StatusUnauthorized, "is wrong")

	// A provider that hangs is given up once, though the exchange is tried in two ways.
	hung := must(url.Parse(p.authorize(other, p.key, nil))).Query()
	hung.Set("code", "hang")
	other.client.Timeout = 2*providerWait - time.Second
	other.get(callbackPath+"?"+hung.Encode()).expect(t, http.StatusUnauthorized, provider)
}

func TestProvidersWithoutEmailVerified(t *testing.T) {
	t.Parallel()
	p := newIssuer(t)
	s := newStack(t, Config{OIDC: OIDC{Issuer: p.url, ClientID: "console", ClientSecret: "its-secret"}})
	for _, name := range []string{"okta@example.com", "entra@example.com"} {
		must(s.CreateUser(t.Context(), s.owner, engagement.UserRequest{Name: name, SignIn: engagement.ByOIDC}))
	}
	okta := claims{"sub": "1", "email": "okta@example.com", "email_verified": nil}
	entra := func(verified any) claims {
		return claims{"sub": "2", "email": "entra@example.com", "email_verified": nil, "xms_edov": verified}
	}
	for _, c := range []struct {
		name            string
		token, userinfo claims
		admitted        bool
	}{
		{"no word anywhere", okta, claims{"sub": "1", "email": "okta@example.com"}, false},
		{"userinfo about another", okta, claims{"sub": "9", "email": "okta@example.com", "email_verified": true}, false},
		{"userinfo about another address", okta, claims{"sub": "1", "email": "else@example.com", "email_verified": true}, false},
		{"Okta", okta, claims{"sub": "1", "email": "okta@example.com", "email_verified": true}, true},
		{"Okta again, while its userinfo fails", okta, nil, true},
		{"Entra, with a domain of somebody else's", entra(false), nil, false},
		{"Entra, with no such claim", entra(nil), nil, false},
		{"Entra", entra(true), nil, true},
	} {
		p.userinfo.Store(&c.userinfo)
		v := s.stranger()
		if v.get(p.authorize(v, p.key, c.token)); v.signedIn() != c.admitted {
			t.Errorf("%s: signed in is %v", c.name, !c.admitted)
		}
	}
}

func TestBadConfigurations(t *testing.T) {
	const ours = "https://engage.example.com"
	for name, config := range map[string]Config{
		"a URL with a path":      {URL: ours + "/console"},
		"a URL with no scheme":   {URL: "engage.example.com"},
		"a provider with no URL": {OIDC: OIDC{Issuer: "https://id.example.com", ClientID: "console"}},
		"a provider without TLS": {URL: ours, OIDC: OIDC{Issuer: "http://id.example.com", ClientID: "console"}},
		"no client ID":           {URL: ours, OIDC: OIDC{Issuer: "https://id.example.com"}},
	} {
		if _, err := New(nil, config); err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}
