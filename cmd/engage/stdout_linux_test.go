package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestOutputThatIsLostFailsTheCommand(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	defer server.Close()
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	scope := filepath.Join(t.TempDir(), "scope.yaml")
	source, err := exec.Command("engage", "init", "203.0.113.7", "--reference", "SOW-1", "--uplink", "host").Output()
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(scope, source, 0o600); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]int{
		"evidence key": 1, "status acme": 1, "pause acme": 1, "who now 203.0.113.7": 1, "list": 1, "list --json": 1, "vm proxy vm-1": 1, "--help": 1,
		// Status 1 would say that the destination is denied.
		"scope explain " + scope + " 203.0.113.8:80/tcp": 3,
	} {
		var stderr strings.Builder
		cmd := exec.Command("timeout", append([]string{"20", "engage"}, strings.Fields(args)...)...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "ENGAGE_SERVER="+server.URL, "ENGAGE_TOKEN=token"), full, &stderr
		err := cmd.Run()
		if cmd.ProcessState.ExitCode() != want || !strings.Contains(stderr.String(), "no space left on device") {
			t.Errorf("engage %s: %v, want status %d and the cause; it said %q", args, err, want, &stderr)
		}
	}
}
