package uplink

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"

	"engage/egress/internal/netns"
	"engage/egress/internal/ruleset"
)

// A Firewall is a chain of the host's that would drop what a hub sends.
type Firewall struct {
	Name, Fix string
	family    string // ip, ip6, or inet for both
}

// ReadFirewalls has Sync report a family as down while a firewall drops it. That
// may run a program, so Sync does not do it itself.
func (l *Link) ReadFirewalls() {
	walls, _ := Firewalls(l.ns) // one that cannot be read is for doctor to mention
	for i, other := range []string{"ip6", "ip"} {
		var names, fixes []string
		for _, w := range walls {
			if w.family != other {
				names, fixes = append(names, w.Name), append(fixes, w.Fix)
			}
		}
		if l.firewalls[i] = ""; len(names) > 0 {
			l.firewalls[i] = "forwarded packets are dropped by " + strings.Join(names, " and ") + ", so every port would look filtered; to let the guard's through, run: " + strings.Join(fixes, "; ")
		}
	}
}

// Firewalls finds chains that end in dropping what is forwarded, and make no
// exception for our links. An accept in our own table cannot overrule them.
func Firewalls(ns *netns.Namespace) (walls []Firewall, err error) {
	err = ns.Do(func() error {
		walls = append(legacy("ip"), legacy("ip6")...)
		conn := &nftables.Conn{}
		chains, err := conn.ListChains()
		for _, c := range chains {
			family := families[c.Table.Family]
			if family != "" && c.Hooknum != nil && *c.Hooknum == *nftables.ChainHookForward && drops(conn, c) && !excepts(conn, c.Table, chains) {
				walls = append(walls, describe(family, c))
			}
		}
		return err
	})
	return walls, err
}

var families = map[nftables.TableFamily]string{nftables.TableFamilyINet: "inet", nftables.TableFamilyIPv4: "ip", nftables.TableFamilyIPv6: "ip6"}

func describe(family string, c *nftables.Chain) Firewall {
	chain := family + " " + c.Table.Name + " " + c.Name
	if program := family + "tables"; c.Name == "FORWARD" && family != "inet" {
		return Firewall{"the chain " + chain, iptablesFix(program), family}
	}
	return Firewall{"the chain " + chain, fmt.Sprintf(`nft 'insert rule %[1]s iifname "%[2]s*" accept; insert rule %[1]s oifname "%[2]s*" accept'`, chain, ruleset.LinkPrefix), family}
}

func iptablesFix(program string) string {
	return fmt.Sprintf("%[1]s -I FORWARD -i %[2]s+ -j ACCEPT; %[1]s -I FORWARD -o %[2]s+ -j ACCEPT", program, ruleset.LinkPrefix)
}

// drops reports whether the chain's policy drops, or a rule that matches everything.
func drops(conn *nftables.Conn, c *nftables.Chain) bool {
	if c.Policy != nil && *c.Policy == nftables.ChainPolicyDrop {
		return true
	}
	rules, _ := conn.GetRules(c.Table, c) // the library cannot read every rule
	return slices.ContainsFunc(rules, func(r *nftables.Rule) bool {
		for _, e := range r.Exprs {
			switch e := e.(type) {
			case *expr.Counter, *expr.Log:
			case *expr.Reject:
				return true
			case *expr.Target:
				return e.Name == "REJECT"
			case *expr.Verdict:
				return e.Kind == expr.VerdictDrop
			default:
				return false
			}
		}
		return false
	})
}

// excepts reports whether a rule of the table names our links.
func excepts(conn *nftables.Conn, table *nftables.Table, chains []*nftables.Chain) bool {
	for _, c := range chains {
		if c.Table.Name != table.Name || c.Table.Family != table.Family {
			continue
		}
		rules, _ := conn.GetRules(c.Table, c) // the library cannot read every rule
		for _, r := range rules {
			if slices.ContainsFunc(r.Exprs, func(e expr.Any) bool {
				cmp, ok := e.(*expr.Cmp)
				return ok && bytes.Equal(cmp.Data, []byte(ruleset.LinkPrefix))
			}) {
				return true
			}
		}
	}
	return false
}

// legacy asks the old iptables, but only if its table is in use: asking would load it.
func legacy(family string) []Firewall {
	program := family + "tables-legacy"
	tables, _ := os.ReadFile("/proc/thread-self/net/" + family + "_tables_names")
	if !slices.Contains(strings.Fields(string(tables)), "filter") {
		return nil
	}
	out, _ := exec.Command(program, "-S").Output()
	if strings.Contains(string(out), ruleset.LinkPrefix+"+") || !slices.ContainsFunc([]string{"-P FORWARD DROP", "-A FORWARD -j DROP", "-A FORWARD -j REJECT"},
		func(rule string) bool { return strings.Contains(string(out), rule) }) {
		return nil
	}
	return []Firewall{{"the FORWARD chain of " + program, iptablesFix(program), family}}
}
