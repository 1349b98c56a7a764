package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"engage/engagement"
	"engage/test/rig"
)

// agentToken returns the server's URL, and a new agent's token for an engagement.
func (b bench) agentToken(t *testing.T, name string) (url, token string) {
	t.Helper()
	r := b.Try(t, "token", "create", name, "--role", "agent")
	expect(t, r, 0)
	return regexp.MustCompile(`http://[0-9.:]+`).FindString(r.Stderr), strings.TrimSpace(r.Stdout)
}

// example starts one of the documented programs on the bench's machine.
func (b bench) example(t *testing.T, env []string, script string, args ...string) *rig.Process {
	engage := b.Command()
	cmd := exec.Command("python3", append([]string{"../../docs/examples/" + script}, args...)...)
	cmd.Env = slices.Concat(engage.Env, env, []string{"PATH=" + filepath.Dir(engage.Path) + ":" + os.Getenv("PATH")})
	return b.Start(t, cmd)
}

func TestAgents(t *testing.T) {
	b := onNamespaceUplink(t)
	t.Run("approvals", b.approvals)

	t.Run("the example over HTTP", func(t *testing.T) {
		b.Open(t, "http", b.via()+"targets: [{host: "+rig.Web+", approval: true}]")
		url, token := b.agentToken(t, "http")
		script := b.example(t, []string{"ENGAGE_SERVER=" + url, "ENGAGE_TOKEN=" + token}, "scan.py", "http", rig.Web)
		script.Await(t, "engage approve")
		var pending []engagement.Approval
		b.JSON(t, &pending, "approval", "list", "http")
		b.Must(t, "approve", pending[0].ID)
		expect(t, script.Wait(t), 0, "| Nmap done", "finished with conditions []", "open: "+rig.Web+":80/tcp", "open: "+rig.Web+":443/tcp")
		b.checkProof(t, "http")
	})
	t.Run("the example over MCP", func(t *testing.T) {
		b.Open(t, "stdio", b.via()+"targets: [203.0.113.0/24]")
		expect(t, b.example(t, nil, "branch.py", "stdio", rig.Web).Wait(t), 0, "200 OK", "finding: ", "ports are known")
		b.checkProof(t, "stdio")
	})
	t.Run("MCP over HTTP", b.mcpOverHTTP)
}

type bearer struct {
	token string
	http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.RoundTripper.RoundTrip(r)
}

type object = map[string]any

func (b bench) mcpOverHTTP(t *testing.T) {
	b.Open(t, "tools", b.via()+"targets: [203.0.113.0/24, {host: 203.0.113.40, approval: true}]\nexclude: ["+rig.Excluded+"]")
	url, token := b.agentToken(t, "tools")
	connect := func(token string) (*mcp.ClientSession, error) {
		return mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(context.WithoutCancel(t.Context()), &mcp.StreamableClientTransport{
			Endpoint: url + "/mcp", HTTPClient: &http.Client{Transport: bearer{token, &http.Transport{DialContext: b.machine.Dial}}},
		}, nil)
	}
	if _, err := connect("engage_token_WRONG"); err == nil || !strings.Contains(err.Error(), "Unauthorized") {
		t.Errorf("a wrong token got %v", err)
	}
	session, err := connect(token)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	// call fails unless the result holds each of the texts.
	call := func(tool string, args object, texts ...string) (out object) {
		t.Helper()
		r, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
		if err != nil {
			t.Fatalf("%s: %v", tool, err)
		}
		text := r.Content[0].(*mcp.TextContent).Text
		if json.Unmarshal([]byte(text), &out) != nil || len(text) > 64<<10 || r.IsError != (out["detail"] != nil) || r.IsError && len(texts) == 0 ||
			slices.ContainsFunc(texts, func(want string) bool { return !strings.Contains(text, want) }) {
			t.Fatalf("%s gave %d bytes, want %q in them: %.1000s", tool, len(text), texts, text)
		}
		return out
	}

	call("get_scope", nil, `"role":"agent"`, "approval: true")
	call("get_scope", object{"engagement": "stdio"}, `"code":"not_found"`)
	call("check_destination", object{"destination": rig.Excluded + ":80"}, `"code":"excluded"`)
	call("run", object{"command": "true", "targets": []string{"203.0.113.40"}}, `"code":"needs_approval"`)
	asked := call("request_approval", object{"target": "203.0.113.40", "reason": "a test"}, `"pending"`)["id"].(string)
	b.Must(t, "deny", asked, "--note", "not today")
	call("get_approval", object{"approval": asked}, `"denied"`, "not today")

	vm := call("create_vm", nil)["vms"].([]any)[0].(object)["vm"]
	call("write_file", object{"vm": vm, "path": "notes/a.txt", "text": "one\x1b[2J"})
	call("read_file", object{"vm": vm, "path": "notes/a.txt"}, `"untrusted_text":"one\\x1b[2J"`)
	call("read_file", object{"vm": vm, "path": "notes"}, "not a plain file")

	// A block is reported while the command is still going.
	run := call("exec", object{"vm": vm, "command": "curl -s --max-time 1 " + rig.Excluded + "; sleep 600", "wait_seconds": 55}, `"done":false`)
	for run["blocked"] == nil {
		run = call("get_run", object{"run": run["run"], "cursor": run["next_cursor"]}, `"done":false`)
	}
	call("list_blocked_flows", object{"vm": vm}, rig.Excluded, `"code":"excluded"`)
	call("cancel_run", object{"run": run["run"]}, `"cancelled"`)

	// Long output comes whole, in bounded pieces.
	var got, want strings.Builder
	for i := range 20000 {
		fmt.Fprintf(&want, "é%d\n", i+1)
	}
	run = call("exec", object{"vm": vm, "command": "seq -f é%g 20000 | tee out/long.txt"})
	for {
		text, _ := run["untrusted_stdout"].(string)
		if got.WriteString(text); run["done"] == true {
			break
		}
		run = call("get_run", object{"run": run["run"], "cursor": run["next_cursor"]})
	}
	if got.String() != want.String() {
		t.Errorf("the pieces have %d bytes, and differ from the %d written", got.Len(), want.Len())
	}
	call("read_artifact", object{"run": run["run"], "name": "long.txt"}, `é1\né2\n`, "next_offset")

	finding := call("add_finding", object{"title": "By hand", "severity": "low", "target": rig.Web, "runs": []any{run["run"]}})["finding"]
	call("attach_artifact", object{"finding": finding, "run": run["run"], "name": "long.txt", "caption": "The long text"})
	call("get_finding", object{"finding": finding}, "By hand", "The long text", `"draft":true`)
	call("mark_node", object{"node": vm, "outcome": "dead_end"})
	call("remove_vm", object{"vm": vm})
	call("list_services", nil, `"untrusted_services":[]`)
	call("pause_engagement", object{"reason": "a test"})
	call("run", object{"command": "true"}, `"code":"paused"`, `"retry_after_seconds":60`)
	b.checkProof(t, "tools")
}
