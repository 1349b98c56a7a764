package egress

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"engage/egress/internal/netns"
	"engage/egress/internal/nft"
	"engage/egress/internal/ruleset"
)

// maxLease leaves a little of five seconds for the kernel's ticks and our own delay.
const maxLease = 4900 * time.Millisecond

type lease struct {
	mu      sync.Mutex
	armed   bool  // the rules have been read back
	refusal error // why not
	ends    [2]time.Time
	next    int // of ruleset.Leases
}

// Authorize opens the way, or keeps it open, until the given time but for five
// seconds at most. Call it about once a second. It refuses, and the lease runs
// out, if there is no revision, the record is not being kept, or there is a local
// stop. It also returns an error while the host's firewall would drop all that the
// guest sends, or an excluded name that has not resolved holds it.
func (n *Network) Authorize(until time.Time) error {
	if err := n.renew(until); err != nil {
		return fmt.Errorf("authorize network %s: %w", n.id, err)
	}
	if view := n.view.Load(); view != nil && view.firewall != "" && !view.policy.Replay {
		return fmt.Errorf("uplink %s: %s", view.uplink.Name, view.firewall)
	}
	return n.awaitExclusions()
}

func (n *Network) renew(until time.Time) error {
	l := &n.lease
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case Stopped(n.guard.dir):
		return ErrStopped
	case l.refusal != nil:
		return l.refusal
	case !l.armed:
		return errors.New("it has no revision")
	}
	if err := n.rec.healthy(); err != nil {
		return err
	}
	end := time.Now().Add(min(time.Until(until), maxLease))
	sets := []*nft.Set{ruleset.Switch(ruleset.Leases[l.next], true, end)}
	other := 1 - l.next
	if l.ends[other].After(end) {
		sets = append(sets, ruleset.Switch(ruleset.Leases[other], true, end))
	}
	if err := n.quick.Replace(ruleset.VMTable, sets...); err != nil {
		return err
	}
	if l.ends[other].After(end) {
		l.ends[other] = end
	}
	l.ends[l.next], l.next = end, other
	if t := n.tools.Load(); t != nil && t.renew(end) != nil {
		return t.Shut()
	}
	return nil
}

// Shut ends all traffic at once, on open connections too, until the next Authorize.
func (n *Network) Shut() error {
	n.lease.mu.Lock()
	defer n.lease.mu.Unlock()
	if errors.Is(n.lease.refusal, errClosed) {
		return nil
	}
	return n.revoke()
}

func (n *Network) revoke() error {
	n.lease.ends = [2]time.Time{}
	err := n.quick.Replace(ruleset.VMTable, ruleset.Switch(ruleset.Leases[0], false, time.Time{}), ruleset.Switch(ruleset.Leases[1], false, time.Time{}))
	tools := n.withTools((*Network).Shut)
	if err == nil {
		return tools
	}
	// The rules are beyond reach, or gone. A link that does not exist needs none.
	n.lease.armed, n.lease.refusal = false, fmt.Errorf("%w, since its rules could not be reached", errClosed)
	return errors.Join(fmt.Errorf("shut network %s: %w", n.id, err), n.ns.Cut(ruleset.Up))
}

// disarm shuts the network so that Authorize cannot open it.
func (n *Network) disarm(why error) error {
	n.lease.mu.Lock()
	defer n.lease.mu.Unlock()
	if errors.Is(n.lease.refusal, errClosed) {
		return nil
	}
	n.lease.armed, n.lease.refusal = false, why
	return n.revoke()
}

func (n *Network) arm() {
	n.lease.mu.Lock()
	defer n.lease.mu.Unlock()
	if !errors.Is(n.lease.refusal, errClosed) {
		n.lease.armed, n.lease.refusal = true, nil
	}
}

func (n *Network) leased() bool {
	n.lease.mu.Lock()
	defer n.lease.mu.Unlock()
	return time.Now().Before(n.lease.ends[1-n.lease.next])
}

// ErrStopped is why Authorize refuses during a local stop.
var ErrStopped = errors.New("this worker is under a local stop")

// Stop shuts every network in a guard's folder, present and future, until Lift.
// Any process with root may call it: it needs no worker.
func Stop(dir string) error {
	// The file comes first. A worker looks for it before each renewal, so a
	// network that is not listed below will never get a lease.
	err := os.MkdirAll(dir, 0o755)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "stopped"), nil, 0o644)
	}
	return errors.Join(err, setStopped(dir, true))
}

// Lift ends a local stop.
func Lift(dir string) error {
	if err := setStopped(dir, false); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(dir, "stopped"))
}

// Stopped reports whether a local stop holds, or cannot be ruled out.
func Stopped(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "stopped"))
	return !errors.Is(err, fs.ErrNotExist)
}

func setStopped(dir string, on bool) error {
	ids, err := names(filepath.Join(dir, networksDir))
	for _, id := range ids {
		ns, e := netns.Open(filepath.Join(dir, networksDir, id, "ns"))
		if e == nil {
			rules := nft.Connect(ns)
			e = rules.Replace(ruleset.VMTable, ruleset.Switch(ruleset.Stopped, on, time.Time{}))
			rules.Close()
			ns.Close()
		}
		// Without a namespace or a table, it is still being made or already being removed.
		if e != nil && !errors.Is(e, ErrGone) && !errors.Is(e, fs.ErrNotExist) {
			err = errors.Join(err, fmt.Errorf("network %s: %w", id, e))
		}
	}
	return err
}
