//go:build linux

package vm

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"engage/vm/internal/keeper"
)

func freeSpace(dir string) (int64, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return 0, &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(fs.Bavail) * fs.Bsize, nil
}

// needSpace refuses work that would fill the disk under dir.
func needSpace(dir string, need int64) error {
	free, err := freeSpace(dir)
	if err == nil && free < need {
		return fmt.Errorf("%s has %d MiB free and needs %d MiB; free some space: %w", dir, free>>20, need>>20, unix.ENOSPC)
	}
	return err
}

// scratch returns the size of the running VMs' scratch disks, and how much of that they have written.
func (h *Host) scratch() (size, written int64) {
	for _, m := range h.Machines() {
		if m.life.Err() != nil {
			continue
		}
		dir, disk, used := filepath.Join(m.dir, keeper.VMMDir), int64(m.state().Size.DiskMiB)<<20, int64(0)
		entries, _ := os.ReadDir(dir) // it goes when the VM ends
		for _, entry := range entries {
			var file unix.Stat_t
			if entry.Type().IsRegular() && unix.Lstat(filepath.Join(dir, entry.Name()), &file) == nil {
				used += file.Blocks * 512
			}
		}
		size, written = size+disk, written+min(used, disk)
	}
	return size, written
}

// ScratchRoom returns how large the scratch disks may be between them, those of
// the running VMs included, so that every guest can fill its own.
func (h *Host) ScratchRoom() (int64, error) {
	_, written := h.scratch()
	free, err := freeSpace(h.config.Dir)
	return free + written, err
}
