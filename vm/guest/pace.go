//go:build linux

package guest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"engage/vm/internal/wire"
)

// The host drops what is over a cap, which a scanner takes for a filtered port.
// So the guest queues what it sends, and a full queue makes the sender wait:
//
//	prio ─┬─ first band: to the host's agent port, resolver and proxy
//	      └─ second band: a token bucket, for the rest
//	                      └─ lanes: a slower bucket for each target, or each few
var (
	bands     = netlink.MakeHandle(1, 0)
	hostBand  = netlink.MakeHandle(1, 1)
	pacedBand = netlink.MakeHandle(1, 2)
	bucket    = netlink.MakeHandle(2, 0)
	inBucket  = netlink.MakeHandle(2, 1)
	sorter    = netlink.MakeHandle(3, 0)
)

const (
	fullFrame = 1514
	// queueLength, for each lane, is far more than senders queue before their own buffers stop them.
	// Kernels refuse one of 32,768 or more.
	queueLength = 1 << 14
	// The host allows a burst of a quarter of a second, of which delays on the way take some.
	burstsASecond = 20
)

// A pacer holds the guest's link to a pace.
type pacer struct {
	mu    sync.Mutex
	link  int
	pace  wire.Pace
	lanes *lanes // nil until the bucket has been made
	// unprepared is why it can keep no pace, for the host to hear when it asks for one.
	unprepared error
}

var outgoing pacer

// prepare makes the bands. Its modules are slow to load, so it is called before
// the guest is saved as a template.
func (p *pacer) prepare() error {
	link, err := netlink.LinkByName(linkName)
	if err != nil {
		return err
	}
	p.link = link.Attrs().Index
	if err := netlink.LinkSetTxQLen(link, queueLength); err != nil {
		return err
	}
	root := netlink.NewPrio(netlink.QdiscAttrs{LinkIndex: p.link, Handle: bands, Parent: netlink.HANDLE_ROOT})
	root.Bands = 2
	for i := range root.PriorityMap {
		root.PriorityMap[i] = 1
	}
	if err := netlink.QdiscAdd(root); err != nil {
		return err
	}
	toHost := func(protocol, priority uint16, keys ...netlink.TcU32Key) error {
		return netlink.FilterAdd(&netlink.U32{
			FilterAttrs: netlink.FilterAttrs{LinkIndex: p.link, Parent: bands, Protocol: protocol, Priority: priority},
			ClassId:     hostBand, Sel: &netlink.TcU32Sel{Flags: netlink.TC_U32_TERMINAL, Keys: keys},
		})
	}
	err = errors.Join(
		toHost(unix.ETH_P_IP, 1, netlink.TcU32Key{Off: 16, Val: 0xf0000000, Mask: 0xf0000000}), // 240.0.0.0/4
		toHost(unix.ETH_P_IPV6, 2, netlink.TcU32Key{Off: 24, Val: 0xfd656e67, Mask: 0xffffffff}, netlink.TcU32Key{Off: 28, Val: 0x61670000, Mask: 0xffff0000}))
	if err != nil {
		return err
	}
	return p.install()
}

func (p *pacer) set(pace wire.Pace) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pace = pace
	if p.unprepared != nil {
		return fmt.Errorf("making the queues: %w", p.unprepared)
	}
	if err := p.install(); err != nil {
		return fmt.Errorf("setting the pace: %w", err)
	}
	return nil
}

func (p *pacer) install() error {
	if err := configure(p.bucketRequest()); err != nil {
		return err
	}
	if p.lanes == nil {
		made, err := newLanes(p.link)
		if err != nil {
			return err
		}
		p.lanes = made
	}
	return p.lanes.set(p.pace.Lanes)
}

// bucketRequest makes or changes the bucket. A bucket counts bytes, so it is told that
// no packet is smaller than the bytes of a second over its packets. The library
// has no field for that.
func (p *pacer) bucketRequest() []byte {
	rate, smallest := int64(math.MaxUint32), int64(0)
	if p.pace.Bytes > 0 {
		rate = min(rate, p.pace.Bytes)
	}
	if p.pace.Packets > 0 {
		rate = min(rate, p.pace.Packets*fullFrame)
		smallest = (rate + p.pace.Packets - 1) / p.pace.Packets
	}
	settings := nl.TcTbfQopt{Rate: nl.TcRateSpec{Rate: uint32(rate), Mpu: uint16(smallest), Linklayer: nl.LINKLAYER_ETHERNET}, Limit: queueLength * fullFrame}
	options := nl.NewRtAttr(nl.TCA_OPTIONS, nil)
	options.AddRtAttr(nl.TCA_TBF_PARMS, settings.Serialize())
	options.AddRtAttr(nl.TCA_TBF_BURST, nl.Uint32Attr(uint32(max(rate/burstsASecond, fullFrame))))
	return request(unix.RTM_NEWQDISC, nl.TcMsg{Ifindex: int32(p.link), Handle: bucket, Parent: pacedBand}, "tbf", options)
}

// request makes or changes a queue, a class or a filter.
func request(what int, where nl.TcMsg, kind string, options *nl.RtAttr) []byte {
	r := nl.NewNetlinkRequest(what, unix.NLM_F_CREATE|unix.NLM_F_REPLACE)
	r.AddData(&where)
	r.AddData(nl.NewRtAttr(nl.TCA_KIND, nl.ZeroTerminated(kind)))
	r.AddData(options)
	return r.Serialize()
}

// configure hands requests to the kernel in one write, where the library would
// take a socket and 64 KiB for each. The kernel answers only those that fail, and at once.
func configure(requests []byte) error {
	if len(requests) == 0 {
		return nil
	}
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	if _, err := unix.Write(socket, requests); err != nil {
		return err
	}
	var answer [unix.NLMSG_HDRLEN + 4]byte
	if _, err := unix.Read(socket, answer[:]); errors.Is(err, unix.EAGAIN) {
		return nil
	} else if err != nil {
		return err
	}
	return unix.Errno(-int32(binary.NativeEndian.Uint32(answer[unix.NLMSG_HDRLEN:])))
}

// queue returns how many packets the bucket has sent, and how many wait in it.
func (p *pacer) queue() (sent, waiting uint32) {
	all, _ := netlink.QdiscList(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: p.link}}) // without a bucket, nothing waits
	i := slices.IndexFunc(all, func(q netlink.Qdisc) bool { return q.Attrs().Handle == bucket && q.Attrs().Statistics != nil })
	if i < 0 {
		return 0, 0
	}
	stats := all[i].Attrs().Statistics
	return stats.Basic.Packets, stats.Queue.Qlen
}

// drain waits until the packets that wait now have left, so that a command's last
// ones are not lost with its VM.
func (p *pacer) drain() {
	before, ahead := p.queue()
	for sent, waiting := before, ahead; waiting > 0 && sent-before < ahead; sent, waiting = p.queue() {
		time.Sleep(20 * time.Millisecond)
	}
}

// discard drops what waits, so that a command that is killed sends no more.
// Other commands' packets go too, as they may on any network.
func (p *pacer) discard() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, waiting := p.queue(); waiting == 0 {
		return
	}
	if netlink.QdiscDel(&netlink.Tbf{QdiscAttrs: netlink.QdiscAttrs{LinkIndex: p.link, Handle: bucket, Parent: pacedBand}}) == nil {
		p.lanes = nil
		_ = p.install() // failing that, the host drops what is over a cap, and says so
	}
}
