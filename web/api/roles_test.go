package api_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/engagement/server"
	"engage/engagement/stoplink"
	"engage/findings"
)

// A rule says who may use a route.
type rule struct {
	least engagement.Role
	// where says where the role has to hold.
	where place
}

type place int

const (
	inEngagement place = iota
	onServer
	// anywhere is for a route that shows a token only what is its own to see.
	anywhere
)

var (
	viewer       = rule{engagement.Viewer, inEngagement}
	agent        = rule{engagement.Agent, inEngagement}
	operator     = rule{engagement.Operator, inEngagement}
	admin        = rule{engagement.Admin, inEngagement}
	serverViewer = rule{engagement.Viewer, onServer}
	serverOp     = rule{engagement.Operator, onServer}
	serverAdmin  = rule{engagement.Admin, onServer}
	anyToken     = rule{engagement.Viewer, anywhere}
)

var putImage = "PUT /images?digest=sha256:" + strings.Repeat("0", 64)

// roleTable has a row for every route. Each $word stands for something of the
// engagement under test: see fixture.
var roleTable = []struct {
	call string
	rule rule
	body string
}{
	{"GET /me", anyToken, ``},
	{"GET /me/usage", anyToken, ``},
	{"POST /links", anyToken, `{}`},
	{"POST /links", viewer, `{"engagement": "$name"}`},
	{"GET /events", serverAdmin, ``},
	{"POST /tokens", serverAdmin, `{"role": "viewer"}`},
	{"POST /tokens", admin, `{"role": "admin", "engagement": "$name"}`},
	{"GET /tokens", serverAdmin, ``},
	{"GET /tokens?engagement=$name", admin, ``},
	{"DELETE /tokens/$token", admin, ``},
	{"POST /users", serverAdmin, `{"name": "$fresh@example.com", "sign_in": "oidc"}`},
	{"GET /users", serverAdmin, ``},
	{"PATCH /users/$user", serverAdmin, `{"disabled": true}`},
	{"GET /engagements/$name/members", admin, ``},
	{"POST /users/$user/roles", serverAdmin, `{"role": "viewer"}`},
	{"POST /users/$user/roles", admin, `{"role": "viewer", "engagement": "$name"}`},
	{"GET /workers", serverViewer, ``},
	{"POST /workers/$worker/enrol", serverAdmin, ``},
	{"PUT /workers/$worker/drain", serverAdmin, ``},
	{"DELETE /workers/$worker/drain", serverAdmin, ``},
	{"DELETE /workers/$worker", serverAdmin, ``},
	{"GET /images", anyToken, ``},
	{putImage, serverAdmin, ``},
	{"DELETE /images/$fresh", serverAdmin, ``},

	{"POST /engagements", serverOp, `{"scope": "{name: $fresh, authorization: {reference: LAB-1}, targets: [203.0.113.7]}"}`},
	{"GET /engagements", anyToken, ``},
	{"GET /engagements/$name", viewer, ``},
	{"POST /engagements/$name/plan", operator, ``},
	{"POST /engagements/$name/plan/restart", operator, ``},
	{"GET /engagements/$name/plan", viewer, ``},
	{"POST /engagements/$name/revisions", operator, `{"scope": "{name: $name, authorization: {reference: LAB-1}, targets: [203.0.113.7]}"}`},
	{"POST /reviews", serverOp, `{"scope": "name: $name"}`},
	{"POST /reviews", operator, `{"scope": "name: $name", "engagement": "$name"}`},
	{"GET /engagements/$name/review", viewer, ``},
	{"GET /engagements/$name/revisions", viewer, ``},
	{"GET /engagements/$name/scope", viewer, ``},
	{"GET /engagements/$name/decision?destination=203.0.113.7:80", viewer, ``},
	{"POST /engagements/$name/pause", agent, ``},
	{"POST /engagements/$name/stop", agent, ``},
	{"POST /engagements/$name/resume", operator, ``},
	{"POST /engagements/$name/close", operator, ``},
	{"POST /engagements/$name/purge", admin, ``},

	{"PUT /engagements/$name/secrets/$fresh", operator, `{"value": "c2VjcmV0IHZhbHVl"}`},
	{"GET /engagements/$name/secrets", viewer, ``},
	{"DELETE /engagements/$name/secrets/$secret", operator, ``},

	{"POST /engagements/$name/approvals", agent, `{"target": "203.0.113.4", "reason": "a test"}`},
	{"GET /approvals", anyToken, ``},
	{"GET /approvals?engagement=$name", viewer, ``},
	{"GET /approvals/$approval", viewer, ``},
	{"POST /approvals/$approval/approve", operator, ``},
	{"POST /approvals/$approval/deny", operator, ``},

	{"POST /engagements/$name/runs", agent, `{"argv": ["true"]}`},
	{"GET /engagements/$name/runs", viewer, ``},
	{"GET /runs/$run", viewer, ``},
	{"GET /runs/$run/output", viewer, ``},
	{"GET /runs/$run/output/stream", viewer, ``},
	{"GET /runs/$run/cast", viewer, ``},
	{"GET /runs/$run/artifact?name=scan.xml", viewer, ``},
	{"POST /runs/$run/input", agent, `{}`},
	{"GET /runs/$run/input", operator, ``},
	{"POST /runs/$run/leave", agent, ``},
	{"POST /runs/$run/cancel", agent, ``},

	{"POST /engagements/$name/vms", agent, `{}`},
	{"GET /engagements/$name/vms", viewer, ``},
	{"GET /vms/$vm", viewer, ``},
	{"DELETE /vms/$vm", agent, ``},
	{"POST /vms/$vm/runs", agent, `{"argv": ["true"]}`},
	{"POST /vms/$vm/shells", agent, `{"terminal": {"rows": 24, "columns": 80}}`},
	{"POST /vms/$vm/extend", agent, `{"ttl_seconds": 60}`},
	{"GET /vms/$vm/files?path=out", agent, ``},
	{"PUT /vms/$vm/files?path=out", agent, ``},
	{"GET /vms/$vm/stat?path=a", agent, ``},
	{"GET /vms/$vm/file?path=a", agent, ``},
	{"PUT /vms/$vm/file?path=a", agent, ``},
	{"POST /vms/$vm/connections?address=203.0.113.7:80", agent, ``},
	{"POST /vms/$vm/snapshots", agent, `{}`},
	{"GET /engagements/$name/snapshots", viewer, ``},
	{"GET /snapshots/$snapshot", viewer, ``},
	{"DELETE /snapshots/$snapshot", agent, ``},
	{"GET /engagements/$name/tree", viewer, ``},
	{"GET /engagements/$name/tree/drawing", viewer, ``},
	{"PATCH /nodes/$vm", agent, `{"note": "a test"}`},
	{"POST /nodes/$vm/keep", agent, ``},
	{"POST /nodes/$vm/prune", agent, ``},

	{"GET /engagements/$name/flows", viewer, ``},
	{"GET /engagements/$name/blocked", viewer, ``},
	{"GET /engagements/$name/queries", viewer, ``},
	{"GET /engagements/$name/requests", viewer, ``},
	{"GET /engagements/$name/requests/$request", viewer, ``},
	{"GET /engagements/$name/events", viewer, ``},
	{"GET /engagements/$name/events/stream", viewer, ``},
	{"GET /engagements/$name/timeline", viewer, ``},
	{"GET /engagements/$name/evidence/checkpoint", viewer, ``},
	{"GET /engagements/$name/evidence/bundle", viewer, ``},
	{"GET /evidence/key", anyToken, ``},
	{"POST /who", anyToken, `192.0.2.1 - - [11/Jan/2027:12:00:00 +0000] "GET / HTTP/1.1" 200 5`},
	{"GET /who?address=203.0.113.7&at=2027-01-11T12:00:00Z", anyToken, ``},

	{"GET /engagements/$name/hosts", viewer, ``},
	{"GET /engagements/$name/services", viewer, ``},
	{"GET /engagements/$name/findings", viewer, ``},
	{"GET /engagements/$name/findings/export", viewer, ``},
	{"POST /engagements/$name/findings", agent, `{"title": "$fresh", "severity": "low"}`},
	{"GET /findings/$finding", viewer, ``},
	{"POST /findings/$finding/triage", agent, `{"note": "a test"}`},
	{"PATCH /findings/$draft", agent, `{"title": "$fresh"}`},
	{"PATCH /findings/$finding", operator, `{"title": "$fresh"}`},
	{"POST /findings/$finding/merge", operator, `{"findings": ["$draft"]}`},
	{"POST /findings/$finding/split", operator, `{"parts": ["203.0.113.8"]}`},
	{"POST /findings/$draft/attachments?name=scan.xml", agent, report},
	{"POST /findings/$finding/attachments?name=scan.xml", operator, report},
	{"GET /attachments/$attachment/file", viewer, ``},
	{"PATCH /attachments/$attachment", operator, `{"caption": "$fresh"}`},
	{"DELETE /attachments/$attachment", operator, ``},
	{"GET /library", rule{engagement.Agent, anywhere}, ``},
	{"PUT /library", serverOp, `{"files": []}`},
	{"POST /engagements/$name/library", operator, ``},
	{"GET /engagements/$name/sources", viewer, ``},
	{"POST /engagements/$name/sources", operator, report},
	{"GET /sources/$source/file", viewer, ``},
	{"GET /engagements/$name/cleanups", viewer, ``},
	{"POST /engagements/$name/cleanups", agent, `{"target": "203.0.113.7", "change": "a file"}`},
	{"POST /cleanups/$cleanup/done", agent, `{}`},
	{"POST /engagements/$name/retests", agent, `{"runs": ["$run"]}`},
	{"PUT /findings/$finding/check", operator, `{"argv": ["$fresh"], "present": {"exit": 0}, "gone": {"exit": 1}}`},
	{"DELETE /findings/$checked/check", operator, ``},
	{"POST /engagements/$name/checks", agent, `{"findings": ["$finding"]}`},
	{"GET /engagements/$name/checks", viewer, ``},
	{"GET /checks/$retest", viewer, ``},
	{"POST /runs/$run/rerun", agent, `{}`},
	{"POST /reviews/sources", serverOp, `{"scope": "name: a\nauthorization: {reference: T-1}\ntargets: [203.0.113.7]\nuplink: absent"}`},
	{"GET /comparison?earlier=$name&later=$name", viewer, ``},
	{"GET /engagements/$name/health", viewer, ``},
	{"POST /engagements/$name/health/check", agent, ``},
	{"POST /engagements/$name/health/open", operator, `{"host": "203.0.113.7"}`},
	{"POST /engagements/$name/stop-links", operator, `{}`},
	{"GET /engagements/$name/stop-links", viewer, ``},
	{"DELETE /stop-links/$link", operator, ``},
	{"GET /engagements/$name/coverage", viewer, ``},
	{"GET /engagements/$name/report", viewer, ``},
	{"POST /engagements/$name/report", viewer, `{"template": "AAAA"}`},
	{"GET /engagements/$name/report/texts", viewer, ``},
	{"POST /engagements/$name/report/texts", operator, `{"summary": "All is well."}`},
	{"POST /engagements/$name/reports", operator, `{"since": 9}`},
	{"GET /engagements/$name/reports", viewer, ``},
	{"GET /engagements/$name/reports/$version", viewer, ``},
	{"GET /report-template", anyToken, ``},
}

// pastTheRole holds, for the routes that the fixture cannot satisfy, what they
// say to a caller whose role is enough.
var pastTheRole = map[string]string{
	putImage:                                   "not a packed image",
	"DELETE /images/$fresh":                    "is published",
	"POST /engagements/$name/revisions":        "amended since revision 1",
	"POST /engagements/$name/plan":             "has no plan",
	"POST /engagements/$name/plan/restart":     "has no plan",
	"GET /runs/$run/artifact?name=scan.xml":    "has no artifact",
	"POST /engagements/$name/report":           "no Word document",
	"POST /engagements/$name/reports":          "no issued report",
	"GET /engagements/$name/reports/$version":  "no issued report",
	"GET /engagements/$name/requests/$request": "has no request",
	"POST /runs/$run/leave":                    "is no shell",
	"POST /reviews/sources":                    "has the uplink",
	"POST /engagements/$name/health/check":     "nothing to check",
	"POST /engagements/$name/health/open":      "is not shut",
	"POST /runs/$run/input":                    "who started",
	"POST /engagements/$name/retests":          "run-",
}

const report = `<?xml version="1.0"?><nmaprun scanner="nmap"><host><status state="up"/><address addr="203.0.113.7" addrtype="ipv4"/></host></nmaprun>`

// A fixture is an engagement, and the things in it that have been asked for so far.
type fixture struct {
	*stack
	made map[string]string
}

var word = regexp.MustCompile(`\$[a-z]+`)

func (f fixture) fill(t *testing.T, text string) string {
	return word.ReplaceAllStringFunc(text, func(w string) string {
		if f.made[w] == "" || w == "$fresh" {
			f.made[w] = f.make(t, w)
		}
		return f.made[w]
	})
}

func (f fixture) make(t *testing.T, w string) string {
	ctx, name := t.Context(), f.made["$name"]
	switch w {
	case "$version", "$request":
		return "9"
	case "$fresh":
		return newName()
	case "$token":
		return f.token(t, name, engagement.Viewer).ID
	case "$user":
		return must(f.owner.CreateUser(ctx, engagement.UserRequest{Name: newName() + "@example.com", SignIn: engagement.ByOIDC})).Name
	case "$worker":
		return must(f.owner.EnrolWorker(ctx, newName())).Name
	case "$approval":
		asker := f.client(f.token(t, name, engagement.Agent).Secret)
		return must(asker.RequestApproval(ctx, name, engagement.ApprovalRequest{Target: "203.0.113.4", Reason: "a test"})).ID
	case "$run":
		return must(f.owner.Submit(ctx, name, command("true"))).ID
	case "$vm":
		return must(f.owner.CreateVMs(ctx, name, engagement.VMRequest{Shared: true}))[0].ID
	case "$snapshot":
		id := newName()
		f.db.SQL(t, `INSERT INTO snapshots (id, engagement_id, vm, state, actor, note, created, worker)
			SELECT '`+id+`', engagement_id, id, 'ready', '', '', now(), 'absent' FROM vms WHERE id = '`+f.fill(t, "$vm")+`'`)
		return id
	case "$secret":
		return must(f.owner.SetSecret(ctx, name, newName(), engagement.SecretRequest{Value: []byte("secret value")})).Key
	case "$finding", "$draft":
		return must(f.owner.AddFinding(ctx, name, engagement.FindingRequest{Title: newName(), Severity: "low", Targets: []string{"203.0.113.7", "203.0.113.8"}, Draft: w == "$draft"})).ID
	case "$checked":
		check := findings.Recheck{Argv: []string{"true"}, Present: findings.Sign{Exit: new(0)}, Gone: findings.Sign{Exit: new(1)}}
		return must(f.owner.SetCheck(ctx, f.fill(t, "$finding"), engagement.CheckRequest{Recheck: check})).ID
	case "$retest":
		return must(f.owner.StartRetest(ctx, name, engagement.CheckOrder{Findings: []string{f.fill(t, "$finding")}})).ID
	case "$attachment":
		return must(f.owner.Attach(ctx, f.fill(t, "$finding"), engagement.AttachmentRequest{Name: "notes.txt"}, strings.NewReader(newName()))).ID
	case "$source":
		return must(f.owner.Import(ctx, name, "scan.xml", strings.NewReader(report))).ID
	case "$link":
		return must(f.owner.CreateStopLink(ctx, name, stoplink.Request{})).ID
	case "$cleanup":
		return must(f.owner.AddCleanup(ctx, name, engagement.CleanupRequest{Target: "203.0.113.7", Change: "a file"})).ID
	}
	t.Fatalf("the fixture has no %s", w)
	return ""
}

func TestRoles(t *testing.T) {
	s := newStack(t, server.Config{})
	roles := []engagement.Role{engagement.Viewer, engagement.Agent, engagement.Operator, engagement.Admin}
	stranger := s.token(t, s.open(t), engagement.Admin).Secret
	revoked := s.token(t, "", engagement.Admin)
	if err := s.owner.RevokeToken(t.Context(), revoked.ID); err != nil {
		t.Fatal(err)
	}
	everywhere, here := map[engagement.Role]string{}, map[engagement.Role]string{}
	var f fixture
	open := func(t *testing.T) {
		f = fixture{s, map[string]string{"$name": s.open(t)}}
		f.fill(t, "$approval") // so that every listing has something to give away
		for _, role := range roles {
			here[role] = s.token(t, f.made["$name"], role).Secret
		}
	}
	for _, role := range roles {
		everywhere[role] = s.token(t, "", role).Secret
	}
	logs := func(t *testing.T) (sizes [2]int64) {
		for i, name := range []string{"", f.made["$name"]} {
			sizes[i] = must(s.owner.Events(t.Context(), name, engagement.EventFilter{Paging: engagement.Paging{Newest: true, Limit: 1}})).Items[0].Number
		}
		return sizes
	}

	for _, row := range roleTable {
		t.Run(strings.ReplaceAll(row.call, "/", " "), func(t *testing.T) {
			reads := strings.HasPrefix(row.call, "GET ")
			if f.stack == nil {
				open(t)
			}
			try := func(token string) (status int, answer string) {
				resp := s.request(t, token, f.fill(t, row.call), f.fill(t, row.body), "Upgrade", "engage-tunnel/1")
				if resp.Header.Get("Content-Type") == "text/event-stream" {
					resp.Body.Close()
					return resp.StatusCode, ""
				}
				return resp.StatusCode, text(resp)
			}
			type caller struct{ who, token string }
			var allowed []caller
			refusals := map[caller]int{{"no token", ""}: 401, {"a wrong token", "engage_token_X"}: 401, {"a revoked token", revoked.Secret}: 401}
			judge := func(c caller, ok bool, refusal int) {
				if ok {
					allowed = append(allowed, c)
				} else {
					refusals[c] = refusal
				}
			}
			// To a stranger, what is in an engagement does not exist.
			judge(caller{"another engagement's admin", stranger}, row.rule.where == anywhere, map[place]int{inEngagement: 404, onServer: 403}[row.rule.where])
			for _, role := range roles {
				enough := slices.Index(roles, role) >= slices.Index(roles, row.rule.least)
				judge(caller{"the engagement's " + string(role), here[role]}, enough && row.rule.where != onServer, 403)
				judge(caller{"the server's " + string(role), everywhere[role]}, enough, 403)
			}

			f.fill(t, row.call+row.body)
			before := logs(t)
			for c, want := range refusals {
				if status, answer := try(c.token); status != want || pastTheRole[row.call] != "" && want == 403 && !strings.Contains(answer, "the role") {
					t.Errorf("%s got %d, want %d: %.300s", c.who, status, want, answer)
				}
			}
			if after := logs(t); after != before {
				t.Errorf("refused calls grew the logs from %v to %v", before, after)
			}
			for _, c := range allowed {
				status, answer := try(c.token)
				switch excuse := pastTheRole[row.call]; {
				case excuse != "" && strings.Contains(answer, excuse):
				case status >= 300 && !strings.Contains(answer, "has not started yet"):
					t.Errorf("%s got %d: %.300s", c.who, status, answer)
				case c.token == stranger && strings.Contains(answer, f.made["$name"]):
					t.Errorf("%s was shown this engagement: %.300s", c.who, answer)
				}
				if !reads { // the call may have used up what it was about
					maps.DeleteFunc(f.made, func(w, _ string) bool { return w != "$name" })
				}
			}
			if !reads {
				f = fixture{}
			}
		})
	}

	t.Run("every route has a row", func(t *testing.T) {
		var doc struct{ Paths map[string]map[string]any }
		if err := json.Unmarshal([]byte(text(s.request(t, "", "GET /openapi.json", ""))), &doc); err != nil || len(doc.Paths) == 0 {
			t.Fatalf("the document has %d paths: %v", len(doc.Paths), err)
		}
		rows := map[string]bool{}
		for _, row := range roleTable {
			call, _, _ := strings.Cut(row.call, "?")
			rows[word.ReplaceAllString(call, "*")] = true
		}
		for path, operations := range doc.Paths {
			for method := range operations {
				if route := strings.ToUpper(method) + " " + strings.TrimPrefix(path, "/v1"); !rows[regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "*")] {
					t.Errorf("%s has no row in roleTable", route)
				}
			}
		}
		if resp := s.request(t, "", "GET /no/such/route", ""); resp.StatusCode != http.StatusUnauthorized {
			t.Errorf("a path that is no route got %s", resp.Status)
		}
	})
}
