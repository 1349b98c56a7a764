//go:build linux

package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"engage/vm/internal/wire"
)

const (
	bootModules = "/modules"
	home        = "/engage"
	maxOpen     = 65536
)

type mount struct {
	source, target, kind string
	flags                uintptr
	options              string
}

func mountAll(mounts ...mount) error {
	for _, m := range mounts {
		if err := os.MkdirAll(m.target, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(m.source, m.target, m.kind, m.flags, m.options); err != nil {
			return fmt.Errorf("mounting %s: %w", m.target, err)
		}
	}
	return nil
}

// boot turns the initramfs into a working system, and returns its memory in bytes.
func boot() (memory int64, err error) {
	unix.Umask(0o022)
	var system unix.Sysinfo_t
	for _, step := range []func() error{
		loadModules, switchRoot, mountSystem, writeSettings, configureLink,
		func() error { return unix.Sysinfo(&system) },
		func() error { memory = int64(system.Totalram) * int64(system.Unit); return limitCommands(memory) },
	} {
		if err := step(); err != nil {
			return 0, err
		}
	}
	return memory, nil
}

func loadModules() error {
	entries, err := os.ReadDir(bootModules)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		module, err := os.ReadFile(filepath.Join(bootModules, entry.Name()))
		if err != nil {
			return err
		}
		if err := unix.InitModule(module, ""); err != nil {
			return fmt.Errorf("loading %s: %w", entry.Name(), err)
		}
	}
	return os.RemoveAll(bootModules) // they take memory
}

// switchRoot moves into the root disk, overlaid with the scratch disk.
func switchRoot() error {
	err := mountAll(
		mount{"dev", "/dev", "devtmpfs", 0, ""},
		mount{"/dev/vda", "/lower", "ext4", unix.MS_RDONLY, ""},
		// The inode tables are zero already: writing them would fill every VM's layer.
		mount{"/dev/vdb", "/scratch", "ext4", unix.MS_NOATIME, "noinit_itable"})
	if err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir("/scratch/upper", 0o755), os.Mkdir("/scratch/work", 0o755)); err != nil {
		return err
	}
	if err := mountAll(mount{"overlay", "/new", "overlay", 0, "lowerdir=/lower,upperdir=/scratch/upper,workdir=/scratch/work,redirect_dir=on"}); err != nil {
		return err
	}
	if err := os.Chdir("/new"); err != nil {
		return err
	}
	if err := unix.Mount(".", "/", "", unix.MS_MOVE, ""); err != nil {
		return err
	}
	return unix.Chroot(".")
}

func mountSystem() error {
	err := mountAll(
		mount{"proc", "/proc", "proc", 0, ""},
		mount{"sys", "/sys", "sysfs", 0, ""},
		mount{"cgroup", cgroupRoot, "cgroup2", 0, ""},
		mount{"dev", "/dev", "devtmpfs", 0, ""},
		mount{"devpts", "/dev/pts", "devpts", 0, "gid=5,mode=620,ptmxmode=666"},
		mount{"shm", "/dev/shm", "tmpfs", 0, "mode=1777"},
		mount{"run", "/run", "tmpfs", 0, "mode=755"},
		mount{"secrets", wire.SecretsDir, "tmpfs", 0, "mode=700,size=16m"})
	for name, target := range map[string]string{"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"} {
		err = errors.Join(err, os.Symlink("/proc/self/fd"+target, "/dev/"+name))
	}
	for _, dir := range []string{"/tmp", "/run/lock", wire.OutDir} {
		err = errors.Join(err, os.MkdirAll(dir, 0o755), os.Chmod(dir, os.ModeSticky|0o777))
	}
	return errors.Join(err, os.Chdir("/"))
}

func writeSettings() error {
	return errors.Join(
		unix.Sethostname([]byte("engage")),
		// One name server only: a refused name would otherwise be asked, and recorded, twice.
		writeText("/etc/resolv.conf", "nameserver "+wire.Host4+"\n"),
		writeText("/etc/hostname", "engage\n"),
		// Scanners open many sockets.
		syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: maxOpen, Max: maxOpen}),
	)
}

// set writes one of the kernel's own files.
func set(path string, value any) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(f, value)
	return errors.Join(err, f.Close())
}
