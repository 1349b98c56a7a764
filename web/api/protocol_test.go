package api_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"engage/engagement"
	"engage/engagement/server"
)

// nextEvent returns the fields of a stream's next event, or nil at its end.
func nextEvent(lines *bufio.Scanner) (event map[string]string) {
	for lines.Scan() {
		if name, value, _ := strings.Cut(lines.Text(), ": "); name != "" {
			if event == nil {
				event = map[string]string{}
			}
			event[name] = value
		} else if event != nil {
			break
		}
	}
	return event
}

func TestProtocol(t *testing.T) {
	t.Parallel()
	s := newStack(t, server.Config{})
	ctx := t.Context()
	expect := func(t *testing.T, lines *bufio.Scanner, id, name, data string) {
		t.Helper()
		if e := nextEvent(lines); e["id"] != id || e["event"] != name || !strings.Contains(e["data"], data) {
			t.Fatalf("the next event is %v; want id %q, name %q and %s", e, id, name, data)
		}
	}

	t.Run("a log's stream resumes, and ends with its token", func(t *testing.T) {
		name := s.open(t)
		token := s.token(t, name, engagement.Viewer)
		lines := bufio.NewScanner(s.request(t, token.Secret, "GET /engagements/"+name+"/events/stream?after=1", "", "Last-Event-ID", "2").Body)
		expect(t, lines, "3", "", "token.created")
		must(s.owner.Pause(ctx, name, "two\n\nid: 9"))
		expect(t, lines, "4", "", "engagement.paused")
		if err := s.owner.RevokeToken(ctx, token.ID); err != nil {
			t.Fatal(err)
		}
		last := nextEvent(lines)
		if last["id"] == "5" {
			last = nextEvent(lines)
		}
		if last["event"] != "problem" || !strings.Contains(last["data"], "revoked") || nextEvent(lines) != nil {
			t.Errorf("the stream ended with %v", last)
		}
	})

	t.Run("a run's stream resumes, and ends with the run", func(t *testing.T) {
		id := must(s.owner.Submit(ctx, s.open(t), command("true"))).ID
		s.db.SQL(t, `INSERT INTO chunks (run, number, stream, "offset", at, data) SELECT '`+id+`', n, 'stdout', n - 1, now(), 'x' FROM generate_series(1, 3) n;
			UPDATE runs SET chunks = 3 WHERE id = '`+id+`'`)
		lines := bufio.NewScanner(s.request(t, ownerToken, "GET /runs/"+id+"/output/stream", "", "Last-Event-ID", "1").Body)
		expect(t, lines, "2", "output", `"data":"eA=="`)
		expect(t, lines, "3", "output", `"offset":2`)
		must(s.owner.Cancel(ctx, id))
		expect(t, lines, "", "end", `"cancelled"`)
		if e := nextEvent(lines); e != nil {
			t.Errorf("after the end came %v", e)
		}
	})

	t.Run("a path is decoded once, however it was escaped", func(t *testing.T) {
		must(s.owner.CreateUser(ctx, engagement.UserRequest{Name: "a+b@example.com", SignIn: engagement.ByOIDC}))
		for user, want := range map[string]int{
			"a+b@example.com": http.StatusOK, "a%2Bb%40example.com": http.StatusOK,
			"a+b%2540example.com": http.StatusNotFound, "a%2Bb%2540example.com": http.StatusNotFound,
		} {
			if resp := s.request(t, ownerToken, "PATCH /users/"+user, `{"disabled": true}`); resp.StatusCode != want {
				t.Errorf("%s got %s: %s", user, resp.Status, text(resp))
			}
		}
	})

	t.Run("the client reads revisions, reviews and the timeline", func(t *testing.T) {
		name := s.open(t)
		narrower := scopeFile(name, "\ntargets: [203.0.113.7]")
		if review := must(s.owner.ReviewScope(ctx, engagement.ReviewRequest{Scope: narrower.Scope, Engagement: name})); review.Against != 1 {
			t.Errorf("the draft's review is %+v", review)
		}
		must(s.owner.Amend(ctx, name, narrower))
		if review := must(s.owner.ReviewRevision(ctx, name, 2)); review.Against != 1 {
			t.Errorf("the revision's review is %+v", review)
		}
		if page := must(s.owner.Revisions(ctx, name, engagement.Paging{Limit: 1, Newest: true})); len(page.Items) != 1 || page.Items[0].Number != 2 {
			t.Errorf("the newest revision is %+v", page)
		}
		refused(t, errOf(s.owner.Timeline(ctx, name, engagement.TimelineRequest{Buckets: 2001})), engagement.CodeInvalid, "buckets")
	})

	t.Run("a time at an end of the calendar is refused", func(t *testing.T) {
		for at, want := range map[string]int{
			"0000-01-01T00:00:00Z": http.StatusBadRequest, "0001-01-02T00:00:00Z": http.StatusOK,
			"9999-12-31T23:59:59Z": http.StatusBadRequest, "9998-12-31T23:59:59Z": http.StatusOK,
		} {
			resp := s.request(t, ownerToken, "GET /who?address=203.0.113.7&at="+at, "")
			if answer := text(resp); resp.StatusCode != want || !json.Valid([]byte(answer)) {
				t.Errorf("%s got %s: %s", at, resp.Status, answer)
			}
		}
	})

	t.Run("a large body gets 413", func(t *testing.T) {
		resp := s.request(t, ownerToken, "POST /tokens", `{"name": "`+strings.Repeat("x", 1<<20)+`"}`)
		if answer := text(resp); resp.StatusCode != http.StatusRequestEntityTooLarge || !strings.Contains(answer, `"too_large"`) {
			t.Errorf("got %s: %s", resp.Status, answer)
		}
	})

	t.Run("a token over its limit gets 429, and can still stop", func(t *testing.T) {
		name := s.open(t)
		token := s.token(t, name, engagement.Agent).Secret
		// Requests whose bodies never come reach the limit however slow the machine is.
		var opening sync.WaitGroup
		for range 1000 {
			opening.Go(func() { s.stall(t, token) })
		}
		opening.Wait()
		var resp *http.Response
		eventually(t, func() bool {
			s.stall(t, token)
			resp = s.request(t, token, "GET /me", "")
			return resp.StatusCode == http.StatusTooManyRequests
		})
		if answer := text(resp); resp.Header.Get("Retry-After") != "1" || !strings.Contains(answer, `"rate_limited"`) {
			t.Errorf("got %v: %s", resp.Header, answer)
		}
		if resp := s.request(t, token, "POST /engagements/"+name+"/stop", ""); resp.StatusCode != http.StatusOK {
			t.Errorf("stop got %s", resp.Status)
		}
		must(s.owner.Me(ctx))
	})

	t.Run("answers may gain fields, and requests may not", func(t *testing.T) {
		var doc struct {
			OpenAPI string
			Paths   map[string]map[string]struct {
				Responses map[string]struct {
					Content map[string]struct{ Schema struct{ Type any } }
				}
			}
			Components struct {
				Schemas map[string]struct {
					AdditionalProperties any
					Properties           map[string]struct{ Enum, Examples []any }
				}
			}
		}
		if err := json.Unmarshal([]byte(text(s.request(t, "", "GET /openapi.json", ""))), &doc); err != nil || !strings.HasPrefix(doc.OpenAPI, "3.1") {
			t.Fatalf("the document has version %q: %v", doc.OpenAPI, err)
		}
		for path, operations := range doc.Paths {
			for method, op := range operations {
				for _, response := range op.Responses {
					if kind := response.Content["application/json"].Schema.Type; kind != nil && kind != "object" {
						t.Errorf("%s %s answers with %v, which has no room for a field", method, path, kind)
					}
				}
			}
		}
		for name, closed := range map[string]bool{"Run": false, "Problem": false, "BudgetAnswer": false, "Budget": true, "RunRequest": true} {
			if schema, ok := doc.Components.Schemas[name]; !ok || (schema.AdditionalProperties == false) != closed {
				t.Errorf("the schema %s is %v (present: %v)", name, schema, ok)
			}
		}
		answered, asked := doc.Components.Schemas["Platform"].Properties["isolation"], doc.Components.Schemas["TokenRequest"].Properties["role"]
		if answered.Enum != nil || answered.Examples == nil || asked.Enum == nil {
			t.Errorf("an answer's values are %+v, and a request's %+v", answered, asked)
		}
		if resp := s.request(t, ownerToken, "POST /tokens", `{"role": "agent", "budget": {"rnus": 1}}`); resp.StatusCode != http.StatusUnprocessableEntity {
			t.Errorf("a mistyped field got %s", resp.Status)
		}
	})
}

// stall opens a request, and keeps it open until the test ends.
func (s *stack) stall(t *testing.T, token string) {
	conn := must(net.Dial("tcp", strings.TrimPrefix(s.url, "http://")))
	t.Cleanup(func() { conn.Close() })
	must(fmt.Fprintf(conn, "POST /v1/links HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nContent-Length: 2\r\n\r\n", token))
}
