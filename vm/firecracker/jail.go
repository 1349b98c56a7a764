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
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"engage/vm/internal/backend"
)

// Each jail has a base folder of its own, so all can have one ID.
const jailID = "vm"

// The names in a jail. A saved VM records those of its disks.
const (
	socketFile      = "api"
	kernelFile      = "kernel"
	initramfsFile   = "initramfs"
	rootDiskFile    = "root-disk"
	diskFile        = "disk"
	stateFile       = "state"
	memoryFile      = "memory"
	savedStateFile  = "saved-state"
	savedMemoryFile = "saved-memory"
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
	return map[string]string{rootDiskFile: j.vm.RootDisk, memoryFile: filepath.Join(j.vm.From, backend.MemoryFile)}
}

// furnish makes the VM's own files, and a place for each shared one.
func (j jail) furnish() error {
	var mount unix.Statfs_t
	if err := errors.Join(os.MkdirAll(j.root, 0o700), unix.Statfs(j.root, &mount)); err != nil {
		return err
	}
	if mount.Flags&(unix.ST_NODEV|unix.ST_NOEXEC) != 0 {
		return fmt.Errorf("%s is mounted nodev or noexec, and a jail holds /dev/kvm and a program; point ENGAGE_HOME elsewhere", j.vm.Dir)
	}
	outside := func(name string) string { return filepath.Join(j.vm.Dir, name) }
	own := []string{diskFile, savedStateFile, savedMemoryFile}
	errs := []error{
		copyDisk(outside(diskFile), filepath.Join(j.vm.From, backend.DiskFile), j.vm.DiskMiB),
		os.WriteFile(outside(savedStateFile), nil, 0o600),
		os.WriteFile(outside(savedMemoryFile), nil, 0o600),
	}
	if !j.vm.Cold {
		own = append(own, stateFile)
		errs = append(errs, copyState(outside(stateFile), filepath.Join(j.vm.From, backend.StateFile)))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, name := range own {
		errs = append(errs, os.Chown(outside(name), j.vm.UID, j.vm.UID), os.Link(outside(name), filepath.Join(j.root, name)))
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
		select {
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case <-time.After(2 * time.Millisecond):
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

// share mounts the shared files read-only, in the VMM's own mount namespace.
// Unlike hard links, mounts reach across file systems. The host never sees
// them, and they go when the VMM does.
func (j jail) share(pid int) error {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/mnt", pid))
	if err != nil {
		return err
	}
	defer namespace.Close()
	root, err := os.Stat(j.root)
	if err != nil {
		return err
	}
	mounts := map[string]int{}
	for name, path := range j.shared() {
		// Only root can enter a saved VM's folder, so this opens the memory to
		// none but the VMMs that get a mount of it.
		if name == memoryFile {
			if err := os.Chmod(path, 0o604); err != nil {
				return err
			}
		}
		fd, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		defer unix.Close(fd)
		attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOEXEC | unix.MOUNT_ATTR_NOSUID, Propagation: unix.MS_PRIVATE}
		if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH, &attr); err != nil {
			return fmt.Errorf("making %s read-only, which needs Linux 5.12: %w", path, err)
		}
		mounts[name] = fd
	}
	return inMountNamespace(namespace, func() error {
		// Had the VMM died and its number been reused, this could be the host's root.
		if here, err := os.Stat("/"); err != nil || !os.SameFile(here, root) {
			return errors.Join(errors.New("the VMM is not in its jail"), err)
		}
		for name, fd := range mounts {
			if err := unix.MoveMount(fd, "", unix.AT_FDCWD, "/"+name, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	})
}

// inMountNamespace runs f on a thread that ends afterwards.
func inMountNamespace(namespace *os.File, f func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		// The main thread never ends, and /proc/self follows it. Holding it here
		// makes the next attempt take another.
		if unix.Gettid() == os.Getpid() {
			defer runtime.UnlockOSThread()
			result <- inMountNamespace(namespace, f)
			return
		}
		err := unix.Unshare(unix.CLONE_FS)
		if err == nil {
			err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS)
		}
		if err == nil {
			err = f()
		}
		result <- err
	}()
	return <-result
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
