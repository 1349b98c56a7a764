//go:build linux

package vm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"engage/internal/sleep"
	"engage/vm/internal/wire"
)

// Limits on the output of a command: both streams together, in bytes.
const (
	defaultOutputLimit = 16 << 20
	maxOutputLimit     = 64 << 20
)

// A Command is a program to run in a guest. An imported image has its own defaults for Env, Dir and User.
type Command struct {
	Argv []string
	// Env holds KEY=VALUE entries, which add to or replace PATH, HOME and the like.
	Env []string
	// Dir is /engage by default.
	Dir string
	// User is USER or USER:GROUP, each a name or a number. It is root by default.
	User string
	// Main has the guest kill every other command's processes when this one ends.
	Main bool
	// Stdin keeps standard input open for WriteStdin. Otherwise it is empty.
	Stdin bool
	// TTY runs the command on a terminal, 24 by 80 by default. All of its output is
	// then standard output.
	TTY        bool
	Rows, Cols uint16
	// OutputLimit is how many bytes of both streams together are kept: 16 MiB by
	// default, and at most 64 MiB. The rest is cut, and a command that prints four
	// times the limit is ended.
	OutputLimit int64
}

// A Limit is a bound in the guest that ended a command.
type Limit string

// The limits.
const (
	LimitMemory    Limit = wire.LimitMemory
	LimitProcesses Limit = wire.LimitProcesses
	LimitDisk      Limit = wire.LimitDisk
	LimitOutput    Limit = wire.LimitOutput
)

// An Exit is the guest's account of how a command ended.
type Exit struct {
	// Code is as a shell reports it: 128 plus the number of a fatal signal, 127 if
	// the program was not found and 126 if it could not be run.
	Code   int `json:"code"`
	Signal int `json:"signal,omitempty"`
	// Cut says that output passed the limit, and the rest was dropped.
	Cut   bool  `json:"cut,omitempty"`
	Limit Limit `json:"limit,omitempty"`
}

// Offsets count the bytes of a command's output that the caller already has.
type Offsets struct {
	Stdout int64 `json:"stdout"`
	Stderr int64 `json:"stderr"`
}

// An Exec is a command in a guest. It runs whether or not anybody is attached.
type Exec struct {
	m     *Machine
	id    string
	limit int64
}

// Start runs a command, unless the guest has run one with this ID already. It has
// no timeout: that is the caller's to keep, with Kill and then Destroy.
func (m *Machine) Start(ctx context.Context, id string, c Command) (*Exec, error) {
	if err := checkID("command", id); err != nil {
		return nil, err
	}
	command, err := m.withImageSettings(c).encode()
	if err != nil {
		return nil, err
	}
	// A snapshot must not miss a command that is about to run.
	if err := m.await(ctx); err != nil {
		return nil, err
	}
	defer m.yield()
	ctx, cancel := m.untilPause(ctx)
	defer cancel()
	if _, err := m.insist(ctx, wire.Request{Op: wire.OpStart, ID: id, Command: command}); err != nil {
		return nil, err
	}
	return &Exec{m, id, command.OutputLimit}, nil
}

// withImageSettings fills in what an imported image says, and the command does not.
func (m *Machine) withImageSettings(c Command) Command {
	m.mu.Lock()
	defer m.mu.Unlock()
	if image := m.record.Container; image != nil {
		c.Env, c.User, c.Dir = slices.Concat(image.Env, c.Env), cmp.Or(c.User, image.User), cmp.Or(c.Dir, image.Dir)
	}
	return c
}

func (c Command) encode() (*wire.Command, error) {
	out := &wire.Command{
		Dir: c.Dir, User: c.User, Main: c.Main, Stdin: c.Stdin, TTY: c.TTY, Rows: cmp.Or(c.Rows, 24), Cols: cmp.Or(c.Cols, 80),
		OutputLimit: cmp.Or(c.OutputLimit, defaultOutputLimit),
	}
	switch {
	case len(c.Argv) == 0 || c.Argv[0] == "":
		return nil, errors.New("the command is empty")
	case out.OutputLimit < 0 || out.OutputLimit > maxOutputLimit:
		return nil, fmt.Errorf("output can be kept up to %d MiB; have the command write to %s instead", maxOutputLimit>>20, OutDir)
	case strings.Contains(strings.Join(c.Argv, "")+strings.Join(c.Env, "")+c.Dir, "\x00"):
		return nil, errors.New("a command, its environment and its folder cannot hold a NUL byte")
	}
	for _, arg := range c.Argv {
		out.Argv = append(out.Argv, []byte(arg))
	}
	for i, entry := range c.Env {
		if strings.Index(entry, "=") < 1 {
			// The entry is not quoted: it may be a secret.
			return nil, fmt.Errorf("entry %d of the environment is not KEY=VALUE", i+1)
		}
		out.Env = append(out.Env, []byte(entry))
	}
	return out, nil
}

// Exec returns a command that was started earlier: by another process, or in the VM
// that this one is a fork of. If there is none, its methods return fs.ErrNotExist.
func (m *Machine) Exec(id string) *Exec { return &Exec{m, id, maxOutputLimit} }

// Running returns the IDs of the commands that have not ended.
func (m *Machine) Running(ctx context.Context) ([]string, error) {
	reply, err := m.insist(ctx, wire.Request{Op: wire.OpList})
	return reply.Running, err
}

// ID returns the ID that the command was started with.
func (e *Exec) ID() string { return e.id }

// Attach copies the command's output from the offsets on, as it comes, and returns
// when the command has ended. Processes that it left in the background live on, and
// are not waited for. Attach outlasts broken connections and pauses. A nil writer
// discards. When ctx ends, the command goes on.
func (e *Exec) Attach(ctx context.Context, from Offsets, stdout, stderr io.Writer) (Exit, error) {
	if from.Stdout < 0 || from.Stderr < 0 {
		return Exit{}, errors.New("an offset cannot be negative")
	}
	ctx, cancel := e.m.during(ctx)
	defer cancel()
	for {
		exit, err := e.follow(ctx, &from, stdout, stderr)
		if !errors.Is(err, errDropped) && !errors.Is(err, ErrPaused) {
			return exit, err
		}
		if err := sleep.For(ctx, 100*time.Millisecond); err != nil {
			return Exit{}, err
		}
	}
}

func (e *Exec) follow(ctx context.Context, at *Offsets, stdout, stderr io.Writer) (Exit, error) {
	c, err := e.m.open(ctx, wire.Request{Op: wire.OpAttach, ID: e.id, Stdout: at.Stdout, Stderr: at.Stderr})
	if err != nil {
		return Exit{}, err
	}
	defer c.close()
	for {
		kind, payload, err := wire.Read(c.in, wire.MaxFrame)
		if err != nil {
			return Exit{}, c.failed(err)
		}
		w, offset := stdout, &at.Stdout
		if kind == wire.Stderr {
			w, offset = stderr, &at.Stderr
		} else if kind != wire.Data {
			return parseExit(kind, payload)
		}
		if *offset += int64(len(payload)); at.Stdout+at.Stderr > e.limit {
			return Exit{}, fmt.Errorf("%w: output beyond the limit", wire.ErrProtocol)
		}
		if w != nil {
			if _, err := w.Write(payload); err != nil {
				return Exit{}, err
			}
		}
	}
}

func parseExit(kind wire.Kind, payload []byte) (Exit, error) {
	reply, err := parseReply(kind, payload)
	if err != nil {
		return Exit{}, err
	}
	if e := reply.Exit; e != nil && e.Code >= 0 && e.Code <= 255 && e.Signal >= 0 && e.Signal <= 64 {
		switch limit := Limit(e.Limit); limit {
		case "", LimitMemory, LimitProcesses, LimitDisk, LimitOutput:
			return Exit{e.Code, e.Signal, e.Cut, limit}, nil
		}
	}
	return Exit{}, fmt.Errorf("%w: a malformed exit status", wire.ErrProtocol)
}

// WriteStdin returns when the command's input has taken all of p.
func (e *Exec) WriteStdin(ctx context.Context, p []byte) error {
	_, err := e.m.ask(ctx, wire.Request{Op: wire.OpStdin, ID: e.id}, bytes.NewReader(p))
	return err
}

// CloseStdin ends the command's input. On a terminal it types Ctrl-D.
func (e *Exec) CloseStdin(ctx context.Context) error {
	_, err := e.m.ask(ctx, wire.Request{Op: wire.OpStdin, ID: e.id, Close: true}, bytes.NewReader(nil))
	return err
}

// Resize sets the size of the command's terminal.
func (e *Exec) Resize(ctx context.Context, rows, cols uint16) error {
	_, err := e.m.insist(ctx, wire.Request{Op: wire.OpResize, ID: e.id, Rows: rows, Cols: cols})
	return err
}

// Signal sends sig to the command and all that it started, even after it has ended.
func (e *Exec) Signal(ctx context.Context, sig syscall.Signal) error {
	_, err := e.m.insist(ctx, wire.Request{Op: wire.OpSignal, ID: e.id, Signal: int(sig)})
	return err
}

// Kill ends the command and all that it started, however they handle signals or
// fork. Attach then returns the output so far.
func (e *Exec) Kill(ctx context.Context) error { return e.Signal(ctx, syscall.SIGKILL) }

// Release frees the guest's copy of an ended command's output. The guest also does
// so by itself, oldest first, once such output takes an eighth of its memory.
func (e *Exec) Release(ctx context.Context) error {
	_, err := e.m.insist(ctx, wire.Request{Op: wire.OpRelease, ID: e.id})
	return err
}
