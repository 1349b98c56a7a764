package api_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/server"
	"engage/test/lab"
	"engage/web/api"
	"engage/web/client"
)

const ownerToken = "the owner's token"

// A stack is a server on loopback, with a real Postgres and NATS. No worker is
// attached, so nothing that it admits is ever sent.
type stack struct {
	db    *lab.Cluster
	url   string
	owner *client.Client
}

func newStack(t *testing.T, config server.Config) *stack {
	t.Helper()
	s := serve(t, lab.NewCluster(t), config)
	// A worker that the server believes in, so that work is admitted and stays queued.
	must(s.owner.EnrolWorker(t.Context(), "absent"))
	s.db.SQL(t, `UPDATE workers SET last_seen = now() + '1 day',
		offer = '{"capacity": 0, "memory_mib": 65536, "toolkits": ["recon"], "uplinks": ["host"]}'`)
	return s
}

// serve starts one more server on a database.
func serve(t *testing.T, db *lab.Cluster, config server.Config) *stack {
	t.Helper()
	config.Postgres, config.OwnerToken = db.URL(), ownerToken
	config.NATS = server.NATS{Listen: "127.0.0.1:0", Dir: t.TempDir()}
	config.Log = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	srv := must(server.Open(t.Context(), config))
	t.Cleanup(srv.Close)
	web := httptest.NewServer(api.New(srv, config.Log))
	t.Cleanup(web.Close)
	s := &stack{db: db, url: web.URL}
	s.owner = s.client(ownerToken)
	return s
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s *stack) client(token string) *client.Client {
	return must(client.New(client.Config{URL: s.url, Token: token}))
}

const targets = `
targets:
  - 203.0.113.0/24
  - {host: 203.0.113.4, ports: [22], approval: true}
`

func scopeFile(name, body string) engagement.ScopeFile {
	return engagement.ScopeFile{Scope: fmt.Sprintf("name: %s\nauthorization: {reference: LAB-1}%s", name, body)}
}

func newName() string { return "e-" + strings.ToLower(rand.Text()[:10]) }

// open starts an engagement that has one gated target, and returns its name.
func (s *stack) open(t *testing.T) string {
	return must(s.owner.Start(t.Context(), scopeFile(newName(), targets))).Engagement.Name
}

func (s *stack) token(t *testing.T, name string, role engagement.Role) engagement.Token {
	return must(s.owner.CreateToken(t.Context(), engagement.TokenRequest{Engagement: name, Role: role}))
}

// request makes a call such as "GET /me". headers are names and values in turn.
func (s *stack) request(t *testing.T, token, call, body string, headers ...string) *http.Response {
	t.Helper()
	method, path, _ := strings.Cut(call, " ")
	req := must(http.NewRequestWithContext(t.Context(), method, s.url+"/v1"+path, strings.NewReader(body)))
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	if strings.HasPrefix(body, "{") {
		req.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp := must(http.DefaultClient.Do(req))
	t.Cleanup(func() { resp.Body.Close() })
	return resp
}

func text(resp *http.Response) string {
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

func refused(t *testing.T, err error, code engagement.Code, words string) {
	t.Helper()
	if engagement.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %q (%v), want a refusal %q that says %q", engagement.CodeOf(err), err, code, words)
	}
}

func errOf[T any](_ T, err error) error { return err }

func command(argv ...string) (req engagement.RunRequest) {
	req.Argv = argv
	return req
}

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting")
		}
	}
}
