package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"engage/engagement"
	"engage/findings"
	"engage/test/lab"
	"engage/test/rig"
)

// serveFolder has Python's web server serve files from a folder, which it returns.
func serveFolder(t *testing.T, host *lab.Host, address, port string, files fstest.MapFS) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	server := exec.Command("python3", "-m", "http.server", "--bind", address, "--directory", dir, port)
	if err := host.Start(server); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	rig.Eventually(t, "the web server", func() bool {
		c, err := host.Dial(t.Context(), "tcp", address+":"+port)
		return err == nil && c.Close() == nil
	})
	return dir
}

var shopFiles = fstest.MapFS{
	"index.html": {Data: []byte("<h1>Shop</h1>")}, ".git/HEAD": {Data: []byte("ref: refs/heads/main\n")},
	"backup.sql": {Data: []byte("CREATE TABLE orders ();\n")}, ".env": {Data: []byte("DEBUG=1\n")},
}

func TestAFollowOnReportsWhatWasFixed(t *testing.T) {
	b := onNamespaceUplink(t)
	const shop = "203.0.113.20"
	served := serveFolder(t, b.site.DMZ, shop, "8080", shopFiles)
	b.Open(t, "shop", b.via()+"\ntargets: ["+shop+"]")
	// One weakness is found by a run, one by a scanner elsewhere, and one by hand.
	b.Must(t, "run", "shop", "--", "nmap", "-n", "-Pn", "-p", "8080", "--script", "http-git", "-oX", "out/scan.xml", shop)
	site, paths, kit := "http://"+shop+":8080/", filepath.Join(t.TempDir(), "paths.txt"), filepath.Join(t.TempDir(), "kit")
	b.site.DMZ.Run(t, "gobuster", "dir", "-q", "-u", site, "-w", b.File(t, "words.txt", "backup.sql\nadmin\n"), "-o", paths)
	b.Must(t, "findings", "import", "shop", paths, "--target", site)
	if err := os.CopyFS(kit, fstest.MapFS{"debug.sh": {Data: []byte(`curl -sS "$URL" | grep -f kit/settings`)}, "settings": {Data: []byte("DEBUG\n")}}); err != nil {
		t.Fatal(err)
	}
	debug := b.Must(t, "findings", "add", "shop", "Debugging is on", "--severity", "low", "--target", site+".env")
	b.Must(t, "findings", "check", debug, "--present", "^DEBUG=1$", "--gone", "^DEBUG=0$", "--file", kit, "--", "sh", "kit/debug.sh")
	var first struct{ Findings []engagement.Finding }
	if b.JSON(t, &first, "findings", "list", "shop"); len(first.Findings) != 3 {
		t.Fatalf("the scan found %+v", first.Findings)
	}
	b.Must(t, "reports", "edit", "shop", "--summary", b.File(t, "summary.md", "Three weaknesses."))
	b.Must(t, "reports", "issue", "shop")
	b.Must(t, "close", "shop")

	for _, name := range []string{".git", "backup.sql"} {
		if err := os.RemoveAll(filepath.Join(served, name)); err != nil {
			t.Fatal(err)
		}
	}
	text := b.Must(t, "follow", "shop", "--reference", "SOW-2")
	file, quiet := b.File(t, "retest.yaml", text), b.site.DMZ.Capture(t)
	signOff := b.Must(t, "scope", "check", file)
	if packets := rig.To(shop, quiet.Packets(t)); len(packets) > 0 {
		t.Errorf("before the start, the shop received %v", packets)
	}
	b.Must(t, "start", file)
	seen := b.site.DMZ.Capture(t)
	verdicts, report := b.Must(t, "retest", "shop-retest"), b.Must(t, "report", "shop-retest", "--format", "markdown")
	for _, want := range []string{fmt.Sprintf("%x", sha256.Sum256([]byte(text))), "\n  " + rig.To(shop, seen.Packets(t))[0].Src.String() + " (worker"} {
		if !strings.Contains(signOff, want) {
			t.Errorf("the summary to sign off lacks %q:\n%s", want, signOff)
		}
	}
	for _, f := range first.Findings {
		verdict, state := findings.Fixed, "fixed"
		if f.ID == debug {
			verdict, state = findings.Present, "seen again"
		}
		if !regexp.MustCompile(`(?m)^` + string(verdict) + ` .* ` + f.ID + ` `).MatchString(verdicts) {
			t.Errorf("%s is not %s:\n%s", f.Title, verdict, verdicts)
		}
		if !regexp.MustCompile(`(?m)^\| F[123] \| ` + state + ` \|.*` + f.ID + "` \\|$").MatchString(report) {
			t.Errorf("the report does not have %s as %s:\n%s", f.ID, state, report)
		}
	}
	if !strings.Contains(report, "left 3 findings. Of those, **2 are fixed and 1 is seen again**. This report has 0 findings") {
		t.Errorf("the report's tally is wrong:\n%s", report)
	}
	if now := b.Status(t, "shop").Findings; now["high"]+now["medium"]+now["low"] != 3 {
		t.Errorf("the first engagement has changed: %v", now)
	}
	b.site.CheckUntouched(t)
}

func TestOwnChecks(t *testing.T) {
	lab.NeedLong(t)
	b := onNamespaceUplink(t)
	const host = "203.0.113.20"
	b.site.DMZ.WeakTLS(t, host+":8443", host)
	served := serveFolder(t, b.site.DMZ, host, "8080", shopFiles)
	b.Open(t, "own", b.via()+"\ntargets: [{host: "+host+", ports: [8080, 8443, 8444]}]\nplan: [{nmap: {services: true}}, checks]")
	closed := b.Must(t, "findings", "add", "own", "On a port that is closed", "--severity", "low", "--target", host+":8444")
	b.Must(t, "findings", "check", closed, "--present-exit", "0", "--gone-exit", "1", "--file", b.File(t, "probe.sh", `curl -s "$HOST:$PORT" | grep -q debug`), "--", "sh", "probe.sh")

	var retest engagement.Retest
	b.JSON(t, &retest, "retest", "own")
	git := ""
	for _, v := range retest.Results {
		if want := map[bool]findings.Verdict{true: findings.Unverified, false: findings.Present}[v.Finding == closed]; v.Verdict != want {
			t.Errorf("%s is %s (%s), want %s", v.Title, v.Verdict, v.Reason, want)
		}
		if v.Port == 8080 {
			git = v.Finding
		}
	}
	if len(retest.Results) != 7 {
		t.Fatalf("the retest judged %+v", retest.Results)
	}
	if err := os.RemoveAll(filepath.Join(served, ".git")); err != nil {
		t.Fatal(err)
	}
	if b.JSON(t, &retest, "retest", "own", git); retest.Results[0].Verdict != findings.Fixed {
		t.Errorf("without the repository, the retest gives %+v", retest.Results)
	}
	if again := b.Must(t, "rerun", retest.Runs[0]); !strings.HasPrefix(again, "gone: ") {
		t.Errorf("run again, the check says %q", again)
	}
}
