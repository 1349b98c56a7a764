package main

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"engage/engagement"
)

func TestWritingFindings(t *testing.T) {
	s, dir := newTestServer(t), t.TempDir()
	_, err := s.start(t)
	succeed(t, err)
	c := s.startEngagement(t)
	t.Setenv("ENGAGE_SERVER", "http://"+s.api)
	t.Setenv("ENGAGE_TOKEN", s.ownerToken(t))
	file := func(name, text string) string {
		path := filepath.Join(dir, name)
		succeed(t, os.MkdirAll(filepath.Dir(path), 0o755))
		succeed(t, os.WriteFile(path, []byte(text), 0o644))
		return path
	}
	// engage expects want in what the command prints, or in its error.
	engage := func(want string, args ...string) string {
		t.Helper()
		out, err := execute(t.Context(), rootCommand(), args...)
		if err != nil {
			out = "error: " + err.Error()
		}
		if !regexp.MustCompile(want).MatchString(out) {
			t.Fatalf("%q gives\n%s\nwant %s", args, out, want)
		}
		return strings.TrimSpace(out)
	}

	id := engage(`^find-\w+\n$`, "findings", "add", "acme", "Open panel", "--cvss", "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N",
		"--target", "203.0.113.7:443", "--target", "http://203.0.113.7/panel?tab=users", "--cwe", "CWE-306")
	engage(`critical +open +203.0.113.7:443/tcp and 1 more +Admin panel`, "findings", "edit", id, "--title", "Admin panel", "--internal-note", "Ask Kim.",
		"--remedy-file", file("remedy.md", "\xff\xfeL\x00o\x00c\x00k\x00\r\x00\n\x00i\x00t\x00"), "--cwe", "")
	engage(`error: .*latin.md:1: .*not UTF-8`, "findings", "edit", id, "--impact-file", file("latin.md", "caf\xe9"))
	engage(`error: .*while you wrote`, "findings", "edit", id, "--title", "Stale", "--if-version", "0")
	engage(`error: give a field`, "findings", "edit", id)

	var shot bytes.Buffer
	succeed(t, png.Encode(&shot, image.NewGray(image.Rect(0, 0, 8, 8))))
	attached := engage(`^att-\w+\n$`, "findings", "attach", id, file("panel.png", shot.String()), "--caption", "First")
	engage(`error: cut.png is a PNG picture that is damaged`, "findings", "attach", id, file("cut.png", shot.String()[:50]))
	engage(`has the caption`, "findings", "caption", attached, "The panel")
	engage(`wrote`, "findings", "attachment", attached, "-o", filepath.Join(dir, "back.png"))
	if back, err := os.ReadFile(filepath.Join(dir, "back.png")); err != nil || !bytes.Equal(back, shot.Bytes()) {
		t.Errorf("the picture comes back changed: %v", err)
	}
	engage(`(?s)classed as +CVSS 9.3\n.*panel\?tab=users.*Remediation\n  Lock\n  it\n.*panel.png.*The panel.*internal: Ask Kim`, "findings", "show", id)
	engage(`title - Open panel\n +title \+ Admin panel`, "findings", "history", id)

	file("library/README.md", "Our write-ups.")
	file("library/.git/x.md", "")
	file("library/web/Old-TLS.md", engage(`^---\ntitle: TLS 1.0`, "library", "show", "tls-1.0"))
	engage(`(?s)title: Admin panel.*## Remediation`, "library", "from", id)
	engage(`^NAME.*\nold-tls +team +medium[^\n]*\n$`, "library", "load", filepath.Join(dir, "library"))
	other := engage(`^find-`, "findings", "add", "acme", "--writeup", "old-tls", "--target", "203.0.113.7:8443")
	engage(`and 2 more`, "findings", "merge", id, other)
	engage(`medium +open +203.0.113.7:8443/tcp +TLS 1.0 is accepted`, "findings", "split", id, "203.0.113.7:8443")
	engage(`is erased`, "findings", "detach", attached)

	agent, err := c.CreateToken(t.Context(), engagement.TokenRequest{Role: engagement.Agent})
	succeed(t, err)
	tool := func(want, name, arguments string) string {
		t.Helper()
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+s.api+"/mcp",
			strings.NewReader(`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "`+name+`", "arguments": `+arguments+`}}`))
		succeed(t, err)
		req.Header = http.Header{"Authorization": {"Bearer " + agent.Secret}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		resp, err := http.DefaultClient.Do(req)
		succeed(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		succeed(t, err)
		var answer struct {
			Result struct{ StructuredContent json.RawMessage }
		}
		succeed(t, json.Unmarshal(body, &answer))
		if !strings.Contains(string(answer.Result.StructuredContent), want) {
			t.Fatalf("%s gives %s, want %s", name, body, want)
		}
		return regexp.MustCompile(`find-\w+`).FindString(string(body))
	}
	tool(`"name":"old-tls"`, "list_writeups", `{"text": "OLD"}`)
	draft := tool(`"draft":true`, "add_finding", `{"title": "Guessed", "writeup": "old-tls", "target": "203.0.113.7:1", "targets": ["203.0.113.7:2"]}`)
	tool(`"severity":"high"`, "edit_finding", `{"finding": "`+draft+`", "cvss": "7.5", "steps": "1. Connect", "internal_note": "Unsure."}`)
	part := tool(`"port":2`, "split_finding", `{"finding": "`+draft+`", "parts": ["203.0.113.7:2"]}`)
	tool(`"port":1`, "merge_findings", `{"finding": "`+draft+`", "others": ["`+part+`"]}`)
	tool(`"steps":"1. Connect"`, "get_finding", `{"finding": "`+draft+`"}`)
	tool(`is no draft`, "edit_finding", `{"finding": "`+id+`", "title": "Mine now"}`)
	engage(`^SEVERITY.*\nhigh +open \(draft\).*Guessed.*\n$`, "findings", "list", "acme", "--drafts")
	engage(`leaves out findings that nobody has confirmed`, "report", "acme", "-o", filepath.Join(dir, "report.md"))
	engage(`high +confirmed +203`, "findings", "triage", draft, "--status", "confirmed")
}
