//go:build linux

// Package link works with the network namespace and the tap that a VM is given.
package link

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"engage/vm/internal/wire"
)

const threadNamespace = "/proc/thread-self/ns/net"

// Do runs f inside a network namespace. Sockets and processes that f makes stay
// there; goroutines that it starts are outside.
func Do(namespace *os.File, f func() error) error {
	return visit(func() error {
		raw, err := namespace.SyscallConn()
		if err != nil {
			return err
		}
		closed := raw.Control(func(fd uintptr) { err = unix.Setns(int(fd), unix.CLONE_NEWNET) })
		if err := errors.Join(closed, err); err != nil {
			return fmt.Errorf("entering the network namespace %s: %w", namespace.Name(), err)
		}
		return f()
	})
}

// visit runs f on a thread that f may move to another namespace.
func visit(f func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		home, err := os.Open(threadNamespace)
		if err != nil {
			runtime.UnlockOSThread()
			result <- err
			return
		}
		err = f()
		// A thread that cannot go home stays locked, and so ends with the goroutine.
		if unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
		home.Close()
		result <- err
	}()
	return <-result
}

// Path names an open namespace to root processes, for as long as it stays open.
func Path(namespace *os.File) string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), namespace.Fd())
}

// Closed makes a namespace that holds a tap and nothing else, so a guest in it
// has no way out. It lasts as long as the file, or a process inside it.
func Closed() (namespace *os.File, err error) {
	err = visit(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		if err := AddTap(); err != nil {
			return err
		}
		namespace, err = os.Open(threadNamespace)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("making a closed network namespace: %w", err)
	}
	return namespace, nil
}

// AddTap makes the host's end of a guest's link in the thread's namespace.
func AddTap() error {
	f, err := attach(wire.Tap)
	if err != nil {
		return err
	}
	if err := errors.Join(unix.IoctlSetInt(int(f.Fd()), unix.TUNSETPERSIST, 1), Own(f, 0), f.Close()); err != nil {
		return err
	}
	tap, err := netlink.LinkByName(wire.Tap)
	if err != nil {
		return err
	}
	mac, _ := net.ParseMAC(wire.HostMAC)
	addr, _ := netlink.ParseAddr(wire.Host4 + wire.Prefix4)
	return errors.Join(netlink.LinkSetHardwareAddr(tap, mac), netlink.AddrAdd(tap, addr), netlink.LinkSetUp(tap))
}

// OpenTap opens an existing tap. Frames on it carry no offload header, so each
// is one packet on the wire, and the guard's counts and caps mean what they say.
func OpenTap(namespace, name string) (tap *os.File, err error) {
	ns, err := os.Open(namespace)
	if err != nil {
		return nil, err
	}
	defer ns.Close()
	err = Do(ns, func() error {
		// Attaching to a name that is not there would make a new, unguarded tap.
		if _, err := netlink.LinkByName(name); err != nil {
			return err
		}
		tap, err = attach(name)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("opening the tap %s: %w", name, err)
	}
	return tap, nil
}

// Own gives a tap to the user and the group with this number. Whoever opens it
// must be both, and a tap that the guard has made is in root's group.
func Own(tap *os.File, id int) error {
	fd := int(tap.Fd())
	return errors.Join(unix.IoctlSetInt(fd, unix.TUNSETOWNER, id), unix.IoctlSetInt(fd, unix.TUNSETGROUP, id))
}

func attach(name string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("opening /dev/net/tun: %w", err)
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}
