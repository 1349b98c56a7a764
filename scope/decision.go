package scope

import "fmt"

// A Code says, for programs, why a decision fell as it did.
type Code string

// The codes. The first five may come with an allowing decision.
const (
	CodeTarget     Code = "target"
	CodeToolSource Code = "tool_source"
	CodeService    Code = "service"
	CodeZone       Code = "zone"    // resolves, and opens nothing
	CodeReverse    Code = "reverse" // the reverse lookup of a target

	CodeNotInScope    Code = "not_in_scope"
	CodeExcluded      Code = "excluded"
	CodeNeedsApproval Code = "needs_approval"
	CodeForbidden     Code = "forbidden" // by the address table
	CodeProtected     Code = "protected"
	CodeHostShut      Code = "host_shut" // a watched service of it failed
	CodeProxyOnly     Code = "proxy_only"
	CodeMethod        Code = "method"
	CodePath          Code = "path"
)

// Aside reports whether the code allows a host that is no target: one that is
// reached through the proxy, by the tool uplink.
func (c Code) Aside() bool { return c == CodeToolSource || c == CodeService }

// A Decision is a scope's answer. The zero Decision denies.
type Decision struct {
	Allowed bool `json:"allowed"`
	Code    Code `json:"code"`
	// Line is the line that decided, or 0 if no line did.
	Line int `json:"line,omitempty"`
	// Entry is the Host of that line. For CodeNeedsApproval it is what to grant.
	Entry  string `json:"entry,omitempty"`
	Reason string `json:"reason"`

	// Proxy is set if the way there is the proxy, and no other.
	Proxy bool `json:"proxy,omitempty"`
	// RequestsPerSecond is the cap that the proxy keeps for Entry, if not zero.
	RequestsPerSecond float64 `json:"requests_per_second,omitempty"`
}

func (d Decision) String() string {
	verdict := "denied"
	if d.Allowed {
		verdict = "allowed"
	}
	if d.Line > 0 {
		verdict += fmt.Sprintf(" by line %d", d.Line)
	}
	if d.Reason == "" {
		return verdict
	}
	return verdict + ": " + d.Reason
}

// A rule is a decision that has not been put into words. There is one for each
// entry, and most are never asked about.
type rule struct {
	code  Code
	entry *Entry
	block *Block
	// narrower is set on the rule of a scope that was passed to Narrow.
	narrower bool
}

var (
	// anyRule marks membership, in tables that are only sets.
	anyRule       = &rule{code: CodeTarget}
	protectedRule = &rule{code: CodeProtected}
	shutHostRule  = &rule{code: CodeHostShut}
)

func (r *rule) allows() bool { return r != nil && r.code == CodeTarget }
func (r *rule) denies() bool { return r != nil && r.code != CodeTarget }

func (r *rule) decision() Decision {
	if r == nil {
		return Decision{Code: CodeNotInScope, Reason: "no target covers it"}
	}
	d := Decision{Allowed: r.allows(), Code: r.code, Reason: r.reason()}
	if r.entry != nil {
		d.Line, d.Entry = r.entry.Line, r.entry.Host
	}
	if r.narrower {
		return d.ofNarrower()
	}
	return d
}

// ofNarrower drops the line, which is one of another file.
func (d Decision) ofNarrower() Decision {
	d.Line, d.Reason = 0, "in the narrower scope, "+d.Reason
	return d
}

func (r *rule) reason() string {
	switch {
	case r.code == CodeProtected:
		return "the address belongs to engage's own workers or control plane"
	case r.code == CodeHostShut:
		return "the host is shut because a watched service of it failed, and only a person opens it again"
	case r.block != nil && r.block.Class == ClassMetadata:
		return r.block.String() + " needs an entry of its own, with metadata: true"
	case r.block != nil && r.block.Class == ClassPrivate:
		return "the name resolves into " + r.block.String() + ", outside every target range and dns.networks"
	case r.block != nil:
		return r.block.String() + " is never reachable"
	case r.entry == nil:
		return "no target covers it"
	}
	text := r.entry.String()
	switch r.code {
	case CodeExcluded:
		text += " is excluded"
	case CodeNeedsApproval:
		text += " is shut until a person approves it"
	case CodeToolSource:
		text = r.entry.Host + " is a tool source: fetched from through the proxy, and never a target"
	case CodeService:
		text = r.entry.Host + " is a service: used through the proxy, and never a target"
	case CodeProxyOnly:
		text += " is reached only by name, through the proxy"
	case CodeZone:
		text = r.entry.Host + " is under dns.zones: its names resolve, and open nothing"
	default:
		text += " is a target"
	}
	if r.entry.Reason != "" {
		text += ": " + r.entry.Reason
	}
	return text
}
