//go:build linux

package firecracker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"engage/internal/sleep"
	"engage/vm/internal/backend"
)

// Each jail has a base folder of its own, so all can have one ID.
const jailID = "vm"

// The names in a jail. A saved VM records those of its disks.
const (
	socketFile    = "api"
	kernelFile    = "kernel"
	initramfsFile = "initramfs"
	rootDiskFile  = "root-disk"
	diskFile      = "disk"
	stateFile     = "state"
	memoryFile    = "memory"
	outboxDir     = "outbox"
)

type jail struct {
	vm   *backend.VM
	root string
}

// shared gives the host's path for each file that this VM reads with others.
func (j jail) shared() map[string]string {
	if j.vm.Cold {
		return map[string]string{rootDiskFile: j.vm.RootDisk, kernelFile: j.vm.Kernel, initramfsFile: j.vm.Initramfs}
	}
	return map[string]string{
		rootDiskFile: j.vm.RootDisk,
		stateFile:    filepath.Join(j.vm.From, backend.StateFile),
		memoryFile:   filepath.Join(j.vm.From, backend.MemoryFile),
	}
}

// furnish makes the VM's scratch disk, and a place for each mount.
func (j jail) furnish() error {
	var mount unix.Statfs_t
	if err := errors.Join(os.MkdirAll(j.root, 0o700), unix.Statfs(j.root, &mount)); err != nil {
		return err
	}
	if mount.Flags&(unix.ST_NODEV|unix.ST_NOEXEC) != 0 {
		return fmt.Errorf("%s is mounted nodev or noexec, and a jail holds /dev/kvm and a program; point ENGAGE_HOME elsewhere", j.vm.Dir)
	}
	disk := filepath.Join(j.vm.Dir, diskFile)
	if err := copyDisk(disk, filepath.Join(j.vm.From, backend.DiskFile), j.vm.DiskMiB); err != nil {
		return err
	}
	errs := []error{
		os.Chown(disk, j.vm.UID, j.vm.UID),
		os.Link(disk, filepath.Join(j.root, diskFile)),
		os.Mkdir(filepath.Join(j.root, outboxDir), 0o700),
	}
	for name := range j.shared() {
		errs = append(errs, os.WriteFile(filepath.Join(j.root, name), nil, 0o600))
	}
	return errors.Join(errs...)
}

// await waits until Firecracker listens, and returns its process ID.
func (j jail) await(ctx context.Context) (pid int, err error) {
	inside := filepath.Join(j.root, socketFile)
	for {
		pid, err := listener(ctx, inside)
		if err == nil {
			return pid, os.Link(inside, filepath.Join(j.vm.Dir, socketFile))
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ECONNREFUSED) {
			return 0, err
		}
		if sleep.For(ctx, 2*time.Millisecond) != nil {
			return 0, context.Cause(ctx)
		}
	}
}

// listener asks the kernel who is behind a socket. The jailer's own PID file
// counts in the keeper's namespace.
func listener(ctx context.Context, socket string) (pid int, err error) {
	conn, err := dial(ctx, socket)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	closed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err := errors.Join(closed, err); err != nil {
		return 0, err
	}
	return int(peer.Pid), nil
}

// checkJail makes sure that a root found by a process ID is this VM's. Had the
// VMM died and its number been reused, it could be the host's.
func checkJail(root string, vm *backend.VM) error {
	var info unix.Stat_t
	if err := unix.Stat(root, &info); err != nil || int(info.Uid) != vm.UID {
		return errors.Join(errors.New("the VMM is not in its jail"), err)
	}
	return nil
}

// checkSeccomp refuses a build without filters, which runs and says nothing.
// Filters that this process has, from a service manager say, do not count.
func checkSeccomp(pid int) error {
	inherited := seccompFilters("/proc/self/status")
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	for _, status := range threads {
		if seccompFilters(status) > inherited {
			return nil
		}
	}
	return errors.New("it has no seccomp filter, like every debug or glibc build; install an official release")
}

var filterCount = regexp.MustCompile(`(?m)^Seccomp_filters:\s*(\d+)$`)

func seccompFilters(status string) (n int) {
	data, _ := os.ReadFile(status)
	if match := filterCount.FindSubmatch(data); match != nil {
		n, _ = strconv.Atoi(string(match[1]))
	}
	return n
}
