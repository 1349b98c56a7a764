package record

import (
	"cmp"
	"slices"
	"strings"

	"engage/engagement/internal/coverage"
	"engage/engagement/internal/store/flows"
	"engage/scope"
)

// What became of a try. Of a port that was tried more than once, the first of these counts.
const (
	tested = iota
	cutShort
	blocked
)

// An outcome is some ports, and what became of trying them.
type outcome struct {
	kind int
	*try
}

// attemptsOf sums up tries by their hosts. A scan tries most hosts alike, and a list of common
// ports is hundreds of ranges. So each distinct way of being tried is worked out once, and shared.
func attemptsOf(tries []*try, disturbed disturbances) (attempts []coverage.Attempt, err error) {
	hosts := map[string][]outcome{}
	for _, t := range tries {
		o := outcome{cutShort, t}
		if t.Fate == fateBlocked {
			o.kind = blocked
		} else if t.Fate == fateLeft && disturbed.spare(t.Senders, t.Host) {
			o.kind = tested
		}
		hosts[t.Host] = append(hosts[t.Host], o)
	}
	ways := map[string]coverage.Attempt{}
	for host, outcomes := range hosts {
		parts := make([]string, len(outcomes))
		for i, o := range outcomes {
			parts[i] = string(o.Digest) + string(rune('0'+o.kind)) + o.Protocol
		}
		slices.Sort(parts)
		way := strings.Join(slices.Compact(parts), "\x00")
		a, known := ways[way]
		if !known {
			if a, err = attemptOf(outcomes); err != nil {
				return nil, err
			}
			ways[way] = a
		}
		a.Host, a.Answered = host, slices.ContainsFunc(outcomes, func(o outcome) bool { return o.Answered })
		attempts = append(attempts, a)
	}
	return attempts, nil
}

func attemptOf(outcomes []outcome) (a coverage.Attempt, err error) {
	var protocols []string
	byProtocol := map[string]*[blocked + 1]flows.Ports{}
	for _, o := range outcomes {
		if byProtocol[o.Protocol] == nil {
			byProtocol[o.Protocol], protocols = new([blocked + 1]flows.Ports), append(protocols, o.Protocol)
		}
		if err := byProtocol[o.Protocol][o.kind].AddBytes(o.Ports); err != nil {
			return a, err
		}
	}
	// The order is that of a scope's ports, with protocols that no scope allows last.
	place := func(protocol string) uint { return uint(slices.Index([]string{"tcp", "udp", "icmp"}, protocol)) }
	slices.SortFunc(protocols, func(a, b string) int { return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a, b)) })
	for _, protocol := range protocols {
		var before scope.Ports
		for kind, into := range []*scope.Ports{tested: &a.Tested, cutShort: &a.CutShort, blocked: &a.Blocked} {
			ports := byProtocol[protocol][kind].Of(scope.TCP)
			*into = slices.Clip(append(*into, portsOf(protocol, ports.Minus(before))...))
			before = before.Plus(ports)
		}
	}
	return a, nil
}
