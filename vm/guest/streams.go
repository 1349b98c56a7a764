//go:build linux

package guest

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"engage/vm/internal/wire"
)

// streams joins the agent to a command.
type streams struct {
	child   [3]*os.File
	input   *os.File   // or nil
	outputs []*os.File // standard output and, without a terminal, standard error
}

func openStreams(c *wire.Command) (s streams, err error) {
	if c.TTY {
		return openTerminal(c.Rows, c.Cols)
	}
	s.outputs = make([]*os.File, 2)
	var errs [3]error
	if c.Stdin {
		s.child[0], s.input, errs[0] = os.Pipe()
	} else {
		s.child[0], errs[0] = os.Open(os.DevNull)
	}
	s.outputs[0], s.child[1], errs[1] = os.Pipe()
	s.outputs[1], s.child[2], errs[2] = os.Pipe()
	if err = errors.Join(errs[:]...); err != nil {
		closeAll(s.child[:])
		closeAll(append(s.outputs, s.input))
	}
	return s, err
}

// openTerminal keeps the master in the runtime's poller, which reading with a
// deadline needs, and which a call of its Fd method would undo.
func openTerminal(rows, cols uint16) (streams, error) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return streams{}, err
	}
	var terminal *os.File
	err = control(master, func(fd int) error {
		number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
		if err = errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0), setSize(master, rows, cols)); err == nil {
			terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
		}
		return err
	})
	if err != nil {
		master.Close()
		return streams{}, err
	}
	return streams{[3]*os.File{terminal, terminal, terminal}, master, []*os.File{master}}, nil
}

func setSize(master *os.File, rows, cols uint16) error {
	return control(master, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: cols})
	})
}

func control(f *os.File, do func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = do(int(fd)) })
	return errors.Join(closed, err)
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}
