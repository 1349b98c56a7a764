package plan

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"engage/internal/prose"
	"engage/scope"
)

// A scan works out the batches of one step.
type scan struct {
	scope *scope.Scope
	known *Known
	step  scope.Step
	room  int // batches left in the stage

	// nmap is what the groups are scanned with.
	nmap *scope.Nmap
	// bySite scans an address once for each of its names.
	bySite bool
	// rare ports are scanned besides the commonest.
	rare   scope.Ports
	groups []*group
	byKind map[kind]*group
	caps   caps

	batches  []Batch
	untested []scope.Untested
	full     bool
}

func (sc *scan) expand() {
	switch {
	case sc.step.Discover != nil:
		sc.discover()
	case sc.step.Nmap != nil:
		sc.scanPorts()
	case sc.step.Checks != nil:
		sc.check()
	case sc.step.Each != nil:
		sc.each()
	default:
		sc.batches = []Batch{{Argv: []string{"bash", "-c", sc.step.Run}}}
	}
}

func (sc *scan) scanPorts() {
	sc.nmap = sc.step.Nmap
	if slices.ContainsFunc(sc.scope.Plan, func(step scope.Step) bool { return slices.Contains(step.Checks, "stores") }) {
		sc.rare = storePorts
	}
	d := sc.directory(sc.nmap.Targets, sc.nmap.Asked())
	named := slices.SortedFunc(maps.Keys(d.named), netip.Addr.Compare)
	var apart netipx.IPSetBuilder
	for _, addr := range named {
		apart.Add(addr)
	}
	var silent []netipx.IPRange
	if !sc.nmap.Silent {
		silent = rangesOf(sc.known.silent())
	}

	passed, byName := 0, rangesOf(&apart)
	for _, e := range d.rows {
		for _, r := range without(netipx.IPRangeFrom(e.First, e.Last), byName) {
			rows := without(r, silent)
			if len(silent) > 0 {
				passed += size(r) - size(rows...)
			}
			for row, hostCap := range sc.caps.divide(rows) {
				for _, g := range sc.groupsFor(e.First.Is6(), hostCap, e.Ports) {
					g.rows = append(g.rows, row)
				}
			}
		}
	}
	for _, addr := range named {
		sc.addHost(d.sitesAt(addr))
	}
	for _, name := range d.foreseen {
		sc.addHost(host{name})
	}
	for _, e := range d.leftOut {
		sc.skip(e.Line, e.Host, e.Reason)
	}
	if passed > 0 {
		sc.skip(sc.step.Line, prose.Count(passed, "silent address"), "no answer to discover; silent: true in this step scans them all the same")
	}
	sc.divideAll()
}

func (sc *scan) addHost(h host) {
	var ports scope.Ports
	for _, s := range h {
		ports = ports.Plus(s.ports)
	}
	for _, g := range sc.groupsFor(h[0].addr.Is6(), sc.caps.of(h), ports) {
		g.hosts = append(g.hosts, h)
	}
}

// groupsFor returns the group for each protocol that has ports.
func (sc *scan) groupsFor(ipv6 bool, hostCap int64, all scope.Ports) (groups []*group) {
	for _, proto := range []scope.Proto{scope.TCP, scope.UDP} {
		if ports := only(all, proto); len(ports) > 0 {
			groups = append(groups, sc.groupFor(kind{ipv6: ipv6}, hostCap, ports))
		}
	}
	return groups
}

func (sc *scan) groupFor(k kind, hostCap int64, ports scope.Ports) *group {
	k.portList, k.pace = ports.String(), paceOf(sc.scope.Limits, hostCap, ports)
	if sc.byKind == nil {
		sc.byKind = map[kind]*group{}
	}
	if sc.byKind[k] == nil {
		sc.byKind[k] = &group{kind: k, ports: ports, hostCap: hostCap}
		sc.groups = append(sc.groups, sc.byKind[k])
	}
	return sc.byKind[k]
}

// divideAll turns the groups into batches, and forgets them. Batches run one after
// another, so those of hosts with low caps of their own come last, and keep no others waiting.
func (sc *scan) divideAll() {
	slices.SortStableFunc(sc.groups, func(a, b *group) int { return cmp.Compare(b.hostCap, a.hostCap) })
	for _, g := range sc.groups {
		if len(g.rows)+len(g.hosts) > 0 {
			sc.divide(g)
		}
	}
	sc.groups, sc.byKind = nil, nil
}

func only(ports scope.Ports, proto scope.Proto) scope.Ports {
	return slices.DeleteFunc(slices.Clone(ports), func(r scope.PortRange) bool { return r.Proto != proto })
}

// isFull reports whether the stage has no room for the next batch, and says so once.
func (sc *scan) isFull(next string) bool {
	if len(sc.batches) >= sc.room && !sc.full {
		sc.full = true
		sc.skip(sc.step.Line, next+", and all that would follow", fmt.Sprintf("the stage would have more than %d batches; raise the timeout or the caps, or narrow the step", maxBatches))
	}
	return sc.full
}

func (sc *scan) skip(line int, target, why string) {
	switch {
	case len(sc.untested) < maxUntested:
		sc.untested = append(sc.untested, scope.Untested{Step: sc.step.Name, Line: line, Target: target, Reason: why})
	case len(sc.untested) == maxUntested:
		sc.untested = append(sc.untested, scope.Untested{Step: sc.step.Name, Line: line, Target: "others", Reason: fmt.Sprintf("only %d are listed", maxUntested)})
	}
}
