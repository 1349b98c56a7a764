package egress

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"engage/egress/internal/resolver"
	"engage/scope"
)

// Limits of one network's resolver.
const (
	maxAsking  = 128  // queries in flight
	maxAnswers = 8192 // addresses that answers have opened
	maxAliases = 1024 // names that are a third party's
)

// answer is the guest's resolver. A query that it forwards leaves the guard, so
// it forwards only what the scope names.
func (n *Network) answer(ctx context.Context, query *dns.Msg) *dns.Msg {
	if reply := resolver.AboutItself(query); reply != nil {
		return reply
	}
	record := Query{Time: time.Now(), Ruling: Ruling{Verdict: Blocked, Code: "resolver"}}
	reply := new(dns.Msg).SetRcode(query, dns.RcodeRefused)
	reply.RecursionAvailable = true
	defer func() {
		record.Result = dns.RcodeToString[reply.Rcode]
		n.rec.query(record)
	}()
	view := n.view.Load()
	if view != nil {
		record.Revision = view.policy.Revision
	}
	if len(query.Question) != 1 || query.Response || query.Opcode != dns.OpcodeQuery {
		reply.Rcode, record.Reason = dns.RcodeFormatError, "it is not a query with one question"
		return reply
	}
	q := query.Question[0]
	record.Name, record.Type = strings.TrimSuffix(dns.CanonicalName(q.Name), "."), dns.Type(q.Qtype).String()
	if view == nil || !n.leased() {
		record.Verdict, record.Code, record.Reason = Shut, "lease", "the network was shut"
		return reply
	}
	if q.Qclass != dns.ClassINET || q.Qtype == dns.TypeAXFR || q.Qtype == dns.TypeIXFR {
		record.Reason = "the resolver forwards no zone transfers, and only class IN"
		return reply
	}
	// apt asks this before it connects. It is told that there is no such record, and its run is not marked as blocked.
	if host := serviceOf.ReplaceAllString(record.Name, ""); q.Qtype == dns.TypeSRV && view.scope.Lookup(host).Proxy {
		record.Name = host
	}
	d := view.scope.Lookup(record.Name)
	if record.Ruling = view.ruling(Blocked, d); !d.Allowed || n.answerItself(view, d, reply, &record) {
		return reply
	}
	select {
	case n.asking <- struct{}{}:
		defer func() { <-n.asking }()
	default:
		reply.Rcode, record.Verdict, record.Code, record.Reason = dns.RcodeServerFailure, Throttled, "resolver", "too many queries at once"
		return reply
	}
	record.Verdict = Allowed
	found, err := resolver.Ask(ctx, n.ns, view.policy.Resolvers, record.Name, q.Qtype)
	if err == nil {
		reply.Rcode = found.Rcode
		reply.Answer, err = n.admit(view, &record, found.Answer)
	}
	if err != nil {
		reply.Rcode, reply.Answer, record.Answers, record.Reason = dns.RcodeServerFailure, nil, nil, err.Error()
	} else if now := n.view.Load(); now != nil && now.scope != view.scope {
		// The answer may have shown that the name belongs behind the proxy.
		if d := now.scope.Lookup(record.Name); d.Proxy {
			reply.Answer, record.Withheld, record.Answers, record.Ruling = nil, record.Answers, nil, now.ruling(Allowed, d)
			n.answerItself(now, d, reply, &record)
		}
	}
	return reply
}

// admit judges the addresses in an answer, and returns the records that the guest
// may have. What they open, or shut, is in the kernel by then.
func (n *Network) admit(asked *ruleState, record *Query, records []dns.RR) (kept []dns.RR, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.view.Load() == nil || n.ctx.Err() != nil || n.seat != asked.policy.Seat {
		return nil, errClosed
	}
	refusal := n.followAliases(record.Name, records)
	if refusal == nil {
		if err := n.noteThirdParty(record.Name, records); err != nil {
			return nil, err
		}
	}
	if d := n.scope.Lookup(record.Name); d.Allowed && (d.Code != scope.CodeTarget || d.Proxy) {
		kept, record.Answers = records, resolver.Addresses(records)
	} else {
		kept, err = n.openAnswer(record, records, refusal)
	}
	if err := n.capAnswer(resolver.Chain(record.Name, records), resolver.Addresses(records)); err != nil {
		return nil, n.fail(err)
	}
	if err := n.refresh(); err != nil {
		return nil, n.fail(err)
	}
	return kept, err
}

// followAliases looks for excluded names among those that an answer leads through:
// another name for one is the same host. The addresses of an exact name are shut
// from now on. For one under a wildcard, it returns the refusal.
func (n *Network) followAliases(name string, records []dns.RR) (refusal *scope.Decision) {
	for _, name := range resolver.Chain(name, records) {
		if _, exact := n.excluded[name]; exact && slices.Contains(n.base.excluded, name) {
			n.addExcluded(name, resolver.Addresses(records))
			n.derive(n.base.protected)
		} else if d := n.scope.Lookup(name); d.Code == scope.CodeExcluded {
			refusal = &d
		}
	}
	return refusal
}

// noteThirdParty puts a name behind the proxy if its aliases lead out of the scope's domains.
func (n *Network) noteThirdParty(name string, records []dns.RR) error {
	chain := resolver.Chain(name, records)
	alias := Lookup{Name: name, Canonical: chain[len(chain)-1], Addrs: resolver.Addresses(records)}
	if !n.scope.ThirdParty(name, alias.Canonical, alias.Addrs) {
		return nil
	}
	if len(n.aliases) >= maxAliases {
		return fmt.Errorf("%d names have been aliases of third parties, the most for one VM: use a fresh one", maxAliases)
	}
	if n.aliases == nil {
		n.aliases = map[string]Lookup{}
	}
	n.aliases[name], n.scope = alias, nil
	n.derive(n.base.protected)
	return nil
}

// thirdParties returns the aliases that the revision in force keeps behind the proxy.
func (n *Network) thirdParties() (names []string) {
	for name, alias := range n.aliases {
		if n.base.scope.ThirdParty(name, alias.Canonical, alias.Addrs) {
			names = append(names, name)
		}
	}
	return names
}

func (n *Network) openAnswer(record *Query, records []dns.RR, refusal *scope.Decision) (kept []dns.RR, err error) {
	answers, shared := n.answers, true
	defer func() { n.answers = answers }()
	for _, rr := range records {
		addr, ok := resolver.Address(rr)
		if !ok {
			kept = append(kept, rr)
			continue
		}
		dests, d := n.scope.Opened(record.Name, addr)
		if refusal != nil {
			d = *refusal
		}
		if !d.Allowed {
			record.Withheld = append(record.Withheld, addr)
			record.Code, record.Line, record.Reason = string(d.Code), d.Line, d.Reason
			continue
		}
		if len(answers) >= maxAnswers && answers[addr] == nil {
			return nil, fmt.Errorf("answers have opened %d addresses, the most for one VM: use a fresh one", maxAnswers)
		}
		if n.open(addr, dests) {
			if shared { // with the rule states
				answers, shared = maps.Collect(maps.All(answers)), false
			}
			answers[addr] = append(slices.Clip(answers[addr]), record.Name)
		}
		kept, record.Answers = append(kept, rr), append(record.Answers, addr)
	}
	return kept, nil
}

// open reports whether the ranges add anything. A name that adds nothing is not
// kept, so a wildcard with a million names on one address takes no room.
func (n *Network) open(addr netip.Addr, dests []scope.Box) (added bool) {
	for _, b := range dests {
		if !slices.Contains(n.opened[addr], b) {
			n.opened[addr], n.answered, added = append(n.opened[addr], b), nil, true
		}
	}
	return added
}
