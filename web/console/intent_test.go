package console

import (
	"mime"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"engage/engagement"
)

// Nothing here may do the opposite of what was meant, or do nothing in silence.

func TestAmendmentsUndoNoColleague(t *testing.T) {
	t.Parallel()
	s, ctx := newStack(t, Config{}), t.Context()
	s.open(t, "ours")
	token := must(s.CreateToken(ctx, s.owner, engagement.TokenRequest{Name: "colleague", Engagement: "ours", Role: engagement.Operator})).Secret
	colleague, owner := must(s.Authenticate(ctx, token)), s.holder(t, ownerToken)
	const amend = "/engagements/ours/amend"
	mine := scopeOf("ours") + "  - 198.51.100.7\n"

	form := url.Values{"against": {owner.get(amend).field("against")}, "scope": {mine}}
	must(s.Amend(ctx, colleague, "ours", engagement.ScopeFile{Scope: scopeOf("ours") + "exclude: [203.0.113.9]\n"}))
	review := owner.post(amend+"/review", form) // as typing does
	form.Set("seal", review.field("seal"))
	form.Set("against", review.field("against"))
	owner.post(amend, form).expect(t, http.StatusConflict, "203.0.113.9")

	// A file from the API or the command line need not say where it came from.
	must(s.Amend(ctx, colleague, "ours", engagement.ScopeFile{Scope: scopeOf("ours") + "exclude: [203.0.113.9, 203.0.113.10]\n"}))
	if _, err := s.Amend(ctx, s.owner, "ours", engagement.ScopeFile{Scope: mine}); engagement.CodeOf(err) != engagement.CodeConflict || !strings.Contains(err.Error(), "203.0.113.9") {
		t.Fatalf("a file that knows nothing of the colleague's gives %v", err)
	}
	must(s.Amend(ctx, s.owner, "ours", engagement.ScopeFile{Scope: mine, Against: 3}))
	must(s.Amend(ctx, s.owner, "ours", engagement.ScopeFile{Scope: mine + "  - 198.51.100.8\n"}))
}

func TestRightsEndWhenTheyAreTaken(t *testing.T) {
	t.Parallel()
	s, ctx := newStack(t, Config{}), t.Context()
	s.open(t, "ours")
	owner := s.holder(t, ownerToken)
	admin := func(name string) (*visitor, engagement.Actor) {
		s.addUser(t, name, engagement.Admin, "")
		v := s.stranger()
		v.signIn(name, password)
		return v, engagement.Actor{ID: must(s.User(ctx, s.owner, name)).ID, Name: name, Role: engagement.Admin}
	}
	role := func(user, role, in string) url.Values {
		return url.Values{"user": {user}, "role": {role}, "engagement": {in}}
	}
	disable := func(user string) url.Values { return url.Values{"user": {user}, "disabled": {"true"}} }
	works := func(token string) bool {
		_, err := s.Authenticate(ctx, token)
		return err == nil
	}

	t.Run("tokens and links end with their maker's role", func(t *testing.T) {
		for name, take := range map[string]func(){
			"disabled": func() { owner.post("/users/change", disable("disabled")) },
			"demoted":  func() { owner.post("/users/role", role("demoted", "operator", "*")) },
		} {
			_, a := admin(name)
			token := must(s.CreateToken(ctx, a, engagement.TokenRequest{Role: engagement.Admin})).Secret
			holder := must(s.Authenticate(ctx, token))
			child := must(s.CreateToken(ctx, holder, engagement.TokenRequest{Role: engagement.Agent, Engagement: "ours"})).Secret
			session, link, late := s.holder(t, token), must(s.CreateLink(ctx, holder, engagement.LinkRequest{})), s.stranger()
			take()
			late.get(link.Path)
			if works(token) || works(child) || session.signedIn() || late.signedIn() {
				t.Errorf("%s: token %t, its token %t, session %t, link %t", name, works(token), works(child), session.signedIn(), late.signedIn())
			}
		}
	})

	t.Run("but not where the maker is still an admin", func(t *testing.T) {
		_, a := admin("lead")
		token := must(s.CreateToken(ctx, a, engagement.TokenRequest{Role: engagement.Agent, Engagement: "ours"})).Secret
		owner.post("/users/role", role("lead", "admin", "ours"))
		if owner.post("/users/role", role("lead", "", "*")); !works(token) {
			t.Error("the token of the engagement's admin has ended")
		}
		if owner.post("/users/role", role("lead", "operator", "ours")); works(token) {
			t.Error("the token outlives the role in its engagement")
		}
	})

	t.Run("a role says what came of it", func(t *testing.T) {
		s.addUser(t, "tester", engagement.Operator, "")
		owner.post("/users/role", role("tester", "operator", "*")).expect(t, http.StatusOK, "Nothing changed")
		owner.post("/users/role", role("tester", "", "ours")).expect(t, http.StatusOK, "tester is still operator in ours, by their role on the whole server")
		owner.post("/users/role", role("tester", "admin", "ours")).expect(t, http.StatusOK, "tester is now admin in ours")
	})

	t.Run("an engagement's admin gives its roles, and learns of no other", func(t *testing.T) {
		s.open(t, "theirs")
		s.addUser(t, "stranger", engagement.Viewer, "theirs")
		s.addUser(t, "manager", engagement.Admin, "ours")
		v := s.stranger()
		v.signIn("manager", password)
		page := v.get("/engagements/ours/roles")
		if page.expect(t, http.StatusOK, "<strong>tester"); strings.Contains(page.body, "stranger") {
			t.Error("another client's user is listed")
		}
		v.post("/users/role", role("stranger", "viewer", page.field("engagement"))).expect(t, http.StatusOK, "stranger is now viewer in ours")
		page = v.get("/engagements/ours/roles")
		if page.expect(t, http.StatusOK, "<strong>stranger"); strings.Contains(page.body, "theirs") {
			t.Error("another client is named")
		}
	})

	t.Run("the last admin stays", func(t *testing.T) {
		first, _ := admin("first")
		last, _ := admin("last")
		first.post("/users/change", disable("first")).expect(t, http.StatusOK, "first")
		last.post("/users/role", role("last", "viewer", "*")).expect(t, http.StatusConflict, "no admin")
		last.post("/users/change", disable("last")).expect(t, http.StatusConflict, "no admin")
		if !last.signedIn() {
			t.Error("the refusal has signed the admin out")
		}
		owner.post("/users/change", disable("last")).expect(t, http.StatusOK, "last") // who can undo it
	})

	t.Run("names as people have them", func(t *testing.T) {
		add := func(name string) answer {
			return owner.post("/users", url.Values{"user": {name}, "password": {password}, "role": {"viewer"}, "engagement": {"ours"}})
		}
		for _, name := range []string{"O'Brien", "D’Arcy", "राहुल"} {
			add(name).expect(t, http.StatusOK, "can sign in")
		}
		for _, name := range []string{"worker:a", "a (token)", "a\u202eb", "owner\ufe0f", "owner\u034f"} {
			add(name).expect(t, http.StatusBadRequest, "cannot name a user")
		}
	})

	t.Run("what no longer works looks so", func(t *testing.T) {
		s.db.SQL(t, `UPDATE tokens SET expires = now()`)
		owner.get("/tokens").expect(t, http.StatusOK, ">expired<")
		if strings.Contains(owner.get("/users").body, "locked out") {
			t.Error("somebody is locked out before any failure")
		}
		for range 5 {
			s.stranger().signIn("tester", "a wrong password")
		}
		owner.get("/users").expect(t, http.StatusOK, "locked out")
		owner.post("/users/change", url.Values{"user": {"tester"}, "disabled": {"false"}})
		if strings.Contains(owner.get("/users").body, "locked out") {
			t.Error("the lock cannot be lifted")
		}
	})
}

func TestOrdersDoWhatTheySay(t *testing.T) {
	t.Parallel()
	s, ctx := newStack(t, Config{}), t.Context()
	ids, owner := s.open(t, "ours"), s.holder(t, ownerToken)
	const ours = "/engagements/ours"

	t.Run("a run that waits says why", func(t *testing.T) {
		owner.get("/runs/"+ids["runs"]).expect(t, http.StatusOK, "waits for")
		owner.post(ours+"/pause", nil)
		owner.get(ours+"/runs").expect(t, http.StatusOK, "held by the pause")
		owner.post(ours+"/resume", nil)
	})

	t.Run("there is no plan to run", func(t *testing.T) {
		owner.post(ours+"/plan", nil).expect(t, http.StatusConflict, "has no plan")
	})

	t.Run("a pruned branch cannot be kept", func(t *testing.T) {
		vm := must(s.CreateVMs(ctx, s.owner, "ours", engagement.VMRequest{}))[0].ID
		owner.get(ours+"/tree?node="+vm).expect(t, http.StatusOK, "keep-button")
		must(s.Prune(ctx, s.owner, vm))
		if strings.Contains(owner.get(ours+"/tree?node="+vm).body, "keep-button") {
			t.Error("Keep is offered")
		}
		owner.post("/nodes/"+vm+"/keep", nil).expect(t, http.StatusConflict, "dead end")
	})

	t.Run("an extension is no shorter", func(t *testing.T) {
		s.db.SQL(t, `UPDATE vms SET state = 'running', worker = 'absent', started = now(), expires = now() + '7 hours' WHERE id = '`+ids["vms"]+`'`)
		owner.get(ours+"/vms").expect(t, http.StatusOK, `name="ttl" value="8h"`)
		owner.post("/vms/"+ids["vms"]+"/extend", url.Values{"ttl": {"1h"}}).expect(t, http.StatusConflict, "sooner")
	})

	t.Run("an alert can be pasted", func(t *testing.T) {
		for _, at := range []string{"31/Dec/2026:06:34:41 +0000", "[31/Dec/2026:07:34:41 +0100]", "1798698881", "2026-12-31 06:34:41"} {
			query := url.Values{"at": {at}, "address": {"203.0.113.7:443"}, "within": {"1m 30s"}}
			owner.get("/who?"+query.Encode()).expect(t, http.StatusOK, "Searched from 2026-12-31 06:33:11")
		}
		owner.get("/who?at=now&address=203.0.113.7:443&port=80").expect(t, http.StatusOK, "two ports")
	})

	t.Run("a search finds an ID", func(t *testing.T) {
		owner.get(ours+"/findings?text="+ids["findings"]).expect(t, http.StatusOK, "/findings/"+ids["findings"])
		found := owner.get(ours + "/audit?text=" + strings.ToUpper(ids["runs"]))
		if found.expect(t, http.StatusOK, "run.queued"); strings.Contains(found.body, "token.created") {
			t.Error("the log is not narrowed")
		}
		owner.get(ours+"/audit?text=nothing+has+this").expect(t, http.StatusOK, "Nothing matches")
	})

	t.Run("each export has a name of its own", func(t *testing.T) {
		name := func(format string) string {
			_, params, _ := mime.ParseMediaType(owner.get(ours + "/export?format=" + format).header.Get("Content-Disposition"))
			return params["filename"]
		}
		if a, b := name("json"), name("defectdojo"); a != "ours-findings.json" || b != "ours-findings-defectdojo.json" {
			t.Errorf("they are %q and %q", a, b)
		}
	})
}
