package mcp_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"engage/engagement"
	"engage/engagement/server"
	"engage/test/lab"
	"engage/web/api"
	"engage/web/client"
	"engage/web/mcp"
)

// The server has no real worker, so what the agent starts stays queued.
func TestAnAgentFindsItsWay(t *testing.T) {
	db, log, ctx := lab.NewCluster(t), slog.New(slog.DiscardHandler), t.Context()
	srv := must(server.Open(ctx, server.Config{Postgres: db.URL(), OwnerToken: "owner", NATS: server.NATS{Listen: "127.0.0.1:0", Dir: t.TempDir()}, Log: log}))
	defer srv.Close()
	web := httptest.NewServer(api.New(srv, log))
	defer web.Close()
	owner := must(client.New(client.Config{URL: web.URL, Token: "owner"}))
	must(owner.EnrolWorker(ctx, "absent"))
	must(owner.Start(ctx, engagement.ScopeFile{Scope: "name: agents\nauthorization: {reference: LAB-1}\ntargets: [203.0.113.7]"}))
	db.SQL(t, `UPDATE workers SET last_seen = now() + '1 day', offer = '{"memory_mib": 65536, "toolkits": ["recon"], "uplinks": ["host"]}'`)
	const password = "correct horse battery"
	must(owner.SetSecret(ctx, "agents", "LOGIN", engagement.SecretRequest{Value: []byte(password)}))
	token := must(owner.CreateToken(ctx, engagement.TokenRequest{Role: engagement.Agent, Engagement: "agents", Budget: engagement.Budget{Runs: 5, VMs: 3, VMSeconds: 3600}})).Secret

	in, typed := io.Pipe()
	answers, out := io.Pipe()
	served := make(chan error, 1)
	go func() { served <- mcp.ServeStreams(ctx, owner.As(token), in, out) }()
	session := must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(ctx, &sdk.IOTransport{Reader: answers, Writer: typed}, nil))
	defer func() { session.Close(); t.Log("serving ended:", <-served) }()
	call := func(tool, arguments string, want ...string) (answer map[string]any) {
		t.Helper()
		text := must(session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})).Content[0].(*sdk.TextContent).Text
		for _, words := range want {
			if !strings.Contains(text, words) {
				t.Errorf("%s %s gives %s, which lacks %s", tool, arguments, text, words)
			}
		}
		if strings.Contains(text, password) || json.Unmarshal([]byte(text), &answer) != nil {
			t.Fatalf("%s gives %s", tool, text)
		}
		return answer
	}

	if refusal := call("run", `{"command": "true", "toolkit": "kali"}`, `only recon`, `"field":"toolkit"`); refusal["retry_after_seconds"] != nil {
		t.Errorf("an unknown toolkit is worth another try: %v", refusal)
	}
	call("list_secrets", `{}`, `"key":"LOGIN"`)
	call("run", `{"command": "echo `+password+`"}`, `"field":"secrets"`)
	vm := call("create_vm", `{"name": "box", "secrets": ["LOGIN"], "ttl_seconds": 600, "wait_seconds": 0}`)["vms"].([]any)[0].(map[string]any)["vm"].(string)
	run := call("exec", `{"vm": "box", "command": "adduser probe", "secrets": ["LOGIN"], "wait_seconds": 0}`)["run"].(string)
	if v, r := must(owner.VM(ctx, vm, 0)), must(owner.Run(ctx, run)); len(v.Secrets) != 1 || len(r.Secrets) != 1 || r.Argv[0] != "bash" {
		t.Errorf("the VM is %+v, and the run %+v", v, r)
	}
	call("list_vms", `{}`, vm, `"name":"box"`, `"toolkit":"recon"`)
	call("list_runs", `{"vm": "box"}`, run, `"untrusted_command":"adduser probe"`)
	call("get_budget", `{}`, `{"budget":{"runs":5,"vms":3,"vm_seconds":3600},"used":{"runs":1,"vms":1,"vm_seconds":600}}`)
	call("get_coverage", `{}`, `"untried":["203.0.113.7"]`, `"untouched":1`)

	finding := must(owner.AddFinding(ctx, "agents", engagement.FindingRequest{Title: "Old software", Severity: "high", Target: "203.0.113.7"})).ID
	call("triage_finding", `{"finding": "`+finding[:10]+`", "status": "false_positive", "note": "patched by the vendor", "runs": ["`+run+`"]}`, `"status":"false_positive"`)

	change := call("record_change", `{"target": "203.0.113.7", "change": "Made the account probe", "undo": "deluser probe", "run": "`+run+`"}`)["change"].(string)
	call("list_changes", `{"pending": true}`, change)
	call("get_report", `{}`, "Made the account probe", "deluser probe")
	call("mark_change_undone", `{"change": "`+change+`"}`, `"undone":true`)
	call("list_changes", `{"pending": true}`, `"changes":[]`)

	call("who", `{"at": "2020-01-12 14:07", "host": "203.0.113.7:443"}`, `"answer":"no"`)
	call("who", `{"log": "time,src\n2020-01-12 14:07:31,192.0.2.1"}`, `"field":"zone"`)
	call("who", `{"log": "time,src\n2020-01-12 14:07:31,192.0.2.1", "zone": "+01:00"}`, `"no":1`, `"at":"2020-01-12T13:07:31Z"`)
}
