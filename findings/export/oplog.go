package export

import (
	"encoding/csv"
	"io"
	"strings"
	"time"

	"engage/internal/safe"
)

// An Operation is one command in an activity log.
type Operation struct {
	ID          string // Ghostwriter updates the entry that has this ID, so importing twice adds nothing
	Start, End  time.Time
	Source      string // where it ran, or the address that its packets came from
	Destination string
	Tool        string
	UserContext string // the account that it ran as
	Command     string
	Description string
	Output      string
	Comments    string
	Operator    string
	Tags        []string
}

// Oplog writes operations as the CSV that Ghostwriter imports into an activity
// log. That needs both times, so an operation that never started is left out,
// and one still running ends when it began. Ghostwriter reads the file as
// Latin-1, so all that is not ASCII is spelled out, as in \u00e9.
func Oplog(w io.Writer, operations []Operation) error {
	rows := [][]string{strings.Fields(`entry_identifier start_date end_date source_ip dest_ip tool user_context
		command description output comments operator_name tags`)}
	for _, op := range operations {
		if op.Start.IsZero() {
			continue
		}
		if op.End.IsZero() {
			op.End = op.Start
		}
		const layout = "2006-01-02 15:04:05-07:00"
		row := []string{
			op.ID, stamp(op.Start, layout), stamp(op.End, layout), op.Source, op.Destination, op.Tool, op.UserContext,
			op.Command, op.Description, op.Output, op.Comments, op.Operator, oplogTags(op.Tags),
		}
		for i, s := range row {
			row[i] = safe.ASCII(s)
		}
		rows = append(rows, cells(row...))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// maxTag is within the 100 characters of a tag's name and slug in Ghostwriter,
// which adds a number to a slug that is taken.
const maxTag = 95

// tagSyntax holds what would split a tag, or join it to the next.
var tagSyntax = strings.NewReplacer(",", " ", `"`, " ")

// oplogTags cuts each tag as it will be written, since one that is too long fails the import.
func oplogTags(tags []string) string {
	short := make([]string, len(tags))
	for i, tag := range tags {
		if short[i] = safe.Cell(safe.ASCII(tagSyntax.Replace(tag))); len(short[i]) > maxTag {
			short[i] = short[i][:maxTag-3] + "..."
		}
	}
	return strings.Join(short, ",")
}
