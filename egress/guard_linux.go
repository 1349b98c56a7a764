package egress

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
	"engage/egress/internal/ruleset"
)

// Config says where a guard keeps its state and what no guest may reach.
type Config struct {
	// Dir is made if need be. One process at a time may have it open.
	Dir string
	// Protected is cut out of every scope: the control plane, and other workers.
	// The addresses of this host and of each uplink are added as they come.
	Protected []netip.Prefix
}

// A Guard makes and keeps the networks of one worker. It is safe for concurrent use.
type Guard struct {
	dir       string
	protected []netip.Prefix
	lock      *os.File
	host      *netns.Namespace

	mu       sync.Mutex
	networks map[string]*Network // nil while one is being made or removed
	own      []netip.Addr
	ownRead  time.Time
	closed   bool

	hubsMu sync.Mutex
	hubs   map[string]*hub
}

// ErrGone means that a network's namespace no longer exists, as after a reboot.
// Its record cannot be sealed: remove it.
var ErrGone = netns.ErrGone

// Open opens a guard. The host is the caller's network namespace. Networks that
// an earlier process left stay as they are, without a lease: see [Guard.Orphans].
func Open(c Config) (_ *Guard, err error) {
	if c.Dir == "" {
		return nil, errors.New("the guard needs a folder")
	}
	g := &Guard{protected: slices.Concat(c.Protected, ruleset.Inside), networks: map[string]*Network{}, hubs: map[string]*hub{}}
	if g.dir, err = filepath.Abs(c.Dir); err != nil {
		return nil, err
	}
	for _, sub := range []string{networksDir, hubsDir} {
		if err := os.MkdirAll(filepath.Join(g.dir, sub), 0o755); err != nil {
			return nil, err
		}
	}
	if g.lock, err = os.OpenFile(filepath.Join(g.dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return nil, err
	}
	if err := unix.Flock(int(g.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		g.lock.Close()
		return nil, fmt.Errorf("another worker is using %s: stop it, or choose another folder", g.dir)
	}
	if g.host, err = netns.Current(); err != nil {
		g.lock.Close()
		return nil, err
	}
	if err := tryLookups(trialScope()); errors.Is(err, errWrongLookup) {
		return nil, errors.Join(fmt.Errorf("%w; %s", err, kernelFix), g.Close())
	} else if err != nil {
		return nil, errors.Join(fmt.Errorf("try the kernel's lookups: %w", err), g.Close())
	}
	if err := g.reapHubs(); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// Close closes every network that is open, and then the guard.
func (g *Guard) Close() (err error) {
	g.mu.Lock()
	networks, closed := slices.Collect(maps.Values(g.networks)), g.closed
	g.closed = true
	g.mu.Unlock()
	if closed {
		return nil
	}
	networks = slices.DeleteFunc(networks, func(n *Network) bool { return n == nil })
	for _, n := range networks {
		err = errors.Join(err, n.Shut())
	}
	for _, n := range networks {
		err = errors.Join(err, n.Close())
		n.abandon()
	}
	g.hubsMu.Lock()
	defer g.hubsMu.Unlock()
	for _, h := range g.hubs {
		h.release()
	}
	g.host.Close()
	return errors.Join(err, unix.Flock(int(g.lock.Fd()), unix.LOCK_UN), g.lock.Close())
}

// Create makes a network, which is shut.
func (g *Guard) Create(id string, sink Sink) (*Network, error) {
	if strings.HasSuffix(id, toolsSuffix) {
		return nil, fmt.Errorf("%q cannot name a network: it must not end in %s", id, toolsSuffix)
	}
	return g.open(id, sink, (*Network).create)
}

// Orphans lists the networks on disk that are not open. Adopt or remove each.
func (g *Guard) Orphans() ([]string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	ids, err := names(filepath.Join(g.dir, networksDir))
	return slices.DeleteFunc(ids, func(id string) bool {
		_, open := g.networks[id]
		return open || strings.HasSuffix(id, toolsSuffix) // that goes with its VM's network
	}), err
}

// Adopt takes over an orphan. It is shut until the next Apply and Authorize, and
// can be sealed with Close. What it counted while nobody recorded is reported as a [Gap].
func (g *Guard) Adopt(id string, sink Sink) (*Network, error) {
	return g.open(id, sink, (*Network).adopt)
}

func (g *Guard) open(id string, sink Sink, how func(*Network) error) (*Network, error) {
	if sink == nil {
		return nil, errors.New("a network needs a sink for its evidence")
	}
	dir, err := g.claim(id)
	if err != nil {
		return nil, err
	}
	n := newNetwork(g, id, dir, sink)
	if err := how(n); err != nil {
		n.release()
		g.disclaim(id)
		return nil, fmt.Errorf("network %s: %w", id, err)
	}
	n.start()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.networks[id] = n
	return n, nil
}

// Remove removes a network without sealing its record. That it does not exist is no error.
func (g *Guard) Remove(id string) error {
	g.mu.Lock()
	n := g.networks[id]
	g.mu.Unlock()
	if n != nil {
		n.abandon()
	}
	dir, err := g.claim(id)
	if err != nil {
		return err
	}
	defer g.disclaim(id)
	return g.erase(dir)
}

// erase removes whatever exists of a network.
func (g *Guard) erase(dir string) error {
	if _, err := os.Lstat(dir + toolsSuffix); err == nil {
		if err := g.erase(dir + toolsSuffix); err != nil {
			return err
		}
	}
	var record networkRecord
	if err := readRecord(filepath.Join(dir, networkFile), &record); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if record.Hub != "" {
		if err := g.leave(record.Hub, record.Seat); err != nil {
			return err
		}
	}
	if err := netns.Unpin(filepath.Join(dir, "ns")); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

func (g *Guard) claim(id string) (dir string, err error) {
	if dir, err = networkDir(g.dir, id); err != nil {
		return "", err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return "", errors.New("the guard is closed")
	}
	if _, open := g.networks[id]; open {
		return "", fmt.Errorf("network %s is already open", id)
	}
	g.networks[id] = nil
	return dir, nil
}

func (g *Guard) disclaim(id string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.networks, id)
}

// protect returns, sorted, all that is cut out of a scope on an uplink with those addresses.
func (g *Guard) protect(uplink []netip.Addr) ([]netip.Prefix, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.ownRead) > watchEvery {
		own, err := g.host.Addrs()
		if err != nil {
			return nil, fmt.Errorf("list this host's addresses: %w", err)
		}
		g.own, g.ownRead = own, time.Now()
	}
	all := slices.Clone(g.protected)
	for _, a := range slices.Concat(g.own, uplink) {
		// Link-local addresses come and go with every interface, and are covered already.
		if !slices.ContainsFunc(ruleset.Inside, func(p netip.Prefix) bool { return p.Contains(a) }) {
			all = append(all, netip.PrefixFrom(a, a.BitLen()))
		}
	}
	slices.SortFunc(all, netip.Prefix.Compare)
	return slices.Compact(all), nil
}
