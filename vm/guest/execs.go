//go:build linux

package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"engage/vm/internal/wire"
)

// execs is the commands that a guest has been given.
type execs struct {
	memory int64

	mu    sync.Mutex
	byID  map[string]*execution
	byPID map[int]*execution
	// holding lists, oldest first, those that may still hold output or a cgroup.
	holding []*execution
	started int
}

func newExecs(memory int64) *execs {
	x := &execs{memory: memory, byID: map[string]*execution{}, byPID: map[int]*execution{}}
	children := make(chan os.Signal, 1)
	signal.Notify(children, unix.SIGCHLD)
	// A command that signals PID 1 must not end the guest. Ignoring these instead
	// would be inherited.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT)
	go func() {
		for range children {
			for x.reap() {
			}
		}
	}()
	return x
}

// reap collects one child, if any has ended. PID 1 inherits every orphan.
func (x *execs) reap() bool {
	x.mu.Lock() // so that a command is known before it is collected
	defer x.mu.Unlock()
	var status unix.WaitStatus
	pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
	if e := x.byPID[pid]; e != nil {
		delete(x.byPID, pid)
		e.exited <- status
	}
	return pid > 0 || errors.Is(err, unix.EINTR)
}

func (x *execs) start(id string, c *wire.Command) error {
	if c == nil || len(c.Argv) == 0 {
		return errors.New("the command is empty")
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byID[id] != nil {
		return nil
	}
	if len(x.byPID) >= wire.MaxRunning {
		return fmt.Errorf("%d commands are running already; wait for one, or end it", wire.MaxRunning)
	}
	x.tidy()
	x.started++
	e := &execution{
		id:     id,
		group:  cgroup(fmt.Sprintf("%s/%d", commands, x.started)),
		output: newOutput(min(c.OutputLimit, x.memory/8)),
		exited: make(chan unix.WaitStatus, 1),
	}
	e.began.Store(fileTime())
	// A task takes some 100 KiB at least, so a fork bomb meets this limit first.
	pid, err := e.start(c, x.memory>>19)
	if err != nil {
		return errors.Join(err, os.Remove(string(e.group)))
	}
	x.byID[id], x.holding = e, append(x.holding, e)
	if pid != 0 {
		x.byPID[pid] = e
	}
	return nil
}

// fileTime reads the clock by which the kernel stamps files. It may be a tick behind.
func fileTime() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // zero would only let in every file
	return now.Nano()
}

// clockSet keeps each command's start from lying in the future. The host's time
// arrives late, by seconds if the host is busy, so it can set the clock back.
func (x *execs) clockSet(now int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, e := range x.byID {
		e.began.Store(min(e.began.Load(), now))
	}
}

// tidy removes the cgroups that have emptied, and the oldest output beyond an eighth
// of the memory.
func (x *execs) tidy() {
	var kept int64
	for i, e := range slices.Backward(x.holding) {
		size, ended := e.output.state()
		if !ended {
			continue
		}
		if kept += size; kept > x.memory/8 {
			size, _ = 0, e.output.release() // which cannot fail once it has ended
		}
		if err := unix.Rmdir(string(e.group)); size == 0 && !errors.Is(err, unix.EBUSY) {
			x.holding = slices.Delete(x.holding, i, i+1)
		}
	}
}

func (x *execs) with(id string, f func(*execution) error) error {
	x.mu.Lock()
	e := x.byID[id]
	x.mu.Unlock()
	if e == nil {
		return fmt.Errorf("there is no command %s: %w", id, fs.ErrNotExist)
	}
	return f(e)
}

// running lists the commands whose first process has not ended.
func (x *execs) running() []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	var ids []string
	for _, e := range x.byPID {
		ids = append(ids, e.id)
	}
	slices.Sort(ids)
	return ids
}

// forgetEnded leaves a fork with only the commands that go on in it.
func (x *execs) forgetEnded() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for id, e := range x.byID {
		if e.output.release() == nil {
			delete(x.byID, id)
		}
	}
	x.tidy()
}
