package images

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"engage/internal/disk"
)

// lock takes the lock at path, which the kernel frees if its holder dies. It
// calls waiting once if it has to wait.
func lock(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	f, err := disk.Lock(ctx, path, 0)
	if errors.Is(err, unix.EWOULDBLOCK) {
		waiting()
		f, err = disk.Lock(ctx, path, disk.Forever)
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return func() { _ = f.Close() }, nil
}

// fileSystem describes the file system that holds dir.
func fileSystem(dir string) (free uint64, runnable bool, err error) {
	var fs unix.Statfs_t
	err = unix.Statfs(dir, &fs)
	return fs.Bavail * uint64(fs.Bsize), fs.Flags&unix.ST_NOEXEC == 0, err
}

// contain gives cmd its own mounts, processes and host name. However it ends,
// no daemon that a package started survives it, and the host's /dev and /proc
// are never mounted below the tree that is deleted afterwards.
func contain(cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		Unshareflags: unix.CLONE_NEWNS,
		Pdeathsig:    unix.SIGKILL,
	}
	return cmd
}
