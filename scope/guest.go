package scope

import (
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
)

// guestScope is the guest's scope.json. A guest may be hostile, so it holds
// only what a tool needs: no authorization, contact or plan.
type guestScope struct {
	Version   int    `json:"version"`
	Name      string `json:"name"`
	Objective string `json:"objective"`
	// Targets are what is allowed now: exclusions are already cut out.
	Targets     []guestEntry `json:"targets"`
	Exclude     []guestEntry `json:"exclude"`
	Gated       []guestEntry `json:"needs_approval"`
	ToolSources []guestEntry `json:"tool_sources"`
	Services    []guestEntry `json:"services"`
	Header      string       `json:"header,omitempty"`
	Window      Window       `json:"window"`
	Limits      Limits       `json:"limits"`
	// Caps are the targets that have one of their own.
	Caps []guestCap `json:"caps,omitempty"`
}

type guestCap struct {
	Host             string `json:"host"`
	PacketsPerSecond int64  `json:"packets_per_second"`
	Critical         bool   `json:"critical,omitempty"`
}

type guestEntry struct {
	Host    string   `json:"host"`
	Ports   Ports    `json:"ports"`
	Proxy   bool     `json:"proxy,omitempty"`
	Methods []string `json:"methods,omitempty"`
	Paths   []string `json:"paths,omitempty"`
}

func guestEntries(entries []Entry) []guestEntry {
	out := make([]guestEntry, len(entries))
	for i, e := range entries {
		out[i] = guestEntry{e.Host, e.Ports, e.Proxied(), e.Methods, e.Paths}
	}
	return out
}

// GuestDir is where a guest has its GuestFiles.
const GuestDir = "/engage"

// GuestFiles returns what every guest is told, by name:
//
//	scope.json     what is allowed, excluded and gated, and the limits
//	targets.txt    the addresses, prefixes and names that can be listed
//	objective.txt  the objective
//	header.txt     the header that identifies the test
//
// They are for the tools' convenience. Nothing is enforced by them.
func (s *Scope) GuestFiles() map[string][]byte {
	doc := guestScope{
		Version: Version, Name: s.Name, Objective: s.Objective, Window: s.Window, Limits: s.Limits, Targets: []guestEntry{},
		Exclude: guestEntries(s.Exclude), Gated: guestEntries(s.Gated()), ToolSources: guestEntries(s.ToolSources),
		Services: guestEntries(s.Services), Header: s.Header.String(),
	}
	for i := range s.Targets {
		if e := &s.Targets[i]; s.ownCap(e) > 0 {
			doc.Caps = append(doc.Caps, guestCap{e.Host, s.ownCap(e), e.Critical})
		}
	}
	allowed := s.verdicts().where((*rule).allows)
	for _, r := range allowed {
		doc.Targets = append(doc.Targets, guestEntry{Host: rangeString(r.first, r.last), Ports: r.spans.ports()})
	}

	var listable netipx.IPSetBuilder
	for _, r := range addresses(s.Targets, (*Entry).listable).combine(allowed, whereBoth) {
		listable.AddRange(netipx.IPRangeFrom(r.first, r.last))
	}
	set, _ := listable.IPSet() // errs only on invalid ranges, which a table has not
	list := []byte{}
	for _, r := range set.Ranges() {
		list = AppendPrefixes(list, r.From(), r.To())
	}

	for _, host := range s.targetNames() {
		name := sampleName(host)
		ports := s.nameSpans(name).combine(nil, func(r, _ *rule) *rule {
			if r.allows() || r.code == CodeProxyOnly {
				return anyRule
			}
			return nil
		}).ports()
		d := s.Lookup(name)
		if len(ports) == 0 || !d.Allowed {
			continue
		}
		e := guestEntry{Host: host, Ports: ports, Proxy: d.Proxy}
		if proxied := s.match(name).proxied; len(proxied) == 1 {
			e.Methods, e.Paths = proxied[0].Methods, proxied[0].Paths
		}
		doc.Targets = append(doc.Targets, e)
		if name == host {
			list = append(append(list, host...), '\n')
		}
	}

	encoded, _ := json.MarshalIndent(doc, "", "  ") // no field can fail: a window's years are bounded
	return map[string][]byte{
		"scope.json":    append(encoded, '\n'),
		"targets.txt":   list,
		"objective.txt": []byte(strings.TrimPrefix(s.Objective+"\n", "\n")),
		"header.txt":    []byte(strings.TrimPrefix(s.Header.String()+"\n", "\n")),
	}
}

// targetNames returns, sorted, the names and wildcards among the targets.
func (s *Scope) targetNames() []string {
	hosts := map[string]bool{}
	for _, each := range append([]*Scope{s}, s.narrower...) {
		for host, n := range each.file.names {
			if len(n.targets) > 0 {
				hosts[host] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(hosts))
}

// sampleName returns a name itself, or one that stands for a wildcard.
func sampleName(host string) string { return strings.Replace(host, "*", "_", 1) }

// AppendPrefixes writes a range as scanners read it: addresses and prefixes, one
// on each line.
func AppendPrefixes(list []byte, first, last netip.Addr) []byte {
	for _, p := range netipx.IPRangeFrom(first, last).Prefixes() {
		if p.IsSingleIP() {
			list = p.Addr().AppendTo(list)
		} else {
			list = p.AppendTo(list)
		}
		list = append(list, '\n')
	}
	return list
}
