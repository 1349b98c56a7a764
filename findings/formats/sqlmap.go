package formats

import (
	"cmp"
	"regexp"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
	"engage/findings/library"
)

var (
	sqlmapMark      = regexp.MustCompile(`(?m)^sqlmap (?:identified|resumed) the following injection point`)
	sqlmapParameter = regexp.MustCompile(`^Parameter: (.+?)(?: \((.+)\))?$`)
	sqlmapURL       = regexp.MustCompile(`\[INFO\] testing URL '(.+)'$`)
	sqlmapStart     = regexp.MustCompile(`^\[\*\] starting @ (\S+) /(\S+)/`)
)

var sqlmapTechniques = map[rune]string{
	'B': "boolean-based blind", 'E': "error-based", 'U': "UNION query", 'S': "stacked queries", 'T': "time-based blind", 'Q': "inline query",
}

func sqlInjection(url, parameter, place string) findings.Finding {
	variant := bound.Line(parameter+" ("+place+")", bound.Name)
	f := asVariant(variant, library.Check("sql-injection"))
	f.Title, f.Check = f.Title+" in the parameter "+variant, "sql-injection"
	if url != "" {
		f.Asset, f.Location = findings.Locate(url)
	}
	return f
}

// readSQLMapCSV reads --results-file.
func readSQLMapCSV(p *parser) error {
	return p.eachRow(func(r row) error {
		f := sqlInjection(withScheme(r["target url"]), r["parameter"], r["place"])
		if !named(f.Asset) {
			return errNoHost
		}
		var techniques []string
		for _, letter := range bound.Line(r["technique(s)"], bound.Word) {
			techniques = append(techniques, cmp.Or(sqlmapTechniques[letter], string(letter)))
		}
		f.Evidence = bound.Paragraphs(r["target url"], labelled("Techniques: ", strings.Join(techniques, ", "), bound.URL), r["note(s)"])
		if strings.Contains(r["note(s)"], "false positive") {
			f.Suppression = &findings.Suppression{FalsePositive: true, Justification: r["note(s)"]}
		}
		p.finding(f)
		return nil
	})
}

// A sqlmapLog reads the file named log, or what sqlmap printed.
type sqlmapLog struct {
	*parser
	url      string
	dashes   int                // the lines "---" since the heading: the injections stand between two
	place    string             // old versions give it on a line before the parameter
	injected []findings.Finding // they wait for the name of the database, which follows them
}

func readSQLMapLog(p *parser) error {
	r := &sqlmapLog{parser: p, dashes: 2}
	err := p.eachLine(r.line)
	if r.dashes < 2 {
		p.lose("line %d: the list of injections is cut off", p.in.Line())
	}
	r.hand("")
	return err
}

func (r *sqlmapLog) line(line string) error {
	line = strings.TrimSpace(line)
	switch label, rest, _ := strings.Cut(line, ": "); {
	case sqlmapMark.MatchString(line):
		r.hand("")
		r.dashes = 0
	case line == "---":
		r.dashes++
	case r.dashes == 1:
		r.injection(line)
	case label == "back-end DBMS":
		r.hand(rest)
	}
	if m := sqlmapURL.FindStringSubmatch(line); m != nil {
		r.url = m[1]
	}
	if m := sqlmapStart.FindStringSubmatch(line); m != nil {
		r.when = parseTime(m[2] + " " + m[1])
	}
	return nil
}

func (r *sqlmapLog) injection(line string) {
	if place, ok := strings.CutPrefix(line, "Place: "); ok {
		r.place = place
		return
	}
	if m := sqlmapParameter.FindStringSubmatch(line); m != nil {
		if len(r.injected) == bound.Items {
			r.hand("")
		}
		if r.url == "" {
			r.url = r.targetURL()
		}
		f := sqlInjection(r.url, m[1], cmp.Or(m[2], r.place))
		f.Location = cmp.Or(f.Location, r.origin.File) // or the logs of two unknown hosts would share a key
		r.injected = append(r.injected, f)
		return
	}
	if n := len(r.injected); n > 0 && len(r.injected[n-1].Evidence) < bound.Prose {
		r.injected[n-1].Evidence += bound.Text(line, bound.URL) + "\n"
	}
}

func (r *sqlmapLog) hand(database string) {
	for _, f := range r.injected {
		f.Evidence = bound.Paragraphs(f.Evidence, labelled("Database: ", database, bound.Name))
		r.finding(f)
	}
	r.injected = nil
}
