//go:build linux

package keeper

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"engage/vm/internal/backend"
)

// confine gives this thread, and so its child, a root that holds only the visible
// paths and can be written nowhere. A guest that takes over its VMM then finds none
// of the host's sockets, and no /tmp to fill. The mounts are in a namespace of the
// thread's own, on top of any folder, and go with the VMM.
func confine(root string, visible []string) error {
	const inert = unix.MS_NOSUID | unix.MS_NODEV
	proc := filepath.Join(root, "proc")
	return backend.Steps(
		func() error { return unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_FS) },
		func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") },
		func() error { return unix.Mount("root", root, "tmpfs", unix.MS_NOSUID, "mode=755,size=64k") },
		func() (err error) {
			unix.Umask(0)
			for _, path := range visible {
				err = errors.Join(err, expose(path, filepath.Join(root, path)))
			}
			return errors.Join(err, os.Mkdir(proc, 0o755))
		},
		func() error { return unix.Mount("proc", proc, "proc", inert|unix.MS_RDONLY, "hidepid=2") },
		func() error { return unix.Mount("", root, "", unix.MS_REMOUNT|unix.MS_RDONLY|unix.MS_NOSUID, "") },
		func() error { return unix.Chdir(root) },
		func() error {
			if err := unix.PivotRoot(".", "."); errors.Is(err, unix.EINVAL) {
				return unix.Chroot(".") // the host's root is an initramfs, or a chroot
			} else if err != nil {
				return err
			}
			return unix.Unmount(".", unix.MNT_DETACH)
		},
	)
}

// expose makes a path of the host appear at target, if the host has it.
func expose(path, target string) error {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err = errors.Join(err, os.MkdirAll(filepath.Dir(target), 0o755)); err != nil {
		return err
	}
	var err error
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFCHR:
		// A node of its own, so that the VMM needs none of the host's groups.
		return unix.Mknod(target, unix.S_IFCHR|0o666, int(st.Rdev))
	case unix.S_IFDIR:
		err = os.Mkdir(target, 0o755)
	default:
		err = unix.Mknod(target, unix.S_IFREG|0o644, 0)
	}
	if err := errors.Join(err, unix.Mount(path, target, "", unix.MS_BIND|unix.MS_REC, "")); err != nil {
		return err
	}
	return unix.Mount("", target, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV, "")
}
