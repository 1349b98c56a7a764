package engagement

import (
	"net/netip"
	"time"

	"engage/internal/typed"
)

// A WhoRequest asks who was behind traffic that somebody else has seen.
type WhoRequest struct {
	At time.Time
	// WithinSeconds is how far to look to either side; 60 by default.
	WithinSeconds float64
	// Address, which may be a prefix or a target's name, and Port are those of either end.
	Address string
	Port    int
}

// ParseWho reads the time and the place of an alert, as they were typed or pasted.
// A date alone stands for that day, as far as it has come by now.
func ParseWho(at, place string, port int, withinSeconds float64, now time.Time) (req WhoRequest, err error) {
	if req.Address, req.Port, err = typed.Place(place, port); err != nil {
		return req, Refuse(CodeInvalid, "%v", err)
	}
	if req.At, err = typed.Time(at, now); err != nil {
		return req, Refuse(CodeInvalid, "%v", err)
	}
	req.WithinSeconds = withinSeconds
	if midnight, ok := typed.Day(at, now); ok {
		end := midnight.AddDate(0, 0, 1)
		if midnight.Before(now) && now.Before(end) {
			end = now
		}
		half := end.Sub(midnight) / 2
		req.At, req.WithinSeconds = midnight.Add(half), half.Seconds()
	}
	return req, nil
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
	Matches []Match   `json:"matches" doc:"The best first: what left, then what was more than a lookup, then the nearest in time; at most a hundred."`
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

	// These are the ends of the flow that fits best.
	Origin     string     `json:"origin,omitempty" doc:"As in a flow. Health probes, whose origin is watch, have matches of their own."`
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
