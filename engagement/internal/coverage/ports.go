package coverage

import (
	"strings"

	"engage/scope"
)

const maxPortRanges = 40

// portZero is part of "all", and no service can have it.
var portZero = scope.Ports{{Proto: scope.TCP}, {Proto: scope.UDP}}

func hasPorts(r scope.PortRange) bool { return r.Proto == scope.TCP || r.Proto == scope.UDP }

func describePorts(ports scope.Ports) (text string, n int) {
	var items []string
	for _, r := range ports[:min(len(ports), maxPortRanges)] {
		if hasPorts(r) {
			items = append(items, r.String())
		} else {
			items = append(items, string(r.Proto))
		}
	}
	if len(ports) > maxPortRanges {
		items = append(items, "…")
	}
	return strings.Join(items, ", "), ports.Count()
}
