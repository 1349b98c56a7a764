// Package library reads standard write-ups, and holds those of engage's own checks.
//
// A write-up is a Markdown file, whose name less .md is its own. It starts with
// YAML between two lines of ---, of which only the title is needed:
//
//	version     1, which is that of this format
//	title
//	severity    by default, that of the CVSS score
//	cvss        a vector of CVSS 3.1 or 4.0, or a score
//	cves, cwes, references
//	covers      what else it is for, besides findings with its title: titles, in
//	            which * is any text; CVEs; and checks, as in nuclei:git-config
//
// The headings Description, Impact, Steps and Remediation follow, each with its text.
package library

import (
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"engage/findings"
)

// A Writeup is the standard wording of one kind of finding.
type Writeup struct {
	Name     string            `json:"name"`
	Severity findings.Severity `json:"severity,omitempty"`
	Fields   map[string]string `json:"fields" doc:"Its title and texts, as a finding's fields."`
	Covers   []string          `json:"covers,omitempty" doc:"Titles, CVEs and checks that it is for, besides its own title."`
	Shipped  bool              `json:"shipped,omitempty" doc:"It comes with engage."`
}

// Title returns the write-up's title.
func (w Writeup) Title() string { return w.Fields["title"] }

//go:embed shipped
var files embed.FS

// shipped is in the order of the names.
var shipped = sync.OnceValue(func() (all []Writeup) {
	entries, _ := files.ReadDir("shipped") // it is compiled in
	for _, entry := range entries {
		text, _ := files.ReadFile("shipped/" + entry.Name())
		w, err := parse(entry.Name(), string(text))
		if err != nil {
			panic(err)
		}
		w.Shipped = true
		all = append(all, w)
	}
	return all
})

// Check returns the finding that one of engage's own checks gives. The name is a constant, and must be known.
func Check(name string) findings.Finding {
	w, err := Find(shipped(), name)
	if err != nil {
		panic(err)
	}
	f := findings.Finding{Severity: w.Severity}
	for field, text := range w.Fields {
		_ = f.SetField(field, text) // parse has checked it
	}
	return f
}

// WithShipped returns a team's write-ups and engage's own, by name. The team's replace those of the same name.
func WithShipped(own []Writeup) []Writeup {
	all := slices.Concat(own, shipped())
	slices.SortStableFunc(all, func(a, b Writeup) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b Writeup) bool { return a.Name == b.Name })
}

// Find returns the write-up with a name.
func Find(all []Writeup, name string) (Writeup, error) {
	i := slices.IndexFunc(all, func(w Writeup) bool { return w.Name == nameOf(name) })
	if i < 0 {
		return Writeup{}, fmt.Errorf("the library has no write-up %.100q; `engage library list` names them", name)
	}
	return all[i], nil
}

// Matcher returns a function that gives the first write-up that covers a finding.
// One that names it outright comes before one that matches it by a *.
func Matcher(all []Writeup) func(findings.Finding) (Writeup, bool) {
	type pattern struct {
		*regexp.Regexp
		writeup Writeup
	}
	exact, patterns := map[string]Writeup{}, []pattern{}
	for _, w := range slices.Backward(all) {
		exact[strings.ToLower(w.Title())] = w
		for _, cover := range w.Covers {
			if !strings.Contains(cover, "*") {
				exact[strings.ToLower(cover)] = w
				continue
			}
			patterns = append(patterns, pattern{regexp.MustCompile(`(?i)^` + strings.ReplaceAll(regexp.QuoteMeta(cover), `\*`, ".*") + `$`), w})
		}
	}
	return func(f findings.Finding) (Writeup, bool) {
		names := append([]string{f.Title, f.Tool + ":" + f.Check}, f.CVEs...)
		for _, name := range names {
			if w, ok := exact[strings.ToLower(name)]; ok {
				return w, true
			}
		}
		for _, p := range slices.Backward(patterns) {
			if slices.ContainsFunc(names, p.MatchString) {
				return p.writeup, true
			}
		}
		return Writeup{}, false
	}
}
