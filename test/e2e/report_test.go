package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

// shopPages are two that should not be public.
func shopPages() http.Handler {
	mux := http.NewServeMux()
	for path, page := range map[string]string{
		"/status":   `<h1>Server status</h1><table border=1 cellpadding=8><tr><th>Service<th>Address<th>State<tr><td>Orders<td>10.0.4.11:5432<td>up<tr><td>Search<td>10.0.4.12:9200<td>up</table>`,
		"/exports/": `<h1>Index of /exports/</h1><ul><li><a href="customers.csv">customers.csv</a><li><a href="orders.csv">orders.csv</a><li><a href="k.csv">顧客一覧.csv</a></ul>`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "<!doctype html><meta charset=utf-8><body style='font: 18px sans-serif'>\n"+page+"\n")
		})
	}
	return mux
}

func TestAReportForTheClient(t *testing.T) {
	if !lab.Long() {
		t.Skip("NOT RUN: it needs LibreOffice; `make test-documents` installs that and runs it")
	}
	b, dir := onNamespaceUplink(t), t.ArtifactDir()
	b.site.DMZ.HTTP(t, rig.Web+":8080", shopPages())
	b.Must(t, "start", b.File(t, "scope.yaml", `name: shop
authorization: {client: Example Corp, reference: SOW-114, contact: soc@example.com}
objective: Find what the DMZ exposes, and how well it protects its TLS.
`+b.via()+`
targets: [203.0.113.8/30]
exclude: [{host: 203.0.113.9, reason: production database}]
plan:
  - nmap: {targets: [203.0.113.10, 203.0.113.11], ports: [22, 80, 443, 8080], services: true, scripts: [ssl-enum-ciphers]}`))

	for i, f := range []struct{ title, path, vector, description, impact, remedy string }{
		{
			"Customer exports can be listed without signing in", "/exports/", "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N",
			"The folder `/exports/` is served to anyone, with an index of its files.", "The files' names point to **customers and their orders**. We did not download them.",
			"- Move the exports out of the web root.\n- Turn directory listings off.",
		},
		{
			"The status page names internal hosts", "/status", "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:L/I:N/A:N",
			"The page `/status` needs no password, and lists the shop's back ends.", "It tells an intruder where the database is.", "Serve the page only to the monitoring network.",
		},
	} {
		url, shot := "http://"+rig.Web+":8080"+f.path, filepath.Join(t.TempDir(), "page.png")
		answer := b.Must(t, "run", "shop", "--", "curl", "-sSi", url)
		id := b.Must(t, "findings", "add", "shop", f.title, "--cvss", f.vector, "--target", url, "--cite", b.LastRun(t, "shop").ID, "--evidence", answer,
			"--description", f.description, "--impact", f.impact, "--remediation", f.remedy, "--steps", "1. Open a browser with no session.\n2. Go to <"+url+">.", "--internal-note", "for our eyes")
		b.site.DMZ.Run(t, "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir="+t.TempDir(), "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE "+rig.Web,
			"--window-size=900,360", "--screenshot="+shot, url)
		b.Must(t, "findings", "attach", id, shot, "--caption", []string{"The index, as a visitor sees it", "The status page"}[i])
	}
	b.Must(t, "reports", "edit", "shop",
		"--summary", b.File(t, "summary.md", "We tested the shop's two public hosts from outside, with no account. **Customer exports are open to anyone**, and that should be closed today. "+
			"The web server also accepts old versions of TLS, and a status page gives away internal addresses."),
		"--method", b.File(t, "method.md", "We scanned the agreed ports, and then read each web service by hand."),
		"--not-tested", b.File(t, "not-tested.md", "The production database was excluded at the client's request. We had no account, so nothing behind the sign-in was tested."))
	b.Must(t, "close", "shop")

	var issued engagement.IssuedReport
	b.JSON(t, &issued, "reports", "issue", "shop")
	for _, f := range issued.Files {
		path := filepath.Join(dir, f.Name)
		b.Must(t, "reports", "get", "shop", "1", "-o", path)
		if file, err := os.ReadFile(path); err != nil || fmt.Sprintf("%x", sha256.Sum256(file)) != f.SHA256 {
			t.Errorf("%s is not what was issued: %v", f.Name, err)
		}
	}
	rendered := filepath.Join(dir, "libreoffice")
	b.site.DMZ.Run(t, "soffice", "-env:UserInstallation=file://"+t.TempDir(), "--headless", "--convert-to", "pdf", "--outdir", rendered, filepath.Join(dir, "shop-report-1.docx"))

	sent := 0
	for _, p := range rig.To(rig.Web, b.site.AtDMZ.Packets(t)) {
		if p.DstPort == 443 {
			sent++
		}
	}
	for _, folder := range []string{dir, rendered} {
		out, err := exec.Command("pdftotext", filepath.Join(folder, "shop-report-1.pdf"), "-").Output()
		text := strings.Join(strings.Fields(string(out)), " ")
		if err != nil || regexp.MustCompile("for our eyes|DRAFT").MatchString(text) {
			t.Errorf("in %s it has an internal note, or is a draft: %v", folder, err)
		}
		for _, want := range []string{"Version 1", "F1. Customer exports", "Figure 2. The status page", "TLS 1.0", "The test stayed in scope", fmt.Sprintf("Packets %d to %s:443/tcp", sent, rig.Web)} {
			if !strings.Contains(text, want) {
				t.Errorf("in %s it lacks %q", folder, want)
			}
		}
	}
	b.site.CheckUntouched(t)
}
