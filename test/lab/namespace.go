package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

const threadNamespace = "/proc/thread-self/ns/net"

// Namespace is a network namespace. It has no name and no mount: only this
// process holds it, so the kernel takes it away however the process ends.
type Namespace struct {
	file    *os.File
	netlink *netlink.Handle
	spawn   chan func() // served by the thread that is the parent of all commands
	closed  chan struct{}
}

// NewNamespace makes a namespace that holds only a loopback interface, with
// forwarding off.
func NewNamespace(t T) *Namespace {
	t.Helper()
	n := &Namespace{spawn: make(chan func()), closed: make(chan struct{})}
	err := onThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("%w (the lab needs root)", err)
		}
		if n.file, err = os.Open(threadNamespace); err != nil {
			return err
		}
		n.netlink, err = netlink.NewHandle(unix.NETLINK_ROUTE)
		return err
	})
	check(t, "make a network namespace", err)

	parentGone := make(chan error)
	go func() { parentGone <- n.Do(n.serveSpawns) }()
	t.Cleanup(func() {
		close(n.closed)
		err := <-parentGone
		n.netlink.Close()
		check(t, "close a namespace", errors.Join(err, n.file.Close()))
	})

	// A new namespace copies its IPv4 settings from the machine's.
	for _, key := range []string{
		"ipv4/ip_forward", "ipv6/conf/all/forwarding",
		"ipv4/conf/all/rp_filter", "ipv4/conf/default/rp_filter",
		"ipv6/conf/all/accept_dad", "ipv6/conf/default/accept_dad",
	} {
		n.Sysctl(t, key, "0")
	}
	check(t, "bring up loopback", n.netlink.LinkSetUp(n.link(t, "lo")))
	return n
}

// onThread runs f on a thread of its own, which ends with it, so that no other
// goroutine can find itself in a namespace that f entered.
func onThread(f func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread never ends, and /proc/self speaks for it.
			// Holding it here makes the second attempt land elsewhere.
			defer runtime.UnlockOSThread()
			done <- onThread(f)
			return
		}
		err := errors.New("the function ended its goroutine")
		defer func() { done <- err }()
		err = f()
	}()
	return <-done
}

// Path names the namespace to other root processes for as long as it lasts.
func (n *Namespace) Path() string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.file.Fd())
}

// Do runs f inside the namespace. Sockets that f opens stay there; goroutines
// that it starts are outside.
func (n *Namespace) Do(f func() error) error {
	return onThread(func() error {
		if err := netns.Set(netns.NsHandle(n.file.Fd())); err != nil {
			return fmt.Errorf("enter the namespace: %w", err)
		}
		return f()
	})
}

func (n *Namespace) serveSpawns() error {
	for {
		select {
		case f := <-n.spawn:
			f()
		case <-n.closed:
			return nil
		}
	}
}

// Start starts cmd inside the namespace. The kernel kills it, though not its
// children, when the namespace is closed or this process dies.
func (n *Namespace) Start(cmd *exec.Cmd) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	started := make(chan error, 1)
	select {
	case n.spawn <- func() { started <- cmd.Start() }:
		return <-started
	case <-n.closed:
		return errors.New("the namespace is closed")
	}
}

// Run runs a command inside the namespace and returns all that it printed.
func (n *Namespace) Run(t T, name string, args ...string) string {
	t.Helper()
	var out strings.Builder
	cmd := exec.Command(name, args...)
	// A shell whose folder has been removed would add its complaint to the output.
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", &out, &out
	check(t, "start "+name, n.Start(cmd))
	if err := cmd.Wait(); err != nil {
		t.Fatalf("lab: %s: %v\n%s", cmd, err, &out)
	}
	return out.String()
}

// Sysctl sets a key below /proc/sys/net, such as "ipv4/ip_forward".
func (n *Namespace) Sysctl(t T, key, value string) {
	t.Helper()
	check(t, "set "+key, n.Do(func() error {
		return os.WriteFile("/proc/sys/net/"+key, []byte(value+"\n"), 0)
	}))
}

// Dial connects from inside the namespace. The address must be a literal: a
// name would be looked up outside it.
func (n *Namespace) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, fmt.Errorf("the lab dials only a literal address and port: %w", err)
	}
	if IsMetadata(to.Addr()) {
		return nil, fmt.Errorf("the lab never aims at %s, a cloud metadata address", to.Addr())
	}
	err = n.Do(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Listen listens on TCP. An address such as ":80" covers every address that
// the namespace owns, in both families.
func (n *Namespace) Listen(t T, address string) (l net.Listener) {
	t.Helper()
	check(t, "listen", n.Do(func() (err error) {
		// A keep-alive probe would draw a reset from the router long after a
		// connection was cut, and a capture would take that for the product's.
		l, err = (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), "tcp", address)
		return err
	}))
	t.Cleanup(func() { l.Close() })
	return l
}

// ListenUDP is Listen for UDP.
func (n *Namespace) ListenUDP(t T, address string) *net.UDPConn {
	t.Helper()
	var conn net.PacketConn
	check(t, "listen", n.Do(func() (err error) {
		conn, err = net.ListenPacket("udp", address)
		return err
	}))
	t.Cleanup(func() { conn.Close() })
	return conn.(*net.UDPConn)
}

func (n *Namespace) link(t T, name string) netlink.Link {
	t.Helper()
	link, err := n.netlink.LinkByName(name)
	check(t, "find interface "+name, err)
	return link
}
