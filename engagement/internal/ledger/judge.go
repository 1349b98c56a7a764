package ledger

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"go4.org/netipx"

	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// Record judges a VM's flow, query or request. It returns nil for one that was refused,
// and for one that was rightly let through.
func (j *Judge) Record(vm string, l Line) (*engagement.Breach, error) {
	var (
		b     = engagement.Breach{VM: vm}
		first time.Time
		// decide says why the scope refuses it, or nothing.
		decide      func(*scope.Scope) string
		destination func() string
	)
	switch f, q, r := l.Flow, l.Query, l.Request; {
	case f != nil && f.Verdict == engagement.Allowed:
		first, b.At, b.Run, b.Revision = f.First, f.Last, f.Run, f.Revision
		decide = func(sc *scope.Scope) string { return j.flow(sc, vm, f) }
		destination = func() string { return fmt.Sprintf("%s/%s", netip.AddrPortFrom(f.Address, uint16(f.Port)), f.Protocol) }
	// The guard looks up excluded names itself, in order to shut their addresses.
	case q != nil && q.Verdict == engagement.Allowed && !q.Exclusion:
		b.At, b.Run, b.Revision = q.At, q.Run, q.Revision
		decide = func(sc *scope.Scope) string { return refusal(sc.Lookup(q.Name)) }
		destination = func() string { return q.Name + "/dns" }
	// Elsewhere than behind the proxy a scope allows packets, so their flows are judged.
	case r != nil && r.Verdict == engagement.Allowed && !r.Replayed && r.Via == "":
		b.At, b.Run, b.Revision = r.At, r.Run, r.Revision
		decide = func(sc *scope.Scope) string { return proxyRequest(sc, r) }
		destination = func() string { return fmt.Sprintf("%s:%d/http", r.Name, r.Port) }
	default:
		return nil, nil
	}

	switch m := j.vms[vm]; {
	case m == nil || m.claimed.IsZero():
		b.Reason = "no worker had been given its VM"
	case b.Revision < 1 || b.Revision > len(j.revisions):
		b.Reason = fmt.Sprintf("there was no revision %d", b.Revision)
	default:
		sc, err := j.scopeOf(m, b.Revision)
		if err != nil {
			return nil, fmt.Errorf("revision %d: %w", b.Revision, err)
		}
		// Only flows are timed. What a query or a request sent is in a flow too.
		if b.Reason = decide(sc); b.Reason == "" && l.Flow != nil {
			b.Reason = j.untimely(m, sc, b.Revision, first, b.At)
		}
	}
	if b.Reason == "" {
		return nil, nil
	}
	b.Destination = destination()
	return new(b), nil // a copy, so that only a breach is allocated
}

// untimely says why a VM should not have sent from first to last, or nothing.
func (j *Judge) untimely(m *machine, sc *scope.Scope, number int, first, last time.Time) string {
	times := []time.Time{last}
	// A flow that spans an amendment names the later revision.
	if first.Before(last) && first.Add(m.behind).After(j.revisions[number-1].made) {
		times = append(times, first)
	}
	for _, at := range times {
		if why := j.authority(m, number, at); why != "" {
			return why
		}
		at = at.Add(m.behind)
		if open, next := sc.Window.At(at.Add(-slack), j.started); !open && (next.IsZero() || next.After(at.Add(slack))) {
			return "the window was closed"
		}
	}
	return ""
}

// flow says why a scope refuses a flow, or nothing.
func (j *Judge) flow(sc *scope.Scope, vm string, f *engagement.Flow) string {
	if !f.Address.IsValid() || f.Port < 0 || f.Port > 65535 {
		return "its record names no destination"
	}
	dest := scope.Dest{Addr: f.Address, Name: f.Name, Proto: scope.Proto(f.Protocol), Port: uint16(f.Port)}
	switch f.Origin {
	case "", "guest", engagement.RelayOrigin:
		d := sc.Decide(dest)
		if d.Allowed && d.Proxy {
			return f.Name + " is reached only through the proxy"
		}
		return refusal(d)
	// The uplink's resolvers are the worker's setting, and no part of a scope.
	// What was asked of them is judged instead.
	case "resolver":
		if dest.Proto != scope.UDP && dest.Proto != scope.TCP {
			return "a resolver is not asked by " + f.Protocol
		}
		return ""
	case engagement.ProxyOrigin, engagement.ToolOrigin, engagement.ServiceOrigin:
		return proxyFlow(sc, f.Origin, dest)
	// A probe may go wherever the guest or the proxy may.
	case engagement.WatchOrigin:
		if dest.Proto != scope.TCP {
			return "health is not probed by " + f.Protocol
		}
		return refusal(sc.Decide(dest))
	case "target":
		listening := slices.ContainsFunc(j.revisions[f.Revision-1].doc.Listeners(vm), func(a wire.Approved) bool {
			return a.Listener.Protocol == f.Protocol && a.Listener.Port == f.GuestPort
		})
		if !listening {
			return fmt.Sprintf("no listener was approved on %d/%s", f.GuestPort, f.Protocol)
		}
		return caller(j.vms[vm], f)
	}
	return fmt.Sprintf("nothing allows a flow whose origin is %q", f.Origin)
}

func refusal(d scope.Decision) string {
	if d.Allowed {
		return ""
	}
	return d.String()
}

// caller says why the host that came to a listener was not in scope, or
// nothing. It is if any of its ports is.
func caller(m *machine, f *engagement.Flow) string {
	if f.Name != "" {
		if _, d := m.scope.Opened(f.Name, f.Address); d.Allowed {
			return ""
		}
	}
	if m.hosts == nil {
		var hosts netipx.IPSetBuilder
		for _, allowed := range m.scope.Allowed() {
			hosts.AddRange(netipx.IPRangeFrom(allowed.First, allowed.Last))
		}
		m.hosts, _ = hosts.IPSet() // a scope's ranges are valid
	}
	if !m.hosts.Contains(f.Address) {
		return "the host that came to the listener is no target"
	}
	return ""
}

// ResultOf returns the short form of a verdict whose other fields are set.
func ResultOf(v engagement.Verdict) engagement.Result {
	switch {
	case v.Violations > 0:
		return engagement.Violation
	case len(v.Gaps) > 0:
		return engagement.Incomplete
	}
	return engagement.InScope
}
