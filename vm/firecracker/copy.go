//go:build linux

package firecracker

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"engage/vm/internal/sparse"
)

// maxState is the largest state file that Firecracker loads.
const maxState = 10_000_000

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
