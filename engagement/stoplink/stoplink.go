// Package stoplink holds the link that the client's staff get, and what it shows them.
package stoplink

import (
	"net/netip"
	"time"

	"engage/engagement"
	"engage/engagement/health"
)

// Path is where a server serves the pages of a stop link. The secret follows it.
const Path = "/stop/"

// A Request asks for a link for the client's staff.
type Request struct {
	Name       string  `json:"name,omitempty" maxLength:"64" doc:"Who will hold it, for the record."`
	TTLSeconds float64 `json:"ttl_seconds,omitempty" minimum:"0" maximum:"31622400" doc:"By default it lasts until a week after the window's end, and at most a year."`
}

// A Link lets the client's staff see what is being sent to them, ask whether
// traffic was the engagement's, and pause it. Only its hash is stored.
type Link struct {
	ID        string     `json:"id"`
	Name      string     `json:"name"`
	Created   time.Time  `json:"created"`
	CreatedBy string     `json:"created_by"`
	Expires   time.Time  `json:"expires"`
	Revoked   *time.Time `json:"revoked,omitempty"`
	Used      *time.Time `json:"used,omitempty" doc:"When its use was last put on the record."`
	// These are returned once, when the link is made.
	Path string `json:"path,omitempty" doc:"The link, from the server's root. It is the secret."`
	URL  string `json:"url,omitempty" doc:"The whole link, if the server knows where people reach it."`
}

// A View is all that the holder of a stop link is shown. It has no command,
// no finding and no tester's name.
type View struct {
	Client, Reference string
	State             engagement.State
	// PausedHere is when a link last paused the engagement, if that pause still holds.
	PausedHere *time.Time
	Window     engagement.Window
	Expires    time.Time
	// Traffic is what left from Since to Until, for at most a hundred hosts, the busiest first.
	Since, Until time.Time
	Traffic      []HostTraffic
	MoreHosts    int
	// Incomplete says that the record of that time has gaps, so more may have been sent.
	Incomplete bool
	// Shut holds the hosts that are shut now, without what was running.
	Shut []health.Shutdown
}

// HostTraffic sums up what was sent to one address.
type HostTraffic struct {
	Address netip.Addr
	// From are the addresses that it saw.
	From []netip.Addr
	// Ports has the lowest ten of PortCount, as in tcp/443.
	Ports     []string
	PortCount int
	Packets   int64
	Last      time.Time
}

// An Answer tells the holder of a stop link whether traffic was the engagement's.
type Answer struct {
	Answer       engagement.WhoResult
	Reason       string
	Since, Until time.Time
	// The rest is set if the answer is yes. OnlyWatch says that it was all health probes.
	First, Last time.Time
	OnlyWatch   bool
}
