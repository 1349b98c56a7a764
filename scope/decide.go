package scope

// Decide says whether the scope allows d. It ignores the window.
//
// For an address it allows exactly what is in Allowed. For a name it says what
// an acceptable answer would open. For a name with an address it allows what
// that answer opens: see Opened. A name behind the proxy is allowed with Proxy
// set. A tool source or a service is no target and is denied: see DecideProxy.
func (s *Scope) Decide(d Dest) Decision {
	v := serviceOf(d.Proto, d.Port)
	if v == noService {
		return Decision{Code: CodeNotInScope, Reason: "only TCP, UDP and ping can be in scope"}
	}
	if d.Name == "" {
		if d.Addr.Zone() != "" {
			return (*rule)(nil).decision()
		}
		return s.verdicts().at(d.Addr.Unmap()).find(v).decision()
	}
	if proxied := s.DecideProxy(d); proxied.Allowed && proxied.Code == CodeTarget {
		return proxied
	}
	ss := s.nameSpans(d.Name)
	if d.Addr.IsValid() {
		ss = s.answerSpans(ss, d.Addr)
	}
	r := ss.find(v)
	if r != nil && r.code == CodeProxyOnly {
		return s.DecideProxy(d)
	}
	return r.decision()
}

// Allowed returns what the scope allows by address, as merged and disjoint
// boxes, IPv4 before IPv6. Exclusions, protected addresses, targets that wait
// for approval and what the address table forbids are already cut out.
func (s *Scope) Allowed() []Box { return s.verdicts().where((*rule).allows).boxes() }
