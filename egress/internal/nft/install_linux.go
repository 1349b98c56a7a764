package nft

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// Install makes the kernel's table equal to t, then reads it back. All rules change
// in one transaction. A chain that is already right keeps the state of its limits
// and quotas, except for those named in renew. Counters are never reset.
func (c *Conn) Install(t Table, renew ...string) error {
	err := c.do(func(conn *nftables.Conn) error {
		d, err := survey(conn, t, renew)
		if err != nil {
			return err
		}
		if !d.none() {
			if err := c.mend(conn, t, d); err != nil {
				return err
			}
			if d, err = survey(conn, t, nil); err != nil {
				return err
			} else if !d.none() {
				return fmt.Errorf("the kernel holds other rules than it was sent (%s)", d)
			}
		}
		for _, s := range t.Sets {
			if id := [2]string{t.Name, s.Name}; !s.Live && !c.checked[id] {
				if err := checkElements(conn, inet(t.Name), s); err != nil {
					return err
				}
				c.checked[id] = true
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("install table %s: %w", t.Name, err)
	}
	return nil
}

// A difference is what stands between the kernel's table and a description.
type difference struct {
	// inUse says that the table has chains already, so packets may be passing.
	inUse       bool
	wrong       []Chain
	missing     []*Set
	spareChains []*nftables.Chain
	spareSets   []*nftables.Set
}

func (d difference) none() bool {
	return len(d.wrong)+len(d.missing)+len(d.spareChains)+len(d.spareSets) == 0
}

func (d difference) String() string {
	return fmt.Sprintf("chains that differ: %s; %d sets missing, %d chains and sets too many",
		join(d.wrong, ", ", func(c Chain) string { return c.Name }), len(d.missing), len(d.spareChains)+len(d.spareSets))
}

func survey(conn *nftables.Conn, t Table, renew []string) (d difference, err error) {
	chains, err := conn.ListChainsOfTableFamily(nftables.TableFamilyINet)
	if err != nil {
		return d, err
	}
	d.spareChains = slices.DeleteFunc(chains, func(c *nftables.Chain) bool { return c.Table.Name != t.Name })
	if d.inUse = len(d.spareChains) > 0; d.inUse {
		if d.spareSets, err = conn.GetSets(inet(t.Name)); err != nil {
			return d, err
		}
	}
	for _, s := range t.Sets {
		if take(&d.spareSets, func(k *nftables.Set) bool { return k.Name == s.Name }) == nil {
			d.missing = append(d.missing, s)
		}
	}
	for _, c := range t.Chains {
		k := take(&d.spareChains, func(k *nftables.Chain) bool { return k.Name == c.Name })
		if k == nil || slices.Contains(renew, c.Name) || c.Drop != (k.Policy != nil && *k.Policy == nftables.ChainPolicyDrop) {
			d.wrong = append(d.wrong, c)
			continue
		}
		rules, err := conn.GetRules(k.Table, k)
		if err != nil {
			return d, err
		}
		if !slices.EqualFunc(c.Rules, rules, func(r Rule, k *nftables.Rule) bool { return sameRule(compile(r), k.Exprs) }) {
			d.wrong = append(d.wrong, c)
		}
	}
	return d, nil
}

func take[T any](from *[]*T, match func(*T) bool) *T {
	i := slices.IndexFunc(*from, match)
	if i < 0 {
		return nil
	}
	found := (*from)[i]
	*from = slices.Delete(*from, i, i+1)
	return found
}

// mend keeps the sets out of the rules' transaction where it can. The kernel puts new rules in force a moment before
// it publishes a new interval set, and empties a deleted map under a packet that is still in the old rules. Either way a packet
// that both the old and the new rules allow would be dropped. A set that leads to chains must come and go with those.
func (c *Conn) mend(conn *nftables.Conn, t Table, d difference) error {
	table := conn.AddTable(inet(t.Name))
	addSets := func(gotos bool) error {
		for i, s := range d.missing {
			if s.Gotos != gotos {
				continue
			}
			delete(c.checked, [2]string{t.Name, s.Name})
			k := s.kernel(table, uint32(i+1))
			if err := errors.Join(conn.AddSet(k, nil), addElements(conn, k, s.kernelElements())); err != nil {
				return err
			}
		}
		return nil
	}
	deleteSets := func(gotos bool) {
		for _, k := range d.spareSets {
			if leads := k.KeyType == nftables.TypeVerdict; leads == gotos { // the library reads that type into the key's
				delete(c.checked, [2]string{t.Name, k.Name})
				conn.DelSet(k)
			}
		}
	}

	if err := addSets(false); err != nil {
		return err
	}
	if d.inUse && len(d.missing) > 0 {
		if err := conn.Flush(); err != nil {
			return err
		}
	}
	for _, name := range t.Counters {
		conn.AddObj(&nftables.NamedObj{Table: table, Name: name, Type: nftables.ObjTypeCounter, Obj: &expr.Counter{}})
	}
	for _, p := range t.Timeouts {
		p.add(conn, table)
	}
	// Chains come before the sets that lead to them, and go after.
	for _, chain := range d.wrong {
		conn.FlushChain(conn.AddChain(chain.kernel(table)))
	}
	if err := addSets(true); err != nil {
		return err
	}
	for _, chain := range d.wrong {
		for _, r := range chain.Rules {
			conn.AddRule(&nftables.Rule{Table: table, Chain: chain.kernel(table), Exprs: compile(r)})
		}
	}
	for _, k := range d.spareChains {
		conn.FlushChain(k)
	}
	deleteSets(true)
	for _, k := range d.spareChains {
		conn.DelChain(k)
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	deleteSets(false)
	return conn.Flush()
}

// timeoutsMu is held to encode or decode a timeout policy. The library does both
// in maps that all connections share, and two writers at once end the process.
var timeoutsMu sync.Mutex

func (p Timeouts) add(conn *nftables.Conn, table *nftables.Table) {
	policy := expr.CtStatePolicyTimeout{}
	for i, state := range timeoutStates[p.Protocol] {
		if seconds, ok := p.Seconds[state]; ok {
			policy[uint16(i)] = seconds
		}
	}
	timeoutsMu.Lock()
	defer timeoutsMu.Unlock()
	conn.AddObj(&nftables.NamedObj{
		Table: table, Name: p.Name, Type: nftables.ObjTypeCtTimeout,
		Obj: &expr.CtTimeout{L3Proto: unix.NFPROTO_INET, L4Proto: p.Protocol, Policy: policy},
	})
}

var hooks = []string{"prerouting", "input", "forward", "output", "postrouting"}

func (c Chain) kernel(table *nftables.Table) *nftables.Chain {
	k := &nftables.Chain{Table: table, Name: c.Name}
	if c.Hook != "" {
		policy := nftables.ChainPolicyAccept
		if c.Drop {
			policy = nftables.ChainPolicyDrop
		}
		k.Type, k.Policy = nftables.ChainType(c.kind()), &policy
		k.Hooknum = nftables.ChainHookRef(nftables.ChainHook(slices.Index(hooks, c.Hook)))
		k.Priority = nftables.ChainPriorityRef(nftables.ChainPriority(c.Priority))
	}
	return k
}
