package egress

import "net/netip"

// A Survey is what a guard found out about an uplink.
type Survey struct {
	// Firewalls says, for IPv4 and for IPv6, what in the uplink's host would drop
	// every packet, with the remedy. If something would for IPv4, nothing is looked up.
	Firewalls [2]string `json:"firewalls"`
	// Targets are as a guest's resolver finds them, and Excluded as the guard does.
	Targets  []Lookup `json:"targets,omitempty"`
	Excluded []Lookup `json:"excluded,omitempty"`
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
