package formats

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"engage/findings"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

var fixtures = []string{"scripts.xml", "tls-weak.xml", "masscan.xml", "nuclei.jsonl", "code.sarif"}

func fixture(t testing.TB, name string) string {
	t.Helper()
	b, err := os.ReadFile(filepath.Join("..", "testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

// damaged returns a fixture with the first old text replaced.
func damaged(t *testing.T, name, old, replacement string) string {
	t.Helper()
	s := fixture(t, name)
	if !strings.Contains(s, old) {
		t.Fatalf("%s does not hold %q", name, old)
	}
	return strings.Replace(s, old, replacement, 1)
}

// A report is all that Read gave.
type report struct {
	Summary  findings.Summary
	Hosts    []findings.Host
	Services []findings.Service
	Findings []findings.Finding
	Checks   []findings.Check
	Scans    []findings.Scan
}

func into[T any](list *[]T) func(T) error {
	return func(record T) error {
		*list = append(*list, record)
		return nil
	}
}

func readAll(in io.Reader) (report, error) { return readFrom(Origin{}, in) }

func readFrom(origin Origin, in io.Reader) (r report, err error) {
	r.Summary, err = Read(in, origin, findings.Handler{
		Host: into(&r.Hosts), Service: into(&r.Services), Finding: into(&r.Findings), Check: into(&r.Checks), Scan: into(&r.Scans),
	})
	return r, err
}

func mustRead(t *testing.T, content string) report {
	t.Helper()
	r, err := readAll(strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func each[T any](list []T, describe func(T) string) []string {
	var out []string
	for _, item := range list {
		out = append(out, describe(item))
	}
	return out
}

func (r report) headlines() []string {
	return each(r.Findings, func(f findings.Finding) string { return fmt.Sprintf("%s|%s|%s", f.Severity, f.Endpoint(), f.Title) })
}

func (r report) warned(t *testing.T, words string) {
	t.Helper()
	if !strings.Contains(strings.Join(r.Summary.Warnings, "\n"), words) {
		t.Errorf("warnings are %q, want one with %q", r.Summary.Warnings, words)
	}
}

func TestSavedFormsReadAlike(t *testing.T) {
	encoded := func(e encoding.Encoding) func(string) string {
		return func(s string) string {
			s, err := e.NewEncoder().String(s)
			if err != nil {
				t.Fatal(err)
			}
			return s
		}
	}
	forms := map[string]func(string) string{
		"BOM":              func(s string) string { return "\ufeff" + s },
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"blank lines":      func(s string) string { return "\n\n" + s + "\n\n" },
		"no final newline": strings.TrimSpace,
		"NUL padding":      func(s string) string { return s + "\x00\x00\x00" },
		"UTF-16LE":         encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":         encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
	}
	for _, name := range fixtures {
		want := mustRead(t, fixture(t, name))
		equal(t, name+" warnings", want.Summary.Warnings, []string{})
		for form, save := range forms {
			got, err := readAll(iotest.OneByteReader(strings.NewReader(save(fixture(t, name)))))
			if err != nil {
				t.Errorf("%s as %s: %v", name, form, err)
			}
			equal(t, name+" as "+form, got, want)
		}
		logged := mustRead(t, "[INF] starting\nsome banner\n"+fixture(t, name))
		equal(t, name+" after a log", logged.Findings, want.Findings)
		logged.warned(t, "before line 3")
	}
}

// Wherever a file is cut, what it gives is true, and the loss is known.
func TestEveryCut(t *testing.T) {
	for _, name := range []string{"scripts.xml", "masscan.xml", "nuclei.jsonl", "code.sarif"} {
		content := strings.TrimSpace(fixture(t, name))
		whole := mustRead(t, content)
		end := len(content)
		if i := strings.LastIndex(content, "</runstats>"); i >= 0 {
			end = i // nothing is lost after it
		}
		for n := 1; n < end; n += 7 {
			got, err := readAll(strings.NewReader(content[:n]))
			betweenLines := name == "nuclei.jsonl" && (content[n] == '\n' || content[n-1] == '\n')
			if err != nil && !errors.Is(err, findings.ErrNotReport) || err == nil && !got.Summary.Partial && !betweenLines {
				t.Fatalf("%s cut at %d: %+v, %v", name, n, got.Summary, err)
			}
			if len(got.Services) > 0 {
				equal(t, "services", got.Services, whole.Services[:len(got.Services)])
			}
			if len(got.Findings) > 0 && name != "code.sarif" { // which lacks its rules until the end
				equal(t, "findings", got.Findings, whole.Findings[:len(got.Findings)])
			}
		}
	}
}

func TestNotReports(t *testing.T) {
	for content, hint := range map[string]string{
		"hello\n":                             "engage reads",
		"\x7fELF\x02\x01\x01\x00\x00":         "engage reads",
		"<html><p>&lt;nmaprun&gt;</p></html>": "engage reads",
		`<?xml version="1.0"?><a><nmaprun/>`:  "engage reads",
		`{"runs": [{"id": "r-1"}]}`:           "engage reads",
		`[{"name": "x"}]`:                     "engage reads",
		`{"results": [{"template-id": "x"}]}`: "none of its records",
		"Testing SSL server a on port 443\n":  "--xml",
		"<\x00a\x00>\x00<\x00/\x00":           "byte order mark",
		`{"ip": "192.0.2.7", "port": 80}`:     "engage reads",
		"<html>\n/a (Status: 200)\n":          "engage reads",
		"[git] [http] [medium] http://a/\n":   "-jsonl",
		"\x1f\x8b\x08\x00\x00\x00":            "unpack",
	} {
		r, err := readAll(strings.NewReader(content))
		if !errors.Is(err, findings.ErrNotReport) || !strings.Contains(err.Error(), hint) || len(r.Scans)+len(r.Findings) > 0 {
			t.Errorf("%q gave %v and %+v, want no report, with %q", content, err, r, hint)
		}
	}
}

func TestEmptyReports(t *testing.T) {
	for _, content := range []string{"", "\r\n", "\ufeff", "[]\n", "null"} {
		r := mustRead(t, content)
		equal(t, "format", r.Summary.Format, "empty")
		r.warned(t, "empty")
	}
}

func TestOtherVersionsAreRefused(t *testing.T) {
	for _, content := range []string{
		damaged(t, "scripts.xml", `xmloutputversion="1.05"`, `xmloutputversion="2.0"`),
		`{"version": "2.2.0", "runs": [{"tool": {"driver": {}}}]}`,
	} {
		if _, err := readAll(strings.NewReader(content)); err == nil || !strings.Contains(err.Error(), "is not supported") {
			t.Errorf("got %v, want a refusal of the version", err)
		}
	}
}

func TestErrorsEndTheReading(t *testing.T) {
	failure := errors.New("disk failed")
	for _, name := range fixtures {
		content := fixture(t, name)
		broken := io.MultiReader(strings.NewReader(content[:len(content)/2]), iotest.ErrReader(failure))
		if _, err := readAll(broken); !errors.Is(err, failure) {
			t.Errorf("%s from a failing reader: %v", name, err)
		}
		calls := 0
		fail := func() error { calls++; return failure }
		_, err := Read(strings.NewReader(content), Origin{}, findings.Handler{
			Service: func(findings.Service) error { return fail() },
			Finding: func(findings.Finding) error { return fail() },
		})
		if !errors.Is(err, failure) || calls != 1 {
			t.Errorf("%s to a failing handler: %v after %d calls", name, err, calls)
		}
	}
}

func TestWarningsAreBounded(t *testing.T) {
	r := mustRead(t, fixture(t, "nuclei.jsonl")+strings.Repeat("junk\n", 1000))
	equal(t, "warnings", len(r.Summary.Warnings), maxWarnings+1)
	r.warned(t, "and 980 more")
}
