package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"

	"engage/engagement"
	"engage/engagement/server"
)

func TestSessions(t *testing.T) {
	t.Parallel()
	s := newStack(t, Config{Proxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
	s.open(t, "ours")
	ctx := t.Context()
	from := func(address string) *visitor {
		v := s.stranger()
		v.header.Set("X-Forwarded-For", address)
		return v
	}
	token := func(role engagement.Role) engagement.Token {
		return must(s.CreateToken(ctx, s.owner, engagement.TokenRequest{Engagement: "ours", Role: role}))
	}

	t.Run("a link works once, and briefly", func(t *testing.T) {
		link := must(s.CreateLink(ctx, s.owner, engagement.LinkRequest{Engagement: "ours"}))
		_, code, _ := strings.Cut(link.Path, "=")
		if _, err := s.AuthenticateSession(ctx, code); err == nil {
			t.Error("a link's code serves as a session")
		}
		first := s.stranger().get(link.Path)
		first.expect(t, http.StatusSeeOther, "/engagements/ours")
		if cookie := first.header.Get("Set-Cookie"); !strings.Contains(cookie, "HttpOnly; SameSite=Lax") {
			t.Errorf("the cookie is %s", cookie)
		}
		s.stranger().get(link.Path).expect(t, http.StatusUnauthorized, "was used or has expired")
		link = must(s.CreateLink(ctx, s.owner, engagement.LinkRequest{}))
		s.db.SQL(t, `UPDATE sessions SET expires = expires - interval '10 minutes' WHERE link`)
		s.stranger().get(link.Path).expect(t, http.StatusUnauthorized, "was used or has expired")
	})

	t.Run("a session is no more than its token", func(t *testing.T) {
		revoked, expired := token(engagement.Viewer), token(engagement.Operator)
		a, b := s.holder(t, revoked.Secret), s.holder(t, expired.Secret)
		a.post("/engagements/ours/pause", nil).expect(t, http.StatusForbidden, "takes the role")
		b.get("/engagements/ours/amend").expect(t, http.StatusOK, "Amend")
		b.get("/new").expect(t, http.StatusForbidden, "takes the role")
		if err := s.RevokeToken(ctx, s.owner, revoked.ID); err != nil {
			t.Fatal(err)
		}
		s.db.SQL(t, `UPDATE tokens SET expires = now() WHERE id = '`+expired.ID+`'`)
		if a.signedIn() || b.signedIn() {
			t.Error("a session outlives its token")
		}
	})

	t.Run("what ends a session", func(t *testing.T) {
		s.addUser(t, "tester", engagement.Viewer, "")
		for name, end := range map[string]func(*visitor){
			"time": func(*visitor) {
				s.db.SQL(t, `UPDATE sessions SET expires = expires - interval '12 hours' WHERE user_id IS NOT NULL`)
			},
			"a new password": func(*visitor) {
				must(s.ChangeUser(ctx, s.owner, "tester", engagement.UserChange{Password: new(password)}))
			},
			"being disabled": func(*visitor) {
				must(s.ChangeUser(ctx, s.owner, "tester", engagement.UserChange{Disabled: new(true)}))
				s.stranger().signIn("tester", password).expect(t, http.StatusUnauthorized, "is wrong")
				must(s.ChangeUser(ctx, s.owner, "tester", engagement.UserChange{Disabled: new(false)}))
			},
			"signing out": func(v *visitor) { v.post("/signout", nil) },
			"changing the password": func(v *visitor) {
				form := url.Values{"current": {"not the password"}, "password": {password}, "again": {password}}
				v.post("/account/password", form).expect(t, http.StatusBadRequest, "current password is wrong")
				form.Set("current", password)
				if v.post("/account/password", form); !v.signedIn() {
					t.Error("whoever changes their password is signed out")
				}
			},
		} {
			v, copied := s.stranger(), s.stranger()
			v.signIn(" Tester ", password).expect(t, http.StatusSeeOther, "/")
			copied.client.Jar.SetCookies(must(url.Parse(s.url)), v.client.Jar.Cookies(must(url.Parse(s.url))))
			if was := copied.signedIn(); !was {
				t.Fatal("a copy of the cookie is no session")
			}
			if end(v); copied.signedIn() {
				t.Errorf("%s does not end a session", name)
			}
		}
	})

	t.Run("a role holds at once", func(t *testing.T) {
		s.addUser(t, "client", engagement.Viewer, "ours")
		v, owner := s.stranger(), s.holder(t, ownerToken)
		v.signIn("client", password)
		v.get("/engagements/ours").expect(t, http.StatusOK, "Overview")
		owner.post("/users/role", url.Values{"user": {"client"}, "role": {"admin"}}).expect(t, http.StatusBadRequest, "choose where")
		owner.post("/users/role", url.Values{"user": {"client"}, "engagement": {"ours"}})
		v.get("/engagements/ours").expect(t, http.StatusNotFound, "There is no engagement")
	})

	t.Run("setting a password makes no second person", func(t *testing.T) {
		s.addUser(t, "second", engagement.Operator, "")
		admin := must(s.Authenticate(ctx, must(s.CreateToken(ctx, s.owner, engagement.TokenRequest{Role: engagement.Admin})).Secret))
		person := func() string {
			return must(s.AuthenticateSession(ctx, must(s.SignInByPassword(ctx, "second", server.Proof{Password: password}, netip.Addr{})).Secret)).Person
		}
		before := person()
		must(s.ChangeUser(ctx, admin, "second", engagement.UserChange{Password: new(password)}))
		if before == admin.Person || person() != admin.Person {
			t.Errorf("the account counted as %s, and counts as %s; the admin is %s", before, person(), admin.Person)
		}
	})

	t.Run("guesses are limited, however many come at once", func(t *testing.T) {
		s.addUser(t, "guessed", engagement.Viewer, "")
		var guessing sync.WaitGroup
		for i := range 12 {
			guessing.Go(func() { from(fmt.Sprintf("2001:db8::%d", i+1)).signIn("guessed", "a wrong password") })
		}
		guessing.Wait()
		if judged := s.db.SQL(t, `SELECT count(*) FROM events WHERE kind = 'session.refused' AND data->>'name' = 'guessed'`); judged != "5" {
			t.Errorf("%s guesses were judged, want 5", judged)
		}
		from("2001:db8::99").signIn("guessed", password).expect(t, http.StatusTooManyRequests, "try again in 15 minutes")
		from("192.0.2.1").signIn("guessed", password).expect(t, http.StatusSeeOther, "/")
		s.db.SQL(t, `UPDATE sign_in_attempts SET at = at - interval '15 minutes'`)
		from("2001:db8::99").signIn("guessed", password).expect(t, http.StatusSeeOther, "/")

		s.db.SQL(t, `INSERT INTO sign_in_attempts SELECT sha256(n::text::bytea), '192.0.2.2', now() FROM generate_series(1, 25) n`)
		from("192.0.2.2").signIn("guessed", password).expect(t, http.StatusTooManyRequests, "Too many")
		s.db.SQL(t, `INSERT INTO sign_in_attempts SELECT sha256('guessed'), '198.51.100.' || n, now() FROM generate_series(1, 50) n`)
		from("192.0.2.3").signIn("guessed", password).expect(t, http.StatusTooManyRequests, "Too many")
	})

	t.Run("no secret is stored", func(t *testing.T) {
		s.stranger().signIn(password, "in the wrong field").expect(t, http.StatusUnauthorized, "The name or the password is wrong")
		stored := s.db.SQL(t, `SELECT e::text FROM events e UNION ALL SELECT u::text FROM users u UNION ALL SELECT s::text FROM sessions s`)
		for _, secret := range []string{password, "engage_session_", "engage_link_"} {
			if strings.Contains(stored, secret) {
				t.Errorf("the database holds %q", secret)
			}
		}
	})

	t.Run("over TLS", func(t *testing.T) {
		secure := must(New(s.Server, Config{URL: "https://engage.example.com"}))
		a := recorded(secure, must(s.CreateLink(ctx, s.owner, engagement.LinkRequest{})).Path)
		if cookie := a.Get("Set-Cookie"); !strings.HasPrefix(cookie, "__Host-") || !strings.Contains(cookie, "; Secure") || a.Get("Strict-Transport-Security") == "" {
			t.Errorf("the headers are %v", a)
		}
	})
}

func TestOnlyAProxyMayNameTheClient(t *testing.T) {
	req := must(http.NewRequest(http.MethodGet, "/", nil))
	req.RemoteAddr = "10.0.0.5:4000"
	req.Header.Set("X-Forwarded-For", "192.0.2.1, 192.0.2.2")
	for proxy, want := range map[string]string{"10.0.0.0/24": "192.0.2.2", "10.0.1.0/24": "10.0.0.5"} {
		if got := clientAddress([]netip.Prefix{netip.MustParsePrefix(proxy)})(req); got != want {
			t.Errorf("behind %s the client is %s, want %s", proxy, got, want)
		}
	}
}

func TestLocalPath(t *testing.T) {
	for path, want := range map[string]string{
		"/runs?a=b": "/runs?a=b", "": "/", "https://example.com/": "/", "//example.com": "/", `/\example.com`: "/", "/\t/example.com": "/",
	} {
		if got := localPath(path); got != want {
			t.Errorf("localPath(%q) = %q, want %q", path, got, want)
		}
	}
}

func recorded(h http.Handler, path string) http.Header {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w.Header()
}
