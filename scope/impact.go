package scope

import (
	"net/netip"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// An Impact is a class of commands, by what they may do to a target.
type Impact string

// The classes, from the mildest.
const (
	Ordinary    Impact = "ordinary"    // not known to be either of the others
	Intrusive   Impact = "intrusive"   // may lock accounts, load a service or make use of a flaw
	Destructive Impact = "destructive" // may stop a service, or change what it holds
)

var impacts = []Impact{Ordinary, Intrusive, Destructive}

// Exceeds reports whether i is a worse class than other. No class counts as Ordinary.
func (i Impact) Exceeds(other Impact) bool {
	return slices.Index(impacts, i) > max(slices.Index(impacts, other), 0)
}

func (p *parser) agentImpact(n *yaml.Node) Impact {
	class := Impact(p.text(n, "agent_impact", 200))
	if class == "" {
		return Ordinary
	}
	if !slices.Contains(impacts, class) {
		p.refuse(n, "agent_impact is "+quote(string(class)), "write ordinary, intrusive or destructive")
	}
	return class
}

// agentTerms is empty unless the scope gives agents more than they have by default.
func (s *Scope) agentTerms() string {
	if !s.AgentImpact.Exceeds(Ordinary) {
		return ""
	}
	return "agents need no approval for " + string(s.AgentImpact) + " commands, unless those name a critical target"
}

var (
	hostInText = regexp.MustCompile(`[\w.:\[\]/*-]+`)
	userInURL  = regexp.MustCompile(`://[^/@\s]*@`)
)

// CriticalIn returns the hosts of the critical targets that some words name, as an
// address, a range, a name or a URL.
func (s *Scope) CriticalIn(words []string) []string {
	found := []string{}
	if len(s.file.critical) == 0 {
		return found
	}
	var named []row
	for _, word := range words {
		for _, text := range hostInText.FindAllString(userInURL.ReplaceAllString(word, "://"), -1) {
			// Tools read 192.0.2.7/24 as its network.
			if p, err := netip.ParsePrefix(text); err == nil {
				text = p.Masked().String()
			}
			switch e, flaw := parseHost(text); {
			case flaw != nil:
			case !e.IsName():
				named = append(named, row{e.First, e.Last, allPorts.spans(anyRule)})
			default:
				for _, target := range s.match(e.Host).targets {
					if target.Critical {
						found = append(found, target.Host)
					}
				}
			}
		}
	}
	slices.SortFunc(named, func(a, b row) int { return a.first.Compare(b.first) })
	addrs := stack(named, nil)
	for _, e := range s.file.critical {
		if addrs.touches(e) {
			found = append(found, e.Host)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
