package findings

import "time"

// An Exported is what engage's own export says of a finding, beyond what a scanner's report can.
type Exported struct {
	// ID is empty if the export gives none that engage could have made.
	ID        string
	Status    string
	FirstSeen time.Time
	// Places are all of them, if there are several.
	Places []Place
	// Written names the [Fields] that hold a person's words, and Rated says that one chose the severity.
	Written []string
	Rated   bool
	Recheck *Recheck
}
