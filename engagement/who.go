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

// WholeDay has the request cover the day that begins at midnight, as far as it has come by now.
func (r *WhoRequest) WholeDay(midnight, now time.Time) {
	end := midnight.AddDate(0, 0, 1)
	if midnight.Before(now) && now.Before(end) {
		end = now
	}
	half := end.Sub(midnight) / 2
	r.At, r.WithinSeconds = midnight.Add(half), half.Seconds()
}

// A WhoResult is the short form of an answer.
type WhoResult string

// The results.
const (
	WhoYes     WhoResult = "yes" // matching traffic left
	WhoNo      WhoResult = "no"
	WhoUnknown WhoResult = "unknown" // none is on record, and the record cannot rule it out
)

// A WhoAnswer says who was behind traffic, in the engagements that the caller may see.
type WhoAnswer struct {
	Answer  WhoResult `json:"answer" enum:"yes,no,unknown"`
	Reason  string    `json:"reason,omitempty" doc:"Why the answer is unknown."`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
	Matches []Match   `json:"matches" doc:"What left comes first, then by time; at most a hundred."`
	More    bool      `json:"more,omitempty" doc:"There are more matches than these."`
	// Gaps are why no match need not mean no.
	Gaps []EngagementGap `json:"gaps" doc:"Where the record of that period is not whole."`
}

// A Match sums up one run's matching flows that had one fate. Only allowed
// packets reached anybody.
type Match struct {
	Engagement string    `json:"engagement" doc:"The engagement's name."`
	VM         string    `json:"vm"`
	Run        string    `json:"run,omitempty" doc:"The only thing that was going on in the VM at the time; absent if there was none, or several."`
	Argv       []string  `json:"argv,omitempty"`
	Actor      string    `json:"actor" doc:"Everybody who may have sent it, with commas between them."`
	Senders    *Senders  `json:"senders,omitempty" doc:"Absent if only run can have sent it."`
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

// Senders are all that may have sent some of a VM's traffic. Packets do not say which process they come from.
type Senders struct {
	Actors     string      `json:"actors" doc:"Everybody behind them, with commas between them."`
	Candidates []Candidate `json:"candidates" doc:"The active first, then the latest; at most 20."`
	More       int         `json:"more,omitempty" doc:"How many are not listed."`
}

// A Candidate is a run, or a caller's connections through the guest to one destination.
type Candidate struct {
	Run        string   `json:"run,omitempty"`
	Argv       []string `json:"argv,omitempty" doc:"Left out in a listing of flows."`
	Connection string   `json:"connection,omitempty" doc:"HOST:PORT."`
	Actor      string   `json:"actor"`
	Active     bool     `json:"active" doc:"It was going on at the time. One that came earlier may have left a job or a connection behind."`
}

// An EngagementGap is a gap, with the name of the engagement that has it.
type EngagementGap struct {
	Engagement string `json:"engagement"`
	Gap
}
