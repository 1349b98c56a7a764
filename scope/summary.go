package scope

import (
	"fmt"
	"math/big"
	"strings"
)

// A Summary is what a person reads before signing a scope off.
type Summary struct {
	Name string `json:"name"`
	// The addresses with at least one allowed port, in decimal: the count for
	// IPv6 may not fit any integer type.
	IPv4Addresses string `json:"ipv4_addresses"`
	IPv6Addresses string `json:"ipv6_addresses"`
	Names         int    `json:"names"`
	Wildcards     int    `json:"wildcards"`
	// CutOut is what lies in a target's range and is shut all the same.
	CutOut  []Cut     `json:"cut_out"`
	Clauses []Clause  `json:"clauses"`
	Notices []Problem `json:"notices"`
	// Omitted counts the cuts and clauses that are left out of very long lists.
	Omitted int `json:"omitted,omitempty"`
}

// A Cut is a part of the targets that is shut.
type Cut struct {
	Addresses string `json:"addresses"`
	Ports     string `json:"ports"`
	Line      int    `json:"line,omitempty"`
	Reason    string `json:"reason"`
}

// A Status says what stands behind a clause.
type Status string

// The statuses.
const (
	Enforced      Status = "enforced"
	ApprovalGated Status = "approval-gated"
	WhereRead     Status = "added where read"
	RecordedOnly  Status = "recorded only"
)

// A Clause is one statement of the scope. Line is 0 for a default.
type Clause struct {
	Line   int    `json:"line,omitempty"`
	Key    string `json:"key"`
	Text   string `json:"text"`
	Status Status `json:"status"`
}

// maxListed bounds each list in a summary or a difference.
const maxListed = 1000

// Summary describes the scope, defaults included.
func (s *Scope) Summary() Summary {
	sum := Summary{Name: s.Name, CutOut: []Cut{}, Notices: append([]Problem{}, s.Notices...)}
	v4, v6 := new(big.Int), new(big.Int)
	for _, r := range s.verdicts().where((*rule).allows) {
		if r.first.Is4() {
			v4.Add(v4, countAddrs(r.first, r.last))
		} else {
			v6.Add(v6, countAddrs(r.first, r.last))
		}
	}
	sum.IPv4Addresses, sum.IPv6Addresses = v4.String(), v6.String()
	for _, host := range s.targetNames() {
		switch d := s.Lookup(sampleName(host)); {
		case !d.Allowed || d.Code != CodeTarget:
		case host[0] == '*':
			sum.Wildcards++
		default:
			sum.Names++
		}
	}
	sum.addCuts(s)

	for _, set := range s.settings() {
		if set.text != "" {
			sum.Clauses = append(sum.Clauses, Clause{s.Line(set.key), set.key, set.text, set.status})
		}
		if set.key == "window.blackouts" {
			sum.addEntries(s, "targets", s.Targets)
			sum.addEntries(s, "exclude", s.Exclude)
			sum.addEntries(s, "tool_sources", s.ToolSources)
			sum.addEntries(s, "services", s.Services)
			sum.addEntries(s, "dns.zones", s.DNS.Zones)
			sum.addEntries(s, "dns.networks", s.DNS.Networks)
		}
	}
	for _, step := range s.Plan {
		sum.Clauses = append(sum.Clauses, Clause{step.Line, "plan", step.describe(), Enforced})
	}
	return sum
}

func (sum *Summary) addCuts(s *Scope) {
	cut := s.verdicts().combine(addresses(s.Targets, everyEntry), func(verdict, target *rule) *rule {
		if target != nil && verdict.denies() {
			return verdict
		}
		return nil
	})
	for _, r := range cut {
		for _, part := range r.spans.byRule() {
			if len(sum.CutOut) == maxListed {
				sum.Omitted++
				continue
			}
			d := part[0].rule.decision()
			sum.CutOut = append(sum.CutOut, Cut{rangeString(r.first, r.last), part.ports().String(), d.Line, d.Reason})
		}
	}
}

// byRule sorts spans into one set for each rule, in the order of first use.
func (ss spans) byRule() []spans {
	var parts []spans
	index := map[*rule]int{}
	for _, s := range ss {
		i, ok := index[s.rule]
		if !ok {
			i, index[s.rule] = len(parts), len(parts)
			parts = append(parts, nil)
		}
		parts[i] = append(parts[i], s)
	}
	return parts
}

func (sum *Summary) addEntries(s *Scope, key string, entries []Entry) {
	sum.Omitted += max(0, len(entries)-maxListed)
	for _, e := range entries[:min(len(entries), maxListed)] {
		c := Clause{e.Line, key, e.String() + s.capTerms(&e), Enforced}
		if e.Proxied() {
			c.Text += ", " + e.proxyTerms()
		}
		if terms := e.watchTerms(); terms != "" {
			c.Text += ", " + terms
		}
		if e.Dedicated {
			c.Text += ", by its addresses even if it is a third party's alias"
		}
		if e.NoAddress {
			c.Text += ", said to have no address"
		}
		if e.Approval && !s.granted[e.Host] {
			c.Status = ApprovalGated
		}
		sum.Clauses = append(sum.Clauses, c)
		// A reason such as "read only, please" binds nobody.
		if e.Reason != "" {
			sum.Clauses = append(sum.Clauses, Clause{e.Line, key + ".reason", e.Reason, RecordedOnly})
		}
	}
}

func (e *Entry) proxyTerms() string {
	terms := "through the proxy"
	if len(e.Methods) > 0 {
		terms += ", only " + strings.Join(e.Methods, " ")
	}
	if len(e.Paths) > 0 {
		terms += ", only under " + strings.Join(e.Paths, " ")
	}
	if e.RequestsPerSecond > 0 {
		terms += fmt.Sprintf(", %g requests a second", e.RequestsPerSecond)
	}
	return terms
}
