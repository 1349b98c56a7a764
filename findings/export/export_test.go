package export

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"flag"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"engage/findings"
	reports "engage/findings/formats"
)

var sarifSchema = flag.String("sarif-schema", "testdata/sarif-subset.schema.json", "the `file` that SARIF is validated against")

const hostile = "=1+1 <b>x</b> ![i](http://192.0.2.9/) \x1b[2J\x00\u202e {0} \"é\"\n```\n@SUM(1);=2+2"

var noon = time.Date(2027, 1, 11, 13, 0, 0, 0, time.FixedZone("", 3600))

func records() []Record {
	tls := findings.Finding{
		Title: "TLS 1.0 is accepted", Severity: findings.Medium, Asset: findings.Asset{Address: "192.0.2.7", Port: 443, Protocol: "tcp"},
		Tool: "nmap", Check: "ssl-enum-ciphers", Variant: "TLSv1.0", Description: "Old.", Remediation: "Turn it off.", Evidence: "one\ntwo",
		CVEs: []string{"CVE-2099-0001"}, CWEs: []string{"CWE-327"}, References: []string{"https://example.com/"},
	}
	twin, rc4 := tls, tls
	twin.Address = "2001:db8::7"
	rc4.Title, rc4.Variant, rc4.Severity = "RC4", "rc4", findings.High
	return []Record{
		{ID: "f-1", Finding: tls, Status: Confirmed, Run: "r-1", FirstSeen: noon, LastSeen: noon},
		{Finding: twin, Status: FalsePositive},
		{Finding: rc4, OutOfScope: true},
		{Finding: findings.Finding{Title: "Query", Location: "my src/a:b.go:12"}},
		{Finding: findings.Finding{Title: "Page", Asset: findings.Asset{Hostname: "app.example.com", Port: 443}, Location: "https://app.example.com/a b/%zz?q"}},
		{ID: "-1", Run: hostile, Finding: findings.Finding{
			Title: hostile, Asset: findings.Asset{Hostname: hostile}, Location: hostile, Tool: hostile, Check: hostile,
			Description: hostile, Remediation: hostile, Evidence: hostile,
		}},
		{Finding: findings.Finding{Title: "Mended"}, Status: Fixed},
	}
}

func write(t *testing.T, name string, list []Record) []byte {
	t.Helper()
	var out bytes.Buffer
	format, err := Lookup(name)
	if err == nil {
		err = format.Write(&out, list)
	}
	if err != nil {
		t.Fatal(err)
	}
	if i := bytes.IndexAny(out.Bytes(), "\x00\x1b"); i >= 0 {
		t.Errorf("%s holds a control character at %d", name, i)
	}
	return out.Bytes()
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func decode[T any](t *testing.T, b []byte) (v T) {
	t.Helper()
	if err := json.Unmarshal(b, &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestJSON(t *testing.T) {
	got := decode[struct {
		Version  int
		Findings []Record
	}](t, write(t, "json", records()))
	equal(t, "version", got.Version, 1)
	equal(t, "the first", got.Findings[0], records()[0])
	equal(t, "no findings", decode[map[string]any](t, write(t, "json", nil))["findings"], any([]any{}))
	if _, err := Lookup("pdf"); err == nil {
		t.Error("an unknown format was found")
	}
}

func TestSARIF(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(*sarifSchema)
	if err != nil {
		t.Fatal(err)
	}
	for _, list := range [][]Record{nil, records()} {
		if err := schema.Validate(decode[any](t, write(t, "sarif", list))); err != nil {
			t.Error(err)
		}
	}
	var got, want []findings.Finding
	for _, r := range records() {
		if r.Status != Fixed {
			want = append(want, r.Normal())
		}
		if r.Status == FalsePositive {
			want[len(want)-1].Suppression = &findings.Suppression{FalsePositive: true, Justification: "false_positive"}
		}
	}
	_, err = reports.Read(bytes.NewReader(write(t, "sarif", records())), reports.Origin{}, findings.Handler{Finding: func(f findings.Finding) error {
		got = append(got, f)
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "read back", got, want)

	log := decode[struct {
		Runs []struct{ Results []struct{ RuleID string } }
	}](t, write(t, "sarif", records()[:3]))
	equal(t, "rules", log.Runs[0].Results, []struct{ RuleID string }{{"nmap.ssl-enum-ciphers"}, {"nmap.ssl-enum-ciphers"}, {"nmap.ssl-enum-ciphers.1"}})
}

// What the standard and GitHub ask beyond the schema.
func TestSARIFForItsReaders(t *testing.T) {
	list := append(records(), Record{Finding: findings.Finding{Title: "Banner", Severity: findings.Info, Asset: findings.Asset{Address: "192.0.2.7", Port: 53, Protocol: "udp"}}})
	var kinds, places []string
	for i, result := range decode[struct {
		Runs []struct {
			Results []struct {
				Kind, Level  string
				Suppressions *[]any
				Locations    []struct {
					PhysicalLocation struct{ ArtifactLocation struct{ URI string } }
				}
			}
		}
	}](t, write(t, "sarif", list)).Runs[0].Results {
		if result.Suppressions == nil || len(result.Locations) != 1 {
			t.Errorf("result %d has suppressions %v and locations %v", i, result.Suppressions, result.Locations)
			continue
		}
		place := result.Locations[0].PhysicalLocation.ArtifactLocation.URI
		if u, err := url.Parse(place); err != nil || u.Scheme != "" || u.Host != "" {
			t.Errorf("GitHub refuses the location %q", place)
		}
		kinds, places = append(kinds, result.Kind+" "+result.Level), append(places, place)
	}
	equal(t, "kinds", kinds, []string{" warning", " warning", " error", "informational none", "informational none", "informational none", "pass none", "informational none"})
	equal(t, "places", slices.Delete(places, 5, 6), []string{
		"192.0.2.7/443", "./2001:db8::7/443", "192.0.2.7/443", "my%20src/a:b.go", "app.example.com/443/a%20b/%25zz", "engagement", "192.0.2.7/53-udp",
	})
}

// DefectDojo knows a generic finding again by these fields.
func TestDefectDojoKnowsAFindingAgain(t *testing.T) {
	again := records()[0]
	again.Evidence, again.LastSeen = "Date: another day", noon.Add(time.Hour)
	got := decode[map[string][]map[string]any](t, write(t, "defectdojo", []Record{records()[0], again}))["findings"]
	for _, field := range []string{"title", "cwe", "line", "file_path", "description"} {
		equal(t, field, got[1][field], got[0][field])
	}
}

func TestOplogTagsFitGhostwriter(t *testing.T) {
	var out bytes.Buffer
	long := []string{"note:" + strings.Repeat("x", 200), "note:" + strings.Repeat("é", 60), `list:a,"b"`}
	if err := Oplog(&out, []Operation{{Start: noon, Tags: long}}); err != nil {
		t.Fatal(err)
	}
	tags := strings.Split(readCSV(t, out.Bytes())[1][12], ",")
	if len(tags) != len(long) || slices.ContainsFunc(tags, func(tag string) bool { return len(tag) > 100 || strings.Contains(tag, `"`) }) {
		t.Errorf("the tags are %q", tags)
	}
}

func TestDefectDojo(t *testing.T) {
	got := decode[map[string][]map[string]any](t, write(t, "defectdojo", records()))["findings"]
	key := records()[0].Key()
	equal(t, "the first", got[0], map[string]any{
		"title": "TLS 1.0 is accepted", "severity": "Medium", "mitigation": "Turn it off.", "references": "https://example.com/",
		"description": "Old.\n\nAsset:\n\n    192.0.2.7:443/tcp\n\nKey: " + key, "steps_to_reproduce": "    one\n    two",
		"date": "2027-01-11", "cwe": 327.0, "vulnerability_ids": []any{"CVE-2099-0001"},
		"unique_id_from_tool": key, "vuln_id_from_tool": "ssl-enum-ciphers",
		"endpoints":      []any{map[string]any{"protocol": "tcp", "host": "192.0.2.7", "port": 443.0}},
		"static_finding": false, "dynamic_finding": true, "active": true, "verified": true,
		"false_p": false, "risk_accepted": false, "is_mitigated": false, "out_of_scope": false,
	})
	equal(t, "a false positive", []any{got[1]["false_p"], got[1]["active"]}, []any{true, false})
	equal(t, "a file", []any{got[3]["file_path"], got[3]["line"]}, []any{"my src/a:b.go", 12.0})
	equal(t, "an endpoint that would be refused", got[5]["endpoints"], nil)
	for line := range strings.Lines(got[5]["description"].(string) + "\n" + got[5]["steps_to_reproduce"].(string)) {
		if !strings.HasPrefix(line, "    ") && strings.ContainsAny(line, "<[") {
			t.Errorf("markup outside a code block: %q", line)
		}
	}
}

func readCSV(t *testing.T, b []byte) [][]string {
	t.Helper()
	rows, err := csv.NewReader(bytes.NewReader(b)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		for _, cell := range row {
			if strings.IndexAny(cell, "=+-@") == 0 {
				t.Errorf("a cell is a formula: %q", cell)
			}
		}
	}
	return rows
}

func TestCSV(t *testing.T) {
	rows := readCSV(t, bytes.TrimPrefix(write(t, "csv", records()), []byte("\ufeff")))
	equal(t, "rows", len(rows), len(records())+1)
	first := map[string]string{}
	for i, name := range rows[0] {
		first[name] = rows[1][i]
	}
	equal(t, "the first", []string{first["address"], first["port"], first["evidence"], first["last_seen"], first["key"]},
		[]string{"192.0.2.7", "443", "one\ntwo", "2027-01-11T12:00:00Z", records()[0].Key()})
}

func TestCellsStayText(t *testing.T) {
	for given, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@A1": "'@A1", " \t=1": "' \t'=1", "\r=1": `\r=1`, "＝1": "'＝1",
		"a;=1": "a;'=1", "a\n-2+3": "a\n'-2+3", "a;-SUM(1)": "a;'-SUM(1)", `a;"=1`: `a;"'=1`,
		"a=b": "a=b", "a\n- item\n-----BEGIN X-----": "a\n- item\n-----BEGIN X-----", "a; ls -l": "a; ls -l",
		strings.Repeat("x", 99999): strings.Repeat("x", 20_000) + "[cut]",
	} {
		equal(t, "cell", cells(given)[0], want)
	}
}

func TestOplog(t *testing.T) {
	var out bytes.Buffer
	err := Oplog(&out, []Operation{
		{ID: "r-1", Start: noon, Tool: "curl", Command: "curl café", Output: hostile, Operator: "ops", Tags: []string{"a", "b"}},
		{ID: "never started"},
	})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "rows", readCSV(t, out.Bytes()), [][]string{
		{"entry_identifier", "start_date", "end_date", "source_ip", "dest_ip", "tool", "user_context", "command", "description", "output", "comments", "operator_name", "tags"},
		{"r-1", "2027-01-11 12:00:00+00:00", "2027-01-11 12:00:00+00:00", "", "", "curl", "", `curl caf\u00e9`, "",
			`'=1+1 <b>x</b> ![i](http://192.0.2.9/) \x1b[2J\x00\u202e {0} "\u00e9"` + "\n```\n'@SUM(1);'=2+2", "", "ops", "a,b"},
	})
}
