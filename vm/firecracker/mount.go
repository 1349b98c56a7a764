//go:build linux

package firecracker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"engage/vm/internal/backend"
)

const inert = unix.MOUNT_ATTR_NOEXEC | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV

// mount puts the shared files and the outbox in the VMM's own mount namespace.
// Unlike hard links, mounts reach across file systems. The host never sees them,
// and they go when the VMM does.
func (j jail) mount(pid int) error {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/mnt", pid))
	if err != nil {
		return err
	}
	defer namespace.Close()
	outbox, err := j.outbox()
	if err != nil {
		return fmt.Errorf("making a tmpfs: %w", err)
	}
	defer unix.Close(outbox)
	mounts := map[string]int{outboxDir: outbox}
	for name, path := range j.shared() {
		if mounts[name], err = readOnly(path); err != nil {
			return err
		}
		defer unix.Close(mounts[name])
	}
	return inMountNamespace(namespace, func() error {
		if err := checkJail("/", j.vm); err != nil {
			return err
		}
		for name, fd := range mounts {
			if err := unix.MoveMount(fd, "", unix.AT_FDCWD, "/"+name, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	})
}

// lend makes the files of a saved VM readable while load opens them. Only root
// can enter their folder, so that serves none but the VMMs with a mount of them.
// Loads overlap, in several workers too: each holds a shared lock, and the last
// takes the right back.
func lend(dir string, load func() error) error {
	chmod := func(mode os.FileMode) error {
		return errors.Join(os.Chmod(filepath.Join(dir, backend.StateFile), mode), os.Chmod(filepath.Join(dir, backend.MemoryFile), mode))
	}
	lock, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_SH); err != nil {
		return err
	}
	if err = chmod(0o604); err == nil {
		err = load()
	}
	if unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
		err = errors.Join(err, chmod(0o600))
	}
	return err
}

// readOnly returns a mount of one file, not yet attached anywhere.
func readOnly(path string) (int, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | inert, Propagation: unix.MS_PRIVATE}
	if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH, &attr); err != nil {
		unix.Close(fd)
		return 0, fmt.Errorf("making %s read-only, which needs Linux 5.12: %w", path, err)
	}
	return fd, nil
}

// outbox returns a tmpfs with the two files that Firecracker writes a snapshot
// to. One that is to be encrypted thus never reaches a disk in the clear, and a
// paused guest waits for no disk. The names belong to root.
func (j jail) outbox() (int, error) {
	tmpfs, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(tmpfs)
	_ = unix.FsconfigSetFlag(tmpfs, "noswap") // unknown before Linux 6.4
	if err := errors.Join(
		unix.FsconfigSetString(tmpfs, "mode", "0711"),
		unix.FsconfigSetString(tmpfs, "size", strconv.Itoa(j.vm.MemoryMiB<<20+maxState)),
		unix.FsconfigCreate(tmpfs),
	); err != nil {
		return 0, err
	}
	fd, err := unix.Fsmount(tmpfs, unix.FSMOUNT_CLOEXEC, inert)
	if err != nil {
		return 0, err
	}
	for _, name := range []string{stateFile, memoryFile} {
		if err := errors.Join(unix.Mknodat(fd, name, unix.S_IFREG|0o600, 0), unix.Fchownat(fd, name, j.vm.UID, j.vm.UID, 0)); err != nil {
			unix.Close(fd)
			return 0, err
		}
	}
	return fd, nil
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
