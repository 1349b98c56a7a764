//go:build linux

package guest

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"engage/vm/internal/wire"
)

const (
	// linger is how long the output of a command that has ended may stay open, for
	// the likes of "> >(tee log)", before it is taken for a background process's.
	linger = 200 * time.Millisecond
	// fullDisk is the free space below which the scratch disk counts as full.
	fullDisk = 1 << 20
	// swarm is how many processes a command may leave before their growth is watched,
	// and swarmTime for how long that may put off its result.
	swarm     = 6
	swarmTime = 30 * time.Second
)

// supervise gathers the output, ends the command if it meets a limit, and records
// how it ended.
func (e *execution) supervise(outputs []*os.File, wasFull bool) {
	var pumps sync.WaitGroup
	for stream, f := range outputs {
		pumps.Add(1)
		go e.output.pump(stream, f, pumps.Done)
	}
	var exit wire.Exit
	enforce := func() {
		if exit.Limit == "" {
			if exit.Limit = e.overLimit(wasFull); exit.Limit != "" {
				e.kill()
			}
		}
	}
	var status unix.WaitStatus
	for running := true; running; enforce() {
		select {
		case status = <-e.exited:
			running = false
		case <-time.After(250 * time.Millisecond):
		}
	}
	e.endOthers()
	for _, f := range outputs {
		_ = f.SetReadDeadline(time.Now().Add(linger)) // it may be closed already
	}
	pumps.Wait()
	if !e.tty {
		e.stdin.Close()
	}
	// A fork bomb's first process ends well at once, and leaves the rest to its children.
	left := e.group.tasks()
	for before, start := swarm, time.Now(); left > before && exit.Limit == "" && time.Since(start) < swarmTime; enforce() {
		time.Sleep(500 * time.Millisecond)
		before, left = left, e.group.tasks()
	}

	if exit.Code = status.ExitStatus(); status.Signaled() {
		exit.Signal = int(status.Signal())
		exit.Code = 128 + exit.Signal
	}
	if exit.Code != 0 && exit.Limit == "" && e.group.count("memory.events", "oom_kill") > 0 {
		exit.Limit = wire.LimitMemory
	}
	mendLink()
	if status.Signaled() {
		outgoing.discard()
	} else {
		outgoing.drain()
	}
	e.output.finish(exit)

	for ; left > 0; left = e.group.tasks() {
		if time.Sleep(3 * time.Second); e.outOfProcesses() {
			e.kill()
		}
	}
}

func (e *execution) signal(sig int) error {
	err := e.group.signal(sig)
	if unix.Signal(sig) == unix.SIGKILL {
		outgoing.discard()
	}
	return err
}

// endOthers kills what any command has left running, if this is the main command.
func (e *execution) endOthers() {
	if !e.main {
		return
	}
	entries, _ := os.ReadDir(string(commands)) // root may have taken the groups away
	for _, entry := range entries {
		if group := commands + "/" + cgroup(entry.Name()); entry.IsDir() && group.tasks() > 0 {
			_ = group.kill() // likewise
		}
	}
}

// kill reports nothing: if it fails, the host's timeout ends the command.
func (e *execution) kill() { _ = e.signal(int(unix.SIGKILL)) }

func (e *execution) outOfProcesses() bool { return e.group.count("pids.events", "max") > 0 }

// overLimit spares a command that found the disk full: it may be there to clean up.
func (e *execution) overLimit(wasFull bool) string {
	switch {
	case e.output.endless():
		return wire.LimitOutput
	case e.outOfProcesses():
		return wire.LimitProcesses
	case !wasFull && diskIsFull():
		return wire.LimitDisk
	}
	return ""
}

func diskIsFull() bool {
	var disk unix.Statfs_t
	return unix.Statfs("/", &disk) == nil && (int64(disk.Bavail)*disk.Bsize < fullDisk || disk.Ffree == 0)
}
