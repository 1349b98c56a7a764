//go:build linux

package vm

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"

	"engage/vm/internal/sparse"
)

// To be encrypted or to travel, a snapshot is packed as this line and then a zstd
// stream of chunks. A chunk is a 64-bit offset and a 32-bit length, big-endian, and
// that many bytes. The first holds the manifest, as JSON. Each file that it lists follows
// as the chunks that are not zero, in rising order, and an empty chunk.
//
// Version 2 is the same for the exclusive or of each file and its template's. That is
// zero wherever the guest has changed nothing, even within a page.
const (
	archiveName       = "engage snapshot "
	archiveVersion    = "1\n"
	differenceVersion = "2\n"
	archiveWindow     = 4 << 20
	maxChunk          = max(sparse.MaxRun, maxManifest)
)

type chunkHeader struct {
	Offset int64
	Length uint32
}

// versionFor returns the version of an archive whose template is in the folder base, if it has one.
func versionFor(base string) string {
	if base == "" {
		return archiveVersion
	}
	return differenceVersion
}

// pack calls step before each chunk, and gives up if that fails.
func pack(w io.Writer, dir, base string, m manifest, step func() error) error {
	if _, err := io.WriteString(w, archiveName+versionFor(base)); err != nil {
		return err
	}
	z, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(archiveWindow))
	if err != nil {
		return err
	}
	chunk := func(offset int64, data []byte) error {
		if err := errors.Join(step(), binary.Write(z, binary.BigEndian, chunkHeader{offset, uint32(len(data))})); err != nil {
			return err
		}
		_, err := z.Write(data)
		return err
	}
	description, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if err := chunk(0, description); err != nil {
		return err
	}
	for _, e := range m.Files {
		if err := walk(dir, base, e.Name, chunk); err != nil {
			return err
		}
		if err := chunk(0, nil); err != nil {
			return err
		}
	}
	return z.Close()
}

func walk(dir, base, name string, visit func(offset int64, data []byte) error) error {
	f, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	defer f.Close()
	if base == "" {
		return sparse.Walk(f, visit)
	}
	original, err := os.Open(filepath.Join(base, name))
	if err != nil {
		return err
	}
	defer original.Close()
	return sparse.WalkXOR(f, original, visit)
}

// unpack writes an archive's files into dir, and checks them.
func unpack(ctx context.Context, r io.Reader, dir, base string) (manifest, error) {
	first := make([]byte, len(archiveName+archiveVersion))
	if _, err := io.ReadFull(r, first); err != nil || string(first[:len(archiveName)]) != archiveName {
		return manifest{}, errors.Join(fmt.Errorf("%w: it does not start as one", ErrDamaged), err)
	}
	switch version := string(first[len(archiveName):]); {
	case version != archiveVersion && version != differenceVersion:
		return manifest{}, fmt.Errorf("%w: it was packed in a newer format; upgrade engage", ErrIncompatible)
	case version != versionFor(base):
		return manifest{}, fmt.Errorf("%w: it does not go with its template", ErrDamaged)
	}
	z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(archiveWindow))
	if err != nil {
		return manifest{}, err
	}
	defer z.Close()
	chunks := &chunkReader{ctx, z, make([]byte, maxChunk)}
	_, description, err := chunks.next()
	if err != nil {
		return manifest{}, err
	}
	var m manifest
	if json.Unmarshal(description, &m) != nil {
		return manifest{}, fmt.Errorf("%w: its manifest cannot be read", ErrDamaged)
	}
	if err := m.validate(); err != nil {
		return manifest{}, err
	}
	if err := needSpace(dir, m.Bytes); err != nil {
		return manifest{}, err
	}
	for _, e := range m.Files {
		if err := chunks.fill(dir, base, e); err != nil {
			return manifest{}, err
		}
	}
	// Reading to the end is what checks the stream's own sum.
	if _, err := io.ReadFull(z, first[:1]); !errors.Is(err, io.EOF) {
		return manifest{}, errors.Join(fmt.Errorf("%w: it does not end as one", ErrDamaged), err)
	}
	return m, m.verify(dir)
}

type chunkReader struct {
	ctx context.Context
	r   io.Reader
	buf []byte
}

func (c *chunkReader) next() (offset int64, data []byte, err error) {
	var h chunkHeader
	if err = binary.Read(c.r, binary.BigEndian, &h); err == nil && int64(h.Length) > int64(len(c.buf)) {
		err = errors.New("a chunk is too long")
	} else if err == nil {
		_, err = io.ReadFull(c.r, c.buf[:h.Length])
	}
	if err != nil {
		return 0, nil, fmt.Errorf("%w, or cut short: %w", ErrDamaged, err)
	}
	return h.Offset, c.buf[:h.Length], c.ctx.Err()
}

// fill makes one file. Offsets must rise, so its size bounds what is written.
func (c *chunkReader) fill(dir, base string, e entry) (err error) {
	f, err := os.OpenFile(filepath.Join(dir, e.Name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if base != "" {
		if err := sparse.Copy(f, filepath.Join(base, e.Name)); err != nil {
			return err
		}
	}
	scratch := make([]byte, maxChunk)
	for end := int64(0); ; {
		offset, data, err := c.next()
		switch {
		case err != nil:
			return err
		case len(data) == 0:
			return f.Truncate(e.Size)
		case offset < end || offset > e.Size-int64(len(data)):
			return fmt.Errorf("%w: a chunk is out of place", ErrDamaged)
		}
		if base != "" {
			if err := sparse.XOR(data, f, offset, scratch); err != nil {
				return err
			}
		}
		if _, err := f.WriteAt(data, offset); err != nil {
			return err
		}
		end = offset + int64(len(data))
	}
}
