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
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"engage/vm/internal/wire"
)

// written numbers the files that are being written.
var written atomic.Int64

func writeText(name, text string) error { return writeFile(name, 0o644, strings.NewReader(text)) }

func writeFile(name string, mode fs.FileMode, contents io.Reader) error {
	root, err := makeRoot(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer root.Close()
	return replace(root, filepath.Base(name), mode, contents)
}

func makeRoot(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}

// replace writes a file by a rename, so that no command reads half of it.
func replace(root *os.Root, name string, mode fs.FileMode, contents io.Reader) error {
	next := path.Join(path.Dir(name), fmt.Sprint(".engage-", written.Add(1)))
	f, err := root.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, contents)
	if err = errors.Join(err, f.Chmod(mode), f.Close()); err == nil {
		err = root.Rename(next, name)
	}
	if err != nil {
		return errors.Join(err, root.Remove(next))
	}
	return nil
}

// withFile opens the request's file as its user's own program would, and uses it.
func withFile(c *call, flags int, use func(*os.File) error) error {
	who, err := findAccount(c.User)
	if err != nil {
		return err
	}
	return who.do(func() error {
		name := c.path()
		// Opening a pipe would wait for its other end, and a device may have no end.
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			return fmt.Errorf("%s is a directory, and %w", name, wire.ErrNotFile)
		} else if err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is %w", name, wire.ErrNotFile)
		}
		if flags&os.O_CREATE != 0 {
			if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
				return err
			}
		}
		f, err := os.OpenFile(name, flags, 0o644)
		if err != nil {
			return err
		}
		return errors.Join(use(f), f.Close())
	})
}

func untar(c *call, r io.Reader) error {
	root, err := makeRoot(c.path())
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
		if err := makeExact(root, h); err != nil {
			return err
		}
		if c.Label != "" {
			c.wrote = append(c.wrote, filepath.Join(c.path(), h.Name))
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
	if h.Typeflag == tar.TypeReg || h.Typeflag == tar.TypeGNUSparse {
		if err := replace(root, name, mode, contents); err != nil {
			return err
		}
		return root.Chtimes(name, h.ModTime, h.ModTime)
	}
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if h.Typeflag == tar.TypeSymlink {
		return root.Symlink(h.Linkname, name)
	}
	return root.Link(h.Linkname, name)
}

// makeExact gives an entry its owner and all of its mode, if it asks for that.
func makeExact(root *os.Root, h *tar.Header) error {
	if h.PAXRecords[wire.ExactRecord] == "" || h.Typeflag == tar.TypeLink {
		return nil
	}
	// In this order, since a new owner clears the set-ID bits.
	name := path.Clean(h.Name)
	if err := root.Lchown(name, h.Uid, h.Gid); err != nil || h.Typeflag == tar.TypeSymlink {
		return err
	}
	return root.Chmod(name, h.FileInfo().Mode())
}

func stat(c *call) error {
	info, err := os.Stat(c.path())
	if errors.Is(err, syscall.ENOTDIR) {
		return fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	} else if err != nil {
		return err
	}
	c.reply.File = &wire.File{Size: info.Size(), Mode: uint32(info.Mode()), Modified: info.ModTime().Unix()}
	return nil
}

// An entry is something to send, and its name in the archive.
type entry struct {
	path, name string
	info       fs.FileInfo
}

// sendTar sends a file, or what a folder holds, but for files that last changed
// before since.
func sendTar(c *call, since int64) error {
	entries, err := walk(c, since)
	if err != nil {
		return err
	}
	var bytes int64
	kinds := map[string]int{}
	for _, e := range entries {
		bytes += e.info.Size()
		kinds[path.Ext(e.name)]++
	}
	if c.Bytes > 0 && (len(entries) > c.Files || bytes > c.Bytes) {
		// One report must not wait behind thousands of pages. Folders come before what they hold.
		rank := func(e entry) int {
			if e.info.IsDir() {
				return 0
			}
			return kinds[path.Ext(e.name)]
		}
		slices.SortStableFunc(entries, func(a, b entry) int { return rank(a) - rank(b) })
	}
	buffer := bufio.NewWriterSize(wire.Writer{W: c.conn, Kind: wire.Data}, wire.MaxFrame)
	archive := tar.NewWriter(buffer)
	for _, e := range entries {
		if err := e.add(archive, c.Bytes); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return errors.Join(err, buffer.Flush())
		}
	}
	return errors.Join(archive.Close(), buffer.Flush())
}

func walk(c *call, since int64) (entries []entry, err error) {
	top, err := filepath.EvalSymlinks(c.path())
	if err != nil {
		return nil, err
	}
	err = filepath.Walk(top, func(file string, info fs.FileInfo, err error) error {
		name, _ := filepath.Rel(top, file)
		switch {
		case errors.Is(err, fs.ErrNotExist): // a process in the background has removed it
		case err != nil:
			return err
		case len(entries) > wire.MaxEntries:
			return filepath.SkipAll
		case info.IsDir() && file == top, !info.IsDir() && info.Sys().(*syscall.Stat_t).Ctim.Nano() < since:
		case file == top:
			entries = append(entries, entry{file, filepath.Base(c.Path), info})
		default:
			entries = append(entries, entry{file, name, info})
		}
		return nil
	})
	return entries, err
}

// add writes the entry. Of a link, a device or a file above the limit the host gets only the name.
func (e entry) add(archive *tar.Writer, limit int64) error {
	// PAX keeps the parts of a second, by which the host knows a file that was written again.
	h := &tar.Header{Format: tar.FormatPAX, Typeflag: tar.TypeFifo, Name: e.name, Mode: int64(e.info.Mode().Perm()), ModTime: e.info.ModTime()}
	if e.info.IsDir() {
		h.Typeflag = tar.TypeDir
	}
	if !e.info.Mode().IsRegular() {
		return archive.WriteHeader(h)
	}
	f, err := os.OpenFile(e.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat() // it may have changed since the walk
	if err != nil {
		return err
	}
	if limit > 0 && info.Size() > limit {
		h.PAXRecords = map[string]string{wire.SizeRecord: fmt.Sprint(info.Size())}
		return archive.WriteHeader(h)
	}
	h.Typeflag, h.Size, h.ModTime = tar.TypeReg, info.Size(), info.ModTime()
	if err := archive.WriteHeader(h); err != nil {
		return err
	}
	if _, err = io.CopyN(archive, f, h.Size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s shrank while it was read", e.path)
	}
	return err
}
