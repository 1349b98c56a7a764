package api_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"engage/engagement"
	"engage/engagement/server"
	"engage/web/client"
)

func TestIdempotency(t *testing.T) {
	s := newStack(t, server.Config{})
	other := serve(t, s.db, server.Config{})
	const run = `{"argv": ["true"]}`
	submit := func(s *stack, token, name, body, key string) *http.Response {
		return s.request(t, token, "POST /engagements/"+name+"/runs", body, "Idempotency-Key", key)
	}
	checkRuns := func(t *testing.T, name string, want int) {
		t.Helper()
		if runs := must(s.owner.Runs(t.Context(), name, engagement.RunFilter{})).Items; len(runs) != want {
			t.Fatalf("there are %d runs, want %d", len(runs), want)
		}
	}

	t.Run("repeats at two servers take effect once", func(t *testing.T) {
		name := s.open(t)
		var (
			calls    sync.WaitGroup
			answers  [12]string
			replayed atomic.Int32
		)
		for i := range answers {
			calls.Go(func() {
				resp := submit([]*stack{s, other}[i%2], ownerToken, name, run, name)
				if answers[i] = resp.Status + text(resp); resp.Header.Get("Idempotent-Replayed") == "true" {
					replayed.Add(1)
				}
			})
		}
		calls.Wait()
		for _, answer := range answers {
			if answer != answers[0] || !strings.HasPrefix(answer, "202") {
				t.Fatalf("two answers are %s and %s", answers[0], answer)
			}
		}
		if int(replayed.Load()) != len(answers)-1 {
			t.Errorf("%d answers were marked as replayed", replayed.Load())
		}
		checkRuns(t, name, 1)
	})

	t.Run("a key belongs to one request and one token", func(t *testing.T) {
		name := s.open(t)
		submit(s, ownerToken, name, run, name)
		if resp := submit(s, ownerToken, name, `{"argv": ["false"]}`, name); resp.StatusCode != http.StatusBadRequest {
			t.Errorf("another request under the key got %s", resp.Status)
		}
		if resp := submit(s, s.token(t, name, engagement.Viewer).Secret, name, run, name); resp.StatusCode != http.StatusForbidden {
			t.Errorf("a viewer with the key got %s", resp.Status)
		}
		submit(s, s.token(t, name, engagement.Agent).Secret, name, run, name)
		checkRuns(t, name, 2)
	})

	t.Run("a refusal is judged afresh", func(t *testing.T) {
		name := s.open(t)
		must(s.owner.Pause(t.Context(), name, ""))
		if answer := text(submit(s, ownerToken, name, run, name)); !strings.Contains(answer, `"paused"`) {
			t.Fatal(answer)
		}
		must(s.owner.Resume(t.Context(), name, ""))
		submit(s, ownerToken, name, run, name)
		checkRuns(t, name, 1)
	})

	t.Run("a server dies", func(t *testing.T) {
		const die = `UPDATE requests SET answer = NULL, alive = now() - interval '1 minute'`
		name := s.open(t)
		submit(s, ownerToken, name, run, name)
		s.db.SQL(t, die)
		if answer := text(submit(other, ownerToken, name, run, name)); !strings.Contains(answer, "took effect") {
			t.Errorf("after the commit, a repeat got %s", answer)
		}
		checkRuns(t, name, 1)
		s.db.SQL(t, die+`, acted = false`)
		if resp := submit(other, ownerToken, name, run, name); resp.StatusCode != http.StatusAccepted {
			t.Errorf("before the commit, a repeat got %s", text(resp))
		}
	})

	t.Run("a secret is replayed and not stored", func(t *testing.T) {
		var tokens [2]engagement.Token
		for i, at := range []*stack{s, other} {
			resp := at.request(t, ownerToken, "POST /tokens", `{"role": "viewer"}`, "Idempotency-Key", "a token")
			if err := json.Unmarshal([]byte(text(resp)), &tokens[i]); err != nil || tokens[i].Secret == "" || tokens[i].Secret != tokens[0].Secret {
				t.Fatalf("the tokens are %v: %v", tokens, err)
			}
		}
		if stored := s.db.SQL(t, `SELECT encode(id || request || answer, 'escape') FROM requests`); len(stored) < 100 ||
			strings.Contains(stored, tokens[0].Secret) || strings.Contains(stored, tokens[0].ID) {
			t.Errorf("the database holds %s", stored)
		}
	})

	t.Run("the client retries a call whose answer was lost", func(t *testing.T) {
		name := s.open(t)
		forward := httputil.NewSingleHostReverseProxy(must(url.Parse(s.url)))
		var calls atomic.Int32
		lossy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if calls.Add(1) <= 2 {
				forward.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			forward.ServeHTTP(w, r)
		}))
		defer lossy.Close()
		must(must(client.New(client.Config{URL: lossy.URL, Token: ownerToken})).Submit(t.Context(), name, command("true")))
		if calls.Load() != 3 {
			t.Errorf("the client made %d calls", calls.Load())
		}
		checkRuns(t, name, 1)
	})
}
