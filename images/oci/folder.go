package oci

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"engage/images"
)

// A folder holds an image's files: it is a real one, or an archive of one.
type folder interface {
	open(name string) (io.ReadCloser, error)
	io.Closer
}

func openFolder(ctx context.Context, location string, to images.Workspace) (folder, error) {
	info, err := os.Stat(location)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		root, err := os.OpenRoot(location)
		return realFolder{root}, err
	}
	if info.Mode().IsRegular() {
		file, err := os.Open(location)
		if err != nil {
			return nil, err
		}
		if _, err := tar.NewReader(io.NewSectionReader(file, 0, info.Size())).Next(); err == nil {
			return indexArchive(file)
		}
		file.Close()
	}
	// Layers are read out of order, which neither a pipe nor a compressed file allows.
	plain, err := decompress(func() (io.ReadCloser, error) { return os.Open(location) })
	if err != nil {
		return nil, fmt.Errorf("reading the archive: %w", err)
	}
	defer plain.Close()
	file, err := os.CreateTemp(to.Dir, "archive")
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(file, &meter{ctx, plain, allowance(to)}); err != nil {
		return nil, errors.Join(fmt.Errorf("reading the archive: %w", err), file.Close())
	}
	return indexArchive(file)
}

// A realFolder follows no link that leads out of it.
type realFolder struct{ *os.Root }

func (f realFolder) open(name string) (io.ReadCloser, error) {
	if info, err := f.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%.200q is not a plain file", name)
	}
	return f.Open(name)
}

// An archive is a tar file, read in place.
type archive struct {
	*os.File
	members map[string]member
}

type member struct {
	offset, size int64
	// link is the member that this one stands for. Docker stores a repeated layer so.
	link string
}

// maxMembers is room for the files of many images, each with the most layers.
const maxMembers = 50_000

var errNoImage = errors.New("it is neither an OCI layout nor an archive from `docker save`, plain or packed with gzip or zstd")

func indexArchive(file *os.File) (_ folder, err error) {
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	a, entries := archive{file, map[string]member{}}, tar.NewReader(file)
	for count := range maxMembers {
		h, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return a, nil
		case err != nil && count == 0:
			return nil, errNoImage
		case err != nil:
			return nil, fmt.Errorf("the archive is damaged or cut short: %w", err)
		case len(h.Name)+len(h.Linkname) > maxPath:
			return nil, errNoImage
		}
		m := member{size: h.Size}
		if m.offset, err = file.Seek(0, io.SeekCurrent); err != nil {
			return nil, err
		}
		switch h.Typeflag {
		case tar.TypeSymlink:
			m.link = path.Join(path.Dir(h.Name), h.Linkname)
		case tar.TypeLink:
			m.link = path.Clean(h.Linkname)
		}
		a.members[path.Clean(h.Name)] = m
	}
	return nil, errNoImage
}

func (a archive) open(name string) (io.ReadCloser, error) {
	m, ok := a.members[path.Clean(name)]
	if m.link != "" {
		m, ok = a.members[m.link]
	}
	if !ok || m.link != "" {
		return nil, fmt.Errorf("the archive lacks %.200q: %w", name, fs.ErrNotExist)
	}
	return io.NopCloser(io.NewSectionReader(a, m.offset, m.size)), nil
}
