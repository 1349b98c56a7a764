package egress

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/vishvananda/netlink"

	"engage/egress/internal/netns"
	"engage/egress/internal/nft"
	"engage/egress/internal/observe"
	"engage/egress/internal/resolver"
	"engage/egress/internal/ruleset"
)

// A Network is one VM's namespace and tap. It is safe for concurrent use. Of a
// long Apply, Shut and Authorize wait only for the kernel's one transaction.
type Network struct {
	guard   *Guard
	id, dir string
	ns      *netns.Namespace
	rules   *nft.Conn // for installing, which can take seconds
	quick   *nft.Conn // for the lease and the counters
	rec     *recorder
	dns     *resolver.Server
	lease   lease
	asking  chan struct{}             // a place for each query that is being forwarded
	view    atomic.Pointer[ruleState] // of the revision in force; nil if there is none
	awaited atomic.Pointer[ruleState] // the last for which Authorize resolved excluded names
	held    atomic.Pointer[error]     // why the last attempt to resolve them failed
	ctx     context.Context
	cancel  context.CancelFunc
	done    sync.WaitGroup

	closeMu sync.Mutex
	sealed  bool // under closeMu, as is erased
	erased  bool

	mu sync.Mutex
	enforced
	proxying
}

const networkFile = "network.json"

type networkRecord struct {
	Version int          `json:"version"`
	Hub     string       `json:"hub,omitempty"`
	Seat    ruleset.Seat `json:"seat,omitzero"`
	// Carried is what was counted at hubs that the network has left.
	Carried Counters `json:"carried"`
	// Tools is what its tool network has counted.
	Tools Counters `json:"tools,omitzero"`
	// Recorded is the sum of what the sink has taken.
	Recorded Counters `json:"recorded"`
}

var errClosed = errors.New("the network is closed")

func newNetwork(g *Guard, id, dir string, sink Sink) *Network {
	n := &Network{guard: g, id: id, dir: dir, rec: newRecorder(filepath.Join(dir, networkFile), sink), asking: make(chan struct{}, maxAsking)}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n
}

// ID returns the name under which the network was made.
func (n *Network) ID() string { return n.id }

// Namespace returns the path of the network namespace in which the VM must run.
func (n *Network) Namespace() string { return filepath.Join(n.dir, "ns") }

// Tap returns the name of the tap in that namespace.
func (n *Network) Tap() string { return ruleset.Tap }

func (n *Network) create() (err error) {
	if err := os.Mkdir(n.dir, 0o755); errors.Is(err, fs.ErrExist) {
		return errors.New("it is left from an earlier worker: adopt or remove it")
	} else if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, n.guard.erase(n.dir))
		}
	}()
	if n.ns, err = netns.New(); err != nil {
		return err
	}
	n.rules, n.quick = nft.Connect(n.ns), nft.Connect(n.ns)
	if err := errors.Join(n.ns.Pin(n.Namespace()), n.rules.Install(ruleset.Policy{}.Table())); err != nil {
		return err
	}
	// The scope decides what may be sent, not whether a window looks plausible.
	if err := n.ns.Set("netfilter/nf_conntrack_tcp_be_liberal=1"); err != nil {
		return err
	}
	if err := makeTap(n.ns); err != nil {
		return fmt.Errorf("make the tap: %w", err)
	}
	if err := n.listen(); err != nil {
		return err
	}
	return n.rec.note(func(*networkRecord) {})
}

// The addresses are pinned, since a restored guest remembers them.
var (
	gatewayMAC = net.HardwareAddr{0x02, 0x65, 0x6e, 0x67, 0x00, 0x01}
	guestMAC   = net.HardwareAddr{0x02, 0x65, 0x6e, 0x67, 0x00, 0x02}
)

func makeTap(ns *netns.Namespace) error {
	links := ns.Links
	tap := &netlink.Tuntap{LinkAttrs: netlink.NewLinkAttrs(), Mode: netlink.TUNTAP_MODE_TAP, Flags: netlink.TUNTAP_NO_PI | netlink.TUNTAP_VNET_HDR}
	tap.Name = ruleset.Tap
	if err := ns.Do(func() error { return links.LinkAdd(tap) }); err != nil {
		return err
	}
	err := errors.Join(links.LinkSetHardwareAddr(tap, gatewayMAC), links.LinkSetUp(tap))
	for i, bits := range []int{30, 64} {
		err = errors.Join(err, ns.AddAddr(tap, netip.PrefixFrom(ruleset.Gateway[i], bits)), links.NeighSet(&netlink.Neigh{
			LinkIndex: tap.Index, State: netlink.NUD_PERMANENT, IP: ruleset.Guest[i].AsSlice(), HardwareAddr: guestMAC,
		}))
	}
	return err
}

func forgetConnections(ns *netns.Namespace) error {
	return ns.Links.ConntrackTableFlush(netlink.ConntrackTable)
}

func (n *Network) listen() (err error) {
	if err := n.rec.attach(inVM, n.ns, n.quick, ruleset.VMTable, ruleset.VMGroup); err != nil {
		return err
	}
	if n.rec.requested.watch, err = observe.OpenRequests(n.ns, ruleset.Tap); err != nil {
		return err
	}
	if err := n.rec.openWire(n.ns); err != nil {
		return err
	}
	n.dns, err = resolver.Serve(n.ns, n.answer)
	return err
}

func (n *Network) adopt() (err error) {
	var record networkRecord
	if err := readRecord(filepath.Join(n.dir, networkFile), &record); errors.Is(err, fs.ErrNotExist) {
		return ErrGone
	} else if err != nil {
		return err
	}
	if n.ns, err = netns.Open(n.Namespace()); err != nil {
		return err
	}
	n.rules, n.quick, n.rec.record = nft.Connect(n.ns), nft.Connect(n.ns), record
	if err := n.Shut(); err != nil {
		return err
	}
	if err := n.listen(); err != nil {
		return err
	}
	if record.Hub != "" {
		if err := n.rejoin(record); err != nil {
			return err
		}
	}
	if err := n.adoptTools(); err != nil {
		return err
	}
	return n.rec.resume()
}

// rejoin takes the counters from the seat that an earlier process had, and gives
// it up, since that process may have died half way through making it.
func (n *Network) rejoin(record networkRecord) error {
	n.guard.hubsMu.Lock()
	h, err := n.guard.loadHub(record.Hub)
	n.guard.hubsMu.Unlock()
	if errors.Is(err, ErrGone) {
		return n.rec.note(func(r *networkRecord) { r.Hub, r.Seat = "", ruleset.Seat{} })
	} else if err != nil {
		return err
	}
	if err := h.rules.Install(record.Seat.Table()); err != nil {
		return err
	}
	n.hub, n.seat = h, record.Seat
	if err := n.rec.attachHub(h, record.Seat); err != nil {
		return err
	}
	n.rec.skipUnlogged()
	return n.unseat()
}

func (n *Network) start() {
	n.done.Go(func() { n.rec.run(n.ctx) })
	n.done.Go(n.watch)
	n.done.Go(n.watchExclusions)
}

// Flush hands the sink all that has happened so far, with the counters, even if there is no news.
func (n *Network) Flush() error {
	if n.ctx.Err() != nil {
		return errClosed
	}
	return errors.Join(n.withTools((*Network).Flush), n.rec.cut(always), n.rec.deliver())
}

// Close shuts the network, seals its record with the final counters and removes
// it. If the sink refuses, the network stays on disk, cut off: call Close again,
// or give the record up with [Guard.Remove].
func (n *Network) Close() error {
	n.closeMu.Lock()
	defer n.closeMu.Unlock()
	if n.erased {
		return nil
	}
	if !n.sealed {
		if err := n.seal(); err != nil {
			return fmt.Errorf("seal network %s: %w", n.id, err)
		}
		n.sealed = true
	}
	if err := n.rec.deliver(); err != nil {
		return fmt.Errorf("seal network %s: %w", n.id, err)
	}
	n.release()
	if err := n.guard.erase(n.dir); err != nil {
		return fmt.Errorf("remove network %s: %w", n.id, err)
	}
	n.erased = true
	n.guard.disclaim(n.id)
	return nil
}

func (n *Network) seal() error {
	n.cancel()
	// While the lease lasts, so that servers see the connections end.
	n.closeProxy()
	n.closeRelay()
	shut := n.disarm(errClosed)
	n.dns.Close()
	n.done.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := errors.Join(shut, n.ns.Cut(ruleset.Up), n.withTools((*Network).Close)); err != nil {
		return err
	}
	return n.rec.cut(final)
}

// abandon shuts a network for good, and leaves its record unsealed.
func (n *Network) abandon() {
	n.closeMu.Lock()
	defer n.closeMu.Unlock()
	if !n.erased {
		_ = n.disarm(errClosed) // at worst the lease runs out
		n.release()
		n.erased = true
		n.guard.disclaim(n.id)
	}
}

// release lets go of the network, and leaves it as it is.
func (n *Network) release() {
	n.cancel()
	if n.dns != nil {
		n.dns.Close()
	}
	n.done.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closeProxy()
	n.closeRelay()
	if t := n.tools.Load(); t != nil {
		t.abandon()
	}
	n.rec.close()
	if n.ns != nil {
		n.rules.Close()
		n.quick.Close()
		n.ns.Close()
	}
}
