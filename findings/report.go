package findings

import "errors"

// ErrNotReport is wrapped by the error for a file in none of the known formats.
// No handler has been called by then.
var ErrNotReport = errors.New("not a scanner report")

// A Handler receives a report's records as they are read, before any merging.
// A nil function is skipped. An error from one ends the reading.
type Handler struct {
	Host    func(Host) error
	Service func(Service) error
	Finding func(Finding) error
	Check   func(Check) error
	Scan    func(Scan) error // after that scan's other records
}

// A Summary describes a report that has been read.
type Summary struct {
	// Format names the scanner, or is "sarif"; or "empty" for a file with nothing
	// in it, which is what nuclei leaves when nothing matched.
	Format string `json:"format"`
	// Partial means that something is missing: the report was cut off, the
	// scanner failed, or a record was unreadable. Warnings say which.
	Partial bool `json:"partial"`
	// NeedsTarget means that the report does not say which host it is about, and nobody else did.
	NeedsTarget bool     `json:"needs_target,omitempty"`
	Services    int      `json:"services"`
	Findings    int      `json:"findings"`
	Warnings    []string `json:"warnings"` // never nil
}
