package draft

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"engage/scope"
)

// parsed returns the scope that a result's YAML reads as. It has a last target
// more, so that it always has one.
func parsed(t testing.TB, r *Result) *scope.Scope {
	t.Helper()
	d := Draft{Name: "test", Targets: append(slices.Clone(r.Targets), scope.Entry{Host: "last.invalid"}), Exclude: r.Exclude}
	s, err := scope.Parse(d.YAML())
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, d.YAML())
	}
	return s
}

// outcome describes an import: a question as ?LINE, a target as +HOST, an exclusion
// as -HOST, and a row with a notice as @LINE.
func outcome(t *testing.T, files []File, opts Options) (summary string, questions []Question) {
	t.Helper()
	r, err := Import(files, opts)
	if err != nil {
		return err.Error(), nil
	}
	var words []string
	for _, q := range r.Questions {
		words = append(words, fmt.Sprint("?", q.Sheet, q.Line))
	}
	s := parsed(t, r)
	for _, e := range s.Targets[:len(s.Targets)-1] {
		words = append(words, "+"+describe(e))
	}
	for _, e := range s.Exclude {
		words = append(words, "-"+describe(e))
	}
	for _, row := range r.Account {
		if row.Notice {
			words = append(words, fmt.Sprint("@", row.Sheet, row.Line))
		}
	}
	return strings.Join(words, " "), r.Questions
}

func texts(questions []Question) (all []string) {
	for _, q := range questions {
		all = append(all, q.Text)
	}
	return all
}

// check holds an import to its outcome, and each answer that a question offers to
// settling that question.
func check(t *testing.T, files []File, opts Options, want string) {
	t.Helper()
	got, questions := outcome(t, files, opts)
	if got != want {
		t.Errorf("%.300q %v:\n got %s\nwant %s\n%s", files[0].Data, opts.Answers, got, want, texts(questions))
	}
	for _, q := range questions {
		for _, a := range q.Answers {
			more := opts
			more.Answers = append(slices.Clone(opts.Answers), a)
			r, err := Import(files, more)
			if err != nil || slices.ContainsFunc(r.Questions, func(again Question) bool { return again.Place == q.Place && again.Text == q.Text }) {
				t.Errorf("%.400q: %s does not settle %q: %v", files[0].Data, a.Flag(), q.Text, err)
			}
		}
	}
}

// TestCases runs testdata/*.txt. A case is the lines of a file, and then "=> OUTCOME".
// Further such lines may have options before the arrow, with " & " between them.
func TestCases(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		text, ended := "", true
		for line := range strings.Lines(string(data)) {
			flags, want, isOutcome := strings.Cut(strings.TrimSpace(line), "=> ")
			switch {
			case isOutcome:
				file, opts := caseOptions(flags)
				file.Data, ended = []byte(text), true
				check(t, []File{file}, opts, want)
			case !ended:
				text += line
			case line != "\n":
				text, ended = line, false
			}
		}
	}
}

func caseOptions(flags string) (File, Options) {
	file, opts := File{Name: "list"}, Options{}
	for flag := range strings.SplitSeq(flags, " & ") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(flag), " "); name {
		case "":
		case "nmap":
			opts.Nmap = true
		case "exclude":
			file.Exclusions = true
		case "name":
			file.Name = value
		default:
			which, meaning, _ := strings.Cut(value, "=")
			opts.Answers = append(opts.Answers, Answer{Subject(name), which, meaning})
		}
	}
	return file, opts
}

func text(data string) []File { return []File{{Name: "list", Data: []byte(data)}} }

func TestAsSaved(t *testing.T) {
	const table = "Hosts for Büro Müller,,\r\n,,\r\nIP Address,Ports,In scope?\r\n192.0.2.0/24,\"22; 80\",Yes\r\n192.0.2.9,,No\r\n"
	const want = "+192.0.2.0/24 (22, 80) -192.0.2.9"
	for _, separator := range []string{",", ";", "\t", "|"} {
		check(t, text("\ufeff"+strings.ReplaceAll(table, ",", separator)), Options{}, want)
	}
	legacy := text(strings.ReplaceAll(table, "ü", "\xfc"))
	check(t, legacy, Options{Encoding: "windows-1252"}, want)
	if _, questions := outcome(t, legacy, Options{}); len(questions) != 1 || !strings.Contains(questions[0].Text, "--encoding") {
		t.Errorf("Windows-1252 without its name: %v", questions)
	}
}

func TestWhatIsNoListIsRefused(t *testing.T) {
	for data, cause := range map[string]string{
		"":                                        "lists no host",
		"Dear Jo,\nthe list will follow.\n":       "lists no host",
		"PK\x03\x04":                              "no workbook",
		"%PDF-1.7":                                "a PDF",
		"\xd0\xcf\x11\xe0":                        "without a password",
		"<html><td>192.0.2.1":                     "XML or HTML",
		"name: x\nauthorization: {a: b}\n":        "a scope file already",
		`{"paint": []}`:                           "is JSON, but",
		`{"target": {"scope": `:                   "not valid JSON",
		strings.Repeat("[", 100) + `{"a":1`:       "lists no host",
		strings.Repeat("a", scope.MaxBytes+1):     "larger than 16 MiB",
		strings.Repeat("a.b ", 1<<19):             "longer than",
		strings.Repeat("ip,x\n192.0.2.1\n", 1001): "more than 1000 tables",

		"ip,notes\n192.0.2.1,\"open\n192.0.2.2,excluded":                      "not closed",
		"10.0-255.0-255.1 10.0-255.0-255.3 10.0-255.0-255.5 10.0-255.0-255.7": "more than 250000 entries",
	} {
		_, questions := outcome(t, text(data), Options{})
		if len(questions) == 0 || !strings.Contains(questions[0].Text, cause) {
			t.Errorf("%.40q: got %v, want %q", data, questions, cause)
		}
	}
}

func TestALogIsGivenUpOn(t *testing.T) {
	line := "Jan 4 12:00:01 sshd[77]: Failed password for root from 198.51.100.7 port 22, and so the connection was closed\n"
	if _, questions := outcome(t, text(strings.Repeat(line, 3*maxQuestions)), Options{}); len(questions) != maxQuestions {
		t.Errorf("%d questions", len(questions))
	}
}

func TestFilesBearOnEachOther(t *testing.T) {
	files := []File{
		{Name: "in/hosts.txt", Data: []byte("*.a.example\nwww.b.example")},
		{Name: "in/keep.txt", Data: []byte("db*.dc.a.example\nhttps://www.c.example/x\nthe printers"), Exclusions: true},
	}
	check(t, files, Options{}, "?3")
	check(t, files, Options{Answers: []Answer{{AboutRow, "keep.txt:3", ignore}}}, "+*.a.example +www.b.example -*.dc.a.example @1 @3")
	check(t, files, Options{Answers: []Answer{{AboutRow, "3", ignore}}}, "--row 3=ignore: there are several files or sheets, so write FILE:3 or SHEET:3")
	files[1].Data = nil
	check(t, files, Options{}, "?1")
}

func TestAccount(t *testing.T) {
	r, err := Import([]File{{Name: "/clients/acme/hosts.csv", Data: []byte(
		"Host,In scope,Notes\n192.0.2.0/28,yes,\n192.0.2.9,no,database\n=cmd|x,yes,\n192.0.2.0/28,yes,\n")}}, Options{})
	if err != nil || len(r.Questions) > 0 {
		t.Fatal(err, r.Questions)
	}
	if s := parsed(t, r); s.Targets[0].Reason != "hosts.csv:2" || s.Exclude[0].Reason != "hosts.csv:3: database" {
		t.Errorf("reasons: %q, %q", s.Targets[0].Reason, s.Exclude[0].Reason)
	}
	var b bytes.Buffer
	if err := r.Account.WriteCSV(&b); err != nil {
		t.Fatal(err)
	}
	records, err := csv.NewReader(&b).ReadAll()
	want := [][]string{
		{"\ufeffFile", "Sheet", "Row", "Text", "Became", "Targets", "Exclusions", "Why"},
		{"hosts.csv", "", "1", "Host | In scope | Notes", "heading", "", "", `columns read: "Host" as hosts, "In scope" as in-scope, "Notes" as remark`},
		{"hosts.csv", "", "2", "192.0.2.0/28 | yes", "target", "192.0.2.0/28", "", "the row says that it is in scope"},
		{"hosts.csv", "", "3", "192.0.2.9 | no | database", "exclusion", "", "192.0.2.9", `"In scope" says "no"`},
		{"hosts.csv", "", "4", "'=cmd|x | yes", "left out", "", "", `'"=cmd|x" is neither an address nor a full name`},
		{"hosts.csv", "", "5", "192.0.2.0/28 | yes", "target", "192.0.2.0/28", "", "the row says that it is in scope; also at hosts.csv:2"},
	}
	if err != nil || !slices.EqualFunc(records, want, slices.Equal) {
		t.Errorf("got %q, %v\nwant %q", records, err, want)
	}
}

func TestOneQuestionForRowsOfAKind(t *testing.T) {
	_, questions := outcome(t, text("ip,notes\n192.0.2.1,Jo's box\n192.0.2.2,brittle\n192.0.2.3,brittle\n192.0.2.4,it's brittle"), Options{})
	if i := len(questions) - 2; i < 0 || questions[i].More != 1 || questions[i+1].Answers[0].Flag() != `--remark 'it'\''s brittle=in'` {
		t.Errorf("got %+v", questions)
	}
}

// Whatever a list holds, it must come out as values and never as more YAML.
func FuzzImport(f *testing.F) {
	f.Add("192.0.2.1,3-5 a.example\nOut of scope\n192.0.2.4\nd*.a.example")
	f.Add("url;ports;notes;in scope\nhttps://a.example/x;80;\"a\nb\";yes")
	f.Add("In scope,,Out of scope,\nIP,Mask,IP,Notes\n192.0.2.0,24,192.0.2.9,(a|b).example")
	f.Add(`{"target":{"scope":{"include":[{"host":"^a\\.example$","file":"^/x.*"}],"exclude":[{"prefix":"b.example"}]}}}`)
	f.Fuzz(func(t *testing.T, data string) {
		r, err := Import(text(data), Options{})
		if err != nil {
			t.Fatal(err)
		}
		d := Draft{Name: "test", Targets: r.Targets, Exclude: r.Exclude}
		if len(d.Targets) == 0 {
			return
		}
		s, err := scope.Parse(d.YAML())
		if err != nil && (strings.Contains(err.Error(), "YAML") || strings.Contains(err.Error(), "unknown key")) {
			t.Fatalf("%v\nin:\n%s", err, d.YAML())
		}
		if err == nil && (len(s.Targets) != len(d.Targets) || len(s.Exclude) != len(d.Exclude)) {
			t.Fatalf("the entries changed in:\n%s", d.YAML())
		}
	})
}
