//go:build linux

// Package guest is the program engage-guest: the agent that sets a guest up and
// answers its host, and on the host the keeper of a VM.
//
// Nothing here is a defence. A command that runs as root can undo all of it; the
// limits on it only turn an accident into a true report.
package guest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"engage/vm/internal/keeper"
	"engage/vm/internal/wire"
)

// Main runs the agent or a keeper, as the arguments say. The caller must be locked
// to the main thread.
func Main(args []string) error {
	if len(args) == 3 && args[1] == keeper.Argument {
		return keeper.Keep(args[2])
	}
	// Anywhere but in a guest's initramfs, the set-up below would wreck the system.
	if _, err := os.Stat(bootModules); err != nil || os.Getpid() != 1 || args[0] != "/init" {
		return errors.New("this program is started by engage, not by hand")
	}
	memory, err := boot()
	if err != nil {
		return err
	}
	outgoing.unprepared = outgoing.prepare()
	// Any address will do, so that the agent is back if a command restores its own.
	_, port, _ := net.SplitHostPort(wire.Agent)
	config := net.ListenConfig{KeepAlive: -1} // an idle guest sends nothing
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp4", ":"+port)
	if err != nil {
		return err
	}
	a := &agent{execs: newExecs(memory), labels: labels{byOp: map[wire.Op]label{}}}
	for number := 1; ; number++ {
		conn, err := listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of memory or descriptors, for now
			continue
		}
		go a.serve(conn.(*net.TCPConn), number)
	}
}

type agent struct {
	execs  *execs
	labels labels

	mu     sync.Mutex
	latest int // the number of the last freeze or wake
}

// inOrder runs a freeze or a wake, unless a later one has overtaken it. The host has
// then given up on it, and it would leave the guest frozen or its clock behind.
func (a *agent) inOrder(c *call, f func(*call) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.number < a.latest {
		return errors.New("a later request came first")
	}
	a.latest = c.number
	return f(c)
}

// A call is one request from the host.
type call struct {
	wire.Request
	number int // counts connections
	conn   *net.TCPConn
	in     *bufio.Reader
	reply  wire.Reply
	wrote  []string // the files of an untar
	// after, if set, takes over the connection once the reply is sent.
	after func()
}

func (a *agent) serve(conn *net.TCPConn, number int) {
	defer conn.Close()
	if conn.RemoteAddr().(*net.TCPAddr).IP.String() != wire.Host4 {
		return // a scan of the guest's own ports
	}
	c := &call{number: number, conn: conn, in: bufio.NewReader(conn), reply: wire.Reply{Version: wire.Version, Level: wire.Level}}
	kind, payload, err := wire.Read(c.in, wire.MaxRequest)
	if err != nil || kind != wire.Ask {
		return
	}
	if err = json.Unmarshal(payload, &c.Request); c.Version != wire.Version {
		err = fmt.Errorf("this agent speaks version %d, not %d", wire.Version, c.Version)
	} else if err == nil {
		err = a.labels.keep(c, a.handle)
	}
	if err != nil {
		c.reply.Error, c.reply.Missing = fmt.Sprintf("%.1000s", err), errors.Is(err, fs.ErrNotExist)
		c.reply.Denied, c.reply.NotFile = errors.Is(err, fs.ErrPermission), errors.Is(err, wire.ErrNotFile)
	}
	_ = wire.WriteJSON(conn, wire.Answer, c.reply) // a host that has left asks again
	if c.after != nil {
		c.after()
	}
}

func (a *agent) handle(c *call) error {
	switch c.Op {
	case wire.OpWake:
		return a.inOrder(c, a.wake)
	case wire.OpFreeze:
		return a.inOrder(c, a.freeze)
	case wire.OpList:
		c.reply.Running = a.execs.running()
		return nil
	case wire.OpStart:
		return a.execs.start(c.ID, c.Command)
	case wire.OpStdin:
		return c.upload(func(r io.Reader) error {
			return a.execs.with(c.ID, func(e *execution) error { return e.input(r, c.Close) })
		})
	case wire.OpAttach:
		return a.execs.with(c.ID, func(e *execution) error { return e.output.send(c) })
	case wire.OpResize:
		return a.execs.with(c.ID, func(e *execution) error { return e.resize(c.Rows, c.Cols) })
	case wire.OpSignal:
		return a.execs.with(c.ID, func(e *execution) error { return e.signal(c.Signal) })
	case wire.OpRelease:
		return a.execs.with(c.ID, func(e *execution) error { return e.output.release() })
	case wire.OpWrite:
		return c.upload(func(r io.Reader) error { return writeFile(c.path(), fs.FileMode(c.Mode), r) })
	case wire.OpStat:
		return stat(c)
	case wire.OpRead:
		return withFile(c, os.O_RDONLY, func(f *os.File) error {
			_, err := io.Copy(wire.Writer{W: c.conn, Kind: wire.Data}, f)
			return err
		})
	case wire.OpFill:
		return c.upload(func(r io.Reader) error {
			return withFile(c, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, func(f *os.File) error {
				_, err := io.Copy(f, r)
				return err
			})
		})
	case wire.OpUntar:
		return c.upload(func(r io.Reader) error { return untar(c, r) })
	case wire.OpTar:
		if c.ID == "" {
			return sendTar(c, 0)
		}
		return a.execs.with(c.ID, func(e *execution) error { return sendTar(c, e.began.Load()) })
	case wire.OpDial:
		return dial(c)
	case wire.OpPace:
		return outgoing.set(c.Pace)
	}
	return fmt.Errorf("there is no request %q", c.Op)
}

// path returns the request's path. A relative one starts at home by its name,
// since a command may have removed that folder and made it again.
func (c *call) path() string {
	if filepath.IsAbs(c.Path) {
		return c.Path
	}
	return filepath.Join(home, c.Path)
}

// upload gives f the data that follows the request. It reads all of it whatever f
// does: closing a socket with unread data would lose the reply.
func (c *call) upload(f func(io.Reader) error) error {
	data := &wire.Reader{R: c.in}
	err := f(data)
	_, drained := io.Copy(io.Discard, data)
	if err == nil {
		return drained
	}
	return err
}

// dial connects for the host, and then passes bytes both ways.
func dial(c *call) error {
	conn, err := (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: -1}).Dial("tcp", c.Address)
	if err != nil {
		return err
	}
	c.after = func() {
		defer conn.Close()
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			pass(conn.(*net.TCPConn), c.conn, c.in)
		}()
		pass(c.conn, conn.(*net.TCPConn), conn)
		<-sent
	}
	return nil
}

// pass copies one direction. An end of input is passed on; an error ends both.
func pass(to, from *net.TCPConn, r io.Reader) {
	if _, err := io.Copy(to, r); err != nil || to.CloseWrite() != nil {
		to.Close()
		from.Close()
	}
}
