//go:build linux

package guest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"unsafe"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// wake readies a guest that was saved or paused, and only then thaws its processes.
func (a *agent) wake(c *call) error {
	now := unix.NsecToTimespec(c.Time)
	if err := unix.ClockSettime(unix.CLOCK_REALTIME, &now); err != nil {
		return fmt.Errorf("setting the clock: %w", err)
	}
	a.execs.clockSet(c.Time)
	if err := reseed(c.Seed); err != nil {
		return fmt.Errorf("reseeding: %w", err)
	}
	if c.Fork {
		a.execs.forgetEnded()
		outgoing.discard()
		if err := dropConnections(c.conn); err != nil {
			return fmt.Errorf("dropping the original's connections: %w", err)
		}
	}
	return commands.set("cgroup.freeze", 0)
}

// reseed mixes seed into the kernel's pool, and has the generator take it up now
// instead of within a minute.
func reseed(seed []byte) error {
	f, err := os.OpenFile("/dev/urandom", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info := struct {
		bits, size int32
		data       [64]byte
	}{}
	info.size = int32(copy(info.data[:], seed))
	info.bits = 8 * info.size
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&info))); errno != 0 {
		return errno
	}
	return unix.IoctlSetInt(int(f.Fd()), unix.RNDRESEEDCRNG, 0)
}

// A socketQuery is the kernel's inet_diag_req_v2.
type socketQuery struct {
	family, protocol uint8
	id               socketID
}

// A socketID is the kernel's inet_diag_sockid.
type socketID [48]byte

func (q socketQuery) Len() int { return 8 + len(q.id) }

func (q socketQuery) Serialize() []byte {
	const listening, closed = 1 << 10, 1 << 7
	return append(binary.NativeEndian.AppendUint32([]byte{q.family, q.protocol, 0, 0}, ^uint32(listening|closed)), q.id[:]...)
}

func (q socketQuery) send(kind, flags int) ([][]byte, error) {
	request := nl.NewNetlinkRequest(kind, flags)
	request.AddData(q)
	return request.Execute(unix.NETLINK_SOCK_DIAG, 0)
}

func (q socketQuery) ends() (local, remote netip.AddrPort) {
	size := 16
	if q.family == unix.AF_INET {
		size = 4
	}
	from, _ := netip.AddrFromSlice(q.id[4 : 4+size])
	to, _ := netip.AddrFromSlice(q.id[20 : 20+size])
	return netip.AddrPortFrom(from.Unmap(), binary.BigEndian.Uint16(q.id[0:])), netip.AddrPortFrom(to.Unmap(), binary.BigEndian.Uint16(q.id[2:]))
}

// dropConnections aborts each connection that leaves the guest, but for the host's
// present one. They belong to the VM that was saved, which still uses them.
func dropConnections(keep net.Conn) error {
	var doomed []socketQuery
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		for _, protocol := range []uint8{unix.IPPROTO_TCP, unix.IPPROTO_UDP} {
			q := socketQuery{family: family, protocol: protocol}
			sockets, err := q.send(unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP)
			if err != nil {
				return err
			}
			for _, socket := range sockets {
				copy(q.id[:], socket[4:])
				local, remote := q.ends()
				if !remote.Addr().IsLoopback() && remote.Addr() != local.Addr() && remote.String() != keep.RemoteAddr().String() {
					doomed = append(doomed, q)
				}
			}
		}
	}
	if len(doomed) == 0 {
		return nil
	}
	return silently(func() error {
		for _, q := range doomed {
			// One that has closed in the meantime is gone, or stale.
			if _, err := q.send(unix.SOCK_DESTROY, unix.NLM_F_ACK); err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ESTALE) {
				return err
			}
		}
		return nil
	})
}

// silently runs f with no route out. An aborted connection sends a reset, which must
// never reach the target: it could end the original's connection too.
func silently(f func() error) (err error) {
	for _, family := range []int{unix.AF_INET, unix.AF_INET6} {
		rule := netlink.NewRule()
		rule.Family, rule.Priority, rule.Type = family, 1, unix.FR_ACT_BLACKHOLE
		if err := netlink.RuleAdd(rule); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, netlink.RuleDel(rule)) }()
	}
	return f()
}
