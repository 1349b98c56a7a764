package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"engage/test/lab"
	"engage/test/rig"
)

// A step is a command of the walk-through, and the output that the page shows.
type step struct{ command, output string }

// steps reads a page's console blocks, where "$ " begins a command and "> " continues it.
func steps(page string) (all []step) {
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(block[1]) {
			switch {
			case strings.HasPrefix(line, "$ "):
				all = append(all, step{command: line[2:]})
			case strings.HasPrefix(line, "> "):
				all[len(all)-1].command += line[2:]
			default:
				all[len(all)-1].output += line
			}
		}
	}
	return all
}

// shows reports whether printed holds each piece of the step's output, in order and however spaced.
func (s step) shows(printed string) bool {
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	rest := oneLine(printed)
	for piece := range strings.FieldsFuncSeq(s.output, func(r rune) bool { return r == '…' || r == '\n' }) {
		var found bool
		if _, rest, found = strings.Cut(rest, oneLine(piece)); !found {
			return false
		}
	}
	return true
}

func TestWalkThrough(t *testing.T) {
	lab.NeedRoot(t)
	page, err := os.ReadFile("../../docs/walkthrough.md")
	if err != nil {
		t.Fatal(err)
	}
	d := newDesk(t, t.TempDir())
	for _, s := range steps(string(page)) {
		r := d.Start(t, d.bash("-c", "exec 2>&1\n"+s.command)).Wait(t)
		t.Logf("$ %s%s", s.command, r.Stdout)
		if r.Status != 0 {
			t.Fatalf("it exited %d", r.Status)
		}
		if !s.shows(r.Stdout) {
			t.Errorf("the page shows instead:\n%s", s.output)
		}
	}
	report, err := os.ReadFile(filepath.Join(d.dir, "report.html"))
	if err != nil || !strings.Contains(string(report), "TLS 1.0 is accepted") || !strings.Contains(string(report), "served without TLS") {
		t.Errorf("the report lacks a finding: %v", err)
	}
	if len(rig.To(rig.Web, d.site.AtDMZ.Packets(t))) == 0 {
		t.Error("no packet reached the web server")
	}
	d.site.CheckUntouched(t)
}
