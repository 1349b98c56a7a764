package logfile

import (
	"encoding/csv"
	"slices"
	"strings"
)

// A table is what a header says of the rows below it. Nil is no header.
type table struct {
	columns []field
	// comma is 0 in a W3C log, where spaces or tabs part the values, and nothing is quoted.
	comma rune
	utc   bool
	// local is set by Windows Firewall, which departs from W3C's rule that times are in UTC.
	local bool
}

func newTable(names []string, comma rune) *table {
	t := &table{comma: comma}
	for _, name := range names {
		f, utc := fieldNamed(name)
		if strings.EqualFold(name, "s-port") { // the server's, where sport is the source's
			f = port
		}
		t.columns, t.utc = append(t.columns, f), t.utc || utc
	}
	return t
}

func (t *table) has(some ...field) bool {
	return slices.ContainsFunc(t.columns, func(f field) bool { return slices.Contains(some, f) })
}

func w3cHeader(list string, local bool) *table {
	names := strings.Fields(list)
	t := newTable(names, 0)
	t.utc, t.local = !local, local
	// Windows Firewall's path is a direction.
	if i := slices.Index(names, "path"); i >= 0 {
		t.columns[i] = none
	}
	return t
}

// after returns the header that holds below a line that begins with #.
func (t *table) after(directive string) *table {
	lower := strings.ToLower(directive)
	if list, ok := strings.CutPrefix(lower, "#fields"); ok {
		return w3cHeader(strings.TrimPrefix(list, ":"), t != nil && t.local)
	}
	if strings.HasPrefix(lower, "#time format:") {
		return &table{local: strings.Contains(lower, "local")}
	}
	return t
}

// csvHeader reads a row that names a time and a source, and returns nil for any other.
func csvHeader(row string) *table {
	for _, comma := range ",;\t|" {
		if t := newTable(cells(row, comma), comma); t.has(moment, date, timeOfDay) && t.has(source) {
			return t
		}
	}
	return nil
}

func cells(row string, comma rune) []string {
	if !strings.Contains(row, `"`) {
		return strings.Split(row, string(comma))
	}
	r := csv.NewReader(strings.NewReader(row))
	r.Comma, r.LazyQuotes, r.TrimLeadingSpace = comma, true, comma != '\t'
	values, _ := r.Read() // a row that is none has no cells
	return values
}

// cutRow cuts a line off the text, or in CSV the few lines that a quoted cell spans.
func (t *table) cutRow(text string) (row, rest string) {
	const mostLines = 20
	row, rest, _ = strings.Cut(text, "\n")
	if t == nil || t.comma == 0 || strings.Count(row, `"`)%2 == 0 {
		return row, rest
	}
	for after, n := rest, 0; after != "" && n < mostLines; n++ {
		var next string
		next, after, _ = strings.Cut(after, "\n")
		if strings.Count(next, `"`)%2 == 0 {
			continue
		}
		// A stray quote must not swallow the rows after it.
		whole := strings.TrimSuffix(text[:len(text)-len(after)], "\n")
		strict := csv.NewReader(strings.NewReader(whole))
		strict.Comma = t.comma
		if _, err := strict.Read(); err == nil {
			return whole, after
		}
		break
	}
	return row, rest
}

// read reads a row, unless it is none of this table's.
func (t *table) read(l *line, row string) bool {
	if t == nil {
		return false
	}
	var values []string
	switch {
	case t.comma != 0:
		values = cells(row, t.comma)
	case strings.Contains(strings.TrimSpace(row), "\t"):
		values = strings.Split(row, "\t")
	default:
		values = strings.Fields(row)
	}
	addressed := false
	for i, value := range values[:min(len(values), len(t.columns))] {
		f := t.columns[i]
		// In Splunk's exports, source is a file's name, and may come before the address.
		if f == source {
			if addr, _ := endpoint(strings.TrimSpace(value), ""); addr.IsValid() && !addressed {
				l.text[f], addressed = "", true
			}
		}
		l.set(f, value)
	}
	if t.utc {
		l.set(zoneName, "UTC")
	}
	if t.has(query) {
		l.set(hasQueries, "yes")
	}
	// A header that is repeated has no digits for a time.
	return l.text[source] != "" && strings.ContainsAny(l.time(), "0123456789")
}
