package guest

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"engage/test/lab"
)

// Debian's own tools are run through the script, against a server on loopback.
func TestToolsAreGivenTheHeader(t *testing.T) {
	lab.NeedLong(t)
	var with, without atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Test") == "SOW 1" {
			with.Add(1)
		} else {
			without.Add(1)
		}
		http.NotFound(w, r)
	}))
	defer server.Close()
	dir := t.TempDir()
	write := func(name string, data []byte) {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	write("words", []byte("a\n"))
	args := map[string]string{
		"curl": "URL", "dirb": "URL words", "ffuf": "-w words -u URL/FUZZ", "git": "ls-remote URL", "gobuster": "dir -w words -u URL",
		"sqlmap": "--batch -u URL", "wafw00f": "URL", "whatweb": "URL",
	}
	run := func(tool string) []byte {
		write(tool, bytes.ReplaceAll(identified, []byte("/engage/"), []byte(dir+"/")))
		cmd := exec.Command("sh", append([]string{"./" + tool}, strings.Fields(strings.ReplaceAll(args[tool], "URL", server.URL))...)...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin", "HOME=" + dir, "TMPDIR=" + dir}
		out, _ := cmd.CombinedOutput() // most fail on a 404
		return out
	}
	write("header.txt", []byte("X-Test: SOW 1\n"))
	for _, tool := range identifiable {
		if out, yes, no := run(tool), with.Swap(0), without.Swap(0); yes == 0 || no > 0 {
			t.Errorf("%s sent %d requests with the header, and %d without:\n%s", tool, yes, no, out)
		}
	}
	write("header.txt", nil)
	if out := run("curl"); with.Load() > 0 || without.Load() != 1 {
		t.Errorf("once the scope has no header, curl still sent it, or nothing:\n%s", out)
	}
}
