package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"engage/egress/internal/netns"
	"engage/egress/internal/nft"
	"engage/egress/internal/observe"
	"engage/egress/internal/ruleset"
	"engage/egress/internal/uplink"
	"engage/scope"
)

// A Problem is something that this host lacks, with what to do about it.
type Problem struct {
	What string `json:"what"`
	Fix  string `json:"fix"`
}

// Doctor tries every kernel feature that the guard uses, in namespaces of its
// own, and reads each uplink's firewall. It changes nothing and sends nothing.
func Doctor(uplinks ...Uplink) []Problem {
	if os.Geteuid() != 0 {
		return []Problem{{"the guard cannot be checked without root", "run this, and the worker, as root"}}
	}
	problems := checkKernel()
	for _, u := range uplinks {
		for _, p := range checkUplink(u) {
			problems = append(problems, Problem{"uplink " + u.Name + ": " + p.What, p.Fix})
		}
	}
	return problems
}

func checkKernel() (problems []Problem) {
	ns, err := netns.New()
	if err != nil {
		return []Problem{{"cannot make a network namespace with IPv4 and IPv6: " + err.Error(),
			"in a container, run it privileged; if the kernel was booted with ipv6.disable=1, boot without"}}
	}
	defer ns.Close()
	rules := nft.Connect(ns)
	defer rules.Close()
	try := func(what, modules string, err error) {
		if err != nil {
			problems = append(problems, Problem{fmt.Sprintf("%s does not work: %v", what, err), "use Linux 5.10 or later, with the modules " + modules})
		}
	}
	try("a tap", "tun", makeTap(ns))
	try("a veth pair", "veth", ns.Wire("a", ns, "b"))
	for _, table := range sampleTables() {
		if err = rules.Install(table); err != nil {
			break
		}
	}
	try("nftables", "nf_tables, nf_conntrack, nft_ct, nft_limit, nft_quota, nft_log, nft_nat, nft_chain_nat, nft_masq and nft_fib_inet", err)
	if err := tryLookups(trialScope()); errors.Is(err, errWrongLookup) {
		problems = append(problems, Problem{err.Error(), kernelFix})
	}
	log, err := observe.OpenLog(ns, ruleset.VMGroup)
	if try("the packet log", "nfnetlink_log", err); err == nil {
		log.Close()
	}
	try("reading connections", "nf_conntrack_netlink", forgetConnections(ns))
	return problems
}

// sampleTables have every kind of rule.
func sampleTables() []nft.Table {
	seat, addr := ruleset.Seat{Slot: 1, Number: 1}, netip.MustParseAddr("2001:db8::1")
	return []nft.Table{
		ruleset.Policy{
			Seat: seat, Listeners: []ruleset.Listener{{Protocol: nft.TCP, Port: 1, Until: time.Now().Add(time.Hour)}},
			Targets: ruleset.NewDestinations("targets", []scope.Box{{First: addr, Last: addr, PortRange: scope.PortRange{Proto: scope.TCP, From: 1, To: 2}}}),
		}.Table(),
		ruleset.Caps{
			Packets: 1, Bytes: 1, HasTotal: true,
			PerTarget: 1, TargetShare: 0.5, Own: ruleset.NewOwnCaps("own", []scope.Cap{{First: addr, Last: addr, PacketsPerSecond: 2}}),
		}.Table(),
		ruleset.Exit{Slot: seat.Slot, Narrow: []ruleset.Narrow{{Interface: "a", MTU: 1280}}, Forwards: []ruleset.Forward{{Protocol: nft.TCP, Port: 1, To: seat}}}.Table(),
	}
}

func checkUplink(u Uplink) (problems []Problem) {
	if err := u.Validate(); err != nil {
		return []Problem{{err.Error(), "add the uplink again"}}
	}
	open := netns.Current
	if u.Namespace != "" {
		open = func() (*netns.Namespace, error) { return netns.Open(u.Namespace) }
	}
	ns, err := open()
	if err != nil {
		return []Problem{{err.Error(), "make the namespace, or add the uplink again with its path"}}
	}
	defer ns.Close()
	if u.Interface != "" {
		if _, err := ns.Links.LinkByName(u.Interface); err != nil {
			problems = append(problems, Problem{"there is no interface " + u.Interface, "bring the tunnel up"})
		}
	}
	if ns.Get("netfilter/nf_conntrack_events") == "0" {
		problems = append(problems, Problem{"flows will lack their translated source", "sysctl net.netfilter.nf_conntrack_events=1"})
	}
	walls, err := uplink.Firewalls(ns)
	if err != nil {
		problems = append(problems, Problem{"cannot read the firewall: " + err.Error(), "see that it forwards to and from " + ruleset.LinkPrefix + "*"})
	}
	for _, w := range walls {
		problems = append(problems, Problem{w.Name + " drops forwarded packets, so every port would look filtered", w.Fix})
	}
	return problems
}
