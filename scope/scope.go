// Package scope reads a scope file into a normal form and decides what it
// allows. It is pure: it opens no file or socket and never reads the clock.
//
// A scope file is one YAML document, in UTF-8 or in UTF-16 with a mark:
//
//	version: 1
//	name: example
//	authorization: {reference: SOW-114}
//	targets:
//	  - 203.0.113.0/24
//	  - {host: "*.app.example.com", ports: [443]}
//	exclude:
//	  - 203.0.113.9
//
// docs/scope.md lists every key. An unknown or repeated key is refused, and so
// is anything that can be read two ways.
//
// A destination is judged in this order, and the first match decides:
//
//  1. addresses that are never reachable (see [Class]) or protected;
//  2. exclusions;
//  3. targets that wait for approval, the most specific first;
//  4. cloud metadata, unless an entry asks for it in so many words;
//  5. hosts that are shut because a watched service failed;
//  6. targets;
//  7. everything else is denied.
//
// Whether a file may be used at all is for package policies to say. Decisions
// do not rely on that: a target that the address table forbids opens nothing
// here either.
package scope

import (
	"net/netip"
	"time"
)

// Version is the newest version of the file format that this package reads.
const Version = 1

// Limits on a scope file. [Parse] refuses a file beyond them.
const (
	MaxBytes   = 16 << 20
	MaxEntries = 250_000 // targets, exclusions and every other host, together
)

// A Scope is a parsed scope file. It is safe for concurrent use, and must not
// be changed: the methods that derive one scope from another return a copy.
// Only [Parse] makes one. To store or send a scope, keep its source.
type Scope struct {
	Name          string        `json:"name"`
	Authorization Authorization `json:"authorization"`
	Objective     string        `json:"objective,omitempty"`
	Follows       string        `json:"follows,omitempty"` // the engagement whose findings this one starts with
	Window        Window        `json:"window"`
	Targets       []Entry       `json:"targets"`
	Exclude       []Entry       `json:"exclude,omitempty"`
	ToolSources   []Entry       `json:"tool_sources,omitempty"`
	Services      []Entry       `json:"services,omitempty"`
	Header        Header        `json:"header,omitzero"`
	DNS           DNS           `json:"dns,omitzero"`
	Limits        Limits        `json:"limits"`
	// Uplink is empty if the file names none; traffic then leaves by HostUplink.
	Uplink string `json:"uplink,omitempty"`
	// ToolUplink is the way to the tool sources and the services: HostUplink, unless named.
	ToolUplink string `json:"tool_uplink"`
	// Isolation is IsolationAny or IsolationHardware.
	Isolation string `json:"isolation"`
	// AgentImpact is the worst class of commands that an agent may run without a person's approval.
	AgentImpact Impact `json:"agent_impact"`
	// Toolkit is empty if the file leaves the choice to the server.
	Toolkit string `json:"toolkit,omitempty"`
	Plan    []Step `json:"plan,omitempty"`
	// Notices are things that the author may not expect. None refuses the file.
	Notices Problems `json:"notices,omitempty"`

	lines         map[string]int
	file          *compiled
	unenforceable Problems
	watches       []Watch
	amendments
	// verdicts is the file's tables with the amendments laid over them.
	verdicts func() table
}

// Nothing returns the scope that allows nothing.
func Nothing() *Scope {
	s := &Scope{}
	s.compile()
	return s
}

// HostUplink names a worker's own routes.
const HostUplink = "host"

// The values of [Scope.Isolation].
const (
	IsolationAny      = "any"
	IsolationHardware = "hardware"
)

// Line returns the line of a key such as "uplink" or "limits.bandwidth", or 0
// if the file does not have it.
func (s *Scope) Line(key string) int { return s.lines[key] }

// NoReference is the reference of a draft. It draws a notice.
const NoReference = "NOT-YET-RECORDED"

// Authorization says who permitted the test. It is recorded, not checked.
type Authorization struct {
	Client    string `json:"client,omitempty"`
	Reference string `json:"reference"`
	Contact   string `json:"contact,omitempty"`
}

// An Entry is one item in a list of hosts.
type Entry struct {
	Line int `json:"line"`
	// Host is the normal form: an address, a prefix, FIRST-LAST, a lowercase
	// ASCII name, or such a name after "*.".
	Host string `json:"host"`
	// First and Last bound the addresses. They are invalid for a name.
	First netip.Addr `json:"first,omitzero"`
	Last  netip.Addr `json:"last,omitzero"`
	// Ports is never empty: an entry that lists none holds its default.
	Ports    Ports  `json:"ports"`
	Reason   string `json:"reason,omitempty"`
	Approval bool   `json:"approval,omitempty"`
	Wide     bool   `json:"wide,omitempty"`
	Metadata bool   `json:"metadata,omitempty"`
	// NoAddress is a person's word that a name to be shut may resolve to nothing.
	NoAddress bool `json:"no_address,omitempty"`
	// Dedicated is shared: false, the word that a name's addresses are the client's
	// alone, whoever's alias it is.
	Dedicated bool `json:"dedicated,omitempty"`

	// PacketsPerSecond is the target's own cap, on each of its addresses. See Scope.CapAt.
	PacketsPerSecond int64 `json:"packets_per_second,omitempty"`
	Critical         bool  `json:"critical,omitempty"`

	Shared            bool     `json:"shared,omitempty"`
	Methods           []string `json:"methods,omitempty"`
	Paths             []string `json:"paths,omitempty"`
	RequestsPerSecond float64  `json:"requests_per_second,omitempty"`

	// Watch holds the TCP ports whose health is watched. Unwatched is watch: false,
	// which leaves alone the services that the plan finds.
	Watch     Ports `json:"watch,omitempty"`
	Unwatched bool  `json:"unwatched,omitempty"`

	pathInURL bool // Paths come from a host that was written as a URL
}

// IsName reports whether e is a name or a wildcard, and not addresses.
func (e *Entry) IsName() bool { return !e.First.IsValid() }

// IsWildcard reports whether e stands for every name below a domain.
func (e *Entry) IsWildcard() bool { return e.Host != "" && e.Host[0] == '*' }

// Proxied reports whether the target e is reached only through the proxy.
func (e *Entry) Proxied() bool { return e.Shared || e.inspected() }

func (e *Entry) inspected() bool {
	return len(e.Methods) > 0 || len(e.Paths) > 0 || e.RequestsPerSecond > 0
}

// String returns the host, and the ports unless they are all.
func (e *Entry) String() string {
	if e.Ports.IsAll() {
		return e.Host
	}
	return e.Host + " (" + e.Ports.String() + ")"
}

// DNS makes a client's internal names usable.
type DNS struct {
	// Zones are domains whose names resolve, and open nothing.
	Zones []Entry `json:"zones,omitempty"`
	// Networks are private ranges into which a target's name may resolve.
	Networks []Entry `json:"networks,omitempty"`
}

// A Step is one item of the plan. It has one of Run, Discover, Nmap and Checks.
type Step struct {
	Line int `json:"line"`
	// Name is unique in the plan. A step that has none is given one.
	Name string `json:"name"`
	// Run is a command for the guest's shell.
	Run string `json:"run,omitempty"`
	// Each repeats Run for every service that the scans before it found, and that
	// one of these words fits: a service's name, a port, "tls" or "any".
	Each     []string  `json:"each,omitempty"`
	Discover *Discover `json:"discover,omitempty"`
	Nmap     *Nmap     `json:"nmap,omitempty"`
	// Checks are the kinds of check to run on the services that they fit.
	Checks []string `json:"checks,omitempty"`
	// Toolkit and Timeout are the scope's own unless the step says otherwise.
	Toolkit string        `json:"toolkit,omitempty"`
	Timeout time.Duration `json:"timeout_ns"`
}

// Discover finds the addresses that answer, so that later scans pass over the rest.
type Discover struct {
	// Ports is empty for ping and a few common TCP ports.
	Ports Ports `json:"ports,omitzero"`
}

// Nmap is a port scan of what the scope allows.
type Nmap struct {
	// Targets narrows the scan. If it is empty, every target is scanned.
	Targets []Entry `json:"targets,omitempty"`
	// Ports is empty for nmap's commonest TCP ports.
	Ports Ports `json:"ports,omitzero"`
	// UDP adds nmap's commonest UDP ports, unless Ports lists some.
	UDP      bool     `json:"udp,omitempty"`
	Services bool     `json:"services,omitempty"`
	Scripts  []string `json:"scripts,omitempty"`
	// Silent includes the addresses that did not answer a Discover.
	Silent bool `json:"silent,omitempty"`
}
