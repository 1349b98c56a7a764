package engagement

import (
	"net/netip"
	"time"
)

// A Fate is what the guard did with a packet. Each packet has exactly one.
type Fate string

// The fates.
const (
	Allowed   Fate = "allowed"
	Blocked   Fate = "blocked"   // refused by the scope
	Throttled Fate = "throttled" // in scope, and over a cap
	Shut      Fate = "shut"      // sent while the VM had no lease
)

// WatchOrigin is the origin of the flows of engage's own health probes, and WatchActor their sender.
const (
	WatchOrigin = "watch"
	WatchActor  = "engage:watch"
)

// A Flow records packets between a guest and one peer. A long connection has
// several records, each for the packets since the last.
//
// The log holds hashes of the JSON form of flows, queries and requests, so a
// field may be added to any of them only if it is left out when empty.
type Flow struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`

	// Address and Port are the peer's.
	Address  netip.Addr `json:"address"`
	Port     int        `json:"port"`
	Protocol string     `json:"protocol"`
	Name     string     `json:"name,omitempty" doc:"The name whose answer opened the address."`
	// ServerName tells apart the names that share an address.
	ServerName string `json:"server_name,omitempty" doc:"The target's name that a TLS handshake or an HTTP request among these packets asked for; the address, if it asked for any other host."`
	// GuestAddress and GuestPort are the guest's own; NATAddress and NATPort
	// are what the peer saw in their place, and are unset if nothing was seen to leave.
	GuestAddress netip.Addr `json:"guest_address,omitzero" required:"false"`
	GuestPort    int        `json:"guest_port,omitempty"`
	NATAddress   netip.Addr `json:"nat_address,omitzero" required:"false"`
	NATPort      int        `json:"nat_port,omitempty"`
	Origin       string     `json:"origin,omitempty" enum:"guest,resolver,watch,target,proxy,relay,tool,service" doc:"Who began it: the guest, the guard's resolver, its watch on a service's health, a target that came to a listener, or the proxy, for a target or for a tool source."`
	Summary      bool       `json:"summary,omitempty" doc:"It sums up a flood: the counts are exact, and the ends may be missing."`

	Verdict  Fate   `json:"verdict" enum:"allowed,blocked,throttled,shut"`
	Code     string `json:"code" doc:"Why, for programs: excluded, not_in_scope, lease and so on."`
	Line     int    `json:"line,omitempty" doc:"The line of the scope that decided, if one did."`
	Reason   string `json:"reason,omitempty"`
	Revision int    `json:"revision"`

	Packets       int64 `json:"packets"`
	Bytes         int64 `json:"bytes"`
	ReplyPackets  int64 `json:"reply_packets"`
	ReplyBytes    int64 `json:"reply_bytes"`
	RouterReplies int64 `json:"router_replies,omitempty" doc:"How many of the replies were ICMP errors from another host than the peer."`

	VM    string `json:"vm,omitempty"`
	Run   string `json:"run,omitempty" doc:"The only thing that was going on in the VM at the time; absent if there was none, or several."`
	Actor string `json:"actor,omitempty" doc:"Everybody who may have sent it, with commas between them."`
	// Senders is worked out from the log when flows are listed, and is no part of the record.
	Senders *Senders `json:"senders,omitempty" doc:"Absent if only run can have sent it."`
}

// A BlockedAttempt is a flow, a lookup or a request to the proxy that the scope refused.
type BlockedAttempt struct {
	At       time.Time  `json:"at"`
	Protocol string     `json:"protocol" doc:"Also dns, for a lookup, and http, for a request to the proxy."`
	Address  netip.Addr `json:"address,omitzero" required:"false"`
	Name     string     `json:"name,omitempty" doc:"It has neither a name nor an address if it sums up a flood."`
	Port     int        `json:"port,omitempty"`
	Count    int64      `json:"count" doc:"Packets, lookups or requests."`
	Code     string     `json:"code"`
	Line     int        `json:"line,omitempty"`
	Reason   string     `json:"reason,omitempty"`
	VM       string     `json:"vm"`
	Run      string     `json:"run,omitempty"`
}

// A BlockedFilter narrows a listing of blocked attempts.
type BlockedFilter struct {
	Paging
	Host string `query:"host" maxLength:"255" doc:"An address or a name."`
	VM   string `query:"vm" maxLength:"64"`
	Run  string `query:"run" maxLength:"64"`
}

// A Query records a guest's question to its resolver.
type Query struct {
	At        time.Time    `json:"at"`
	Name      string       `json:"name"`
	Type      string       `json:"type"`
	Verdict   Fate         `json:"verdict" enum:"allowed,blocked,throttled,shut"`
	Line      int          `json:"line,omitempty"`
	Reason    string       `json:"reason,omitempty"`
	Revision  int          `json:"revision"`
	Result    string       `json:"result,omitempty" doc:"The response code, such as NOERROR or REFUSED."`
	Answers   []netip.Addr `json:"answers,omitempty"`
	Withheld  []netip.Addr `json:"withheld,omitempty" doc:"Addresses in the answer that the scope refused."`
	Exclusion bool         `json:"exclusion,omitempty" doc:"The guard asked, in order to shut an excluded name's addresses."`
	Count     int64        `json:"count" doc:"More than 1 if it sums up a flood."`
	VM        string       `json:"vm,omitempty"`
	Run       string       `json:"run,omitempty"`
}

// A QueryFilter narrows a listing of queries.
type QueryFilter struct {
	Paging
	Text string `query:"text" maxLength:"255" doc:"A part of the name, in any case."`
	Run  string `query:"run" maxLength:"64"`
}

// A FlowFilter narrows a listing of flows.
type FlowFilter struct {
	Paging
	Verdict Fate      `query:"verdict" enum:"allowed,blocked,throttled,shut"`
	Address string    `query:"address" maxLength:"64" doc:"An address or a prefix."`
	Port    int       `query:"port" minimum:"0" maximum:"65535"`
	VM      string    `query:"vm" maxLength:"64"`
	Run     string    `query:"run" maxLength:"64"`
	Since   time.Time `query:"since"`
	Until   time.Time `query:"until"`
}

// A TimelineRequest chooses the span of a timeline.
type TimelineRequest struct {
	Since   time.Time `query:"since" doc:"The first packet by default."`
	Until   time.Time `query:"until" doc:"The last packet by default."`
	Buckets int       `query:"buckets" minimum:"0" maximum:"2000" doc:"At most this many; 120 by default."`
}

// A Timeline counts an engagement's packets over time.
type Timeline struct {
	StepSeconds int64    `json:"step_seconds" doc:"The width of each bucket."`
	Buckets     []Bucket `json:"buckets" doc:"In order, empty ones too."`
}

// A Bucket counts the packets of the flows that were last seen in one step of a timeline.
type Bucket struct {
	Start time.Time `json:"start"`
	Counters
}

// Counters count packets, both ways, by their fate.
type Counters struct {
	Allowed   int64 `json:"allowed"`
	Blocked   int64 `json:"blocked"`
	Throttled int64 `json:"throttled"`
	Shut      int64 `json:"shut"`
}

// Add counts a flow's packets.
func (c *Counters) Add(f Flow) {
	n := f.Packets + f.ReplyPackets
	switch f.Verdict {
	case Allowed:
		c.Allowed += n
	case Blocked:
		c.Blocked += n
	case Throttled:
		c.Throttled += n
	case Shut:
		c.Shut += n
	}
}

// Distance returns by how many packets two counts differ. A surplus of one
// fate does not make up for a lack of another.
func (c Counters) Distance(other Counters) int64 {
	abs := func(n int64) int64 { return max(n, -n) }
	return abs(c.Allowed-other.Allowed) + abs(c.Blocked-other.Blocked) + abs(c.Throttled-other.Throttled) + abs(c.Shut-other.Shut)
}
