package scope

import (
	"net/netip"
	"slices"
	"sync"

	"go4.org/netipx"
)

// maxSpans bounds the pairs of address range and port range in a scope.
const maxSpans = 4_000_000

// compiled is what a file's entries come to. Derived scopes share it.
type compiled struct {
	excluded  table
	targets   table    // with cloud metadata shut
	gates     []*Entry // addresses that need approval, the smallest range first
	private   table    // where a name may resolve although the address is private
	unwatched table    // the targets with watch: false
	names     map[string]*named
	domains   func() map[string]bool // registeredDomains, once

	perTarget int64 // the cap on a target that has none of its own
	capped    table // the addresses that have one
	critical  []*Entry
}

// named holds the entries that have one name or wildcard as their host.
type named struct {
	targets, excluded, tools, services, zones []*Entry
}

// forbidden shuts what no scope can open, and metadata what few can.
var (
	forbidden = blockTable(ClassNever, ClassWrapped, ClassOwn)
	metadata  = blockTable(ClassMetadata)
)

func blockTable(classes ...Class) table {
	var rows []row
	for i := range addressTable {
		if b := &addressTable[i]; slices.Contains(classes, b.Class) {
			rows = append(rows, row{b.first, b.last, allPorts.spans(&rule{code: CodeForbidden, block: b})})
		}
	}
	return stack(rows, nil)
}

func (e *Entry) row(code Code) row {
	return row{e.First, e.Last, e.Ports.spans(&rule{code: code, entry: e})}
}

// compile builds the tables. It reports false if they would be too large.
func (s *Scope) compile() bool {
	c := &compiled{names: map[string]*named{}, perTarget: s.Limits.PerTargetPacketsPerSecond}
	c.domains = sync.OnceValue(c.registeredDomains)
	var excluded, asked, private []row
	targets := make([]row, 0, len(s.Targets))
	for i := range s.Exclude {
		if e := &s.Exclude[i]; e.IsName() {
			c.named(e).excluded = append(c.named(e).excluded, e)
		} else {
			excluded = append(excluded, e.row(CodeExcluded))
		}
	}
	everything := allPorts.spans(anyRule)
	for i := range s.Targets {
		e := &s.Targets[i]
		if e.Critical {
			c.critical = append(c.critical, e)
		}
		if e.IsName() {
			c.named(e).targets = append(c.named(e).targets, e)
			continue
		}
		if e.Approval {
			c.gates = append(c.gates, e)
		}
		inside, straddled := privateBlocks(e)
		if inside {
			private = append(slices.Grow(private, len(s.Targets)-i), row{e.First, e.Last, everything})
		}
		if s.asksForMetadata(e) {
			asked = append(asked, e.row(CodeTarget))
		} else {
			targets = appendOutside(targets, e.row(CodeTarget), straddled)
		}
	}
	for i := range s.DNS.Networks {
		if inside, _ := privateBlocks(&s.DNS.Networks[i]); inside {
			private = append(private, row{s.DNS.Networks[i].First, s.DNS.Networks[i].Last, everything})
		}
	}
	for i := range s.ToolSources {
		e := &s.ToolSources[i]
		c.named(e).tools = append(c.named(e).tools, e)
	}
	for i := range s.Services {
		e := &s.Services[i]
		c.named(e).services = append(c.named(e).services, e)
	}
	for i := range s.DNS.Zones {
		e := &s.DNS.Zones[i]
		c.named(e).zones = append(c.named(e).zones, e)
	}
	sortBySize(c.gates)
	slices.SortFunc(private, func(a, b row) int { return a.first.Compare(b.first) })

	cost := &budget{left: 2 * maxSpans}
	c.excluded = stack(excluded, cost)
	c.targets = stack(asked, cost).over(metadata, cost).over(stack(targets, cost), cost)
	c.private = stack(private, nil)
	c.unwatched = addresses(s.Targets, func(e *Entry) bool { return e.Unwatched })
	s.file = c
	c.capped = s.cappedTable(s.Targets)
	s.capped = c.capped
	all, size := s.layers(cost), 0
	for _, r := range all {
		size += len(r.spans)
	}
	s.verdicts = func() table { return all }
	return cost.left >= 0 && size <= maxSpans
}

func (c *compiled) named(e *Entry) *named {
	if c.names[e.Host] == nil {
		c.names[e.Host] = &named{}
	}
	return c.names[e.Host]
}

func sortBySize(entries []*Entry) {
	slices.SortStableFunc(entries, func(a, b *Entry) int {
		if a.First == a.Last && b.First == b.Last {
			return 0
		}
		return countAddrs(a.First, a.Last).Cmp(countAddrs(b.First, b.Last))
	})
}

// asksForMetadata reports whether e meets every condition for a metadata
// address. By the host's routes that service would be the worker's own.
func (s *Scope) asksForMetadata(e *Entry) bool {
	return e.Metadata && e.First == e.Last && e.Reason != "" && s.Uplink != "" && s.Uplink != HostUplink
}

// privateBlocks reports whether e is inside a private block, or else which
// ones it reaches into.
func privateBlocks(e *Entry) (inside bool, straddled []netip.Prefix) {
	for i := range addressTable {
		if b := &addressTable[i]; b.Class == ClassPrivate && b.touches(e.First, e.Last) {
			if b.holds(e.First, e.Last) {
				return true, nil
			}
			straddled = append(straddled, b.Prefix)
		}
	}
	return false, straddled
}

// appendOutside appends the parts of r that lie outside the prefixes.
func appendOutside(rows []row, r row, prefixes []netip.Prefix) []row {
	if len(prefixes) == 0 {
		return append(rows, r)
	}
	var b netipx.IPSetBuilder
	b.AddRange(netipx.IPRangeFrom(r.first, r.last))
	for _, p := range prefixes {
		b.RemovePrefix(p)
	}
	set, _ := b.IPSet() // errs only on invalid ranges, which it leaves out
	for _, part := range set.Ranges() {
		rows = append(rows, row{part.From(), part.To(), r.spans})
	}
	return rows
}

// layers stacks the file's tables and the amendments in the order that the
// package comment gives.
func (s *Scope) layers(cost *budget) table {
	// A granted gate hides the wider gates around it, and then steps aside.
	gates := make([]row, len(s.file.gates))
	for i, e := range s.file.gates {
		gates[i] = e.row(s.gateCode(e))
	}
	shut := stack(gates, cost)
	if len(s.granted) > 0 {
		shut = shut.combine(nil, func(r, _ *rule) *rule {
			if r.allows() {
				return nil
			}
			return r
		})
	}
	all := forbidden.over(s.protected, cost).
		over(s.file.excluded, cost).
		over(s.resolvedTable(), cost).
		over(shut, cost).
		over(s.shutHosts, cost).
		over(s.file.targets, cost)
	for _, other := range s.narrower {
		all = all.combine(other.verdicts(), bothAllow())
	}
	return all
}

func (s *Scope) gateCode(e *Entry) Code {
	if s.granted[e.Host] {
		return CodeTarget
	}
	return CodeNeedsApproval
}

// derive returns a copy of s with other amendments. Its table is made when it
// is first needed, so a chain of derivations pays for one.
func (s *Scope) derive(change func(*Scope)) *Scope {
	d := *s
	change(&d)
	d.verdicts = sync.OnceValue(func() table { return d.layers(nil) })
	return &d
}
