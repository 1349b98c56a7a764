// Package netns makes, keeps and enters network namespaces.
package netns

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"sync"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

const thisThread = "/proc/thread-self/ns/net"

// ErrGone means that a path names no namespace, as after a reboot.
var ErrGone = errors.New("not a network namespace")

// A Namespace is an open network namespace.
type Namespace struct {
	// Links edits its interfaces, addresses and routes.
	Links *netlink.Handle

	file *os.File
	// One thread stays inside, since starting one costs more than most calls.
	calls  chan func()
	closed chan struct{}
	once   sync.Once
}

// Current opens the caller's namespace.
func Current() (*Namespace, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return Open(thisThread)
}

// Open opens the namespace at path.
func Open(path string) (*Namespace, error) {
	// Without O_NONBLOCK, a path that names a pipe would hang.
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", path, ErrGone)
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	if kind, err := unix.IoctlRetInt(int(f.Fd()), unix.NS_GET_NSTYPE); err != nil || kind != unix.CLONE_NEWNET {
		return nil, fmt.Errorf("%s: %w", path, ErrGone)
	}
	return start(func() error { return unix.Setns(int(f.Fd()), unix.CLONE_NEWNET) })
}

// New makes a namespace that forwards between the interfaces that it will get,
// and says nothing on them of its own accord.
func New() (*Namespace, error) {
	n, err := start(func() error { return unix.Unshare(unix.CLONE_NEWNET) })
	if err != nil {
		return nil, err
	}
	// A new namespace inherits the machine's IPv4 settings, whatever they are.
	settings := []string{
		"ipv4/ip_forward=1", "ipv6/conf/all/forwarding=1",
		"ipv6/conf/default/disable_ipv6=0", "ipv6/conf/default/addr_gen_mode=1", "ipv6/conf/default/accept_dad=0",
	}
	for _, key := range []string{"rp_filter", "send_redirects", "accept_redirects", "accept_source_route", "proxy_arp", "route_localnet"} {
		settings = append(settings, "ipv4/conf/all/"+key+"=0", "ipv4/conf/default/"+key+"=0")
	}
	// Until loopback is up there is no local routing table, and no gateway is valid.
	loopback := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1}}
	if err := errors.Join(n.Set(settings...), n.Links.LinkSetUp(loopback)); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func start(enter func() error) (*Namespace, error) {
	n := &Namespace{calls: make(chan func()), closed: make(chan struct{})}
	ready := make(chan error)
	go n.serve(enter, ready)
	if err := <-ready; errors.Is(err, unix.EPERM) {
		return nil, fmt.Errorf("enter a network namespace: %w: run the worker as root", err)
	} else if err != nil {
		return nil, fmt.Errorf("enter a network namespace: %w", err)
	}
	return n, nil
}

// serve never unlocks its thread, so the thread ends with it and no other
// goroutine can find itself in the namespace.
func (n *Namespace) serve(enter func() error, ready chan<- error) {
	runtime.LockOSThread()
	if unix.Gettid() == unix.Getpid() {
		// The main thread cannot end, and speaks for the process in /proc.
		// While it is held here, a second attempt lands elsewhere.
		defer runtime.UnlockOSThread()
		second := make(chan error)
		go n.serve(enter, second)
		ready <- <-second
		return
	}
	err := enter()
	if err == nil {
		n.file, err = os.Open(thisThread)
	}
	if err == nil {
		if n.Links, err = netlink.NewHandle(unix.NETLINK_ROUTE, unix.NETLINK_NETFILTER); err != nil {
			n.file.Close()
		}
	}
	if ready <- err; err != nil {
		return
	}
	for {
		select {
		case f := <-n.calls:
			f()
		case <-n.closed:
			return
		}
	}
}

// Do runs f inside the namespace, where the sockets that it opens stay. Calls
// take turns, so f must not wait for anything.
func (n *Namespace) Do(f func() error) error {
	done := make(chan error, 1)
	select {
	case n.calls <- func() { done <- f() }:
		return <-done
	case <-n.closed:
		return net.ErrClosed
	}
}

// Close lets go of the namespace. It lives on if it is pinned.
func (n *Namespace) Close() {
	n.once.Do(func() {
		close(n.closed)
		// A closed handle would turn to the caller's own namespace, which is the
		// host's. Closing a copy leaves it with dead sockets instead.
		spare := *n.Links
		spare.Close()
		n.file.Close()
	})
}

// Path names the namespace while it is open.
func (n *Namespace) Path() string { return fmt.Sprintf("/proc/self/fd/%d", n.file.Fd()) }

// Identity tells the namespace at path from every other that exists.
func Identity(path string) (uint64, error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return st.Ino, nil
}

// Pin mounts the namespace at path, so that it outlives this process.
func (n *Namespace) Pin(path string) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	if err := unix.Mount(n.Path(), path, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mount a namespace at %s: %w", path, err)
	}
	return nil
}

// Unpin undoes Pin, or as much of it as was done.
func Unpin(path string) error {
	err := unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	if err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("unmount %s: %w", path, err)
	}
	return os.RemoveAll(path)
}

// Set writes settings below /proc/sys/net, each as "ipv4/ip_forward=1".
func (n *Namespace) Set(settings ...string) error {
	return n.Do(func() error {
		for _, s := range settings {
			i := strings.LastIndexByte(s, '=')
			if err := os.WriteFile("/proc/sys/net/"+s[:i], []byte(s[i+1:]), 0); err != nil {
				return err
			}
		}
		return nil
	})
}

// Get reads a setting below /proc/sys/net. It is empty if the kernel has no such setting.
func (n *Namespace) Get(key string) string {
	var value []byte
	_ = n.Do(func() (err error) {
		value, err = os.ReadFile("/proc/sys/net/" + key)
		return err
	})
	return strings.TrimSpace(string(value))
}

// Addrs lists the addresses of all interfaces.
func (n *Namespace) Addrs() ([]netip.Addr, error) {
	list, err := Dump(func() ([]netlink.Addr, error) { return n.Links.AddrList(nil, netlink.FAMILY_ALL) })
	var addrs []netip.Addr
	for _, a := range list {
		if addr, ok := netipx.FromStdIP(a.IP); ok {
			addrs = append(addrs, addr)
		}
	}
	return addrs, err
}

// Dump repeats a listing that a concurrent change has interrupted.
func Dump[T any](list func() ([]T, error)) (items []T, err error) {
	for range 20 {
		if items, err = list(); !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return items, err
}
