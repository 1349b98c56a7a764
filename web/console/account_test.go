package console

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"engage/engagement"
)

// An authenticator is a user's telephone.
type authenticator struct {
	user, key string
}

func (a authenticator) code(ahead time.Duration) string {
	return must(totp.GenerateCode(a.key, time.Now().Add(ahead)))
}

func (a authenticator) signIn(v *visitor, code string) answer {
	reply := v.post("/signin", url.Values{"user": {a.user}, "password": {password}, "code": {code}})
	v.csrf = v.get("/account").field("csrf")
	return reply
}

func TestSecondFactor(t *testing.T) {
	t.Parallel()
	s := newStack(t, Config{})
	s.open(t, "ours")
	ctx, admin := t.Context(), s.holder(t, ownerToken)
	const wrong = "or else the code"
	// next is a code that is newer than the one with which the factor was set up.
	const next = 30 * time.Second
	enrol := func(t *testing.T, name string) (*visitor, authenticator) {
		s.db.SQL(t, `DELETE FROM sign_in_attempts`)
		s.addUser(t, name, engagement.Admin, "")
		v := s.stranger()
		v.signIn(name, password)
		phone := authenticator{name, v.get("/account/second-factor").field("key")}
		v.post("/account/second-factor", url.Values{"key": {phone.key}, "code": {phone.code(0)}, "current": {password}}).expect(t, http.StatusOK, "now takes a code")
		v.csrf = v.get("/account").field("csrf")
		return v, phone
	}

	t.Run("setting it up takes the password and a code, and ends other sessions", func(t *testing.T) {
		s.addUser(t, "careful", engagement.Viewer, "ours")
		v, other := s.stranger(), s.stranger()
		v.signIn("careful", password)
		other.signIn("careful", password)
		page := v.get("/account/second-factor")
		page.expect(t, http.StatusOK, "h1v1h-1z")
		phone := authenticator{"careful", page.field("key")}
		send := func(key, code, current string) answer {
			return v.post("/account/second-factor", url.Values{"key": {key}, "code": {code}, "current": {current}})
		}
		send(phone.key, phone.code(time.Hour), password).expect(t, http.StatusBadRequest, "not the code of this key")
		send(phone.key, phone.code(0), "a wrong password").expect(t, http.StatusBadRequest, "current password is wrong")
		send("AAAA", authenticator{key: "AAAA"}.code(0), password).expect(t, http.StatusBadRequest, "no key of this server")
		first := phone.code(0)
		send(phone.key, first, password).expect(t, http.StatusOK, "now takes a code")
		if !v.signedIn() || other.signedIn() {
			t.Error("the wrong sessions have ended")
		}
		phone.signIn(other, first).expect(t, http.StatusUnauthorized, wrong)
		stored := s.db.SQL(t, `SELECT encode(code_key, 'escape') || (SELECT string_agg(e::text, '') FROM events e) FROM users WHERE name = 'careful'`)
		if strings.Contains(stored, phone.key) || !strings.Contains(stored, "second_factor_added") {
			t.Errorf("the database holds %s", stored)
		}
	})

	t.Run("a code works once, however many send it", func(t *testing.T) {
		_, phone := enrol(t, "once")
		phone.signIn(s.stranger(), "").expect(t, http.StatusUnauthorized, wrong)
		code := phone.code(next)
		var admitted atomic.Int32
		var senders sync.WaitGroup
		for range 3 {
			senders.Go(func() {
				if phone.signIn(s.stranger(), code[:3]+" "+code[3:]).status == http.StatusSeeOther {
					admitted.Add(1)
				}
			})
		}
		if senders.Wait(); admitted.Load() != 1 {
			t.Errorf("one code opened %d sessions", admitted.Load())
		}
	})

	t.Run("a session and the password are no way round it", func(t *testing.T) {
		v, phone := enrol(t, "robbed")
		form := url.Values{"current": {password}, "password": {"another long password"}, "again": {"another long password"}}
		v.post("/account/password", form).expect(t, http.StatusBadRequest, "or the code is wrong")
		v.post("/account/second-factor/remove", form).expect(t, http.StatusBadRequest, "or the code is wrong")
		theirs := authenticator{key: v.get("/account/second-factor").field("key")}
		v.post("/account/second-factor", url.Values{"key": {theirs.key}, "code": {theirs.code(0)}, "current": {password}}).expect(t, http.StatusConflict, "has a second factor")
		user := must(s.User(ctx, s.owner, "robbed"))
		if _, err := s.CreateLink(ctx, engagement.Actor{ID: user.ID, Role: engagement.Admin}, engagement.LinkRequest{}); engagement.CodeOf(err) != engagement.CodeForbidden {
			t.Errorf("asking for a link as an account: %v", err)
		}
		for _, cookie := range v.client.Jar.Cookies(must(url.Parse(s.url))) {
			if _, err := s.Authenticate(ctx, cookie.Value); err == nil {
				t.Error("a session serves as the API's token")
			}
		}
		form.Set("code", phone.code(next))
		v.post("/account/second-factor/remove", form).expect(t, http.StatusOK, "password alone")
		phone.signIn(s.stranger(), "").expect(t, http.StatusSeeOther, "/")
	})

	t.Run("guesses lock it until an admin unlocks it", func(t *testing.T) {
		_, phone := enrol(t, "guessed")
		s.db.SQL(t, `UPDATE users SET wrong_codes = 19 WHERE name = 'guessed'`)
		phone.signIn(s.stranger(), phone.code(time.Hour)).expect(t, http.StatusUnauthorized, wrong)
		phone.signIn(s.stranger(), phone.code(next)).expect(t, http.StatusUnauthorized, wrong)
		admin.get("/users").expect(t, http.StatusOK, "locked out")
		admin.get("/audit").expect(t, http.StatusOK, "wrong: code")
		admin.post("/users/change", url.Values{"user": {"guessed"}, "disabled": {"false"}}).expect(t, http.StatusOK, "is changed")
		phone.signIn(s.stranger(), phone.code(next)).expect(t, http.StatusSeeOther, "/")
	})

	t.Run("an admin removes a lost one, and a new password does not", func(t *testing.T) {
		v, phone := enrol(t, "forgetful")
		admin.post("/users/change", url.Values{"user": {"forgetful"}, "password": {password}}).expect(t, http.StatusOK, "is changed")
		phone.signIn(v, "").expect(t, http.StatusUnauthorized, wrong)
		remove := url.Values{"user": {"forgetful"}, "remove_second_factor": {"1"}}
		admin.post("/users/change", remove).expect(t, http.StatusOK, "is changed")
		admin.post("/users/change", remove).expect(t, http.StatusConflict, "has no second factor")
		phone.signIn(v, "").expect(t, http.StatusSeeOther, "/")
	})
}

func TestOwnSessionsAndTokens(t *testing.T) {
	t.Parallel()
	s := newStack(t, Config{})
	ids := s.open(t, "ours")
	s.addUser(t, "lead", engagement.Admin, "ours")
	desk, laptop, owner := s.stranger(), s.stranger(), s.holder(t, ownerToken)
	desk.signIn("lead", password)
	laptop.signIn("lead", password)
	desk.post("/tokens", url.Values{"holder": {"nightly"}, "role": {"agent"}, "engagement": {"ours"}}).expect(t, http.StatusOK, "shown only now")

	page := desk.get("/account")
	page.expect(t, http.StatusOK, "nightly")
	page.expect(t, http.StatusOK, "127.0.0.1")
	if n := len(regexp.MustCompile(`<tr id="ses-`).FindAllString(page.body, -1)); n != 2 || strings.Contains(page.body, ids["tokens"]) {
		t.Errorf("the page lists %d sessions, or the owner's token", n)
	}
	end := url.Values{"session": {page.field("session")}}
	owner.post("/account/sessions/end", end).expect(t, http.StatusNotFound, "You have no session")
	desk.post("/account/sessions/end", end).expect(t, http.StatusOK, "has ended")
	if !desk.signedIn() || laptop.signedIn() {
		t.Error("the wrong session has ended")
	}
}
