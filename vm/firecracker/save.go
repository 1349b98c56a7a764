//go:build linux

package firecracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"engage/vm/internal/backend"
	"engage/vm/internal/sparse"
)

// maxState is the largest state file that Firecracker loads.
const maxState = 10_000_000

// Save implements backend.Backend.
func (f *Firecracker) Save(ctx context.Context, vm *backend.VM, dir string, hold backend.Hold) error {
	pid, err := listener(ctx, filepath.Join(vm.Dir, socketFile))
	if err != nil {
		return err
	}
	root, err := os.Open(fmt.Sprintf("/proc/%d/root", pid))
	if err != nil {
		return err
	}
	defer root.Close()
	path := fmt.Sprintf("/proc/self/fd/%d", root.Fd())
	if err := checkJail(path, vm); err != nil {
		return err
	}
	return save(ctx, vm, filepath.Join(path, outboxDir), dir, hold)
}

// save has Firecracker write into its outbox, and copies from there. Given the
// files that are kept, it could hold them open and change them under their forks.
func save(ctx context.Context, vm *backend.VM, outbox, dir string, hold backend.Hold) (err error) {
	state, memory := filepath.Join(outbox, stateFile), filepath.Join(outbox, memoryFile)
	defer func() { err = errors.Join(err, os.Truncate(state, 0), os.Truncate(memory, 0)) }()

	c := connect(ctx, vm)
	saveDisk := func() error {
		return copyDisk(filepath.Join(dir, backend.DiskFile), filepath.Join(vm.Dir, diskFile), vm.DiskMiB)
	}
	return backend.Steps(
		func() error { return reserve(memory, vm.MemoryMiB) },
		func() error { return hold(c.pause, c.save, saveDisk, c.resume) },
		func() error { return copyState(filepath.Join(dir, backend.StateFile), state) },
		func() error { return copyMemory(filepath.Join(dir, backend.MemoryFile), memory, vm.MemoryMiB) },
	)
}

// reserve allocates a file's pages here. The VMM would do it with the guest
// standing still, and against its own limit on memory.
func reserve(path string, sizeMiB int) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	// In pieces, because on some kernels a signal undoes the call that it interrupts.
	for done := 0; done < sizeMiB && err == nil; done++ {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = unix.Fallocate(int(f.Fd()), 0, int64(done)<<20, 1<<20)
		}
	}
	if err != nil {
		return fmt.Errorf("a snapshot needs %d MiB of the host's memory while it is taken: %w", sizeMiB, err)
	}
	return nil
}

// copyDisk shares blocks where the file system can. Firecracker reads only raw
// disks, so elsewhere the blocks in use are copied.
func copyDisk(dst, src string, sizeMiB int) error {
	return copyFile(dst, src, func(to, from *os.File) (err error) {
		if unix.IoctlFileClone(int(to.Fd()), int(from.Fd())) != nil {
			err = sparse.Copy(to, src)
		}
		return errors.Join(err, checkSize(to, sizeMiB))
	})
}

// copyMemory leaves out the untouched pages, which Firecracker writes as zeros.
func copyMemory(dst, src string, sizeMiB int) error {
	return copyFile(dst, src, func(to, _ *os.File) error {
		return errors.Join(sparse.Copy(to, src), checkSize(to, sizeMiB))
	})
}

func copyState(dst, src string) error {
	return copyFile(dst, src, func(to, from *os.File) error {
		n, err := io.Copy(to, io.LimitReader(from, maxState+1))
		if err == nil && (n == 0 || n > maxState) {
			err = errors.New("it is empty, or too large to be a VM's state")
		}
		return err
	})
}

func copyFile(dst, src string, fill func(to, from *os.File) error) error {
	from, err := os.Open(src)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(dst, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(to, from), to.Close()); err != nil {
		return fmt.Errorf("copying %s: %w", src, err)
	}
	return nil
}

// checkSize is applied to a copy, since a VMM can still change the original.
func checkSize(f *os.File, sizeMiB int) error {
	info, err := f.Stat()
	if err == nil && info.Size() != int64(sizeMiB)<<20 {
		err = fmt.Errorf("it holds %d bytes, not %d MiB", info.Size(), sizeMiB)
	}
	return err
}
