package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/miekg/dns"

	"engage/egress/internal/exchange"
	"engage/egress/internal/proxy"
	"engage/egress/internal/ruleset"
	"engage/scope"
)

// proxying is a network's part in the proxy.
type proxying struct {
	door  atomic.Pointer[door]     // nil until a revision has a Proxy
	tools atomic.Pointer[Network]  // nil until a tool source is first asked for
	relay atomic.Pointer[relaying] // nil until a revision needs it

	// Under Network.mu.
	dialled *dialled
	doors   ruleset.Destinations
	// These are what doors, the proxy's terms and the tool network were last made from.
	doorsOf          *scope.Scope
	termsOf, toolsOf basis
}

type basis struct {
	revision *Revision
	scope    *scope.Scope
}

// A door is a running proxy, and where the guest comes to it.
type door struct {
	*proxy.Proxy
	listener net.Listener
}

// shapeForProxy adds the proxy's part to the rules. It needs n.mu.
func (n *Network) shapeForProxy(p *ruleset.Policy) {
	r := n.revision
	if n.dialled != nil {
		if n.dialled.scope != n.scope {
			n.dialled = newDialled(n.scope, n.isTools(), n.dialled.names)
		}
		p.Proxied = n.dialled.open
	}
	if n.isTools() {
		// It has no guest, and its scope comes with the excluded names resolved.
		p.Targets, p.Hold = ruleset.Destinations{}, false
	}
	if r.Proxy == nil {
		return
	}
	if n.doorsOf != n.scope {
		n.doors, n.doorsOf = ruleset.ProxyDoors(n.scope), n.scope
	}
	if p.Doors = n.doors; r.Proxy.Replay != nil {
		*p = ruleset.Policy{Seat: p.Seat, Revision: p.Revision, Doors: p.Doors, Replay: true}
	}
}

// instructProxy gives the proxy and the tool network the revision. It comes
// before the rules change, so that they can close the connections that are
// withdrawn. It needs n.mu.
func (n *Network) instructProxy() error {
	r, now := n.revision, basis{n.revision, n.scope}
	_ = n.syncTools() // that network is then shut, and the next request to a tool source says why
	d := n.door.Load()
	if n.termsOf == now || r.Proxy == nil {
		if d != nil && r.Proxy == nil {
			n.closeProxy()
		}
		return nil
	}
	n.hub.meters.Allow(r.Number, r.Proxy.ToolBytes, r.Proxy.ServiceBytes)
	terms := proxy.Terms{Revision: r.Number, Scope: n.scope, Meters: &n.hub.meters, Settings: r.Proxy.ProxySettings}
	if d != nil {
		d.Set(terms)
	} else if err := n.openProxy(terms); err != nil {
		return fmt.Errorf("start the proxy: %w", err)
	}
	n.termsOf = now
	return nil
}

func (n *Network) openProxy(terms proxy.Terms) error {
	d := new(door)
	if err := n.ns.Do(func() (err error) {
		d.listener, err = net.Listen("tcp4", netip.AddrPortFrom(ruleset.Gateway[0], ruleset.ProxyPort).String())
		return err
	}); err != nil {
		return err
	}
	d.Proxy = proxy.New(proxy.Config{Dial: n.dialForProxy, Report: n.rec.request}, terms)
	n.door.Store(d)
	go acceptDiverted(d.listener, func(conn *net.TCPConn, to netip.AddrPort) { d.Serve(conn, to.Port()) })
	return nil
}

func (n *Network) closeProxy() {
	if d := n.door.Swap(nil); d != nil {
		d.listener.Close()
		d.Close()
	}
}

// serviceOf is the start of the name of a web server's SRV record.
var serviceOf = regexp.MustCompile(`^_https?\._tcp\.`)

// answerItself answers a query that the scope allows and that must not be
// forwarded. It reports false for any other.
func (n *Network) answerItself(view *ruleState, d scope.Decision, reply *dns.Msg, record *Query) bool {
	q := reply.Question[0]
	switch {
	case d.Proxy && n.door.Load() != nil:
		reply.Rcode, record.Verdict = dns.RcodeSuccess, Allowed
		if q.Qtype == dns.TypeA {
			header := dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 5}
			reply.Answer, record.Answers = []dns.RR{&dns.A{Hdr: header, A: ruleset.ProxyAddr.AsSlice()}}, []netip.Addr{ruleset.ProxyAddr}
		}
	case view.policy.Replay:
		record.Ruling = view.plain(Shut, ruleset.ByReplay)
	default:
		return false
	}
	return true
}

// explainProxy is explain for the proxy's own flows, and for the guest's to its
// address. It reports whether the flow is one of those.
func (s *ruleState) explainProxy(f *Flow, key flowKey) (ours, agrees bool) {
	if f.Origin == FromGuest && key.verdict == Blocked && f.Target.Addr() == ruleset.ProxyAddr {
		f.Code, f.Reason = string(scope.CodeProxyOnly), "a name behind the proxy takes only HTTP, on the TCP ports that the scope lists"
		return true, true
	}
	if f.Origin != FromResolver || s.dialled == nil || len(s.dialled.names[f.Target]) == 0 || slices.Contains(s.policy.Resolvers, f.Target) {
		return false, false
	}
	var d scope.Decision
	switch f.Name, d = s.dialled.decide(f.Target); {
	case !s.dialled.tools:
		f.Origin = FromProxy
	case d.Code == scope.CodeService:
		f.Origin = FromService
	default:
		f.Origin = FromTools
	}
	switch {
	case key.verdict == Shut || key.verdict == Throttled:
		return true, true
	case d.Allowed == (key.verdict == Allowed):
		f.Ruling = s.ruling(key.verdict, d)
		return true, true
	}
	return true, key.cause == ruleset.ByState
}

// request notes what the guest asked of the proxy.
func (r *recorder) request(q Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// What was sent is bounded by the caps.
	if q.Verdict == exchange.Allowed && q.Address.IsValid() || r.requestBudget.Allow() {
		r.requests = append(r.requests, q)
	} else {
		r.omittedRequests++
	}
}

func (n *Network) dialForProxy(ctx context.Context, name string, port uint16, aside bool) (_ net.Conn, err error) {
	if aside {
		if n, err = n.toolNetwork(); err != nil {
			return nil, err
		}
	}
	return n.dial(ctx, name, port)
}
