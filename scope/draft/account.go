package draft

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"engage/internal/safe"
)

// An Account has every row of the files that is not empty.
type Account []Row

// A Row says what became of one row, and why.
type Row struct {
	Place
	Text             string
	Targets, Exclude []string
	// Heading is set for a title, a header or a comment.
	Heading bool
	Why     string
	// Notice is set where the scope differs from what the row says.
	Notice bool
}

// Became returns "target", "exclusion", "target and exclusion", "heading" or "left out".
func (r *Row) Became() string {
	switch {
	case len(r.Targets) > 0 && len(r.Exclude) > 0:
		return "target and exclusion"
	case len(r.Targets) > 0:
		return "target"
	case len(r.Exclude) > 0:
		return "exclusion"
	case r.Heading:
		return "heading"
	}
	return "left out"
}

func (r *Row) explain(why string) {
	const most = 2000 // a line may list thousands of hosts
	if r.Why == "" {
		r.Why = why
	} else if len(r.Why) < most && !strings.Contains(r.Why, why) {
		r.Why += "; " + why
	}
}

func (r *Row) notice(why string) {
	r.Notice = true
	r.explain(why)
}

// WriteCSV writes the account for the client to open in a spreadsheet.
func (a Account) WriteCSV(w io.Writer) error {
	// Without the mark, Excel does not read UTF-8.
	if _, err := io.WriteString(w, "\ufeff"); err != nil {
		return err
	}
	records := [][]string{{"File", "Sheet", "Row", "Text", "Became", "Targets", "Exclusions", "Why"}}
	for _, r := range a {
		record := []string{r.short().File, r.Sheet, strconv.Itoa(r.Line), r.Text, r.Became(), strings.Join(r.Targets, "; "), strings.Join(r.Exclude, "; "), r.Why}
		for i, cell := range record {
			record[i] = safe.Cell(cell)
		}
		records = append(records, record)
	}
	return csv.NewWriter(w).WriteAll(records)
}
