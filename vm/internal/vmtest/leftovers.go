//go:build linux

package vmtest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func read(format string, args ...any) string {
	data, _ := os.ReadFile(fmt.Sprintf(format, args...)) // a process may end at any time
	return string(data)
}

// status returns a field of /proc/PID/status.
func status(pid int, field string) string {
	_, after, _ := strings.Cut(read("/proc/%d/status", pid), "\n"+field+":")
	line, _, _ := strings.Cut(after, "\n")
	return strings.Join(strings.Fields(line), " ")
}

func processes(match func(pid int) bool) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && match(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// keepers finds this test's own keepers: their last argument is in its state folder.
func (r *rig) keepers(id string) []int {
	prefix := r.config.Guest + "\x00keep\x00" + filepath.Join(r.config.Dir, "machines") + "/"
	if id != "" {
		prefix += id + "\x00"
	}
	return processes(func(pid int) bool { return strings.HasPrefix(read("/proc/%d/cmdline", pid), prefix) })
}

// pids returns the guest's keeper and its VMM.
func (g guest) pids() (keeper, vmm int) {
	g.r.Helper()
	keepers := g.r.keepers(g.ID())
	children := processes(func(pid int) bool { return len(keepers) == 1 && status(pid, "PPid") == strconv.Itoa(keepers[0]) })
	if len(children) != 1 {
		g.r.Fatalf("the VM has the keepers %v, with the children %v", keepers, children)
	}
	return keepers[0], children[0]
}

// cgroups returns the folders of the cgroups of this test's VMs, and of their parents.
func (r *rig) cgroups() []string {
	sum := sha256.Sum256([]byte(filepath.Join(r.config.Dir, "machines")))
	ours := regexp.MustCompile(fmt.Sprintf(`/engage-%x(/[^/]+\.vm)?$`, sum[:6]))
	return slices.DeleteFunc(files("/sys/fs/cgroup"), func(path string) bool { return !ours.MatchString(path) })
}

// nothingLeft looks for traces of VMs without asking the product. A VMM cannot
// outlive its keeper, and a cgroup cannot be removed while one is in it.
func (r *rig) nothingLeft() {
	r.Helper()
	for what, left := range map[string]any{
		"keepers":            r.keepers(""),
		"cgroups":            r.cgroups(),
		"files of VMs":       files(filepath.Join(r.config.Dir, "machines")),
		"files of snapshots": files(filepath.Join(r.config.Dir, "snapshots")),
		"files in memory":    files(r.config.Volatile),
	} {
		r.equal(what+" left", left, "[]")
	}
	if strings.Contains(read("/proc/self/mountinfo"), r.config.Dir) {
		r.Error("a mount is left")
	}
}
