package plan

import (
	"net/netip"
	"slices"
	"strings"

	"engage/scope"
)

const (
	resolveStep = "resolve"
	namesFile   = "/engage/names.txt"

	namesInBatch = 500
	// MaxLookupBytes bounds what one batch's lookups can come to.
	MaxLookupBytes = 4 << 20

	// lookUp writes a line "NAME ADDRESS" for each address of each name.
	lookUp = `while read -r name; do
  getent ahosts "$name" | while read -r address kind _; do [ "$kind" != STREAM ] || echo "$name $address"; done
done <` + namesFile + ` | tee /engage/out/addresses.txt`
)

// scansNames returns a test for the steps that must know where names lead.
func scansNames(s *scope.Scope) func(scope.Step) bool {
	isExact := func(e scope.Entry) bool { return e.IsName() && !e.IsWildcard() && !e.Proxied() }
	some := slices.ContainsFunc(s.Targets, isExact)
	return func(step scope.Step) bool {
		if step.Nmap == nil || len(step.Nmap.Targets) == 0 {
			return some && step.Nmap != nil
		}
		return slices.ContainsFunc(step.Nmap.Targets, func(e scope.Entry) bool { return e.IsName() })
	}
}

// scanned returns the hosts that the plan's scans are aimed at, or nil for every target.
func scanned(s *scope.Scope) (only []scope.Entry) {
	everyTarget := false
	for _, step := range s.Plan {
		if step.Nmap != nil {
			only, everyTarget = append(only, step.Nmap.Targets...), everyTarget || len(step.Nmap.Targets) == 0
		}
	}
	if everyTarget && only != nil {
		// A wildcard in this list stands for the exact targets below it.
		return append(only, s.Targets...)
	}
	return only
}

var everyPort = scope.Ports{{Proto: scope.TCP, From: 1, To: 65535}, {Proto: scope.UDP, From: 1, To: 65535}}

func (sc *scan) resolve() {
	var names []string
	for _, e := range sc.scope.Table(scanned(sc.scope), everyPort).Hosts {
		if e.IsName() {
			names = append(names, e.Host)
		}
	}
	for some := range slices.Chunk(names, namesInBatch) {
		sc.batches = append(sc.batches, Batch{
			Argv: []string{"/bin/sh", "-c", lookUp}, Files: map[string]string{namesFile: strings.Join(some, "\n") + "\n"}, Finds: FindsAddresses,
		})
	}
}

// ReadLookups takes in the list that a batch which finds addresses leaves.
func (k *Known) ReadLookups(list string) {
	if k.Addresses == nil {
		k.Addresses = map[string][]netip.Addr{}
	}
	for line := range strings.Lines(list) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
			k.Addresses[name] = append(k.Addresses[name], addr.Unmap())
		}
	}
	for name, addrs := range k.Addresses {
		slices.SortFunc(addrs, netip.Addr.Compare)
		k.Addresses[name] = slices.Compact(addrs)
	}
}
