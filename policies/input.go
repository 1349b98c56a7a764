package policies

import (
	"maps"
	"net/netip"

	"github.com/open-policy-agent/opa/v1/ast"
	"go4.org/netipx"

	"engage/scope"
)

type object = map[string]any

// A selection chooses the entries that a stage's rules get to see.
type selection func([]scope.Entry) []any

// input returns the document that rules see. input.schema.json describes it,
// and every key is always present: a rule that reads a missing one is undefined,
// and would refuse nothing.
func input(s *scope.Scope, request object, entries selection) object {
	lines := object{}
	for _, key := range []string{"name", "authorization", "window", "targets", "limits", "uplink", "isolation", "toolkit", "plan"} {
		lines[key] = max(s.Line(key), 1)
	}
	doc := object{
		"name":      s.Name,
		"objective": s.Objective,
		"authorization": object{
			"client": s.Authorization.Client, "reference": s.Authorization.Reference, "contact": s.Authorization.Contact,
		},
		"window":       object{"written": s.Line("window") > 0, "has_end": !s.Window.End.IsZero(), "hours": append([]string{}, s.Window.Hours...)},
		"limits":       s.Limits.ForPolicies(),
		"uplink":       s.Uplink,
		"tool_uplink":  s.ToolUplink,
		"header":       s.Header.String(),
		"isolation":    s.Isolation,
		"toolkit":      s.Toolkit,
		"agent_impact": s.AgentImpact,
		"lines":        lines,
	}
	if entries != nil {
		doc["targets"], doc["exclude"] = entries(s.Targets), entries(s.Exclude)
		doc["tool_sources"], doc["services"] = entries(s.ToolSources), entries(s.Services)
		doc["zones"], doc["networks"] = entries(s.DNS.Zones), entries(s.DNS.Networks)
		doc["plan"] = steps(s.Plan)
	}
	in := object{"scope": doc}
	maps.Copy(in, request)
	return in
}

// teamEntries gives a team's rules every entry. Runs are many and entries may be
// too, so that stage sees none.
func teamEntries(stage string) selection {
	if stage == stageRun {
		return nil
	}
	return func(entries []scope.Entry) []any {
		out, parts := make([]any, len(entries)), shared{}
		for i := range entries {
			out[i] = parts.entry(&entries[i], entries[i].Facts())
		}
		return out
	}
}

// A likeness is all that the built-in rules read of an entry, but for the line
// and host that they quote. They judge alike entries alike.
type likeness struct {
	kind                       string
	inside, straddles          string
	large, publicSuffix        bool
	wide, metadata, withReason bool
}

// builtinEntries keeps only as many alike entries as could be reported. That
// lets 100,000 hosts cost OPA no more than a hundred.
func builtinEntries(stage string) selection {
	if stage == stageRun {
		return nil
	}
	return func(entries []scope.Entry) []any {
		out, seen, parts := []any{}, map[likeness]int{}, shared{}
		for i := range entries {
			e := &entries[i]
			f := e.Facts()
			like := likeness{kind(e), blockKey(f.Inside), blockKey(f.Straddles), f.Large, f.PublicSuffix, e.Wide, e.Metadata, e.Reason != ""}
			if seen[like]++; seen[like] <= maxDenials+1 {
				out = append(out, parts.entry(e, f))
			}
		}
		return out
	}
}

func blockKey(blocks []scope.Block) string {
	var key []byte
	for _, b := range blocks {
		key = append(b.Prefix.AppendTo(key), ' ')
	}
	return string(key)
}

func kind(e *scope.Entry) string {
	switch {
	case e.IsWildcard():
		return "wildcard"
	case e.IsName():
		return "name"
	case e.First == e.Last:
		return "address"
	}
	return "range"
}

// shared holds the parts that many entries have in common, converted for OPA
// once and not for each.
type shared map[string]ast.Value

func (sh shared) once(key string, build func() []any) ast.Value {
	if sh[key] == nil {
		sh[key] = ast.MustInterfaceToValue(build()) // only strings and numbers
	}
	return sh[key]
}

func (sh shared) blocks(blocks []scope.Block) ast.Value {
	return sh.once("blocks "+blockKey(blocks), func() []any { return list(blocks, block) })
}

func (sh shared) entry(e *scope.Entry, f scope.Facts) object {
	// OPA's net.cidr functions take neither dash ranges nor bare addresses.
	var prefixes []netip.Prefix
	if !e.IsName() {
		prefixes = netipx.IPRangeFrom(e.First, e.Last).Prefixes()
	}
	return object{
		"line":               e.Line,
		"host":               e.Host,
		"kind":               kind(e),
		"cidrs":              list(prefixes, func(p netip.Prefix) any { return p.String() }),
		"reason":             e.Reason,
		"approval":           e.Approval,
		"wide":               e.Wide,
		"metadata":           e.Metadata,
		"critical":           e.Critical,
		"packets_per_second": e.PacketsPerSecond,
		"proxied":            e.Proxied(),
		"ports":              sh.once(e.Ports.String(), func() []any { return list(e.Ports, portRange) }),
		"inside":             sh.blocks(f.Inside),
		"straddles":          sh.blocks(f.Straddles),
		"large":              f.Large,
		"public_suffix":      f.PublicSuffix,
	}
}

func portRange(r scope.PortRange) any {
	return object{"protocol": string(r.Proto), "from": int(r.From), "to": int(r.To)}
}

func block(b scope.Block) any {
	return object{"class": string(b.Class), "prefix": b.Prefix.String(), "name": b.Name}
}

func steps(plan []scope.Step) []any {
	return list(plan, func(step scope.Step) any {
		return object{"line": step.Line, "name": step.Name, "run": step.Run, "nmap": step.Run == "", "scripts": append([]string{}, step.Scripts()...), "toolkit": step.Toolkit}
	})
}

func list[T any](items []T, convert func(T) any) []any {
	out := make([]any, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}
