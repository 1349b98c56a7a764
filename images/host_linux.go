package images

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"engage/internal/sleep"
)

// lock takes the lock at path, which the kernel frees if its holder dies. It
// calls waiting once if it has to wait.
func lock(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = f.Close() }
	for first := true; ; first = false {
		err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return unlock, nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			unlock()
			return nil, fmt.Errorf("locking %s: %w", path, err)
		}
		if first {
			waiting()
		}
		if sleep.For(ctx, 100*time.Millisecond) != nil {
			unlock()
			return nil, ctx.Err()
		}
	}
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
