package wire

import "net/netip"

// SurveyUplink has a worker look at an uplink before an engagement's first run.
const SurveyUplink Method[SurveyOrder, Survey] = "survey"

// A SurveyOrder names what to look up. The questions to resolvers are all that is sent.
type SurveyOrder struct {
	Engagement string   `json:"engagement"`
	Uplink     string   `json:"uplink"`
	Targets    []string `json:"targets,omitempty"`
	Excluded   []string `json:"excluded,omitempty"`
}

// A Survey answers a SurveyOrder.
type Survey struct {
	// Firewalls says, for IPv4 and for IPv6, what would drop every packet, with the remedy.
	Firewalls [2]string `json:"firewalls"`
	Targets   []Lookup  `json:"targets,omitempty"`
	Excluded  []Lookup  `json:"excluded,omitempty"`
}

// A Lookup is where a name leads.
type Lookup struct {
	Name string `json:"name"`
	// Canonical is the name at which its aliases end, if it is an alias.
	Canonical string       `json:"canonical,omitempty"`
	Addrs     []netip.Addr `json:"addresses,omitempty"`
	// Failure says why there was no answer. "No such name" is an answer.
	Failure string `json:"failure,omitempty"`
}
