package scope

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"
)

// A parser fills in a scope, and goes on past a problem so that one reading
// reports them all.
type parser struct {
	scope     *Scope
	problems  Problems
	entries   int
	namePorts map[string]int
	readAsUTC bool
}

func (p *parser) refuse(n *yaml.Node, cause, fix string) { p.problems.add(n.Line, cause, fix) }

func (p *parser) notice(line int, cause, fix string) { p.scope.Notices.add(line, cause, fix) }

// flawed refuses n if there is a flaw, and reports whether there was.
func (p *parser) flawed(n *yaml.Node, f *flaw) bool {
	if f != nil {
		p.refuse(n, f.cause, f.fix)
	}
	return f != nil
}

// Parse reads a scope file. Its error is always [Problems]. A scope that parses
// has yet to be admitted: see package policies.
func Parse(source []byte) (*Scope, error) {
	root, problems := readDocument(source)
	if problems != nil {
		return nil, problems
	}
	s := &Scope{
		Window:     Window{Timezone: "UTC", zone: time.UTC},
		ToolUplink: HostUplink,
		Isolation:  IsolationAny,
		lines:      map[string]int{},
	}
	p := &parser{scope: s, namePorts: map[string]int{}}
	p.document(root)
	if p.problems == nil && !s.compile() {
		p.problems.add(s.Line("targets"), fmt.Sprintf("the entries overlap into more than %d pairs of address range and port range", maxSpans), "merge ports and hosts into ranges")
	}
	if p.problems == nil {
		p.crossCheck()
	}
	byLine := func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) }
	if p.problems != nil {
		slices.SortStableFunc(p.problems, byLine)
		return nil, slices.Compact(p.problems)
	}
	slices.SortStableFunc(s.Notices, byLine)
	return s, nil
}

func (p *parser) document(root *yaml.Node) {
	if root.Kind != yaml.MappingNode {
		p.refuse(root, "the file is not a scope: it has no name, authorization and targets", "turn a list of hosts into one with: engage scope import FILE")
		return
	}
	s, f := p.scope, p.fields(root, "scope")
	if !p.version(f["version"]) {
		return
	}
	p.require(root, f, "the scope", "name", "targets")
	s.Name = p.identifier(f["name"], "name")
	s.Follows = p.prose(f["follows"], "follows", 200)
	s.Objective = p.prose(f["objective"], "objective", 16<<10)
	s.Header = p.header(f["header"])
	s.Uplink = p.identifier(f["uplink"], "uplink")
	s.ToolUplink = cmp.Or(p.identifier(f["tool_uplink"], "tool_uplink"), HostUplink)
	s.Toolkit = p.identifier(f["toolkit"], "toolkit")
	s.Isolation = cmp.Or(p.text(f["isolation"], "isolation", 200), IsolationAny)
	if s.Isolation != IsolationAny && s.Isolation != IsolationHardware {
		p.refuse(f["isolation"], "isolation is "+quote(s.Isolation), "write hardware or any")
	}

	s.AgentImpact = p.agentImpact(f["agent_impact"])

	auth := p.fields(f["authorization"], "authorization")
	if auth["reference"] == nil {
		p.refuse(cmp.Or(f["authorization"], root), "the scope has no authorization.reference", "name the contract or letter that permits the test, as in authorization: {reference: SOW-114}")
	}
	s.Authorization = Authorization{
		Client:    p.text(auth["client"], "client", 500),
		Reference: p.text(auth["reference"], "authorization.reference", 500),
		Contact:   p.text(auth["contact"], "contact", 500),
	}
	if s.Authorization.Reference == NoReference {
		p.notice(s.Line("authorization.reference"), "the authorization's reference is not filled in", "name the contract or letter that permits the test")
	}

	if f["window"] == nil {
		p.notice(root.Line, "there is no window, so the engagement may send for 7 days from its start", "add window to choose the days")
	} else {
		p.window(f["window"])
	}
	p.hosts(f)
	p.limits(f["limits"])
	p.plan(f["plan"])
}

// version reports whether the rest of the file can be read.
func (p *parser) version(n *yaml.Node) bool {
	if n == nil {
		return true
	}
	switch v, err := strconv.Atoi(trim(n.Value)); {
	case err != nil || v < 1:
		p.refuse(n, "version is "+quote(n.Value), fmt.Sprintf("write %d: it is the version of the format, not of your file", Version))
	case v > Version:
		// Its other keys may well be unknown to us, and saying so would mislead.
		p.problems = refusal(n.Line, fmt.Sprintf("the file is of version %d, and this engage reads up to version %d", v, Version), "upgrade engage")
		return false
	}
	return true
}
