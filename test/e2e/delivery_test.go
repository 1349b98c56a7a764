package e2e_test

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unicode"

	"engage/engagement"
	"engage/findings"
	"engage/test/rig"
)

// hostile is text that a spreadsheet, a page, Markdown and a terminal would each take for their own.
const hostile = "=SUM(1,2) <b>bold</b> [link](https://example.com/) \x1b[31mred\u202e"

func TestDelivery(t *testing.T) {
	b := onNamespaceUplink(t)
	const appliance = "203.0.113.20"
	b.site.DMZ.WeakTLS(t, appliance+":8443", appliance)
	b.site.DMZ.HTTPS(t, appliance+":9443", nil, appliance)
	var behind atomic.Value // which of the two answers on port 443
	behind.Store(appliance + ":8443")
	b.site.DMZ.Serve(t, appliance+":443", func(c net.Conn) {
		var inner net.Conn
		if b.site.DMZ.Do(func() (err error) { inner, err = net.Dial("tcp", behind.Load().(string)); return err }) != nil {
			return
		}
		go func() { _, _ = io.Copy(inner, c); inner.Close() }()
		_, _ = io.Copy(c, inner)
	})
	b.site.DMZ.Serve(t, appliance+":21", func(c net.Conn) { _, _ = io.WriteString(c, hostile+"\r\n") })
	b.Open(t, "deliver", b.via()+`
targets: [203.0.113.20/30]
plan:
  - nmap: {targets: [203.0.113.20], ports: [21, 443], scripts: [ssl-enum-ciphers, ssl-cert]}`)
	scan := b.LastRun(t, "deliver").ID
	list := func(filter ...string) []engagement.Finding {
		var listed struct{ Findings []engagement.Finding }
		b.JSON(t, &listed, append([]string{"findings", "list", "deliver"}, filter...)...)
		return listed.Findings
	}
	old := list("--text", "TLS 1.0")
	if len(old) != 1 || old[0].Severity != findings.Medium || old[0].Run != scan || !strings.Contains(old[0].Evidence, "TLS_RSA_WITH_RC4_128_SHA") {
		t.Fatalf("the scan found %+v", old)
	}

	t.Run("show and coverage", func(t *testing.T) {
		if shown := b.Must(t, "findings", "show", old[0].ID); !strings.Contains(shown, scan+"  $ nmap") || !strings.Contains(shown, "TLS_RSA_WITH_RC4_128_SHA") {
			t.Errorf("it lacks its command or its evidence:\n%s", shown)
		}
		var c engagement.Coverage
		if b.JSON(t, &c, "coverage", "deliver"); c.Tested != 1 || c.Untouched != 3 || c.Hosts[0].Tested != "21, 443" || !c.Hosts[0].Answered {
			t.Errorf("the coverage is %+v", c.Hosts)
		}
	})

	t.Run("a retest", func(t *testing.T) {
		behind.Store(appliance + ":9443")
		b.Must(t, "plan", "deliver")
		again := b.LastRun(t, "deliver").ID
		if diff := b.Must(t, "findings", "compare", scan, again); strings.Count(diff, "gone") != 5 {
			t.Errorf("the runs differ by\n%s", diff)
		}
		verdicts := b.Must(t, "findings", "retest", "deliver", again)
		if fixed := list("--status", "fixed"); len(fixed) != 5 {
			t.Errorf("%d findings are fixed, by the verdicts\n%s", len(fixed), verdicts)
		}
	})

	t.Run("a banner stays text", func(t *testing.T) {
		banner := b.Must(t, "run", "deliver", "--", "bash", "-c", "head -n 1 </dev/tcp/"+appliance+"/21 | tee /engage/out/banner")
		if banner != hostile {
			t.Fatalf("the banner is %q", banner)
		}
		bannerStaysText(t, b.Stack, "deliver", b.LastRun(t, "deliver").ID, banner)
	})
}

// bannerStaysText brings a banner in by every door, and looks at every output.
func bannerStaysText(t *testing.T, s *rig.Stack, name, run, banner string) {
	attribute := strings.NewReplacer("<", "&lt;", "\x1b", "&#x1b;").Replace(banner)
	quoted, _ := json.Marshal(banner)
	var printed []string
	for _, report := range []string{
		`<nmaprun><host><address addr="203.0.113.21"/><hostnames><hostname name="` + attribute + `"/></hostnames><ports><port protocol="tcp" portid="21">` +
			`<state state="open"/><service name="ftp" product="` + attribute + `"/></port></ports></host><runstats/></nmaprun>`,
		strings.ReplaceAll(`{"template-id":@,"info":{"name":@,"description":@,"severity":"high"},"host":"203.0.113.21:21","response":@}`, "@", string(quoted)),
	} {
		printed = append(printed, s.Must(t, "findings", "import", name, s.File(t, "=1 <b>\x1b[31m.txt", report)))
	}
	id := s.Must(t, "findings", "add", name, banner, "--severity", "low", "--description", banner, "--evidence-file", s.File(t, "banner", banner), "--cite", run+":banner")
	printed = append(printed, s.Must(t, "findings", "triage", id, "--note", banner))
	s.Must(t, "cleanup", "add", name, banner, banner, "--undo", banner)
	s.Must(t, "run", name, "--reason", banner, "--", "true", banner)

	for _, command := range []string{
		"findings list NAME", "findings hosts NAME", "findings sources NAME", "findings show " + id, "findings compare " + run + " NAME",
		"findings retest NAME " + run, "cleanup list NAME",
	} {
		args := strings.Fields(strings.Replace(command, "NAME", name, 1))
		text := s.Must(t, args...)
		if !strings.Contains(text, "<b>") {
			t.Errorf("%s does not show the banner:\n%s", command, text)
		}
		printed = append(printed, text, s.Must(t, append(args, "--json")...))
	}
	for _, format := range []string{"json", "csv", "sarif", "defectdojo", "oplog"} {
		text := s.Must(t, "findings", "export", name, "--format", format)
		printed = append(printed, text)
		if format != "csv" && format != "oplog" {
			if !json.Valid([]byte(text)) || !strings.Contains(text, "SUM(1,2)") {
				t.Errorf("the %s export is\n%s", format, text)
			}
			continue
		}
		rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(text, "\ufeff"))).ReadAll()
		cells := slices.Concat(rows...)
		starts := func(prefix string) bool {
			return slices.ContainsFunc(cells, func(cell string) bool { return strings.HasPrefix(cell, prefix) })
		}
		if err != nil || starts("=") || !starts("'=SUM") {
			t.Errorf("the %s export has a formula, or lacks the banner: %v\n%s", format, err, text)
		}
	}
	for file, escaped := range map[string]string{"report.html": "&lt;b&gt;bold&lt;/b&gt;", "report.md": `\<b\>bold\</b\> \[link\]`} {
		path := filepath.Join(t.ArtifactDir(), file)
		s.Must(t, "report", name, "-o", path)
		text, err := os.ReadFile(path)
		if err != nil || !strings.Contains(string(text), escaped) || file == "report.html" && strings.Contains(string(text), "<b>") {
			t.Errorf("%s does not escape the banner: %v", file, err)
		}
		printed = append(printed, string(text))
	}
	for _, text := range printed {
		if i := strings.IndexFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) || r == '\u202e' }); i >= 0 {
			t.Errorf("a control character was printed, after %q", text[max(0, i-200):i])
		}
	}
}
