package console

import (
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"

	"engage/engagement"
)

// The test goes through the router's own list, so a new route is tested too. It
// is taken to be a page that a viewer may read, or a form that they may not
// send, unless it is named here.
var (
	public = []string{"/static/:file", "/signin", engagement.LinkPath, "/signin/oidc", callbackPath}
	// ownForms change nothing, or only the sender's own session or account.
	ownForms    = []string{"/who/log", "/signout", "/account/password", "/account/second-factor", "/account/second-factor/remove", "/account/sessions/end"}
	closedPages = []string{"/new", "/workers", "/users", "/tokens", "/audit", "/engagements/:name/amend", "/engagements/:name/findings/new", "/engagements/:name/tokens",
		"/engagements/:name/roles", "/engagements/:name/library", "/engagements/:name/purge", "/engagements/:name/stop-links", "/vms/:id/terminal", "/findings/:id/edit"}
	queries = map[string]string{
		"/engagements/:name/export": "?format=csv",
		"/who":                      "?address=203.0.113.0/24&at=2027-01-11",
	}
)

// pathTo fills in a route's parameter.
func pathTo(route *echo.Route, ids map[string]string) string {
	kind := strings.Split(route.Path, "/")[1]
	path := strings.NewReplacer(":name", ids[kind], ":id", ids[kind], ":host", "203.0.113.7").Replace(route.Path) + queries[route.Path]
	if strings.HasSuffix(path, "/tree") {
		path += "?node=" + ids["nodes"]
	}
	return path
}

// everyField is a form that every action can read, so that none fails before it asks the server.
func everyField() url.Values {
	return url.Values{
		"scope": {scopeOf("ours")}, "seal": {seal(scopeOf("ours"), 1)}, "command": {"true"}, "ttl": {"1h"}, "reason": {"why not"}, "note": {"a note"},
		"title": {"a title"}, "severity": {"low"}, "target": {"203.0.113.4"}, "worker": {"absent"}, "draining": {"1"},
		"user": {"client"}, "password": {password}, "role": {"admin"}, "engagement": {"ours"}, "rows": {"24"}, "columns": {"80"},
	}
}

func TestEveryRoute(t *testing.T) {
	t.Parallel()
	s := newStack(t, Config{})
	ours, theirs := s.open(t, "ours"), s.open(t, "another-client")
	s.addUser(t, "client", engagement.Viewer, "ours")
	viewer, owner, stranger := s.stranger(), s.holder(t, ownerToken), s.stranger()
	viewer.signIn("client", password)
	crossSite, forger := *owner, *owner
	crossSite.header, forger.csrf = http.Header{"Sec-Fetch-Site": {"same-site"}}, viewer.csrf
	logged := func() string { return s.db.SQL(t, `SELECT sum(size) FROM logs`) }
	before := logged()

	for _, route := range s.routes {
		if slices.Contains(public, route.Path) {
			continue
		}
		t.Run(route.Method+route.Path, func(t *testing.T) {
			path, foreign := pathTo(route, ours), pathTo(route, theirs)
			if route.Method == http.MethodPost {
				stranger.post(path, everyField()).expect(t, http.StatusSeeOther, "/signin")
				crossSite.post(path, everyField()).expect(t, http.StatusForbidden, "another site")
				forger.post(path, everyField()).expect(t, http.StatusForbidden, "another session")
				if !slices.Contains(ownForms, route.Path) {
					viewer.post(path, everyField()).expect(t, http.StatusForbidden, "takes the role")
				}
				if foreign != path {
					viewer.post(foreign, everyField()).expect(t, http.StatusNotFound, "There is no")
				}
				return
			}
			stranger.get(path).expect(t, http.StatusSeeOther, "/signin")
			if foreign != path {
				viewer.get(foreign).expect(t, http.StatusNotFound, "There is no")
			}
			if strings.HasSuffix(path, "/artifact") { // no run here leaves one
				viewer.get(path).expect(t, http.StatusNotFound, "has no artifact")
				return
			}
			if strings.HasSuffix(path, "/request") { // nothing is sent here
				viewer.get(path).expect(t, http.StatusNotFound, "has no request")
				return
			}
			if strings.HasSuffix(path, "/reports/file") { // none has been issued
				viewer.get(path).expect(t, http.StatusNotFound, "no issued report")
				return
			}
			if path == "/account/second-factor" { // a token has none
				owner.get(path).expect(t, http.StatusForbidden, "did not sign in with a password")
				checkPage(t, viewer.get(path))
				return
			}
			checkPage(t, owner.get(path))
			seen := viewer.get(path)
			if slices.Contains(closedPages, route.Path) {
				seen.expect(t, http.StatusForbidden, "takes the role")
			} else {
				checkPage(t, seen)
			}
			for _, secret := range theirs {
				if strings.Contains(seen.body, secret) {
					t.Errorf("the viewer is shown %s", secret)
				}
			}
			if route.Path != "/account" && !strings.HasSuffix(path, "/who/log") && strings.Contains(seen.body, `method="post"`) {
				t.Error("the viewer is offered a form")
			}
		})
	}
	if after := logged(); after != before {
		t.Errorf("the logs grew from %s entries to %s, so something was changed", before, after)
	}

	t.Run("after a purge", func(t *testing.T) {
		must(s.Purge(t.Context(), s.owner, "ours", ""))
		owner.get("/engagements/ours").expect(t, http.StatusOK, "purged")
		for _, route := range s.routes {
			if route.Method == http.MethodGet && !slices.Contains(public, route.Path) {
				if a := owner.get(pathTo(route, ours)); a.status >= 500 {
					t.Errorf("%s answers %d", route.Path, a.status)
				}
			}
		}
	})
}

var clockTime = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d((?: UTC)*)`)

// checkPage checks what holds for every answer that is no refusal.
func checkPage(t *testing.T, a answer) {
	t.Helper()
	if a.status >= 300 {
		a.expect(t, http.StatusOK, "")
	}
	if !strings.HasPrefix(a.header.Get("Content-Security-Policy"), "default-src 'none'") || a.header.Get("Cache-Control") != "no-store" {
		t.Errorf("the headers are %v", a.header)
	}
	if strings.Contains(a.header.Get("Content-Security-Policy"), "sandbox") || strings.HasPrefix(a.header.Get("Content-Type"), "application/json") { // a file, and no page of the console's
		return
	}
	for _, shown := range clockTime.FindAllStringSubmatch(a.body, -1) {
		if shown[1] != " UTC" {
			t.Errorf("the page shows %q, and should name its zone once", shown[0])
		}
	}
	for _, fault := range []string{markup, "ZgotmplZ", "%!", "&lt;nil&gt;", "style=", "<script>"} {
		if i := strings.Index(a.body, fault); i >= 0 {
			t.Errorf("the page holds %s: %.200s", fault, a.body[max(0, i-100):])
		}
	}
}

func TestPauseAndStopAreOnEveryPage(t *testing.T) {
	t.Parallel()
	s := newStack(t, Config{})
	ids, owner := s.open(t, "ours"), s.stranger()
	s.addUser(t, "lead", engagement.Admin, "")
	owner.signIn("lead", password)
	notPages := []string{"changes", "draft", "screen", "request", "stream", "file", "output", "artifact", "report", "report-template", "bundle", "export"}
	for _, route := range s.routes {
		if route.Method != http.MethodGet || slices.Contains(public, route.Path) {
			continue
		}
		if slices.Contains(notPages, path.Base(route.Path)) || route.Path == "/attachments/:id" {
			continue
		}
		a := owner.get(pathTo(route, ids))
		a.expect(t, http.StatusOK, `action="/engagements/ours/pause"`)
		a.expect(t, http.StatusOK, `action="/engagements/ours/stop"`)
	}
	owner.post("/engagements/ours/pause", nil).expect(t, http.StatusOK, "ours is paused")
}

func TestBadFiltersKeepWhatWasTyped(t *testing.T) {
	t.Parallel()
	s := newStack(t, Config{})
	s.open(t, "ours")
	owner := s.holder(t, ownerToken)
	for path, words := range map[string]string{
		"/flows?address=nonsense":                "neither an address nor a prefix",
		"/flows?port=nonsense":                   "is not a whole number up to 65,535",
		"/flows?since=nonsense":                  "is not a time such as",
		"/who?address=203.0.113.7&at=nonsense":   "is not a time such as",
		"/scope?destination=nonsense":            `role="alert">`,
		"/findings?text=nonsense&severity=worst": `notice bad`,
	} {
		a := owner.get("/engagements/ours" + path)
		a.expect(t, http.StatusOK, words)
		a.expect(t, http.StatusOK, `value="nonsense"`)
	}
	noHost := owner.get("/who?address=no+host&at=2027-01-11")
	noHost.expect(t, http.StatusOK, "neither an address, a prefix nor a host name")
	noHost.expect(t, http.StatusOK, `value="no host"`)
	// No value in a query is the server's fault.
	for _, query := range []string{
		"flows?cursor=", "flows?since=", "flows?until=", "flows?run=", "findings?text=", "hosts?host=", "runs?vm=",
		"scope?revision=", "who?address=203.0.113.7&at=", "report?format=",
	} {
		for _, value := range []string{"%00%ff", "99999999999999999999", "9999-12-31"} {
			if a := owner.get("/engagements/ours/" + query + value); a.status >= 500 {
				t.Errorf("%s%s answers %d", query, value, a.status)
			}
		}
	}
}

func TestAServiceShowsItsPathsAndTechnologies(t *testing.T) {
	t.Parallel()
	s := newStack(t, Config{})
	s.open(t, "ours")
	page := s.holder(t, ownerToken).get("/engagements/ours/services")
	page.expect(t, http.StatusOK, "/shelf (200")
	page.expect(t, http.StatusOK, "PHP 8.2")
}
