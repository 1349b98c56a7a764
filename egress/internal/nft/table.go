// Package nft describes an nftables table as plain data. One description is
// printed in nft's syntax on any system, and on Linux is installed and read
// back, so what a client is shown cannot drift from what the kernel holds.
package nft

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
	"time"
)

// A Table is a table of the inet family.
type Table struct {
	Name     string
	Counters []string
	Timeouts []Timeouts
	Sets     []*Set
	Chains   []Chain
}

// Timeouts is a conntrack timeout policy: seconds by state, as nft names them.
type Timeouts struct {
	Name     string
	Protocol uint8
	Seconds  map[string]uint32
}

// A Chain is a list of rules. With a Hook, packets enter it.
type Chain struct {
	Name     string
	Hook     string // prerouting, input, forward, output or postrouting
	Priority int32
	NAT      bool
	Drop     bool // the policy; otherwise accept
	Rules    []Rule
}

// A Rule runs its terms in order, until one does not match.
type Rule []Term

// A Set holds keys made of one or more fields.
type Set struct {
	Name     string
	Key      []Type
	Interval bool
	// Marks maps each element to a mark, for use in the key of an interval set.
	// Both hold it in network order, where nft would convert it between the two
	// by a step that the library cannot read back.
	Marks bool
	// Gotos maps each element to a chain.
	Gotos    bool
	Expiring bool
	// Fixed gives the kernel the number of Elements. It then never moves them, as it
	// would to grow the set, which could make it list one twice or not at all.
	Fixed bool
	// Live marks a set whose elements are not part of the description. They
	// come from packets or from Conn.Replace, and Install leaves them alone.
	Live bool
	// Meter is how many keys packets may add.
	Meter    uint32
	Elements []Element
}

// An Element is a key, or in an interval set the keys From through To, field by field.
type Element struct {
	From, To []Value
	Mark     uint32
	Chain    string
	Until    time.Time
}

// Seal names the set after its content. Install never edits such a set: it adds
// the new one, repoints the rules and deletes the old.
func (s *Set) Seal() *Set {
	h := sha256.New()
	var b []byte
	for _, e := range s.Elements {
		b = s.appendKey(s.appendKey(b[:0], e.From), e.To)
		b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(b, e.Mark), uint64(e.Until.UnixMilli()))
		b = append(append(b, e.Chain...), 0)
		h.Write(b)
	}
	s.Name = fmt.Sprintf("%s_%x", s.Name, h.Sum(nil)[:8])
	return s
}

// appendKey lays a key out as the kernel holds it.
func (s *Set) appendKey(b []byte, key []Value) []byte {
	for i, v := range key {
		raw := v.raw
		if s.Interval && s.Key[i] == TypeMark {
			raw = hostToNetwork(raw)
		}
		b = append(b, raw...)
		if len(key) > 1 {
			b = append(b, make([]byte, -len(raw)&3)...)
		}
	}
	return b
}

// String returns the table in the syntax of nft -f.
func (t Table) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "table inet %s {\n", t.Name)
	for _, name := range t.Counters {
		fmt.Fprintf(&b, "\tcounter %s {\n\t}\n", name)
	}
	for _, p := range t.Timeouts {
		var states []string
		for _, state := range timeoutStates[p.Protocol] {
			if seconds, ok := p.Seconds[state]; ok {
				states = append(states, fmt.Sprintf("%s: %d", state, seconds))
			}
		}
		fmt.Fprintf(&b, "\tct timeout %s {\n\t\tprotocol %s\n\t\tpolicy = { %s }\n\t}\n",
			p.Name, Protocol(p.Protocol).text, strings.Join(states, ", "))
	}
	for _, s := range t.Sets {
		s.print(&b)
	}
	for _, c := range t.Chains {
		c.print(&b)
	}
	return b.String() + "}\n"
}

// timeoutStates lists each protocol's states in the kernel's order.
var timeoutStates = map[uint8][]string{
	TCP: {"syn_sent", "syn_recv", "established", "fin_wait", "close_wait", "last_ack", "time_wait", "close", "syn_sent2", "retrans", "unack"},
	UDP: {"unreplied", "replied"},
}

func (s *Set) print(b *strings.Builder) {
	kind, key := "set", join(s.Key, " . ", func(t Type) string { return string(t) })
	if s.Marks {
		kind, key = "map", key+" : mark"
	} else if s.Gotos {
		kind, key = "map", key+" : verdict"
	}
	fmt.Fprintf(b, "\t%s %s {\n\t\ttype %s\n", kind, s.Name, key)
	switch {
	case s.Meter > 0:
		fmt.Fprintf(b, "\t\tsize %d\n\t\tflags dynamic,timeout\n", s.Meter)
	case s.Fixed:
		fmt.Fprintf(b, "\t\tsize %d\n", len(s.Elements))
	case s.Interval:
		b.WriteString("\t\tflags interval\n")
	case s.Expiring:
		b.WriteString("\t\tflags timeout\n")
	}
	if len(s.Elements) > 0 {
		fmt.Fprintf(b, "\t\telements = {\n\t\t\t%s\n\t\t}\n", join(s.Elements, ",\n\t\t\t", s.elementText))
	}
	b.WriteString("\t}\n")
}

func (s *Set) elementText(e Element) string {
	fields := make([]string, len(e.From))
	for i, v := range e.From {
		if fields[i] = v.text; e.To != nil && e.To[i].text != v.text {
			fields[i] += "-" + e.To[i].text
		}
	}
	text := strings.Join(fields, " . ")
	if !e.Until.IsZero() {
		text += fmt.Sprintf(" timeout %ds", max(1, time.Until(e.Until)/time.Second))
	}
	if s.Marks {
		text += " : " + Mark(e.Mark).text
	} else if s.Gotos {
		text += " : " + Goto(e.Chain).String()
	}
	return text
}

func (c Chain) print(b *strings.Builder) {
	fmt.Fprintf(b, "\tchain %s {\n", c.Name)
	if c.Hook != "" {
		policy := "accept"
		if c.Drop {
			policy = "drop"
		}
		fmt.Fprintf(b, "\t\ttype %s hook %s priority %d; policy %s;\n", c.kind(), c.Hook, c.Priority, policy)
	}
	for _, r := range c.Rules {
		fmt.Fprintf(b, "\t\t%s\n", join(r, " ", Term.String))
	}
	b.WriteString("\t}\n")
}

func (c Chain) kind() string {
	if c.NAT {
		return "nat"
	}
	return "filter"
}

func join[T any](items []T, sep string, text func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = text(item)
	}
	return strings.Join(parts, sep)
}
