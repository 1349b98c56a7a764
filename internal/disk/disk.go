// Package disk writes files so that a reader finds the whole of one, or none of it,
// and locks them.
package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace makes what write writes the file at path, and waits for the disk. A
// write that breaks off leaves the earlier file as it was.
func Replace(path string, mode fs.FileMode, write func(io.Writer) error) error {
	return place(path, os.Rename, func(f *os.File) error {
		if err := write(f); err != nil {
			return err
		}
		return errors.Join(f.Chmod(mode), f.Sync())
	})
}

// Bytes is a write function for Replace.
func Bytes(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// Swap replaces a private file without waiting for the disk, for what is
// written often. A loss of power can leave it empty.
func Swap(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// ReadOrCreate returns a private file's contents, after it has put fresh in one
// that is missing. Of several that race, all read the first one's.
func ReadOrCreate(path string, fresh []byte) ([]byte, error) {
	if data, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	err := place(path, os.Link, func(f *os.File) error { return errors.Join(Bytes(fresh)(f), f.Sync()) })
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}

// place fills a private file beside path, and then gives it that name.
func place(path string, name func(from, to string) error, fill func(*os.File) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".engage-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	defer os.Remove(f.Name())
	if err := errors.Join(fill(f), f.Close()); err != nil {
		return fmt.Errorf("%s was not written: %w", path, err)
	}
	if err := name(f.Name(), path); err != nil {
		return err
	}
	// Until its folder is on the disk, a loss of power takes the name back. Not every system can sync one.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = errors.Join(dir.Sync(), dir.Close())
	}
	return nil
}
