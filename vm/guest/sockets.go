//go:build linux

package guest

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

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

// connections lists the sockets that lead out of the guest, and that choose picks by their far end and cgroup.
func connections(choose func(remote netip.AddrPort, group uint64) bool) (chosen []socketQuery, err error) {
	const headerSize, cgroupID = 72, 21 // of inet_diag_msg, and INET_DIAG_CGROUP_ID
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		for _, protocol := range []uint8{unix.IPPROTO_TCP, unix.IPPROTO_UDP} {
			q := socketQuery{family: family, protocol: protocol}
			sockets, err := q.send(unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP)
			if err != nil {
				return nil, err
			}
			for _, socket := range sockets {
				copy(q.id[:], socket[4:])
				var group uint64
				if attributes, _ := nl.ParseRouteAttrAsMap(socket[headerSize:]); len(attributes[cgroupID].Value) == 8 {
					group = binary.NativeEndian.Uint64(attributes[cgroupID].Value)
				}
				if local, remote := q.ends(); !remote.Addr().IsLoopback() && remote.Addr() != local.Addr() && choose(remote, group) {
					chosen = append(chosen, q)
				}
			}
		}
	}
	return chosen, nil
}

func abort(doomed []socketQuery) error {
	for _, q := range doomed {
		// One that has closed in the meantime is gone, or stale.
		if _, err := q.send(unix.SOCK_DESTROY, unix.NLM_F_ACK); err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ESTALE) {
			return err
		}
	}
	return nil
}

// dropConnections aborts each connection that leaves the guest, but for the host's
// present one. They belong to the VM that was saved, which still uses them.
func dropConnections(keep net.Conn) error {
	doomed, err := connections(func(remote netip.AddrPort, _ uint64) bool { return remote.String() != keep.RemoteAddr().String() })
	if err != nil || len(doomed) == 0 {
		return err
	}
	return silently(func() error { return abort(doomed) })
}

// kill ends a group's processes, which no fork outruns, and aborts their
// connections. The kernel would otherwise go on sending what they had written.
func (g cgroup) kill() error {
	var folder unix.Stat_t
	if err := unix.Stat(string(g), &folder); err != nil {
		return err
	}
	if err := g.set("cgroup.kill", 1); err != nil {
		return err
	}
	doomed, _ := connections(func(_ netip.AddrPort, group uint64) bool { return group == folder.Ino })
	_ = abort(doomed) // the processes are dead either way
	return nil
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
