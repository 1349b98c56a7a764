package console

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"

	"engage/engagement"
	"engage/engagement/server"
	"engage/engagement/stoplink"
	"engage/test/lab"
)

const (
	ownerToken = "the owner's token"
	password   = "correct horse battery"
	markup     = `<b id="planted">`
)

// A stack is a console on loopback, with a real Postgres and NATS. No worker
// is attached, so nothing that it admits is ever sent.
type stack struct {
	*server.Server
	db     *lab.Cluster
	url    string
	routes []*echo.Route
	owner  engagement.Actor
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newStack(t testing.TB, config Config) *stack {
	t.Helper()
	config.Log = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	s := &stack{db: lab.NewCluster(t)}
	s.Server = must(server.Open(t.Context(), server.Config{
		Postgres: s.db.URL(), OwnerToken: ownerToken, NATS: server.NATS{Listen: "127.0.0.1:0", Dir: t.TempDir()}, Log: config.Log,
	}))
	t.Cleanup(s.Close)
	s.owner = must(s.Authenticate(t.Context(), ownerToken))
	web := httptest.NewUnstartedServer(nil)
	s.url = "http://" + web.Listener.Addr().String()
	config.URL = s.url
	web.Config.Handler = must(New(s.Server, config))
	s.routes = web.Config.Handler.(*echo.Echo).Routes()
	web.Start()
	t.Cleanup(web.Close)
	return s
}

func scopeOf(name string) string {
	return "name: " + name + "\nauthorization: {reference: LAB-1}\ntargets:\n  - 203.0.113.0/24\n  - {host: 203.0.113.4, approval: true}\n"
}

// open starts an engagement with one of everything, each with markup in its
// texts. It returns their IDs by the path below which they are found.
func (s *stack) open(t testing.TB, name string) map[string]string {
	ctx, a := t.Context(), s.owner
	// A worker that the server believes in, so that work is admitted and stays queued.
	must(s.EnrolWorker(ctx, a, "absent"))
	s.db.SQL(t, `UPDATE workers SET last_seen = now() + '1 day', offer = '{"capacity": 0, "memory_mib": 65536, "toolkits": ["recon"], "uplinks": ["host"]}'`)
	must(s.Start(ctx, a, engagement.ScopeFile{Scope: scopeOf(name) + "objective: " + markup, Reason: markup}))
	vm := must(s.CreateVMs(ctx, a, name, engagement.VMRequest{Labels: map[string]string{"note": markup}}))[0]
	report := fmt.Sprintf(`{"template-id": "t", "info": {"name": %q, "severity": "high", "description": %[1]q}, "host": "203.0.113.7", "ip": "203.0.113.7"}`, markup)
	source := must(s.Import(ctx, a, name, markup, strings.NewReader(report)))
	web := fmt.Sprintf(`{"url": "http://203.0.113.7/shelf", "failed": false, "status_code": 200, "title": %q, "tech": [%[1]q, "PHP:8.2"]}`, markup)
	must(s.Import(ctx, a, name, "httpx", strings.NewReader(web)))
	finding := must(s.Findings(ctx, a, name, engagement.FindingFilter{})).Items[0].ID
	return map[string]string{
		"attachments": must(s.Attach(ctx, a, finding, engagement.AttachmentRequest{Name: markup, Caption: markup}, bytes.NewReader(picture()))).ID,
		"engagements": name, "vms": vm.ID, "nodes": vm.ID, "sources": source.ID,
		"runs":       must(s.Exec(ctx, a, vm.ID, engagement.ExecRequest{Command: engagement.Command{Argv: []string{"echo", markup}}, Reason: markup})).ID,
		"stop-links": must(s.CreateStopLink(ctx, a, name, stoplink.Request{})).ID,
		"findings":   finding,
		"retests":    must(s.StartRetest(ctx, a, name, engagement.CheckOrder{})).ID,
		"approvals":  must(s.RequestApproval(ctx, a, name, engagement.ApprovalRequest{Target: "203.0.113.4", Reason: markup})).ID,
		"cleanups":   must(s.AddCleanup(ctx, a, name, engagement.CleanupRequest{Target: "203.0.113.7", Change: markup})).ID,
		"tokens":     must(s.CreateToken(ctx, a, engagement.TokenRequest{Engagement: name, Role: engagement.Agent})).ID,
	}
}

func (s *stack) addUser(t testing.TB, name string, role engagement.Role, in string) {
	must(s.CreateUser(t.Context(), s.owner, engagement.UserRequest{Name: name, Password: password, RoleChange: engagement.RoleChange{Role: role, Engagement: in}}))
}

// A visitor is a browser without scripts, that follows no redirect.
type visitor struct {
	client *http.Client
	url    string
	csrf   string
	header http.Header
}

// An answer is a response that has been read.
type answer struct {
	status int
	header http.Header
	body   string
}

func (s *stack) stranger() *visitor {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &visitor{client: &http.Client{Jar: must(cookiejar.New(nil)), CheckRedirect: stay}, url: s.url, header: http.Header{}}
}

// holder returns a visitor who has followed a link that a token asked for.
func (s *stack) holder(t testing.TB, token string) *visitor {
	v := s.stranger()
	v.get(must(s.CreateLink(t.Context(), must(s.Authenticate(t.Context(), token)), engagement.LinkRequest{})).Path)
	v.csrf = v.get("/account").field("csrf")
	return v
}

func (v *visitor) signIn(name, password string) answer {
	a := v.post("/signin", url.Values{"user": {name}, "password": {password}})
	v.csrf = v.get("/account").field("csrf")
	return a
}

func (v *visitor) signedIn() bool { return v.get("/account").status == http.StatusOK }

func (v *visitor) send(method, path, contentType string, body io.Reader) answer {
	req := must(http.NewRequest(method, v.url+path, body))
	req.Header = v.header.Clone()
	req.Header.Set("Content-Type", contentType)
	resp := must(v.client.Do(req))
	defer resp.Body.Close()
	if resp.Header.Get("Content-Type") == "text/event-stream" { // which need not end
		return answer{status: resp.StatusCode, header: resp.Header}
	}
	return answer{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

func (v *visitor) get(path string) answer { return v.send(http.MethodGet, path, "", nil) }

func (v *visitor) post(path string, form url.Values) answer {
	return v.send(http.MethodPost, path, echo.MIMEApplicationForm, strings.NewReader(form.Encode()+"&csrf="+v.csrf))
}

// sent is a file in a form.
type sent struct {
	field, name string
	data        []byte
}

func (v *visitor) postFiles(path string, fields url.Values, files ...sent) answer {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	must(0, form.WriteField("csrf", v.csrf))
	for key, values := range fields {
		for _, value := range values {
			must(0, form.WriteField(key, value))
		}
	}
	for _, f := range files {
		must(must(form.CreateFormFile(f.field, f.name)).Write(f.data))
	}
	must(0, form.Close())
	return v.send(http.MethodPost, path, form.FormDataContentType(), &body)
}

// field returns the value of one of a page's fields, or "".
func (a answer) field(name string) string {
	if match := regexp.MustCompile(`name="` + name + `" value="([^"]*)"`).FindStringSubmatch(a.body); match != nil {
		return match[1]
	}
	return ""
}

func (a answer) expect(t testing.TB, status int, words string) {
	t.Helper()
	if a.status != status || !strings.Contains(a.body+a.header.Get("Location"), words) {
		_, main, _ := strings.Cut(a.body, "<main")
		t.Errorf("got %d %s, want %d with %q:\n%.1500s", a.status, a.header.Get("Location"), status, words, main)
	}
}
