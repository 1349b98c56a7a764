package engagement

import (
	"net/netip"
	"time"
)

// A WhoRequest asks who was behind traffic that somebody else has seen.
type WhoRequest struct {
	At            time.Time `query:"at" required:"true"`
	WithinSeconds float64   `query:"within" minimum:"0" maximum:"86400" doc:"How many seconds to either side; 60 by default."`
	Address       string    `query:"address" required:"true" maxLength:"64" doc:"An address or a prefix at either end: the target's, or the one that it saw."`
	Port          int       `query:"port" minimum:"0" maximum:"65535" doc:"A port at either end."`
}

// A WhoAnswer says who was behind traffic, in the engagements that the caller may see.
type WhoAnswer struct {
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
	Matches []Match   `json:"matches" doc:"What left comes first, then by time; at most a hundred."`
	More    bool      `json:"more,omitempty" doc:"There are more matches than these."`
	// Gaps are why no match need not mean no.
	Gaps []EngagementGap `json:"gaps" doc:"Where the record of that period is not whole; at most a hundred."`
}

// A Match sums up one run's matching flows that had one fate. Only allowed
// packets reached anybody.
type Match struct {
	Engagement string    `json:"engagement" doc:"The engagement's name."`
	VM         string    `json:"vm"`
	Run        string    `json:"run,omitempty" doc:"Absent if the VM had no run at the time, or several."`
	Argv       []string  `json:"argv,omitempty"`
	Actor      string    `json:"actor"`
	Verdict    Fate      `json:"verdict" enum:"allowed,blocked,throttled,shut"`
	First      time.Time `json:"first"`
	Last       time.Time `json:"last"`
	Flows      int64     `json:"flows"`
	Packets    int64     `json:"packets" doc:"Both ways."`

	// These are the ends of one of the flows.
	Protocol   string     `json:"protocol"`
	Address    netip.Addr `json:"address"`
	Port       int        `json:"port"`
	NATAddress netip.Addr `json:"nat_address,omitzero" required:"false"`
	NATPort    int        `json:"nat_port,omitempty"`
}

// An EngagementGap is a gap, with the name of the engagement that has it.
type EngagementGap struct {
	Engagement string `json:"engagement"`
	Gap
}
