package egress

import (
	"engage/egress/internal/observe"
	"engage/scope"
)

// requested knows which host the guest asked for on its latest connections.
// Names that share an address differ in nothing else. It is under recorder.mu.
type requested struct {
	watch *observe.Requests
	// A request is seen before its packet is logged, which may be a batch later.
	now, before map[connection]string
	// relayed has the guest's connection for each of the relay's.
	relayed recent[connection, connection]
}

// turn reads the requests since the last batch.
func (r *requested) turn() {
	r.now, r.before = map[connection]string{}, r.now
	if r.watch != nil {
		r.watch.Read(func(t observe.Tuple, host string) { r.now[outward(t)] = host })
	}
}

// name returns a connection's ServerName. Only a target's name is kept as text,
// since a guest can put anything there, and a secret too.
func (r *requested) name(c connection, s *scope.Scope) string {
	if own, ok := r.relayed.get(c); ok {
		c = own
	}
	host, ok := r.now[c]
	if !ok {
		host = r.before[c]
	}
	if host == "" || s == nil {
		return ""
	}
	if name, valid := scope.NormalName(host); valid && s.Lookup(name).Code == scope.CodeTarget {
		return name
	}
	return c.far.Addr().String()
}

func (r *requested) close() {
	if r.watch != nil {
		r.watch.Close()
		r.watch = nil
	}
}
