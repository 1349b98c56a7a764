package api_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"engage/engagement"
	"engage/engagement/server"
)

func TestWebhooks(t *testing.T) {
	t.Parallel()
	key := []byte("twenty-four bytes of key")
	var (
		mu    sync.Mutex
		tries int
		heard []string
	)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body := must(io.ReadAll(r.Body))
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(r.Header.Get("webhook-id") + "." + r.Header.Get("webhook-timestamp") + "." + string(body)))
		if r.URL.Path != "/hook" || r.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			t.Errorf("%s got a request with %v", r.URL, r.Header)
		}
		if tries++; tries == 2 {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
			return
		}
		var news struct{ Type, Text string }
		if err := json.Unmarshal(body, &news); err != nil || strings.Contains(news.Text, "<!here>") {
			t.Errorf("the body is %s: %v", body, err)
		}
		heard = append(heard, news.Type)
	}))
	defer receiver.Close()

	s := newStack(t, server.Config{})
	ctx, name := t.Context(), s.open(t)
	must(s.owner.Pause(ctx, name, "before there was a webhook"))
	config := server.Config{Webhooks: server.Webhooks{URLs: []string{receiver.URL + "/hook"}, Secret: "whsec_" + base64.StdEncoding.EncodeToString(key)}}
	serve(t, s.db, config)
	serve(t, s.db, config)

	must(s.owner.Approve(ctx, must(s.owner.RequestApproval(ctx, name, gated)).ID, engagement.Answer{}))
	must(s.owner.AddFinding(ctx, name, engagement.FindingRequest{Title: "minor", Severity: "low"}))
	must(s.owner.AddFinding(ctx, name, engagement.FindingRequest{Title: "<!here>", Severity: "critical"}))
	must(s.owner.Stop(ctx, name, "<!here>"))
	want := []string{"approval.requested", "approval.granted", "finding.found", "engagement.stopped", "approval.revoked"}
	eventually(t, func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(heard) >= len(want)
	})
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(heard, want) || tries != len(want)+1 {
		t.Errorf("in %d tries the receiver heard %v, want %v", tries, heard, want)
	}
}
