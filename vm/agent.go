//go:build linux

package vm

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"time"

	"engage/internal/sleep"
	"engage/vm/internal/link"
	"engage/vm/internal/wire"
)

// errDropped marks a connection to the agent that broke while the VM lives.
var errDropped = errors.New("the connection to the guest broke")

// A guestError is the guest's own word on why a request failed.
type guestError struct {
	text  string
	reply wire.Reply
}

func (e guestError) Error() string { return "in the guest: " + e.text }
func (e guestError) Is(target error) bool {
	return e.reply.Missing && target == fs.ErrNotExist || e.reply.Denied && target == fs.ErrPermission || e.reply.NotFile && target == ErrNotFile
}

// A call is one request to the agent, on a connection of its own.
type call struct {
	m       *Machine
	ctx     context.Context
	conn    *net.TCPConn
	in      *bufio.Reader
	release func()
}

// open sends a request. The caller closes the call.
func (m *Machine) open(ctx context.Context, request wire.Request) (*call, error) {
	if m.state().Paused && m.life.Err() == nil {
		return nil, ErrPaused
	}
	if err := m.checkAgent(ctx, request); err != nil {
		return nil, err
	}
	ctx, cancel := m.during(ctx)
	conn, err := m.dialAgent(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	c := &call{m, ctx, conn, bufio.NewReader(conn), func() { stop(); cancel() }}
	request.Version = wire.Version
	if request.Op == wire.OpWake {
		request.Time = time.Now().UnixNano() // only now, since the dial may have waited for a boot
	}
	payload, err := json.Marshal(request)
	if err == nil && len(payload) > wire.MaxRequest {
		err = fmt.Errorf("the request takes %d KiB, and the limit is %d; pass large input as a file", len(payload)>>10, wire.MaxRequest>>10)
	} else if err == nil {
		err = c.failed(wire.Write(conn, wire.Ask, payload))
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// checkAgent refuses what an old agent cannot do. Asked for a user, it would run the command as root.
func (m *Machine) checkAgent(ctx context.Context, request wire.Request) error {
	what := novelty(request)
	if what == "" || m.agentIsNew.Load() {
		return nil
	}
	reply, err := m.insist(ctx, wire.Request{Op: wire.OpList})
	if err != nil {
		return err
	}
	if reply.Level < wire.Level {
		return fmt.Errorf("%w: it cannot %s; use a fresh VM", ErrOldAgent, what)
	}
	m.agentIsNew.Store(true)
	return nil
}

// novelty names what a request needs beyond the agent of 0.1.0, if anything.
func novelty(request wire.Request) string {
	switch {
	case request.Op == wire.OpRead || request.Op == wire.OpFill:
		return "read or write single files, only archives"
	case request.Op == wire.OpStat:
		return "describe a file"
	case request.Command == nil:
		return ""
	case request.Command.Main:
		return "end every process with one command"
	case request.Command.User != "":
		return "run a command as a given user"
	}
	request.Version = wire.Version
	if payload, _ := json.Marshal(request); len(payload) > wire.MaxOldRequest { // it holds only text and numbers
		return "take so long a command"
	}
	return ""
}

// dialAgent tries until the guest answers. TCP's own retries are too far apart
// for a guest that is about to finish booting.
func (m *Machine) dialAgent(ctx context.Context) (*net.TCPConn, error) {
	for patience := 250 * time.Millisecond; ; patience = min(patience*5/4, 3*time.Second) {
		var conn net.Conn
		err := link.Do(m.namespace, func() error {
			conn, _ = (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp4", wire.Agent)
			return nil
		})
		if err != nil {
			return nil, m.explain(ctx, err)
		}
		if conn != nil {
			return conn.(*net.TCPConn), nil
		}
		if err := sleep.For(ctx, 10*time.Millisecond); err != nil {
			if errors.Is(err, ErrEnded) || errors.Is(err, ErrPaused) {
				return nil, err
			}
			return nil, fmt.Errorf("the guest does not answer: %w", err)
		}
	}
}

func (c *call) close() {
	c.release()
	c.conn.Close()
}

// failed names the cause of an error on the connection.
func (c *call) failed(err error) error {
	if err == nil || errors.Is(err, wire.ErrProtocol) {
		return err
	}
	return c.m.explain(c.ctx, fmt.Errorf("%w: %w", errDropped, err))
}

// answer reads the reply, which must come next.
func (c *call) answer() (wire.Reply, error) {
	kind, payload, err := wire.Read(c.in, wire.MaxFrame)
	if err != nil {
		return wire.Reply{}, c.failed(err)
	}
	return parseReply(kind, payload)
}

func parseReply(kind wire.Kind, payload []byte) (wire.Reply, error) {
	var reply wire.Reply
	switch {
	case kind != wire.Answer || json.Unmarshal(payload, &reply) != nil || len(reply.Running) > wire.MaxRunning:
		return wire.Reply{}, fmt.Errorf("%w: a malformed answer", wire.ErrProtocol)
	case reply.Version != wire.Version:
		return wire.Reply{}, fmt.Errorf("the guest's agent speaks version %d, and this engage version %d; run `engage image build`", reply.Version, wire.Version)
	case reply.Error != "":
		return wire.Reply{}, guestError{printable(reply.Error, 500), reply}
	}
	for _, id := range reply.Running {
		if !idPattern.MatchString(id) {
			return wire.Reply{}, fmt.Errorf("%w: a malformed ID", wire.ErrProtocol)
		}
	}
	return reply, nil
}

// ask makes a request that carries no data, or the contents of upload.
func (m *Machine) ask(ctx context.Context, request wire.Request, upload io.Reader) (wire.Reply, error) {
	c, err := m.open(ctx, request)
	if err != nil {
		return wire.Reply{}, err
	}
	defer c.close()
	for buf := make([]byte, wire.MaxFrame); upload != nil; {
		n, readErr := upload.Read(buf)
		_, err := wire.Writer{W: c.conn, Kind: wire.Data}.Write(buf[:n])
		if err == nil && errors.Is(readErr, io.EOF) {
			upload, err = nil, wire.Write(c.conn, wire.End, nil)
		} else if err == nil && readErr != nil {
			return wire.Reply{}, readErr
		}
		if err != nil {
			return wire.Reply{}, c.failed(err)
		}
	}
	return c.answer()
}

// insist is ask for a request that can be repeated if its connection breaks.
func (m *Machine) insist(ctx context.Context, request wire.Request) (wire.Reply, error) {
	for tries := 1; ; tries++ {
		reply, err := m.ask(ctx, request, nil)
		if !errors.Is(err, errDropped) || tries == 5 {
			return reply, err
		}
	}
}

// Dial makes a TCP connection that starts in the guest, and so passes the guard
// like any other of the guest's. The address is HOST:PORT; the guest looks up a
// name. The connection also has a CloseWrite method, and closes with the VM.
func (m *Machine) Dial(ctx context.Context, address string) (net.Conn, error) {
	c, err := m.open(ctx, wire.Request{Op: wire.OpDial, Address: address})
	if err != nil {
		return nil, err
	}
	if _, err := c.answer(); err != nil {
		c.close()
		return nil, err
	}
	c.release()
	return &guestConn{c.conn, c.in, context.AfterFunc(m.life, func() { c.conn.Close() })}, nil
}

type guestConn struct {
	net.Conn
	in      io.Reader // may hold bytes that came with the answer
	release func() bool
}

func (c *guestConn) Read(p []byte) (int, error) { return c.in.Read(p) }
func (c *guestConn) CloseWrite() error          { return c.Conn.(*net.TCPConn).CloseWrite() }

func (c *guestConn) Close() error {
	c.release()
	return c.Conn.Close()
}
