package engagement

import "time"

// A Result is the short form of a verdict.
type Result string

// The results.
const (
	InScope    Result = "in scope"
	Incomplete Result = "incomplete" // the record has a gap
	Violation  Result = "violation"  // a packet left that the scope did not allow
)

// A Verdict says whether an engagement has stayed in scope so far.
type Verdict struct {
	Result Result `json:"result" enum:"in scope,incomplete,violation"`
	Counters
	BlockedLookups  int64 `json:"blocked_lookups" doc:"Lookups that the resolver refused. The counters are only of packets."`
	BlockedRequests int64 `json:"blocked_requests" doc:"Requests that the proxy refused."`

	Unaccounted int64 `json:"unaccounted" doc:"Packets that the kernel counted and the record lacks."`
	LiveVMs     int   `json:"live_vms" doc:"VMs whose record is still growing."`
	Gaps        []Gap `json:"gaps,omitempty"`

	Violations int64    `json:"violations" doc:"Records of allowed traffic that the scope, judged again, does not allow."`
	Breaches   []Breach `json:"breaches,omitempty" doc:"Some of them; at most a hundred."`
}

// AllBlocked counts all that the scope refused, as a run does: packets, lookups and requests.
func (v Verdict) AllBlocked() int64 { return v.Blocked + v.BlockedLookups + v.BlockedRequests }

// A Breach is traffic that the guard let through and should not have.
type Breach struct {
	At          time.Time `json:"at"`
	VM          string    `json:"vm"`
	Run         string    `json:"run,omitempty"`
	Destination string    `json:"destination"`
	Revision    int       `json:"revision"`
	Reason      string    `json:"reason"`
}

// A Gap is a time for which a VM's record is not whole.
type Gap struct {
	VM      string    `json:"vm" doc:"Empty if the gap is not of one VM."`
	From    time.Time `json:"from"`
	Until   time.Time `json:"until"`
	Packets int64     `json:"packets,omitempty" doc:"How many are missing, if that is known."`
	Reason  string    `json:"reason"`
}
