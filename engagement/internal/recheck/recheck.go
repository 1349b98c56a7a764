// Package recheck says how each place of a finding is checked again, and holds
// engage's own checks. It is pure.
package recheck

import (
	"cmp"
	"slices"
	"strconv"

	"engage/engagement"
	"engage/engagement/internal/store/inventory"
	"engage/findings"
)

// A Check is what is run for one place. One without a command stands for a place that has none.
type Check struct {
	Place findings.Place
	Criteria
	Env map[string]string
	// Scripts are the files of one of engage's own checks.
	Scripts []engagement.File
	// Direct is set if the check would see engage's proxy, were that in the way, and not the service.
	Direct bool
}

// Criteria are what a check's run is judged by.
type Criteria struct {
	findings.Recheck
	Own bool `json:"own,omitempty"`
	// Report stands in place of the two signs.
	Report *Report `json:"report,omitempty"`
}

// A Report is what a scanner's report must say of the one service that it is about.
type Report struct {
	// A finding with the Title, or of the Kind, is the weakness.
	Title string `json:"title"`
	Kind  string `json:"kind,omitempty"`
	// Address is the one that counts, of a name that has several. If the name has moved, all do.
	Address string `json:"address,omitempty"`
	// Concluded is the scanner's check that must have run to its end.
	Concluded string `json:"concluded"`
}

// Of returns a check for each place of a finding, and of those that were merged
// into it. A person's check comes before engage's own.
func Of(f *inventory.Finding) (checks []Check) {
	for _, part := range append([]*inventory.Finding{f}, f.Members...) {
		places := part.OwnPlaces()
		if len(places) == 0 {
			places = []findings.Place{{}}
		}
		for _, place := range places {
			c := Check{Place: place, Env: variables(place)}
			if written := cmp.Or(part.Recheck, f.Recheck); written != nil {
				c.Recheck = *written
			} else if part.AddedBy == "" && place == part.Doc.Place() {
				c.useOwn(part.Doc)
			}
			checks = append(checks, c)
		}
	}
	return checks
}

// variables are those of a plan's step for each service. No command is ever edited.
func variables(p findings.Place) map[string]string {
	env := map[string]string{"HOST": cmp.Or(p.Hostname, p.Address), "PORT": "", "PROTOCOL": p.Protocol, "URL": p.Location}
	if p.Port != 0 {
		env["PORT"] = strconv.Itoa(p.Port)
	}
	return env
}

// Describe puts a finding's checks into words.
func Describe(f *inventory.Finding) (described []engagement.PlaceCheck) {
	for _, c := range Of(f) {
		d := engagement.PlaceCheck{Place: c.Place.String(), Command: engagement.CommandLine(c.Argv), Own: c.Own, Present: c.Present.String(), Gone: c.Gone.String()}
		if c.Report != nil {
			d.Present, d.Gone = "the scanner reports it", c.Report.Concluded+" completes, and it is not reported"
		}
		if !slices.Contains(described, d) {
			described = append(described, d)
		}
	}
	return described
}

// A Reading takes in the reports of a check's run.
type Reading struct {
	report                    Report
	scanned, found, concluded map[string]bool // by address
}

// Read begins a reading.
func (r Report) Read() *Reading {
	return &Reading{r, map[string]bool{}, map[string]bool{}, map[string]bool{}}
}

// Handler takes the records.
func (r *Reading) Handler() findings.Handler {
	return findings.Handler{
		Host: func(h findings.Host) error { r.scanned[h.Address] = true; return nil },
		Finding: func(f findings.Finding) error {
			if f.Title == r.report.Title || r.report.Kind != "" && f.Kind() == r.report.Kind {
				r.found[f.Address] = true
			}
			return nil
		},
		Check: func(c findings.Check) error {
			if c.ID == r.report.Concluded {
				r.concluded[c.Address] = true
			}
			return nil
		},
	}
}

// Outcome reports whether the weakness was found, and whether the scanner came to a conclusion.
func (r *Reading) Outcome() (found, concluded bool) {
	if at := r.report.Address; r.scanned[at] {
		return r.found[at], r.concluded[at]
	}
	return len(r.found) > 0, len(r.concluded) >= max(len(r.scanned), 1)
}
