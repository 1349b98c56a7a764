package egress

import (
	"engage/egress/internal/ruleset"
	"engage/scope"
)

// Render returns, in the syntax of nft -f, the rules that a worker installs for
// the scope. It prints the same description that the worker sends to the kernel.
// A worker also cuts out its own addresses and those of excluded names, and adds
// its resolvers and what their answers open.
func Render(s *scope.Scope) string {
	seat := ruleset.Seat{Slot: 1, Number: 1}
	policy := ruleset.Policy{Seat: seat, Revision: 1, Targets: ruleset.NewDestinations("targets", s.Protect(ruleset.Inside...).Allowed())}
	policy.Doors = ruleset.ProxyDoors(s)
	caps := CapsOf(s.Limits).kernel()
	caps.Own = ruleset.NewOwnCaps("own", s.OwnCaps())
	return "# In each VM's namespace. Nothing passes until a worker puts a lease in lease_a or lease_b.\n" +
		policy.Table().String() +
		"\n# In the hub, where the engagement's VMs meet: the caps, and a table for each VM.\n" +
		caps.Table().String() + seat.Table().String()
}
