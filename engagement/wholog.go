package engagement

import (
	"net/netip"
	"time"
)

// The most that a log may hold.
const (
	MaxLogBytes = 64 << 20
	MaxLogLines = 250_000
)

// A WhoLogRequest says how to read somebody else's access or firewall log, or one line of it.
type WhoLogRequest struct {
	Zone          string  `query:"zone" maxLength:"64" doc:"The zone of the times that name none: UTC, Europe/Berlin or +01:00. Without it, a log that has such times is refused."`
	Host          string  `query:"host" maxLength:"255" doc:"The name, address or prefix of the host whose log it is. Only traffic to it counts then."`
	SeenAs        string  `query:"seen_as" maxLength:"64" doc:"The address or prefix that the log has in place of engage's own, because of a NAT or a load balancer between them."`
	WithinSeconds float64 `query:"within" minimum:"0" maximum:"3600" doc:"By how many seconds the log's clock may be off; 60 by default."`
}

// WhoUnread is the answer for a line of a log that could not be read.
const WhoUnread WhoResult = "unread"

// A WhoLogAnswer says who was behind each line of a log, in the engagements that the caller may see.
type WhoLogAnswer struct {
	Yes     int             `json:"yes"`
	No      int             `json:"no"`
	Unknown int             `json:"unknown"`
	Unread  int             `json:"unread"`
	Since   time.Time       `json:"since" doc:"The time of the earliest line."`
	Until   time.Time       `json:"until"`
	Sources []netip.Addr    `json:"sources" doc:"The addresses from which engage sent at those times."`
	Matches []LogMatch      `json:"matches" doc:"The one with the most lines comes first."`
	Gaps    []EngagementGap `json:"gaps" doc:"Where the record of that period is not whole."`
	Lines   []LogLine       `json:"lines" doc:"In the log's order, without its headers, comments and empty lines."`
}

// A LogMatch sums up the lines that one run fits best.
type LogMatch struct {
	Engagement string    `json:"engagement" doc:"The engagement's name."`
	VM         string    `json:"vm"`
	Run        string    `json:"run,omitempty" doc:"The only command that was running in the VM at the time; absent if there was none, or several."`
	Argv       []string  `json:"argv,omitempty"`
	Actor      string    `json:"actor" doc:"Everybody who may have sent it, with commas between them."`
	Senders    *Senders  `json:"senders,omitempty" doc:"Absent if only run can have sent it."`
	Lines      int       `json:"lines"`
	First      time.Time `json:"first"`
	Last       time.Time `json:"last"`
}

// A Basis is what a line has in common with the record, besides its time and its source address.
type Basis string

// The bases, from the firmest.
const (
	ByRequest     Basis = "request"     // the method and the path
	ByConnection  Basis = "connection"  // the destination, and the ports of both ends
	ByDestination Basis = "destination" // the destination, and its port if the line has one
	ByAddress     Basis = "address"     // nothing more: the line says no more, or the connection was not read
)

// A LogLine is the answer for one line of a log.
type LogLine struct {
	Number int        `json:"number" doc:"Counts the file's lines from 1."`
	Answer WhoResult  `json:"answer" enum:"yes,no,unknown,unread"`
	Reason string     `json:"reason,omitempty" doc:"Why it is unknown, or was not read."`
	At     time.Time  `json:"at,omitzero" required:"false"`
	Source netip.Addr `json:"source,omitzero" required:"false"`
	What   string     `json:"what,omitempty" doc:"Its request or its destination, cut short. Whoever sent it chose this text."`

	// A line that is unknown has these too, if something on record comes close.
	Engagement string   `json:"engagement,omitempty"`
	VM         string   `json:"vm,omitempty"`
	Run        string   `json:"run,omitempty" doc:"The one that fits best."`
	Basis      Basis    `json:"basis,omitempty" enum:"request,connection,destination,address" doc:"What matches, besides the time and the source."`
	Others     []string `json:"others,omitempty" doc:"Other runs or VMs that fit, the nearest in time first; at most five."`
}
