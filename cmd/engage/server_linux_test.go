package main

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"math/big"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/test/lab"
	"engage/web/client"
)

// A testServer is `engage server` in this process, on loopback and with no worker.
type testServer struct {
	db              *lab.Cluster
	home, api, nats string
}

func newTestServer(t *testing.T) *testServer {
	s := &testServer{db: lab.NewCluster(t), home: t.TempDir()}
	t.Setenv("ENGAGE_HOME", s.home)
	for _, address := range []*string{&s.api, &s.nats} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		succeed(t, err)
		defer l.Close()
		*address = l.Addr().String()
	}
	return s
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// execute runs a command, and returns all that it printed.
func execute(ctx context.Context, cmd *cobra.Command, args ...string) (string, error) {
	var out bytes.Buffer
	cmd.SilenceUsage = true
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	err := cmd.ExecuteContext(ctx)
	return out.String(), err
}

// start returns once the server answers, or has failed.
func (s *testServer) start(t *testing.T, flags ...string) (stop func(), err error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	ended := make(chan struct{})
	var failure error
	go func() {
		defer close(ended)
		_, failure = execute(ctx, serverCommand(), append(flags, "--postgres", s.db.URL(), "--listen", s.api, "--nats-listen", s.nats)...)
	}()
	stop = func() { cancel(); <-ended }
	t.Cleanup(stop)
	for {
		select {
		case <-ended:
			return stop, failure
		case <-time.After(20 * time.Millisecond):
		}
		if resp, err := http.Get("http://" + s.api + "/readyz"); err == nil { // over TLS too, with a complaint
			return stop, resp.Body.Close()
		}
	}
}

func (s *testServer) file(name string) string { return filepath.Join(s.home, "server", name) }

func (s *testServer) ownerToken(t *testing.T) string {
	token, err := readKey(s.file("owner-token"))
	succeed(t, err)
	return token
}

func (s *testServer) client(t *testing.T, token string) *client.Client {
	c, err := client.New(client.Config{URL: "http://" + s.api, Token: token})
	succeed(t, err)
	return c
}

func (s *testServer) startEngagement(t *testing.T) *client.Client {
	c := s.client(t, s.ownerToken(t))
	_, err := c.Start(t.Context(), engagement.ScopeFile{Scope: "name: acme\nauthorization: {reference: LAB-1}\ntargets: [203.0.113.0/24]\n"})
	succeed(t, err)
	return c
}

func TestVerifyWantsAKnownSigner(t *testing.T) {
	s := newTestServer(t)
	_, err := s.start(t)
	succeed(t, err)
	c := s.startEngagement(t)
	body, err := c.Bundle(t.Context(), "acme")
	succeed(t, err)
	defer body.Close()
	bundle := filepath.Join(t.TempDir(), "acme.evidence.gz")
	_, err = save(bundle, body)
	succeed(t, err)
	key, err := c.EvidenceKey(t.Context())
	succeed(t, err)

	if out, err := execute(t.Context(), verifyCommand(), bundle); err != nil || !strings.Contains(out, "this machine's") {
		t.Errorf("on the machine that signed it: %v\n%s", err, out)
	}
	t.Setenv("ENGAGE_HOME", t.TempDir())
	for _, flags := range [][]string{nil, {"--json"}} {
		out, err := execute(t.Context(), verifyCommand(), append(flags, bundle)...)
		if exit, _ := errors.AsType[exitError](err); exit.status != 3 || !strings.Contains(out, key.Fingerprint) {
			t.Errorf("elsewhere, with %q: %v\n%s", flags, err, out)
		}
	}
	if out, err := execute(t.Context(), verifyCommand(), bundle, "--key", key.Fingerprint); err != nil {
		t.Errorf("elsewhere, with the key: %v\n%s", err, out)
	}
}

func TestMCPOverHTTP(t *testing.T) {
	s := newTestServer(t)
	_, err := s.start(t, "--url", "https://203.0.113.50")
	succeed(t, err)
	s.startEngagement(t)
	post := func(host, origin, message string) (int, string) {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+s.api+"/mcp", strings.NewReader(`{"jsonrpc": "2.0", "id": 1, `+message+`}`))
		succeed(t, err)
		req.Host = host
		req.Header = http.Header{"Authorization": {"Bearer " + s.ownerToken(t)}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		if origin != "" {
			req.Header.Set("Origin", origin)
		}
		resp, err := http.DefaultClient.Do(req)
		succeed(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		succeed(t, err)
		return resp.StatusCode, string(body)
	}
	const list = `"method": "tools/list"`
	for _, c := range []struct {
		host, origin string
		want         int
	}{
		{s.api, "", http.StatusOK},
		{s.api, "http://" + s.api, http.StatusOK},
		{s.api, "https://203.0.113.50", http.StatusOK},
		{s.api, "https://other.example.com", http.StatusForbidden},
		{s.api, "http://127.0.0.1:1", http.StatusForbidden},
		{s.api, "null", http.StatusForbidden},
		{"rebound.example.com", "http://rebound.example.com", http.StatusForbidden},
	} {
		if status, body := post(c.host, c.origin, list); status != c.want {
			t.Errorf("from %q to %s: got %d, want %d: %.200s", c.origin, c.host, status, c.want, body)
		}
	}

	_, tools := post(s.api, "", list)
	if lists := regexp.MustCompile(`"type": *\[.*?\]`).FindAllString(tools, -1); len(lists) > 0 || !strings.Contains(tools, `"type":"array"`) {
		t.Errorf("Gemini refuses a type that is a list: %s", lists)
	}
	_, body := post(s.api, "", `"method": "tools/call", "params": {"name": "list_findings", "arguments": {"severity": null}}`)
	var answer struct{ Result *struct{ IsError bool } }
	if err := json.Unmarshal([]byte(body), &answer); err != nil || answer.Result == nil || answer.Result.IsError {
		t.Errorf("null no longer stands for an empty list: %s", body)
	}
}

// newCertificate returns a self-signed certificate for 127.0.0.1, and its key.
func newCertificate(t *testing.T, serial int64) (certificate, key []byte) {
	public, private, err := ed25519.GenerateKey(nil)
	succeed(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err = x509.CreateCertificate(rand.Reader, template, template, public, private)
	succeed(t, err)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	succeed(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

func TestCertificates(t *testing.T) {
	s, dir, roots := newTestServer(t), t.TempDir(), x509.NewCertPool()
	put := func(name string, data []byte) string {
		roots.AppendCertsFromPEM(data)
		succeed(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	wantSerial := func(when string, want int64) {
		t.Helper()
		for _, address := range []string{s.api, s.nats} {
			conn, err := net.Dial("tcp", address)
			succeed(t, err)
			defer conn.Close()
			if address == s.nats { // which speaks first
				_, err = conn.Read(make([]byte, 64<<10))
				succeed(t, err)
			}
			secure := tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"})
			succeed(t, secure.HandshakeContext(t.Context()))
			if got := secure.ConnectionState().PeerCertificates[0].SerialNumber.Int64(); got != want {
				t.Errorf("%s, %s shows certificate %d, want %d", when, address, got, want)
			}
		}
	}
	certificate, key := newCertificate(t, 1)
	stop, err := s.start(t, "--tls-cert", put("tls-cert", certificate), "--tls-key", put("tls-key", key))
	succeed(t, err)
	wantSerial("at first", 1)
	certificate, key = newCertificate(t, 2)
	put("tls-cert", certificate)
	wantSerial("half way through a renewal", 1)
	put("tls-key", key)
	wantSerial("after it", 2)
	stop()

	t.Setenv("CREDENTIALS_DIRECTORY", dir)
	stop, err = s.start(t)
	succeed(t, err)
	wantSerial("with systemd's credentials", 2)
	stop()

	put("tls-cert", []byte("\n")) // the unit's stand-ins for files that are not there
	put("tls-key", []byte("\n"))
	_, err = s.start(t)
	succeed(t, err)
	_, err = s.client(t, s.ownerToken(t)).Me(t.Context())
	succeed(t, err)
}

func TestTheOwnersTokenExpires(t *testing.T) {
	s := newTestServer(t)
	stop, err := s.start(t)
	succeed(t, err)
	const day = 24 * time.Hour
	for _, c := range []struct {
		age            time.Duration
		renewed, valid bool
	}{{14 * day, false, true}, {16 * day, true, true}, {31 * day, true, false}} {
		stop()
		old := s.ownerToken(t)
		succeed(t, os.Chtimes(s.file("owner-token"), time.Time{}, time.Now().Add(-c.age)))
		stop, err = s.start(t)
		succeed(t, err)
		if _, err := s.client(t, old).Me(t.Context()); (err == nil) != c.valid || (s.ownerToken(t) != old) != c.renewed {
			t.Errorf("%+v: the old token gives %v, and the file has another: %v", c, err, s.ownerToken(t) != old)
		}
		_, err = s.client(t, s.ownerToken(t)).Me(t.Context())
		succeed(t, err)
	}
}

func TestALostSigningKeyIsNotMadeAnew(t *testing.T) {
	s := newTestServer(t)
	stop, err := s.start(t)
	succeed(t, err)
	s.startEngagement(t)
	stop()
	path := s.file("evidence-key")
	if _, err := execute(t.Context(), evidenceCommand(), "new-key", path); err == nil {
		t.Error("new-key replaced a key")
	}
	succeed(t, os.Remove(path))
	stop, err = s.start(t)
	if stop(); err == nil || !strings.Contains(err.Error(), "engage evidence new-key "+path) {
		t.Fatalf("without its key the server gives %v", err)
	}
	_, err = execute(t.Context(), evidenceCommand(), "new-key", path)
	succeed(t, err)
	_, err = s.start(t)
	succeed(t, err)
}

func TestALostSecretKeyIsNotMadeAnew(t *testing.T) {
	s := newTestServer(t)
	stop, err := s.start(t)
	succeed(t, err)
	stop()
	path := s.file("secret-key")
	succeed(t, os.Rename(path, path+".kept"))
	stop, err = s.start(t)
	if stop(); err == nil || !strings.Contains(err.Error(), path+" is missing") {
		t.Fatalf("without its key the server gives %v", err)
	}
	succeed(t, os.Rename(path+".kept", path))
	_, err = s.start(t)
	succeed(t, err)
}

func TestReportsAndExportsMaskCredentials(t *testing.T) {
	const credential = "s3ss10nvalue"
	s, ctx := newTestServer(t), t.Context()
	_, err := s.start(t)
	succeed(t, err)
	c := s.startEngagement(t)
	f, err := c.AddFinding(ctx, "acme", engagement.FindingRequest{
		Title: "Open panel", Severity: "high", Target: "http://203.0.113.7/?token=" + credential, Evidence: "GET / HTTP/1.1\nCookie: id=" + credential,
	})
	succeed(t, err)
	_, err = c.Triage(ctx, f.ID, engagement.Triage{Note: "password: " + credential})
	succeed(t, err)
	_, err = c.AddCleanup(ctx, "acme", engagement.CleanupRequest{Target: "203.0.113.7", Change: "made an account, password=" + credential})
	succeed(t, err)
	agent, err := c.CreateToken(ctx, engagement.TokenRequest{Role: engagement.Agent})
	succeed(t, err)

	t.Setenv("ENGAGE_SERVER", "http://"+s.api)
	commands := [][]string{{"report", "acme", "--format=html"}, {"report", "acme", "--format=markdown"}}
	for _, format := range []string{"json", "csv", "sarif", "defectdojo"} {
		commands = append(commands, []string{"findings", "export", "acme", "--format=" + format})
	}
	for _, args := range commands {
		t.Setenv("ENGAGE_TOKEN", agent.Secret)
		if out, err := execute(ctx, rootCommand(), args...); err != nil || strings.Contains(out, credential) || !strings.Contains(out, "Cookie: id=[masked]") {
			t.Errorf("%q: %v\n%s", args, err, out)
		}
		args = append(args, "--unmasked")
		if out, err := execute(ctx, rootCommand(), args...); engagement.CodeOf(err) != engagement.CodeForbidden || strings.Contains(out, credential) {
			t.Errorf("%q gives an agent %v", args, err)
		}
		t.Setenv("ENGAGE_TOKEN", s.ownerToken(t))
		if out, err := execute(ctx, rootCommand(), args...); err != nil || !strings.Contains(out, "Cookie: id="+credential) {
			t.Errorf("%q: %v\n%s", args, err, out)
		}
	}
	log, err := c.Events(ctx, "acme", engagement.EventFilter{})
	succeed(t, err)
	logged := 0
	for _, e := range log.Items {
		if strings.HasSuffix(e.Kind, ".unmasked") && e.Actor == "owner" {
			logged++
		}
	}
	if logged != len(commands) {
		t.Errorf("%d of %d requests for the originals are on the record", logged, len(commands))
	}
}
