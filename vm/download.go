//go:build linux

package vm

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"engage/internal/prose"
	"engage/vm/internal/wire"
)

const (
	maxName = 1024
	// maxListed is how many of those that are left out for one reason are named.
	maxListed = 25
	// entryOverhead is more than tar spends on an honest entry's headers and padding.
	entryOverhead = 8 << 10
	// HeadSize is how much of a file Limits.Reserved sees.
	HeadSize = 16 << 10
	// reservedFiles is how many files Limits.Reserved can set apart.
	reservedFiles = 100
)

// Limits choose and bound the files taken from a guest.
type Limits struct {
	Files int   // 10,000 by default
	Bytes int64 // in all; 1 GiB by default
	// Since is the ID of a command. Files that last changed before it started are passed over.
	Since string
	// Known picks further files to pass over.
	Known func(File) bool
	// Reserved picks, by their first bytes, files that no others may crowd out. A
	// hundred of them count against Bytes of their own.
	Reserved func(head []byte) bool
}

// A File is a plain file or a folder from a guest.
type File struct {
	// Name is relative, with slashes. It is UTF-8 with no control character or
	// backslash, and no part of it is "..". No two files have the same name.
	Name    string
	Mode    fs.FileMode // permissions, and fs.ModeDir
	Size    int64
	ModTime time.Time
}

// An Omission is something that was left out.
type Omission struct {
	// Name is made printable. It is empty for Count more that are not named.
	Name   string
	Count  int
	Reason string
	// Special says that it is a link or a device, and so has no contents to lose.
	Special bool
}

// Omissions name the first few for each reason, and count the rest.
type Omissions []Omission

// Add notes one that was left out.
func (list *Omissions) Add(o Omission) {
	listed := 0
	for i, old := range *list {
		if old.Reason == o.Reason && old.Name == "" {
			(*list)[i].Count++
			return
		} else if old.Reason == o.Reason {
			listed++
		}
	}
	if o.Name, o.Count = printable(o.Name, 200), 1; listed == maxListed {
		o.Name = ""
	}
	*list = append(*list, o)
}

// Files calls visit for what a folder of the guest holds, named from that folder; or
// for one file, by its base name. It leaves out links, devices, what has an unsafe
// name and each file that would pass the limits, and goes on with the next.
func (m *Machine) Files(ctx context.Context, name string, limits Limits, visit func(File, io.Reader) error) (Omissions, error) {
	limits.Files, limits.Bytes = cmp.Or(limits.Files, 10_000), cmp.Or(limits.Bytes, 1<<30)
	c, err := m.open(ctx, wire.Request{Op: wire.OpTar, Path: name, ID: limits.Since, Files: limits.Files, Bytes: limits.Bytes})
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

// An allowance is what may still be taken.
type allowance struct {
	files int
	bytes int64
}

func (a *allowance) take(f File) bool {
	if a.files == 0 || f.Size > a.bytes {
		return false
	}
	a.files, a.bytes = a.files-1, a.bytes-f.Size
	return true
}

func readArchive(r io.Reader, limits Limits, visit func(File, io.Reader) error) (left Omissions, err error) {
	// The raw stream is bounded too: tar reads some headers without yielding an entry.
	raw := &io.LimitedReader{R: r}
	archive, contents := tar.NewReader(raw), bufio.NewReaderSize(nil, HeadSize)
	ordinary, reserved := allowance{limits.Files, limits.Bytes}, allowance{reservedFiles, limits.Bytes}
	size := humanize.IBytes(uint64(limits.Bytes))
	isDir := map[string]bool{}
	for range wire.MaxEntries {
		h, err := nextHeader(archive, raw)
		if h == nil {
			return left, err
		}
		f := File{strings.TrimSuffix(h.Name, "/"), fs.FileMode(h.Mode).Perm(), h.Size, h.ModTime.UTC()}
		if h.Typeflag == tar.TypeDir {
			f.Mode, f.Size = f.Mode|fs.ModeDir, 0
		}
		contents.Reset(archive)
		isReserved := func() bool {
			head, _ := contents.Peek(HeadSize) // a broken stream fails again when it is read
			return limits.Reserved(head)
		}
		switch {
		case f.Size > limits.Bytes || h.PAXRecords[wire.SizeRecord] != "":
			left.Add(Omission{Name: f.Name, Reason: "larger than the limit of " + size})
		case h.Typeflag != tar.TypeDir && h.Typeflag != tar.TypeReg:
			left.Add(Omission{Name: f.Name, Reason: "a link, a pipe or a device", Special: true})
		case !claim(isDir, f):
			left.Add(Omission{Name: f.Name, Reason: "the name is too long, or holds a control character, a backslash or bytes that are not UTF-8"})
		case limits.Known != nil && limits.Known(f):
		case f.Mode.IsDir() || limits.Reserved != nil && isReserved() && reserved.take(f) || ordinary.take(f):
			if err := visit(f, contents); err != nil {
				return left, err
			}
		default:
			left.Add(Omission{Name: f.Name, Reason: fmt.Sprintf("past the limit of %s and %s in all", prose.Count(limits.Files, "file"), size)})
		}
	}
	return left, fmt.Errorf("%w of %s files and folders", ErrTooLarge, prose.Number(wire.MaxEntries))
}

// nextHeader returns nil at the archive's end, and otherwise lets raw yield the entry.
func nextHeader(archive *tar.Reader, raw *io.LimitedReader) (*tar.Header, error) {
	const largestDisk = 256 << 30
	raw.N += entryOverhead
	h, err := archive.Next()
	if errors.Is(err, io.EOF) && raw.N > 0 {
		if _, err := io.Copy(io.Discard, raw); err != nil || raw.N > 0 {
			return nil, err
		}
	}
	if raw.N <= 0 {
		return nil, fmt.Errorf("%w: an archive that is mostly padding", wire.ErrProtocol)
	}
	if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
		return nil, err
	}
	raw.N = min(max(h.Size, 0), largestDisk) + entryOverhead
	return h, nil
}

// claim reports whether f has a safe name that is new, in a folder that came before.
func claim(isDir map[string]bool, f File) bool {
	_, taken := isDir[f.Name]
	parent := path.Dir(f.Name)
	if taken || f.Name == "." || len(f.Name) > maxName || !fs.ValidPath(f.Name) || strings.ContainsFunc(f.Name, unsafeInName) || parent != "." && !isDir[parent] {
		return false
	}
	isDir[f.Name] = f.Mode.IsDir()
	return true
}

// unsafeInName picks what drives a terminal, splits a path on Windows or reverses
// a name's end. The spaces, joiners and marks of any script are ordinary.
func unsafeInName(r rune) bool {
	return r == '\\' || unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) || r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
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
