package scope

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxNamePorts bounds the work of one query: a name's entries are merged for each.
const maxNamePorts = 2000

// hosts reads every list of hosts at the top of the file.
func (p *parser) hosts(f map[string]*yaml.Node) {
	s := p.scope
	before := len(p.problems)
	s.Targets = p.entryList(f["targets"], "targets", "target")
	if f["targets"] != nil && len(s.Targets) == 0 && len(p.problems) == before {
		p.refuse(f["targets"], "targets is empty", "list at least one address, range or name")
	}
	s.Exclude = p.entryList(f["exclude"], "exclude", "exclusion")
	s.ToolSources = p.entryList(f["tool_sources"], "tool_sources", "tool source")
	s.Services = p.entryList(f["services"], "services", "service")

	dns := p.fields(f["dns"], "dns")
	s.DNS.Networks = p.entryList(dns["networks"], "dns.networks", "network")
	for _, n := range p.list(dns["zones"], "dns.zones", 1000) {
		if text := p.text(n, "a zone", 1024); text != "" {
			name, f := parseName(strings.TrimPrefix(text, "*."))
			if !p.flawed(n, f) {
				s.DNS.Zones = append(s.DNS.Zones, Entry{Line: n.Line, Host: name, Ports: allPorts})
			}
		}
	}
}

func (p *parser) entryList(n *yaml.Node, key, kind string) []Entry {
	items := p.list(n, key, MaxEntries)
	if p.entries += len(items); p.entries > MaxEntries && len(items) > 0 {
		p.refuse(n, fmt.Sprintf("the scope has more than %d entries", MaxEntries), "merge addresses into ranges, or split the engagement")
		return nil
	}
	entries := slices.Grow([]Entry(nil), len(items))
	for _, item := range items {
		if e, ok := p.entry(item, kind); ok {
			entries = append(entries, e)
		}
	}
	return entries
}

// entry reads a host, alone or in a mapping with the keys of its kind.
func (p *parser) entry(n *yaml.Node, kind string) (Entry, bool) {
	host, f := n, map[string]*yaml.Node(nil)
	if n.Kind == yaml.MappingNode {
		if f = p.fields(n, kind); !p.require(n, f, "the "+kind, "host") {
			return Entry{}, false
		}
		host = f["host"]
	}
	text := p.text(host, "the host", 4096)
	if text == "" {
		return Entry{}, false
	}
	e, flaw := parseHost(text)
	if p.flawed(host, flaw) {
		return Entry{}, false
	}
	e.Line = n.Line
	// A Cyrillic letter in an exclusion looks right, and excludes another name.
	if strings.Contains(e.Host, "xn--") && !strings.Contains(text, "xn--") {
		p.notice(e.Line, quote(text)+" has letters outside ASCII, and is the name "+e.Host, "")
	}
	portInHost := e.Ports != nil
	if portInHost && f["ports"] != nil {
		p.refuse(host, quote(text)+" names a port, and so does ports", "write the host as "+e.Host)
	}
	if f != nil {
		p.options(&e, f)
	}
	if portInHost {
		p.readURL(&e, kind, text)
	}
	proxied := kind == "tool source" || kind == "service" || e.Proxied()
	switch {
	case e.Ports == nil && proxied:
		e.Ports = webPorts
	case e.Ports == nil:
		e.Ports = allPorts
	}
	if f["watch"] != nil {
		p.watch(&e, f["watch"])
	}
	if e.IsName() {
		p.namePorts[e.Host] += len(e.Ports)
	}
	switch {
	case p.namePorts[e.Host] > maxNamePorts:
		p.refuse(n, fmt.Sprintf("the entries for %s have more than %d ranges of ports", e.Host, maxNamePorts), "merge them")
	case proxied && !e.IsName():
		p.refuse(n, e.Host+" is not a name, and the proxy goes by names", "use a name for a tool source or a service, and with shared, methods, paths or requests_per_second")
	case kind == "service" && e.IsWildcard():
		p.refuse(n, e.Host+" is a wildcard, and a service takes uploads", "name each host that is needed")
	case proxied && e.Ports[len(e.Ports)-1].Proto != TCP:
		p.refuse(n, e.Host+" is reached through the proxy, which carries only TCP", "list only TCP ports")
	case e.NoAddress && (!e.IsName() || e.IsWildcard() || kind == "target" && !e.Approval):
		p.refuse(n, "no_address means nothing for "+e.Host, "keep it for an exact name that is excluded or waits for approval")
	case kind == "network" && (e.IsName() || !e.Ports.IsAll()):
		p.refuse(n, quote(text)+" in dns.networks is not a range of addresses", "write a range; names go under dns.zones")
	}
	return e, true
}

var method = regexp.MustCompile(`^[A-Z][A-Z-]*$`)

func (p *parser) options(e *Entry, f map[string]*yaml.Node) {
	if f["ports"] != nil {
		e.Ports = p.ports(f["ports"], "ports", TCP)
	}
	e.Reason = p.text(f["reason"], "reason", 1000)
	e.Approval = p.flag(f["approval"], "approval")
	e.Wide = p.flag(f["wide"], "wide")
	e.Metadata = p.flag(f["metadata"], "metadata")
	e.NoAddress = p.flag(f["no_address"], "no_address")
	e.PacketsPerSecond, e.Critical = p.packetRate(f["packets_per_second"]), p.flag(f["critical"], "critical")
	e.Shared = p.flag(f["shared"], "shared")
	e.Dedicated = !e.Shared && e.IsName() && f["shared"] != nil && !isNull(f["shared"])
	for _, n := range p.filledList(f["methods"], "methods", 50) {
		name := strings.ToUpper(p.text(n, "a method", 32))
		if name != "" && !method.MatchString(name) {
			p.refuse(n, quote(name)+" is not an HTTP method", "write them as in [GET, HEAD]")
		}
		e.Methods = append(e.Methods, name)
	}
	for _, n := range p.filledList(f["paths"], "paths", 1000) {
		text := p.text(n, "a path", 2048)
		path, ok := plainPath(text)
		if text != "" && (!ok || strings.ContainsAny(text, "*?")) {
			p.refuse(n, quote(text)+" is not a path prefix", "write it as in /v2/, with no star, query or ..; it covers everything below it")
		}
		e.Paths = append(e.Paths, path)
	}
	if n := f["requests_per_second"]; n != nil {
		rate, err := strconv.ParseFloat(trim(n.Value), 64)
		if inRange := rate >= 0.001 && rate <= 1e6; err != nil || !inRange {
			p.refuse(n, "requests_per_second is "+quote(n.Value), "write a number from 0.001 to 1000000")
		}
		e.RequestsPerSecond = rate
	}
}

// crossCheck looks at how the entries of a compiled scope bear on each other.
func (p *parser) crossCheck() {
	s := p.scope
	for i := range s.Targets {
		if e := &s.Targets[i]; e.IsName() {
			p.checkNamedTarget(e)
		} else {
			p.checkAddressTarget(e)
		}
		p.checkCap(&s.Targets[i])
	}
	for _, e := range s.Services {
		if tools := s.match(e.Host).tools; len(tools) > 0 {
			p.problems.add(e.Line, fmt.Sprintf("%s is a service, and a tool source by line %d", e.Host, tools[0].Line), "remove one")
		}
	}
	if len(s.Exclude) == 0 {
		return
	}
	byName := slices.ContainsFunc(s.Targets, func(e Entry) bool { return e.IsName() })
	targets := s.file.targets.where((*rule).allows)
	for i := range s.Exclude {
		switch e := &s.Exclude[i]; {
		case e.IsWildcard():
			p.notice(e.Line, e.Host+" is excluded in the resolver and the proxy only: a wildcard's addresses cannot be listed", "exclude the addresses too if a target range holds them")
		case !e.IsName() && !byName && !targets.touches(e):
			p.notice(e.Line, e.Host+" is excluded, but is in no target", "check that it is not mistyped")
		}
	}
}

func (p *parser) checkNamedTarget(e *Entry) {
	m := p.scope.match(sampleName(e.Host))
	whole := slices.IndexFunc(m.excluded, func(x *Entry) bool { return x.Ports.IsAll() })
	switch {
	case len(m.tools) > 0:
		p.problems.add(e.Line, fmt.Sprintf("%s is a target, and a tool source by line %d", e.Host, m.tools[0].Line), "remove one: a tool source is never a target")
	case len(m.services) > 0:
		p.problems.add(e.Line, fmt.Sprintf("%s is a target, and a service by line %d", e.Host, m.services[0].Line), "remove one: a service is never a target")
	case whole >= 0:
		p.notice(e.Line, fmt.Sprintf("%s is a target, but line %d excludes it", e.Host, m.excluded[whole].Line), "")
	case len(m.proxied) > 0 && !e.Proxied():
		p.notice(e.Line, fmt.Sprintf("%s is reached only as line %d says, through the proxy", e.Host, m.proxied[0].Line), "")
	}
}

func (p *parser) checkAddressTarget(e *Entry) {
	if e.First == e.Last {
		if r := p.scope.verdicts().at(e.First).best(); r.denies() && r.code == CodeExcluded {
			p.notice(e.Line, fmt.Sprintf("%s is a target, but line %d excludes it", e.Host, r.entry.Line), "")
		}
		return
	}
	for i := range addressTable {
		if b := &addressTable[i]; (b.Class == ClassMetadata || b.Class == ClassOwn) && b.touches(e.First, e.Last) {
			p.notice(e.Line, b.String()+" is cut out of "+e.Host, "")
		}
	}
}
