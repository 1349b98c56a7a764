package main

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReportsFromTheCommandLineAndMCP(t *testing.T) {
	s := newTestServer(t)
	_, err := s.start(t)
	succeed(t, err)
	s.startEngagement(t)
	t.Setenv("ENGAGE_SERVER", "http://"+s.api)
	t.Setenv("ENGAGE_TOKEN", s.ownerToken(t))
	dir := t.TempDir()
	engage := func(line string) (string, error) {
		return execute(t.Context(), rootCommand(), strings.Fields(strings.ReplaceAll(line, "@", dir+"/"))...)
	}
	file := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		succeed(t, err)
		return data
	}
	succeed(t, os.WriteFile(filepath.Join(dir, "summary.md"), []byte("\ufeffAll is **well**.\r\n"), 0o600))
	for _, line := range []string{
		"reports edit acme --summary @summary.md", "reports template -o @firm.docx", "report acme -o @draft.PDF", "report acme -o @draft.xlsx",
		"report acme -o @draft.docx --template @firm.docx", "reports issue acme --template @firm.docx", "reports get acme 1 -o @first.docx", "reports get acme 1 -o @first.md",
	} {
		if out, err := engage(line); err != nil {
			t.Fatalf("%s: %v\n%s", line, err, out)
		}
	}
	for name, want := range map[string]string{"draft.PDF": "%PDF-", "draft.xlsx": "xl/workbook.xml", "first.docx": "word/document.xml", "first.md": "\nAll is **well**.\n"} {
		if !bytes.Contains(file(name), []byte(want)) {
			t.Errorf("%s lacks %q", name, want)
		}
	}

	draft, template := file("draft.docx"), file("firm.docx")
	succeed(t, os.WriteFile(filepath.Join(dir, "half.docx"), template[:len(template)/2], 0o600))
	for line, want := range map[string]string{
		"report acme -o @draft.docx --template @half.docx": "damaged or cut short",
		"report acme -o @firm.docx --template @firm.docx":  "its own template",
		"report acme -o @draft.pdf --template @firm.docx":  "a template is for DOCX",
		"report acme -o @draft.doc":                        `cannot be "doc"`,
		"reports get acme 2 -o @draft.docx":                "no issued report of version 2",
	} {
		if _, err := engage(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", line, err)
		}
	}
	if !bytes.Equal(file("draft.docx"), draft) || !bytes.Equal(file("firm.docx"), template) {
		t.Error("a refusal has cost a file")
	}

	for _, call := range []struct{ tool, arguments, want string }{
		{"edit_report", `{"summary": "It is better."}`, `"version":2`},
		{"issue_report", `{"since": 1}`, "acme-report-2.pdf"},
		{"get_report", `{"version": 1}`, "All is **well**."},
		{"get_report", `{}`, "It is better."},
	} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+s.api+"/mcp",
			strings.NewReader(`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "`+call.tool+`", "arguments": `+call.arguments+`}}`))
		succeed(t, err)
		req.Header = http.Header{"Authorization": {"Bearer " + s.ownerToken(t)}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		resp, err := http.DefaultClient.Do(req)
		succeed(t, err)
		body, err := io.ReadAll(resp.Body)
		if resp.Body.Close(); err != nil || !bytes.Contains(body, []byte(call.want)) {
			t.Errorf("%s gives %.400s, %v", call.tool, body, err)
		}
	}
	if out, err := engage("reports list acme"); err != nil || strings.Count(out, "owner") != 2 {
		t.Errorf("the list is %q, %v", out, err)
	}
}
