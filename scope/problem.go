package scope

import (
	"fmt"
	"strconv"
	"strings"

	"engage/internal/safe"
)

// A Problem is a refusal or a notice, tied to a line of the file.
type Problem struct {
	Line  int    `json:"line"`
	Cause string `json:"cause"`
	Fix   string `json:"fix,omitempty"`
}

// Message returns the cause and the fix, without the line.
func (p Problem) Message() string {
	if p.Fix == "" {
		return p.Cause
	}
	return p.Cause + "; " + p.Fix
}

// Problems is a list in the order of the file. It is the type of every error
// that [Parse] returns.
type Problems []Problem

func (ps Problems) Error() string { return ps.join("line ") }

// In returns one line of FILE:LINE: MESSAGE for each problem.
func (ps Problems) In(file string) string { return ps.join(file + ":") }

func (ps Problems) join(prefix string) string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = fmt.Sprintf("%s%d: %s", prefix, p.Line, p.Message())
	}
	return strings.Join(lines, "\n")
}

// maxProblems keeps the answer to a file of the wrong kind readable.
const maxProblems = 100

// add appends a problem, unless the list is full.
func (ps *Problems) add(line int, cause, fix string) {
	switch {
	case len(*ps) < maxProblems:
		*ps = append(*ps, Problem{line, cause, fix})
	case len(*ps) == maxProblems:
		*ps = append(*ps, Problem{Line: line, Cause: fmt.Sprintf("there are more; only %d are shown", maxProblems)})
	}
}

// A flaw is a problem that has no line yet.
type flaw struct{ cause, fix string }

func (f *flaw) Error() string { return Problem{Cause: f.cause, Fix: f.fix}.Message() }

// quote makes a user's text short and inert, for use in a message.
func quote(s string) string {
	const most = 80
	if len(s) > most {
		return strconv.Quote(safe.Head(s, most)) + "..."
	}
	return strconv.Quote(s)
}
