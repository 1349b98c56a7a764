//go:build linux

package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	cpuPeriod  = 100_000 // microseconds; the kernel's default
)

var controllers = []string{"memory", "cpu", "pids"}

// A cgroup is the one group of version 2, or one controller's of version 1.
type cgroup struct {
	Path       string `json:"path"`
	Controller string `json:"controller,omitempty"` // empty in version 2
}

// planCgroups says where a VM's group belongs in each hierarchy that can be
// written. In version 1 that is below the caller's own, whose limits then bind
// its VMs too. Version 2 allows no limits below a group that holds processes.
//
// A host's VMs share a parent, so that together they have the weight of one
// process: however many are busy, their worker has the time to renew its leases.
func planCgroups(host, vm string) []cgroup {
	name := filepath.Join("engage-"+host, vm+".vm")
	var mount unix.Statfs_t
	if unix.Statfs(cgroupRoot, &mount) == nil && mount.Type == unix.CGROUP2_SUPER_MAGIC {
		if unix.Access(cgroupRoot, unix.W_OK) != nil || enableControllers(cgroupRoot) != nil {
			return nil
		}
		return []cgroup{{Path: filepath.Join(cgroupRoot, name)}}
	}
	own, _ := os.ReadFile("/proc/self/cgroup")
	var groups []cgroup
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		for _, controller := range controllers {
			if len(fields) < 3 || !slices.Contains(strings.Split(fields[1], ","), controller) {
				continue
			}
			if parent := filepath.Join(cgroupRoot, controller, fields[2]); unix.Access(parent, unix.W_OK) == nil {
				groups = append(groups, cgroup{filepath.Join(parent, name), controller})
			}
		}
	}
	return groups
}

func enableControllers(dir string) error {
	return cgroup{Path: dir}.set("cgroup.subtree_control", "+"+strings.Join(controllers, " +"))
}

// HasCgroups reports whether VMMs on this host get limits on memory, CPU and tasks.
func HasCgroups() bool { return complete(planCgroups("", "")) }

func complete(groups []cgroup) bool {
	return len(groups) == len(controllers) || len(groups) == 1 && groups[0].Controller == ""
}

func (g cgroup) set(file string, value any) error {
	f, err := os.OpenFile(filepath.Join(g.Path, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(f, value)
	return errors.Join(err, f.Close())
}

// setIfThere is for the files that a kernel may be built without.
func (g cgroup) setIfThere(file string, value any) error {
	if err := g.set(file, value); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// mkdir makes the group and its parent, which another VM may be removing.
func (g cgroup) mkdir() (err error) {
	for range 100 {
		if err = os.MkdirAll(g.Path, 0o755); err == nil {
			break
		}
	}
	if err == nil && g.Controller == "" {
		err = enableControllers(filepath.Dir(g.Path))
	}
	return err
}

func (g cgroup) create(l Limits) error {
	if err := g.mkdir(); err != nil {
		return err
	}
	// A guest's memory may hold secrets, so it is kept out of swap.
	switch quota := l.CPUs * cpuPeriod; g.Controller {
	case "memory":
		return errors.Join(g.set("memory.limit_in_bytes", l.Memory), g.setIfThere("memory.swappiness", 0))
	case "cpu":
		// Version 1 refuses a quota above the parent's, which then binds instead.
		if err := g.setIfThere("cpu.cfs_quota_us", quota); !errors.Is(err, unix.EINVAL) {
			return err
		}
		return nil
	case "pids":
		return g.set("pids.max", l.Tasks)
	default:
		return errors.Join(g.set("memory.max", l.Memory), g.setIfThere("memory.swap.max", 0),
			g.setIfThere("cpu.max", quota), g.set("pids.max", l.Tasks))
	}
}

func (g cgroup) killedForMemory() bool {
	for _, file := range []string{"memory.events", "memory.oom_control"} {
		data, _ := os.ReadFile(filepath.Join(g.Path, file))
		for line := range strings.Lines(string(data)) {
			if count, found := strings.CutPrefix(strings.TrimSpace(line), "oom_kill "); found {
				n, _ := strconv.Atoi(count)
				return n > 0
			}
		}
	}
	return false
}

// remove waits for the group to empty: a killed keeper drops its lock a moment
// before the kernel has ended its VMM.
func (g cgroup) remove() error {
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		err := os.Remove(g.Path)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			_ = unix.Rmdir(filepath.Dir(g.Path)) // refused unless this VM was the last
			return nil
		}
		if !errors.Is(err, unix.EBUSY) || time.Since(start) > 30*time.Second {
			return err
		}
	}
}
