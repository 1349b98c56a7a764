package egress

import (
	"net/netip"
	"time"
)

// A Sink takes a network's evidence, one call at a time. A batch that it refuses
// is offered again, and until it is taken the lease is not renewed. A sink must
// not call Flush or Close on its network.
type Sink func(Batch) error

// A Batch is what a network has seen since its last batch.
type Batch struct {
	Time      time.Time `json:"time"`
	Flows     []Flow    `json:"flows,omitempty"`
	Summaries []Summary `json:"summaries,omitempty"`
	Queries   []Query   `json:"queries,omitempty"`
	Events    []Event   `json:"events,omitempty"`
	// OmittedQueries counts refused queries that came too fast to list.
	OmittedQueries uint64 `json:"omitted_queries,omitempty"`
	// Requests are the guest's, in HTTP. OmittedRequests counts those that the proxy did not send, and came too fast to list.
	Requests        []Request `json:"requests,omitempty"`
	OmittedRequests uint64    `json:"omitted_requests,omitempty"`
	// Counters are the kernel's, since the network was made. They equal the sum
	// of all flows and summaries so far; a difference is packets that the record lacks.
	// When much is reported at once it is split, and each part but the last counts
	// only what has been handed over.
	Counters Counters `json:"counters"`
	// Final marks the last batch: the counters will never change again.
	Final bool `json:"final,omitempty"`
}

// Recorded sums the batch's own flows and summaries.
func (b Batch) Recorded() (c Counters) {
	for _, f := range b.Flows {
		c.add(f.Verdict, f.Sent)
		c.add(f.Verdict, f.Received)
	}
	for _, s := range b.Summaries {
		c.add(s.Verdict, s.Count)
	}
	return c
}

// A Verdict is what became of a packet.
type Verdict string

// The verdicts. Only an allowed packet passes.
const (
	Allowed   Verdict = "allowed"
	Blocked   Verdict = "blocked"   // the revision does not allow it
	Throttled Verdict = "throttled" // it was over a cap
	Shut      Verdict = "shut"      // the network was shut, or its uplink down
)

var verdicts = []Verdict{Allowed, Blocked, Throttled, Shut}

// A Count is a number of IP packets, and their bytes with headers.
type Count struct {
	Packets uint64 `json:"packets"`
	Bytes   uint64 `json:"bytes"`
}

func (c *Count) add(d Count) { c.Packets, c.Bytes = c.Packets+d.Packets, c.Bytes+d.Bytes }

func (c Count) less(d Count) Count {
	return Count{c.Packets - min(c.Packets, d.Packets), c.Bytes - min(c.Bytes, d.Bytes)}
}

// Counters count packets in both directions, by verdict.
type Counters struct {
	Allowed   Count `json:"allowed"`
	Blocked   Count `json:"blocked"`
	Throttled Count `json:"throttled"`
	Shut      Count `json:"shut"`
}

func (c *Counters) of(v Verdict) *Count {
	switch v {
	case Allowed:
		return &c.Allowed
	case Throttled:
		return &c.Throttled
	case Shut:
		return &c.Shut
	default:
		return &c.Blocked
	}
}

func (c *Counters) add(v Verdict, d Count) { c.of(v).add(d) }

// Plus returns the sum of c and d.
func (c Counters) Plus(d Counters) Counters {
	for _, v := range verdicts {
		c.add(v, *d.of(v))
	}
	return c
}

// Packets returns the packets of all verdicts.
func (c Counters) Packets() uint64 {
	return c.Allowed.Packets + c.Blocked.Packets + c.Throttled.Packets + c.Shut.Packets
}

// An Origin says who began a flow, and so by what it must be judged.
type Origin string

// The origins.
const (
	// FromGuest is allowed if the scope decides so for Target, with Name if that is set.
	FromGuest Origin = "guest"
	// FromRelay is a connection that the relay made for the guest. It is judged likewise.
	FromRelay Origin = "relay"
	// FromResolver is the guard's resolver asking one of the uplink's.
	FromResolver Origin = "resolver"
	// FromWatch is a health probe. It may go wherever the guest or the proxy may.
	FromWatch Origin = "watch"
	// FromTarget came to a listener, at the port of Guest. The port of Target is any.
	FromTarget Origin = "target"
)

// A Flow is the packets of one connection that had one verdict, for one reason,
// since the last batch. An ICMP error that came in counts for the connection that it is about.
type Flow struct {
	First  time.Time `json:"first"`
	Last   time.Time `json:"last"`
	Origin Origin    `json:"origin"`
	// Protocol is tcp, udp, icmp (in either family), or a number.
	Protocol string `json:"protocol"`
	// Guest is the near end before address translation, and Source after it: what
	// the target saw. Source is unset if nothing left. Target is not translated.
	// For a ping the near port is its identifier, and the far port is 0.
	Guest    netip.AddrPort `json:"guest"`
	Source   netip.AddrPort `json:"source,omitzero"`
	Target   netip.AddrPort `json:"target"`
	Sent     Count          `json:"sent"`
	Received Count          `json:"received"`
	// Name is the name whose answer opened Target, if the scope has it by no address.
	Name string `json:"name,omitempty"`
	// ServerName is the target's name that a TLS handshake or an HTTP request among
	// these packets asked for. If that asked for any other host, it is Target's address.
	ServerName string `json:"server_name,omitempty"`
	// RouterReplies counts those of Received that are ICMP errors from another host than Target.
	RouterReplies uint64 `json:"router_replies,omitempty"`
	// Accepted says that Target took a TCP connection among these packets.
	Accepted bool `json:"accepted,omitempty"`
	Ruling
}

// A Ruling is a verdict with its grounds.
type Ruling struct {
	Verdict Verdict `json:"verdict"`
	// Code is a scope.Code, or one of the guard's own: lease, unresolved_exclusion,
	// uplink_down, source, ip_options, protocol, state, resolver, listener,
	// connection_table, packets_per_second, per_target, bandwidth, total_egress, flood, replay.
	Code   string `json:"code"`
	Reason string `json:"reason"`
	// Line is the line of the scope file that decided, if one did.
	Line int `json:"line,omitempty"`
	// Revision is 0 before the first.
	Revision int `json:"revision"`
}

// A Summary counts, exactly, refused packets that were too many to list. Allowed packets are always listed.
type Summary struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	Count
	Ruling
}

// A Query is a question that the guest, or the guard itself, put to the resolver.
type Query struct {
	Time time.Time `json:"time"`
	// Name is in presentation form: bytes that do not print are escaped.
	Name string `json:"name"`
	Type string `json:"type"`
	// Result is the response code, such as NOERROR or REFUSED.
	Result string `json:"result"`
	// Answers are the addresses given. Withheld are those that the scope refused.
	Answers  []netip.Addr `json:"answers,omitempty"`
	Withheld []netip.Addr `json:"withheld,omitempty"`
	// Exclusion marks the guard's own lookup of an excluded name. Its Answers are shut.
	Exclusion bool `json:"exclusion,omitempty"`
	// The verdict is Allowed if the query was forwarded, or answered with the proxy's address.
	Ruling
}

// An EventKind says what happened.
type EventKind string

// The kinds of event.
const (
	UplinkDown EventKind = "uplink_down"
	UplinkUp   EventKind = "uplink_up"
	// BytesSpent says that Caps.RemainingBytes has run out.
	BytesSpent EventKind = "bytes_spent"
	// Unresolved says that the guest is held until an excluded name resolves.
	Unresolved EventKind = "unresolved_exclusion"
	// Failure says that the network shut itself, because its rules could not be kept right.
	Failure EventKind = "failure"
	// Gap says that Packets were counted and not recorded. It explains a
	// difference from the counters, and is not part of the sum.
	Gap EventKind = "gap"
)

// An Event is something that bears on a run's results.
type Event struct {
	Time    time.Time `json:"time"`
	Kind    EventKind `json:"kind"`
	Detail  string    `json:"detail"`
	Packets uint64    `json:"packets,omitempty"`
}
