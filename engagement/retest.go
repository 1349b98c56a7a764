package engagement

import (
	"fmt"
	"strings"
	"time"

	"engage/findings"
)

// A CheckRequest gives a finding its check, in place of any that it had.
type CheckRequest struct {
	findings.Recheck
	Upload []File `json:"upload,omitempty" maxItems:"1000" doc:"Scripts and lists that the command needs."`
}

// A PlaceCheck says how a retest would check one of a finding's places.
type PlaceCheck struct {
	Place string `json:"place"`
	// Command is empty if the place has no check.
	Command string `json:"command,omitempty"`
	Own     bool   `json:"own,omitempty" doc:"The check is engage's own."`
	Present string `json:"present,omitempty" doc:"What shows that the weakness is there, in words."`
	Gone    string `json:"gone,omitempty"`
}

// A CheckOrder asks for findings' checks to be run.
type CheckOrder struct {
	Findings []string `json:"findings,omitempty" maxItems:"1000" doc:"By default, all that are neither fixed, false positives nor drafts."`
	DryRun   bool     `json:"dry_run,omitempty" doc:"Run the checks, and mark nothing."`
}

// Pending is the verdict on a finding whose check has not ended.
const Pending findings.Verdict = "pending"

// A Retest is one order to run checks, and what they have shown so far.
type Retest struct {
	ID         string     `json:"id"`
	Engagement string     `json:"engagement" doc:"The engagement's name."`
	Actor      string     `json:"actor"`
	Created    time.Time  `json:"created"`
	DryRun     bool       `json:"dry_run,omitempty"`
	Done       bool       `json:"done" doc:"No verdict is pending."`
	Results    []Retested `json:"results" doc:"One for each finding."`
	Runs       []string   `json:"runs" doc:"All that it queued."`
}

// RetestLabel is the label that holds the retest's ID, on each of its runs.
const RetestLabel = "retest"

// A RerunRequest asks for a run to be repeated.
type RerunRequest struct {
	Engagement string `json:"engagement,omitempty" maxLength:"200" doc:"Repeat it in this engagement, such as a follow-on. By default it is the run's own."`
	Reason     string `json:"reason,omitempty" maxLength:"2000"`
}

// An Earlier says how a finding stood when it came over from another engagement.
type Earlier struct {
	From   string        `json:"from" doc:"The engagement's name, or that of its export's file."`
	At     time.Time     `json:"at" doc:"When it came over."`
	Status FindingStatus `json:"status"`
	Draft  bool          `json:"draft,omitempty"`
	Number int           `json:"number,omitempty" doc:"Its number in the reports that were issued there."`
}

// FirstID returns the ID that a finding was given when it was first found, and by
// which reports and exports name it. Each engagement that takes the finding over
// has a copy of its own, whose ID is that one with a number: find-y3p2b5byrvwc.2.
func FirstID(id string) string {
	first, _, _ := strings.Cut(id, ".")
	return first
}

// CopyID returns the ID of a finding's nth copy, the first being the finding itself.
func CopyID(id string, n int) string {
	if n <= 1 {
		return FirstID(id)
	}
	return fmt.Sprint(FirstID(id), ".", n)
}
