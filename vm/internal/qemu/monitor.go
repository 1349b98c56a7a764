//go:build linux

package qemu

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"engage/vm/internal/backend"
)

// maxAnswer bounds what is read for one command: a guest may have taken over QEMU.
const maxAnswer = 1 << 20

// A monitor is a connection that speaks QMP.
type monitor struct {
	conn    *net.UnixConn
	budget  io.LimitedReader
	answers *json.Decoder
	pid     int // QEMU's, as the kernel reports it
	sent    int
	release func() bool
}

type object = map[string]any

func dial(ctx context.Context, vm *backend.VM) (*monitor, error) {
	m := &monitor{}
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		closed := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSCRED, 1) })
		return errors.Join(closed, err)
	}}
	err := backend.ShortPath(filepath.Join(vm.Dir, monitorFile), func(path string) error {
		conn, err := dialer.DialContext(ctx, "unix", path)
		m.conn, _ = conn.(*net.UnixConn)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reaching QEMU's monitor: %w", err)
	}
	m.release = context.AfterFunc(ctx, func() { m.conn.Close() })
	if err := m.greet(); err != nil {
		m.close()
		return nil, fmt.Errorf("reaching QEMU's monitor: %w", err)
	}
	return m, nil
}

func (m *monitor) greet() error {
	first, control := make([]byte, 1), make([]byte, unix.CmsgSpace(unix.SizeofUcred))
	_, n, _, _, err := m.conn.ReadMsgUnix(first, control)
	if err != nil {
		return err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) == 0 {
		return errors.Join(io.ErrUnexpectedEOF, err)
	}
	sender, err := unix.ParseUnixCredentials(&messages[0])
	if err != nil {
		return err
	}
	m.pid = int(sender.Pid)
	m.budget.R = io.MultiReader(bytes.NewReader(first), m.conn)
	m.answers = json.NewDecoder(&m.budget)
	return m.call("qmp_capabilities", nil, nil)
}

func (m *monitor) close() {
	m.release()
	m.conn.Close()
}

// call runs a command, with any descriptor that it takes.
func (m *monitor) call(name string, arguments object, result any, files ...*os.File) error {
	m.sent++
	id := fmt.Sprint(name, m.sent)
	request := object{"execute": name, "id": id}
	if arguments != nil {
		request["arguments"] = arguments
	}
	data, err := json.Marshal(request)
	if err != nil {
		return err
	}
	var rights []byte
	for _, f := range files {
		rights = append(rights, unix.UnixRights(int(f.Fd()))...)
	}
	if _, _, err := m.conn.WriteMsgUnix(data, rights, nil); err != nil {
		return fmt.Errorf("QEMU's %s: %w", name, err)
	}
	for m.budget.N = maxAnswer; ; {
		var answer struct {
			ID     string
			Return json.RawMessage
			Error  *struct{ Desc string }
		}
		switch err := m.answers.Decode(&answer); {
		case err != nil:
			return fmt.Errorf("QEMU's %s: %w", name, err)
		case answer.ID != id: // the greeting, or an event
		case answer.Error != nil:
			return fmt.Errorf("QEMU's %s: %.200q", name, answer.Error.Desc)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(answer.Return, result)
		}
	}
}

// load reads the state of the devices. If it is refused, QEMU exits.
func (m *monitor) load(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	// QEMU 11 refuses a plain file as a migration's descriptor, and every version takes a pipe.
	from, to, err := os.Pipe()
	if err != nil {
		return err
	}
	defer to.Close()
	if err := errors.Join(m.call("getfd", object{"fdname": "state"}, nil, from), from.Close()); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(to, f) // QEMU refuses a state that is cut short
		to.Close()
	}()
	if err := m.call("migrate-incoming", object{"uri": "fd:state"}, nil); err != nil {
		return err
	}
	for ; ; time.Sleep(time.Millisecond) {
		var vm struct{ Status string }
		if err := m.call("query-status", nil, &vm); err != nil || vm.Status != "inmigrate" {
			return err
		}
	}
}
