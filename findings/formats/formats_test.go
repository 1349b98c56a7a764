package formats

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"engage/findings"
)

// digest gives a report's services, each with what belongs to it, and then its findings.
func (r report) digest() (lines []string) {
	for _, s := range r.Services {
		lines = append(lines, "open "+s.Endpoint())
		lines = append(lines, each(s.Technologies, func(t findings.Technology) string { return "runs " + t.String() })...)
		lines = append(lines, each(s.Paths, func(p findings.Path) string { return "path " + p.String() })...)
	}
	return append(lines, r.headlines()...)
}

const (
	app80  = "app.example.com:80/tcp (192.0.2.7)"
	app443 = "app.example.com:443/tcp (192.0.2.7)"
)

// written says what each file of testdata/written holds. Those that give a time give the same one.
var written = []struct {
	file, format string
	undated      bool
	want         []string
}{
	{"scan.nessus", "nessus", false, []string{"open " + app443, "info|app.example.com (192.0.2.7)|Scan information", "medium|" + app443 + "|Café flaw"}},
	{"nessus.csv", "nessus", true, []string{"open 192.0.2.7:443/tcp", "high|192.0.2.7:443/tcp|Two flaws"}},
	{"openvas.xml", "openvas", false, []string{"open app.example.com:22/tcp (192.0.2.7)", "critical|app.example.com:22/tcp (192.0.2.7)|Flaw", "low|192.0.2.7|Timestamps"}},
	{"burp.xml", "burp", false, []string{"open " + app80, "high|" + app80 + "|Cleartext password [pw parameter]"}},
	{"zap.xml", "zap", false, []string{"open app.example.com:443/tcp", "low|app.example.com:443/tcp|Header missing"}},
	{"zap.json", "zap", false, []string{
		"open app.example.com:443/tcp", "high|app.example.com:443/tcp|Reflected input (GET q)", "high|app.example.com:443/tcp|Reflected input (POST q)",
	}},
	{"zap.sarif", "sarif", true, []string{"high|app.example.com:443/tcp|Reflected input"}},
	{"nikto.xml", "nikto", false, []string{"open " + app80, "low|" + app80 + "|This might be interesting."}},
	{"nikto.csv", "nikto", true, []string{"open " + app80, "low|" + app80 + "|This might be interesting."}},
	{"nikto-commas.json", "nikto", true, []string{"open " + app80, "low|" + app80 + "|This might be interesting."}},
	{"nikto.json", "nikto", true, []string{
		"open " + app80, "low|" + app80 + "|This might be interesting.", "info|" + app80 + "|Uncommon header 'x-a' found, with contents: 1.",
	}},
	{"testssl.json", "testssl", true, []string{"open " + app443, "medium|" + app443 + "|TLS 1.0 is accepted"}},
	{"sslyze.json", "sslyze", true, []string{"open " + app443, "medium|" + app443 + "|TLS 1.1 is accepted"}},
	{"ssh-audit.json", "ssh-audit", true, []string{"open 192.0.2.7:2222/tcp", "low|192.0.2.7:2222/tcp|SSH offers weak ciphers"}},
	{"export-0.1.0.json", "engage", false, []string{"medium|203.0.113.7:443/tcp|TLS 1.0 is accepted", "high|app.example.com:443/tcp|Default password"}},
	{"masscan.json", "masscan", false, []string{"open 192.0.2.7:22/tcp"}},
	{"masscan.list", "masscan", false, []string{"open 192.0.2.7:53/udp"}},
	{"naabu.jsonl", "naabu", false, []string{"open 192.0.2.7:80/tcp"}},
	{"httpx.jsonl", "httpx", false, []string{"open " + app443, "runs PHP 8.2", `path /files/ (200, "Index of /files")`, "low|" + app443 + "|A folder's files are listed"}},
	{"nmap.gnmap", "nmap", false, []string{"open 192.0.2.7:22/tcp", "open 192.0.2.7:443/tcp"}},
}

func TestWrittenSamples(t *testing.T) {
	for _, c := range written {
		r := mustRead(t, fixture(t, "written/"+c.file))
		equal(t, c.file, r.digest(), c.want)
		equal(t, c.file+" format", r.Summary.Format, c.format)
		equal(t, c.file+" warnings", r.Summary.Warnings, []string{})
		want := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
		if c.undated {
			want = time.Time{}
		}
		for _, s := range r.Services {
			equal(t, c.file+" time of a service", s.Seen, want)
		}
		for _, f := range r.Findings {
			equal(t, c.file+" time of a finding", f.Seen, want)
		}
	}
}

// samples names every report in testdata.
func samples(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob("../testdata/*/*")
	if err != nil {
		t.Fatal(err)
	}
	return slices.Concat(fixtures, each(paths, func(path string) string { return strings.TrimPrefix(path, ".."+string(os.PathSeparator)+"testdata/") }))
}

func TestEveryFormatHasASample(t *testing.T) {
	var names []string
	for _, name := range samples(t) {
		names = append(names, mustRead(t, fixture(t, name)).Summary.Format)
	}
	slices.Sort(names)
	equal(t, "formats", slices.Compact(names), Names())
}

func TestExchangesAreEvidence(t *testing.T) {
	for file, parts := range map[string][]string{
		"burp.xml":  {"Request:\nGET /login HTTP/1.1", `Welcome\x00`},
		"zap.sarif": {"Sent: probe", "Host: app.example.com", "You said probe"},
	} {
		evidence := mustRead(t, fixture(t, "written/"+file)).Findings[0].Evidence
		for _, part := range parts {
			if !strings.Contains(evidence, part) {
				t.Errorf("%s lacks %q:\n%s", file, part, evidence)
			}
		}
	}
}

func TestAHostComesFromTheRun(t *testing.T) {
	const two = "gobuster dir -u http://a.example.com -o /engage/out/a.txt; gobuster dir --url=https://b.example.com/app -o /engage/out/b.txt"
	for _, c := range []struct {
		origin Origin
		want   []string // none if it must ask
	}{
		{Origin{}, nil},
		{Origin{Target: "192.0.2.7:8080"}, []string{"open 192.0.2.7:8080/tcp", "path /admin (401)"}},
		{Origin{Command: strings.Fields("gobuster dir -u http://a.example.com/"), File: "x"}, []string{"open a.example.com:80/tcp", "path /admin (401)"}},
		{Origin{Command: []string{"sh", "-c", two}, File: "b.txt"}, []string{"open b.example.com:443/tcp", "path /app/admin (401)"}},
		{Origin{Command: []string{"sh", "-c", two}, File: "copy.txt"}, nil},
		{Origin{Command: []string{"sh", "-c", "gobuster dir -u http://$host/"}, File: "x"}, nil},
	} {
		r, err := readFrom(c.origin, strings.NewReader("/admin                (Status: 401) [Size: 9]\n"))
		if err != nil || r.Summary.NeedsTarget != (c.want == nil) {
			t.Errorf("%+v gave %+v, %v", c.origin, r.Summary, err)
		} else if c.want != nil {
			equal(t, fmt.Sprint(c.origin), r.digest(), c.want)
		}
	}
}

func TestOpenStores(t *testing.T) {
	const scan = `<nmaprun args=%q><host><address addr="192.0.2.7"/><ports><port protocol="tcp" portid="6379"><state state="open"/>` +
		`<script id=%q output=%q/></port></ports></host><runstats/></nmaprun>`
	for _, c := range []struct{ command, script, output, want string }{
		{"nmap", "redis-info", "Version: 7.0.15", "Redis answers without a password"},
		{"nmap", "redis-info", "ERROR: Authentication required", ""},
		{"nmap --script redis-brute,redis-info", "redis-info", "Version: 7.0.15", ""},
		{"nmap", "memcached-info", "Process ID: 7", "Memcached answers without a password"},
		{"nmap", "mongodb-info", "MongoDB Build info version = 6.0", ""},
		{"nmap", "mongodb-databases", "sizeOnDisk = 8192", "MongoDB answers without a password"},
	} {
		r := mustRead(t, fmt.Sprintf(scan, c.command, c.script, c.output))
		equal(t, fmt.Sprint(c), strings.Join(each(r.Findings, func(f findings.Finding) string { return f.Title }), ""), c.want)
	}
}

func TestEditedFilesReadAlike(t *testing.T) {
	for _, c := range []struct{ file, old, replacement string }{
		{"written/masscan.list", "\n", "  \n"}, {"lab/wafw00f.txt", ")", ")  "},
		{"written/nikto.csv", `","`, `";"`}, {"written/nikto.csv", "\n", ",\n"}, {"written/nessus.csv", ",", "\t"},
	} {
		content := fixture(t, c.file)
		equal(t, fmt.Sprintf("%q", c), mustRead(t, strings.ReplaceAll(content, c.old, c.replacement)), mustRead(t, content))
	}
	odd := mustRead(t, damaged(t, "written/nessus.csv", `"High"`, `"Hoch"`))
	odd.warned(t, "Hoch")
	equal(t, "severity by the score", odd.Findings[0].Severity, findings.High)
	if _, err := readAll(strings.NewReader(damaged(t, "written/nessus.csv", "Risk,", ""))); !strings.Contains(fmt.Sprint(err), `column "Risk"`) {
		t.Errorf("a table without its risks gave %v", err)
	}
}
