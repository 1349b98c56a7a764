//go:build linux

package vm

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"time"

	"engage/vm/internal/wire"
)

const (
	maxSecret  = 1 << 20
	maxName    = 1024
	maxSkipped = 100
	// entryOverhead is more than tar spends on an honest entry's headers and padding.
	entryOverhead = 8 << 10
)

var secretPattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)

// WriteFile replaces a file in the guest, whole or not at all, and makes its folders.
// A relative name, here and below, starts at /engage.
func (m *Machine) WriteFile(ctx context.Context, name string, mode fs.FileMode, contents io.Reader) error {
	if contents == nil {
		contents = bytes.NewReader(nil)
	}
	_, err := m.ask(ctx, wire.Request{Op: wire.OpWrite, Path: name, Mode: uint32(mode.Perm())}, contents)
	return err
}

// PutSecret writes a file in SecretsDir. From then on the VM, and its forks, can
// only be saved with a key.
func (m *Machine) PutSecret(ctx context.Context, name string, value []byte) error {
	if !secretPattern.MatchString(name) {
		return fmt.Errorf("%.80q cannot name a secret; use up to 128 letters, digits, dots, - and _", name)
	}
	if len(value) > maxSecret {
		return fmt.Errorf("the secret %s is larger than %d KiB", name, maxSecret>>10)
	}
	if err := m.await(ctx); err != nil {
		return err
	}
	defer m.yield()
	ctx, cancel := m.untilPause(ctx)
	defer cancel()
	if err := m.update(func(r *record) { r.HeldSecret = true }); err != nil {
		return err
	}
	return m.WriteFile(ctx, path.Join(SecretsDir, name), 0o400, bytes.NewReader(value))
}

// CopyIn unpacks a tar archive of files, folders and links into a folder of the
// guest, which it makes if need be. No entry can lead out of that folder, and each
// file is replaced whole or not at all.
func (m *Machine) CopyIn(ctx context.Context, dir string, archive io.Reader) error {
	_, err := m.ask(ctx, wire.Request{Op: wire.OpUntar, Path: dir}, archive)
	return err
}

// Limits choose and bound the files taken from a guest.
type Limits struct {
	Files int   // files and folders; 10,000 by default
	Bytes int64 // in all; 1 GiB by default
	// Since is the ID of a command. Files that last changed before it started are left out.
	Since string
}

// A File is a plain file or a folder from a guest.
type File struct {
	// Name is relative, with slashes. It is printable UTF-8, no part of it is "..",
	// and it holds no backslash. No two files have the same name.
	Name    string
	Mode    fs.FileMode // permissions, and fs.ModeDir
	Size    int64
	ModTime time.Time
}

// Files calls visit for what a folder of the guest holds, named from that folder; or
// for one file, by its base name. It leaves out links, devices and what has an
// unsafe name, and returns the first hundred such names, made printable. At the
// first file that passes the limits it stops with ErrTooLarge.
func (m *Machine) Files(ctx context.Context, name string, limits Limits, visit func(File, io.Reader) error) (skipped []string, err error) {
	c, err := m.open(ctx, wire.Request{Op: wire.OpTar, Path: name, ID: limits.Since})
	if err != nil {
		return nil, err
	}
	defer c.close()
	return readArchive(&download{c, wire.Reader{R: c.in}}, limits, visit)
}

// A download ends well only if the guest's answer says so.
type download struct {
	call   *call
	frames wire.Reader
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.frames.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, d.call.failed(err)
	}
	_, err = parseReply(d.frames.Kind, d.frames.Last)
	return n, cmp.Or(err, io.EOF)
}

func readArchive(r io.Reader, limits Limits, visit func(File, io.Reader) error) (skipped []string, err error) {
	files, size := cmp.Or(limits.Files, 10_000), cmp.Or(limits.Bytes, 1<<30)
	// The raw stream is bounded too: tar reads some headers without yielding an entry.
	raw := &io.LimitedReader{R: r}
	archive := tar.NewReader(raw)
	isDir := map[string]bool{}
	for left, count := size, 1; ; count++ {
		raw.N += entryOverhead
		h, err := archive.Next()
		if errors.Is(err, io.EOF) && raw.N > 0 {
			if _, err := io.Copy(io.Discard, raw); err != nil || raw.N > 0 {
				return skipped, err
			}
		}
		switch {
		case raw.N <= 0:
			return skipped, fmt.Errorf("%w: an archive that is mostly padding", wire.ErrProtocol)
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return skipped, err
		case count > files:
			return skipped, fmt.Errorf("%w of %d files", ErrTooLarge, files)
		case h.Size < 0 || h.Size > left:
			return skipped, fmt.Errorf("%w of %d bytes, at %s", ErrTooLarge, size, printable(h.Name, 200))
		}
		left, raw.N = left-h.Size, h.Size+entryOverhead
		file := File{strings.TrimSuffix(h.Name, "/"), fs.FileMode(h.Mode).Perm(), h.Size, h.ModTime}
		if h.Typeflag == tar.TypeDir {
			file.Mode, file.Size = file.Mode|fs.ModeDir, 0
		}
		if h.Typeflag != tar.TypeDir && h.Typeflag != tar.TypeReg || !claim(isDir, file) {
			if len(skipped) < maxSkipped {
				skipped = append(skipped, printable(h.Name, 200))
			}
		} else if err := visit(file, archive); err != nil {
			return skipped, err
		}
	}
}

// claim reports whether f has a safe name that is new, in a folder that came before.
func claim(isDir map[string]bool, f File) bool {
	_, taken := isDir[f.Name]
	parent := path.Dir(f.Name)
	if taken || f.Name == "." || !fs.ValidPath(f.Name) || strings.Contains(f.Name, `\`) ||
		printable(f.Name, maxName) != f.Name || parent != "." && !isDir[parent] {
		return false
	}
	isDir[f.Name] = f.Mode.IsDir()
	return true
}

// Pack returns a visitor for Files that writes a tar archive, made afresh on the host.
func Pack(archive *tar.Writer) func(File, io.Reader) error {
	return func(f File, contents io.Reader) error {
		h := &tar.Header{Typeflag: tar.TypeReg, Name: f.Name, Mode: int64(f.Mode.Perm()), Size: f.Size, ModTime: f.ModTime}
		if f.Mode.IsDir() {
			h.Typeflag, h.Name = tar.TypeDir, f.Name+"/"
		}
		if err := archive.WriteHeader(h); err != nil {
			return err
		}
		_, err := io.Copy(archive, contents)
		return err
	}
}
