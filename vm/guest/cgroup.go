//go:build linux

package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// commands holds a group for each command, so that all of a command's processes
	// can be found however they fork. The agent is outside it.
	commands cgroup = cgroupRoot + "/commands"

	freezeTime = 30 * time.Second
)

// A cgroup is the path of a control group, version 2.
type cgroup string

// limitCommands keeps enough memory and processes back for the agent to answer.
func limitCommands(memory int64) error {
	return errors.Join(
		cgroup(cgroupRoot).set("cgroup.subtree_control", "+memory +pids +cpu"),
		os.Mkdir(string(commands), 0o755),
		commands.set("cgroup.subtree_control", "+memory +pids"),
		commands.set("memory.max", memory-memory/8-32<<20),
		commands.set("cpu.weight", 20),
	)
}

func (g cgroup) set(file string, value any) error { return set(string(g)+"/"+file, value) }

// count returns a counter from one of the group's files of events, or zero.
func (g cgroup) count(file, key string) int {
	data, _ := os.ReadFile(string(g) + "/" + file)
	for line := range strings.Lines(string(data)) {
		if value, found := strings.CutPrefix(line, key+" "); found {
			n, _ := strconv.Atoi(strings.TrimSpace(value))
			return n
		}
	}
	return 0
}

func (g cgroup) tasks() int {
	data, _ := os.ReadFile(string(g) + "/pids.current") // a group that is gone has none
	n, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	return n
}

// signal sends sig to each process in the group. A group that is gone has none.
func (g cgroup) signal(sig int) error {
	var pids []byte
	var err error
	if unix.Signal(sig) == unix.SIGKILL {
		err = g.kill()
	} else {
		pids, err = os.ReadFile(string(g) + "/cgroup.procs")
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) {
		return nil
	}
	for field := range strings.FieldsSeq(string(pids)) {
		if pid, _ := strconv.Atoi(field); pid > 1 && errors.Is(unix.Kill(pid, unix.Signal(sig)), unix.EINVAL) {
			return fmt.Errorf("there is no signal %d", sig)
		}
	}
	return err
}

// freeze stops every command's processes, until the next wake.
func (a *agent) freeze(c *call) error {
	if err := commands.set("cgroup.freeze", 1); err != nil {
		return err
	}
	for start := time.Now(); commands.count("cgroup.events", "frozen") == 0; time.Sleep(time.Millisecond) {
		if time.Since(start) > freezeTime {
			return errors.New("a process is stuck in the kernel, and cannot be frozen")
		}
	}
	c.reply.Running = a.execs.running()
	return nil
}
