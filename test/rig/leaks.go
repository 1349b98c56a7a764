package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"engage/test/lab"
)

// Leftovers lists what exists on the machine because of the stack, data apart.
// A namespace lives by a process or a mount, so those two cover namespaces and
// the rules in them.
func (s *Stack) Leftovers(t lab.T) (left []string) {
	t.Helper()
	for _, pid := range s.Processes() {
		left = append(left, fmt.Sprintf("process %d: %.200s", pid, commandLine(pid)))
	}
	for _, path := range s.Mounts() {
		left = append(left, "mount "+path)
	}
	for _, pattern := range vmFiles {
		files, _ := filepath.Glob(filepath.Join(s.Home, pattern)) // the patterns are well formed
		for _, path := range files {
			left = append(left, "file "+path)
		}
	}
	if s.machine != nil {
		left = append(left, changes(s.network, networkState(t, s.machine))...)
	}
	return left
}

// vmFiles matches, below Home, the records of VMs and of their networks.
var vmFiles = []string{"worker/vms/*", "worker/vm/machines/*", "worker/net/networks/*", "worker/net/hubs/*"}

// Processes returns the IDs of the stack's processes. Daemons have no common
// parent, so they are known by a path of the stack that they run, name, work in
// or hold open. Each such path lies in a folder made for this stack alone.
func (s *Stack) Processes() (pids []int) {
	entries, _ := os.ReadDir("/proc") // without it, nothing else here works either
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && pid != os.Getpid() && pid != s.watchdog.Process.Pid && s.owns(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// ServerPID returns the ID of the server's process.
func (s *Stack) ServerPID(t lab.T) int {
	t.Helper()
	for _, pid := range s.Processes() {
		if strings.HasPrefix(commandLine(pid), s.program+" server ") {
			return pid
		}
	}
	t.Fatalf("rig: the server is not running")
	return 0
}

func (s *Stack) owns(pid int) bool {
	proc := "/proc/" + strconv.Itoa(pid)
	links, _ := filepath.Glob(proc + "/fd/*") // empty if it has ended
	return strings.Contains(commandLine(pid), s.Home) ||
		slices.ContainsFunc(append(links, proc+"/exe", proc+"/cwd"), func(link string) bool {
			target, _ := os.Readlink(link)
			return strings.HasPrefix(target, s.dir+"/")
		})
}

func commandLine(pid int) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // empty if it has ended
	return strings.ReplaceAll(string(text), "\x00", " ")
}

// Mounts returns the mount points below Home. Among them are the namespaces of
// the stack's VMs.
func (s *Stack) Mounts() (paths []string) {
	table, _ := os.ReadFile("/proc/self/mounts")
	for line := range strings.Lines(string(table)) {
		if path := strings.Fields(line)[1]; strings.HasPrefix(path, s.dir+"/") {
			paths = append(paths, path)
		}
	}
	return paths
}

// kill keeps a stack that failed to go down from burdening later tests.
func (s *Stack) kill() {
	for _, pid := range s.Processes() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	for _, path := range slices.Backward(s.Mounts()) {
		_ = syscall.Unmount(path, syscall.MNT_DETACH)
	}
}

// networkState describes a namespace, one fact a line. It leaves out what the
// kernel adds by itself some time after a link comes up.
func networkState(t lab.T, n *lab.Namespace) (lines []string) {
	t.Helper()
	const script = `set -e; PATH=$PATH:/usr/sbin:/sbin
		ls /proc/sys/net/ipv4/conf | sed 's/^/interface /'
		for family in -4 -6; do ip $family rule; ip $family route show table all; done
		nft list ruleset
		cd /proc/sys/net; grep . ipv4/ip_forward ipv[46]/conf/*/forwarding`
	for line := range strings.Lines(n.Run(t, "sh", "-c", script)) {
		if !strings.Contains(line, "proto kernel") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

func changes(before, after []string) (changed []string) {
	for _, line := range after {
		if !slices.Contains(before, line) {
			changed = append(changed, "added: "+line)
		}
	}
	for _, line := range before {
		if !slices.Contains(after, line) {
			changed = append(changed, "removed: "+line)
		}
	}
	return changed
}

// settle fails unless problems soon finds none. The wait is for the kernel,
// which takes a namespace's links away some time after its last user.
func settle(t lab.T, what string, problems func() []string) {
	t.Helper()
	deadline := time.Now().Add(10 * time.Second)
	for found := problems(); len(found) > 0; found = problems() {
		if time.Now().After(deadline) {
			t.Fatalf("%s:\n\t%s", what, strings.Join(found, "\n\t"))
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// Kill ends processes of the stack, and waits until they have gone.
func (s *Stack) Kill(t lab.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if !slices.Contains(s.Processes(), pid) {
			t.Fatalf("%d is no process of this stack", pid)
		}
		check(t, "kill a process", syscall.Kill(pid, syscall.SIGKILL))
		Eventually(t, "a process to end", func() bool { return !slices.Contains(s.Processes(), pid) })
	}
}
