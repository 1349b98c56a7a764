//go:build linux

package guest

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"engage/vm/internal/wire"
)

func writeText(name, text string) error { return writeFile(name, 0o644, strings.NewReader(text)) }

// writeFile replaces a file by a rename, so that no command reads half of it.
func writeFile(name string, mode fs.FileMode, contents io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(name), ".engage-")
	if err != nil {
		return err
	}
	_, err = io.Copy(f, contents)
	if err = errors.Join(err, f.Chmod(mode), f.Close()); err == nil {
		err = os.Rename(f.Name(), name)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}

func untar(dir string, r io.Reader) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for archive := tar.NewReader(r); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading the archive, which must be plain tar: %w", err)
		}
		if err := extract(root, h, archive); err != nil {
			return err
		}
	}
}

func extract(root *os.Root, h *tar.Header, contents io.Reader) error {
	name, mode := path.Clean(h.Name), fs.FileMode(h.Mode).Perm()
	switch h.Typeflag {
	case tar.TypeXGlobalHeader: // as in the output of git archive
		return nil
	case tar.TypeDir:
		return root.MkdirAll(name, mode)
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeSymlink, tar.TypeLink:
	default:
		return fmt.Errorf("%s is not a file, a folder or a link", h.Name)
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch h.Typeflag {
	case tar.TypeSymlink:
		return root.Symlink(h.Linkname, name)
	case tar.TypeLink:
		return root.Link(h.Linkname, name)
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, contents)
	return errors.Join(err, f.Close(), root.Chtimes(name, h.ModTime, h.ModTime))
}

// sendTar sends a file, or what a folder holds.
func sendTar(c *call) error {
	top, err := filepath.EvalSymlinks(c.Path)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(wire.Writer{W: c.conn, Kind: wire.Data}, wire.MaxFrame)
	archive := tar.NewWriter(buffer)
	// The kernel stamps files by a clock that may be a tick behind.
	since := c.Time - int64(10*time.Millisecond)
	err = filepath.Walk(top, func(file string, info fs.FileInfo, err error) error {
		name, _ := filepath.Rel(top, file)
		switch {
		case err != nil:
		case info.IsDir() && file == top, !info.IsDir() && info.Sys().(*syscall.Stat_t).Ctim.Nano() < since:
		case file == top:
			err = addFile(archive, file, filepath.Base(c.Path), info)
		default:
			err = addFile(archive, file, name, info)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // a process in the background has removed it
		}
		return err
	})
	if err == nil {
		err = archive.Close()
	}
	return errors.Join(err, buffer.Flush())
}

func addFile(archive *tar.Writer, file, name string, info fs.FileInfo) error {
	h := &tar.Header{Typeflag: tar.TypeFifo, Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	if info.IsDir() {
		h.Typeflag = tar.TypeDir
	}
	if !info.Mode().IsRegular() {
		return archive.WriteHeader(h) // of a link or a device, the host only reports the name
	}
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	h.Typeflag, h.Size = tar.TypeReg, info.Size()
	if err := archive.WriteHeader(h); err != nil {
		return err
	}
	if _, err = io.CopyN(archive, f, h.Size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s shrank while it was read", file)
	}
	return err
}
