package uplink

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
	"engage/egress/internal/ruleset"
)

// A setting is one that may have to change for replies to be forwarded to a hub.
type setting struct{ set, key, before, after string }

// In this order: forwarding IPv6 drops the routes that came from router
// advertisements, except on interfaces that are told to keep accepting them.
var settings = []setting{
	{ruleset.Forwarding4, "ipv4/conf/%s/forwarding", "0", "1"},
	{ruleset.Forwarding6, "ipv6/conf/%s/force_forwarding", "0", "1"},
	{ruleset.AcceptRA, "ipv6/conf/%s/accept_ra", "1", "2"},
	{ruleset.AllForwarding6, "ipv6/conf/%s/forwarding", "0", "1"},
}

// locked keeps out other workers that use the same namespace as an uplink.
func locked(ns *netns.Namespace, f func() error) error {
	file, err := os.Open(ns.Path())
	if err != nil {
		return err
	}
	defer file.Close()
	// Anyone in the namespace can take this lock, so the wait has an end.
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(2 * time.Millisecond) {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			defer unix.Flock(int(file.Fd()), unix.LOCK_UN) //nolint:errcheck // closing unlocks too, unless a fork holds a copy
			return f()
		}
		if !errors.Is(err, unix.EWOULDBLOCK) || time.Now().After(deadline) {
			return fmt.Errorf("lock the uplink's namespace: %w", err)
		}
	}
}

// changed returns which settings are changed, by this worker or any other. The
// record is in the namespace's own ruleset, so it lasts as long as they do.
func (l *Link) changed() (changed map[string][]string, recorded bool, err error) {
	changed, err = l.rules.Interfaces(ruleset.BorrowedTable)
	if recorded = len(changed) > 0; !recorded {
		maps.Copy(changed, l.borrowed)
	}
	return changed, recorded, err
}

// borrow turns forwarding on for the links, after the rule that confines it to hubs is in place.
func (l *Link) borrow(links []netlink.Link) error {
	changed, recorded, err := l.changed()
	if err != nil {
		return err
	}
	var writes []string
	need := func(s setting, name string) {
		if key := fmt.Sprintf(s.key, name); l.ns.Get(key) == s.before {
			writes = append(writes, key+"="+s.after)
			if !slices.Contains(changed[s.set], name) {
				changed[s.set] = append(changed[s.set], name)
			}
		}
	}
	for _, name := range foreign(links) {
		need(settings[0], name)
	}
	switch {
	case !l.IPv6 || l.ns.Get("ipv6/conf/all/forwarding") != "0":
	case perInterfaceIPv6(l.ns):
		for _, name := range foreign(links) {
			need(settings[1], name)
		}
	default:
		all, err := netns.Dump(l.ns.Links.LinkList)
		if err != nil {
			return err
		}
		for _, name := range append(foreign(all), "default") {
			need(settings[2], name)
		}
		need(settings[3], "all")
	}
	yielded := l.yield(changed)
	l.borrowed = changed
	if len(writes) == 0 && !yielded && (recorded || len(changed) == 0) {
		return nil
	}
	table := ruleset.Borrowed(changed)
	if err := l.rules.Install(table); err != nil {
		return err
	}
	if err := l.rules.Replace(table.Name, table.Sets...); err != nil {
		return err
	}
	return l.write(writes)
}

// perInterfaceIPv6 holds from Linux 6.17 on.
var perInterfaceIPv6 = func(ns *netns.Namespace) bool { return ns.Get("ipv6/conf/all/force_forwarding") != "" }

// yield forgets our changes once someone has turned forwarding on for the whole
// host, as a container runtime does when it starts. From then on it is theirs.
func (l *Link) yield(changed map[string][]string) bool {
	before := len(changed)
	if l.ns.Get("ipv4/ip_forward") == "1" && !l.router {
		delete(changed, ruleset.Forwarding4)
	}
	if l.ns.Get("ipv6/conf/all/forwarding") == "1" {
		delete(changed, ruleset.Forwarding6)
	}
	return len(changed) < before
}

func (l *Link) write(writes []string) (err error) {
	for _, w := range writes {
		if e := l.ns.Set(w); !errors.Is(e, fs.ErrNotExist) { // the interface is gone
			err = errors.Join(err, e)
		}
	}
	return err
}

// giveBack restores the settings when the last hub has left the namespace.
func (l *Link) giveBack() error {
	links, err := netns.Dump(l.ns.Links.LinkList)
	if err != nil || slices.ContainsFunc(links, ours) {
		return err
	}
	changed, _, err := l.changed()
	if err != nil {
		return err
	}
	l.yield(changed)
	var writes []string
	for _, s := range slices.Backward(settings) {
		for _, name := range changed[s.set] {
			writes = append(writes, fmt.Sprintf(s.key, name)+"="+s.before)
		}
	}
	if err := l.write(writes); err != nil {
		return err
	}
	return l.rules.Remove(ruleset.BorrowedTable)
}

func ours(link netlink.Link) bool { return strings.HasPrefix(link.Attrs().Name, ruleset.LinkPrefix) }

func foreign(links []netlink.Link) (names []string) {
	for _, link := range links {
		if !ours(link) && link.Attrs().Flags&net.FlagLoopback == 0 {
			names = append(names, link.Attrs().Name)
		}
	}
	return names
}
