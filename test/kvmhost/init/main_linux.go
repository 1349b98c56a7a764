// Init is the first process of the emulated KVM host. It lays the work disk
// over the read-only root disk, and hands over to boot.sh.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

func main() { log.Fatal(boot()) }

func boot() error {
	if err := errors.Join(mount("devtmpfs", "/dev", "devtmpfs", 0, ""), mount("sysfs", "/sys", "sysfs", 0, ""), loadModules()); err != nil {
		return err
	}
	if err := errors.Join(
		mount(disk("root"), "/lower", "ext4", unix.MS_RDONLY, ""),
		mount(disk("work"), "/disk", "ext4", unix.MS_NOATIME, "noinit_itable"),
		mount("overlay", "/new", "overlay", 0, "lowerdir=/lower,upperdir=/disk/upper,workdir=/disk/overlay"),
		// Snapshots and jails live on plain ext4, as on a real host.
		mount("/disk/tmp", "/new/tmp", "", unix.MS_BIND, ""),
		mount("/disk/cache", "/new/var/cache/engage", "", unix.MS_BIND, ""),
		mount("/dev", "/new/dev", "", unix.MS_MOVE, ""),
		mount("/sys", "/new/sys", "", unix.MS_MOVE, ""),
	); err != nil {
		return err
	}
	// A chroot alone would not do: the jailer calls pivot_root.
	if err := errors.Join(os.Chdir("/new"), unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot(".")); err != nil {
		return err
	}
	return unix.Exec("/bin/bash", []string{"bash", "/kvmhost/boot.sh"}, os.Environ())
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := errors.Join(os.MkdirAll(target, 0o755), unix.Mount(source, target, kind, flags, options)); err != nil {
		return fmt.Errorf("mounting %s: %w", target, err)
	}
	return nil
}

func loadModules() error {
	paths, _ := filepath.Glob("/modules/*.ko")
	for _, path := range paths {
		module, err := os.ReadFile(path)
		if err := errors.Join(err, unix.InitModule(module, "")); err != nil {
			return fmt.Errorf("loading %s: %w", path, err)
		}
	}
	return nil
}

// disk waits for the disk with this serial number.
func disk(serial string) string {
	for range 600 {
		paths, _ := filepath.Glob("/sys/block/vd*/serial")
		for _, path := range paths {
			if got, _ := os.ReadFile(path); string(got) == serial {
				return "/dev/" + filepath.Base(filepath.Dir(path))
			}
		}
		time.Sleep(100 * time.Millisecond)
	}
	log.Fatalf("no disk has the serial number %q", serial)
	return ""
}
