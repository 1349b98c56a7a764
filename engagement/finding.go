package engagement

import (
	"time"

	"engage/findings"
)

// A Sighting says when, and by which run, something was seen.
type Sighting struct {
	Run       string    `json:"run,omitempty" doc:"The run that saw it last."`
	FirstSeen time.Time `json:"first_seen"`
	LastSeen  time.Time `json:"last_seen"`
}

// A Service is an open port, merged over every report that showed it.
type Service struct {
	findings.Service
	Sighting
}

// A Finding is one weakness on one asset, merged over every report that showed it.
type Finding struct {
	ID string `json:"id"`
	findings.Finding
	Sighting
}
