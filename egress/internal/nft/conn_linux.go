package nft

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
)

// A Conn edits the tables of one namespace. It is safe for concurrent use.
type Conn struct {
	ns *netns.Namespace

	mu      sync.Mutex
	conn    *nftables.Conn
	checked map[[2]string]bool // sets whose elements were read back, by table and name
	closed  bool
}

// Connect returns a Conn for the namespace, which must outlive it.
func Connect(ns *netns.Namespace) *Conn {
	return &Conn{ns: ns, checked: map[[2]string]bool{}}
}

// Close releases the socket. The tables stay.
func (c *Conn) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.hangUp()
}

func (c *Conn) hangUp() {
	if conn := c.conn; conn != nil {
		// Closing waits for the kernel to free what the socket deleted, which no caller needs.
		go conn.CloseLasting() //nolint:errcheck // nothing is left to do about it
		c.conn = nil
	}
}

// do keeps one socket open, since closing one takes longer than a transaction.
// An error sticks to the library's Conn and leaves replies unread, so it gets a new one.
func (c *Conn) do(f func(*nftables.Conn) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	if c.conn == nil {
		err := c.ns.Do(func() (err error) {
			c.conn, err = nftables.New(nftables.AsLasting(), nftables.WithSockOptions(enlarge, widenDumps))
			return err
		})
		if err != nil {
			return fmt.Errorf("reach nftables: %w", err)
		}
	}
	err := f(c.conn)
	if err != nil {
		c.hangUp()
	}
	return err
}

// enlarge makes room for a transaction, which must fit one message, and for its replies.
func enlarge(c *netlink.Conn) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	const size = 256 << 20
	control := raw.Control(func(fd uintptr) {
		err = errors.Join(
			unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, size),
			unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, size))
	})
	return errors.Join(control, err)
}

// widenDumps has the kernel list a set in parts of 32 KiB. It sizes them by the
// largest buffer that the socket has been read with, and the library's is a page.
// For each part it walks the set from its start, so small parts take seconds.
func widenDumps(c *netlink.Conn) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	if _, err := c.Send(netlink.Message{Header: netlink.Header{Type: netlink.Noop, Flags: netlink.Request | netlink.Acknowledge}}); err != nil {
		return err
	}
	read := raw.Read(func(fd uintptr) bool {
		_, _, err = unix.Recvfrom(int(fd), make([]byte, 32<<10), 0)
		return !errors.Is(err, unix.EAGAIN)
	})
	return errors.Join(read, err)
}

func inet(name string) *nftables.Table {
	return &nftables.Table{Name: name, Family: nftables.TableFamilyINet}
}

// Remove deletes a table, if it exists.
func (c *Conn) Remove(table string) error {
	return c.do(func(conn *nftables.Conn) error {
		for id := range c.checked {
			if id[0] == table {
				delete(c.checked, id)
			}
		}
		conn.DelTable(conn.AddTable(inet(table)))
		return conn.Flush()
	})
}

// Replace gives live sets exactly their Elements, in one transaction.
func (c *Conn) Replace(table string, sets ...*Set) error {
	return c.do(func(conn *nftables.Conn) error {
		for _, s := range sets {
			k := s.kernel(inet(table), 1)
			conn.FlushSet(k)
			if err := addElements(conn, k, s.kernelElements()); err != nil {
				return err
			}
		}
		return conn.Flush()
	})
}

// Interfaces reads every set of interface names in a table, which need not exist.
func (c *Conn) Interfaces(table string) (map[string][]string, error) {
	found := map[string][]string{}
	return found, c.do(func(conn *nftables.Conn) error {
		tables, err := conn.ListTablesOfFamily(nftables.TableFamilyINet)
		if err != nil || !slices.ContainsFunc(tables, func(t *nftables.Table) bool { return t.Name == table }) {
			return err
		}
		sets, err := conn.GetSets(inet(table))
		if err != nil {
			return err
		}
		for _, s := range sets {
			elements, err := conn.GetSetElements(s)
			if err != nil {
				return err
			}
			for _, e := range elements {
				found[s.Name] = append(found[s.Name], strings.TrimRight(string(e.Key), "\x00"))
			}
		}
		return nil
	})
}

// A Counter is the value of a named counter.
type Counter struct{ Packets, Bytes uint64 }

// Counters reads the named counters of a table.
func (c *Conn) Counters(table string) (map[string]Counter, error) {
	counters := map[string]Counter{}
	return counters, c.do(func(conn *nftables.Conn) error {
		timeoutsMu.Lock()
		objects, err := conn.GetNamedObjects(inet(table))
		timeoutsMu.Unlock()
		for _, o := range objects {
			if named, ok := o.(*nftables.NamedObj); ok {
				if v, ok := named.Obj.(*expr.Counter); ok {
					counters[named.Name] = Counter{v.Packets, v.Bytes}
				}
			}
		}
		return err
	})
}

// Left returns how many more bytes the Over in a chain lets by.
func (c *Conn) Left(table, chain string) (left uint64, err error) {
	err = c.do(func(conn *nftables.Conn) error {
		rules, err := conn.GetRules(inet(table), &nftables.Chain{Name: chain})
		if err != nil {
			return err
		}
		for _, r := range rules {
			for _, e := range r.Exprs {
				if q, ok := e.(*expr.Quota); ok {
					left = q.Bytes - min(q.Bytes, q.Consumed)
					return nil
				}
			}
		}
		return fmt.Errorf("chain %s has no quota", chain)
	})
	return left, err
}
