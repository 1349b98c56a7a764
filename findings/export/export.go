// Package export writes findings, and a log of commands, for other tools.
//
// # JSON
//
// {"version": 1, "findings": [...]}, where each is a [Record] with its "key".
// Package formats reads it back.
//
// The other formats are their owners'. Each writer cleans the text that it is
// given, so a finding typed by a person is as safe as one that was parsed.
package export

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize/english"

	"engage/findings"
)

// A Status is what triage made of a finding. Others are exported as text, and
// count as Open where a format has a fixed set.
type Status string

// The statuses that other tools have a word for.
const (
	Open          Status = "open"
	Confirmed     Status = "confirmed"
	FalsePositive Status = "false_positive"
	Accepted      Status = "accepted" // the client accepts the risk
	Fixed         Status = "fixed"
)

// A Record is a finding with what an engagement knows of it. All but the
// finding may be empty.
type Record struct {
	ID string `json:"id,omitempty"`
	findings.Finding
	Status     Status    `json:"status"`
	OutOfScope bool      `json:"out_of_scope,omitempty"`
	Run        string    `json:"run,omitempty"`
	FirstSeen  time.Time `json:"first_seen,omitzero"`
	LastSeen   time.Time `json:"last_seen,omitzero"`
	// Places are all of them, if there are several. The finding's own is the first.
	Places      []findings.Place `json:"places,omitempty"`
	Attachments []Attachment     `json:"attachments,omitempty"`
	// Written names the fields in which a person has replaced the scanner's words, and Rated says that one chose its severity.
	Written []string          `json:"written,omitempty"`
	Rated   bool              `json:"rated,omitempty"`
	Recheck *findings.Recheck `json:"recheck,omitempty"`
}

// An Attachment names a file that belongs to a finding. No export holds its bytes.
type Attachment struct {
	Name    string `json:"name"`
	Caption string `json:"caption,omitempty"`
	SHA256  string `json:"sha256"`
}

// places returns everywhere that the finding is.
func (r Record) places() []findings.Place {
	if len(r.Places) > 0 {
		return r.Places
	}
	return []findings.Place{r.Place()}
}

// A Format is a way to write findings, or runs.
type Format struct {
	Name, Title, Purpose string
	Extension            string // with its dot
	write                func(io.Writer, []Record) error
}

// Formats is the one list of exports. The CLI, the API and the console offer what is in it.
var Formats = []Format{
	{"json", "JSON", "every field", ".json", writeJSON},
	{"csv", "CSV", "for a spreadsheet", ".csv", writeCSV},
	{"sarif", "SARIF", "SARIF 2.1.0", ".sarif", writeSARIF},
	{"defectdojo", "DefectDojo", "for DefectDojo's Generic Findings Import", ".json", writeDefectDojo},
	{"oplog", "Ghostwriter", "the runs, as a CSV for a Ghostwriter activity log", ".csv", nil},
}

// Lookup returns the format of that name.
func Lookup(name string) (Format, error) {
	var names []string
	for _, f := range Formats {
		if f.Name == name {
			return f, nil
		}
		names = append(names, f.Name)
	}
	return Format{}, fmt.Errorf("unknown format %.40q: use %s", name, english.WordSeries(names, "or"))
}

// OfRuns reports whether the format lists runs, and so is written by [Oplog].
func (f Format) OfRuns() bool { return f.write == nil }

// Write writes the records, in the order given, in a format that is not of runs.
func (f Format) Write(w io.Writer, records []Record) error {
	normal := make([]Record, len(records))
	for i, r := range records {
		r.Finding, r.Status = r.NormalWritten(), cmp.Or(r.Status, Open)
		normal[i] = r
	}
	return f.write(w, normal)
}

func writeJSON(w io.Writer, records []Record) error {
	type keyed struct {
		Key string `json:"key"`
		Record
	}
	list := make([]keyed, len(records))
	for i, r := range records {
		list[i] = keyed{r.Key(), r}
	}
	return encode(w, struct {
		Version  int     `json:"version"`
		Findings []keyed `json:"findings"`
	}{1, list})
}

func encode(w io.Writer, v any) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	return e.Encode(v)
}

// stamp formats a time in UTC, and the zero time as "".
func stamp(t time.Time, layout string) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(layout)
}
