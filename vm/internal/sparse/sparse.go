//go:build linux

// Package sparse reads and copies files that are mostly holes, such as a guest's
// memory and disk, in time proportional to their data.
package sparse

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	block = 4096
	// MaxRun bounds the data that Walk yields at once.
	MaxRun = 1 << 20
)

var zeros [block]byte

// Walk calls visit, in order, with each run of 4 KiB blocks that are not all
// zero. The data is only valid during the call.
func Walk(f *os.File, visit func(offset int64, data []byte) error) error {
	buf := make([]byte, MaxRun)
	info, err := f.Stat()
	if err != nil {
		return err
	}
	for offset := int64(0); offset < info.Size(); {
		start, err := f.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		} else if err != nil {
			return err
		}
		end, err := f.Seek(start, unix.SEEK_HOLE)
		if err != nil {
			return err
		}
		end = min((end+block-1)&^(block-1), info.Size())
		for offset = start &^ (block - 1); offset < end; {
			data := buf[:min(MaxRun, end-offset)]
			if _, err := f.ReadAt(data, offset); err != nil {
				return err
			}
			if err := runs(offset, data, visit); err != nil {
				return err
			}
			offset += int64(len(data))
		}
	}
	return nil
}

// WalkXOR is Walk over the exclusive or of two files, as far as the first goes. So it
// visits the blocks in which they differ.
func WalkXOR(f, other *os.File, visit func(offset int64, data []byte) error) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	buf, scratch := make([]byte, MaxRun), make([]byte, MaxRun)
	for offset := int64(0); ; offset += MaxRun {
		next := info.Size()
		for _, file := range []*os.File{f, other} {
			if start, err := file.Seek(offset, unix.SEEK_DATA); err == nil {
				next = min(next, start)
			} else if !errors.Is(err, unix.ENXIO) {
				return err
			}
		}
		if next == info.Size() {
			return nil
		}
		offset = next &^ (block - 1)
		data := buf[:min(MaxRun, info.Size()-offset)]
		if _, err := f.ReadAt(data, offset); err != nil {
			return err
		}
		if err := XOR(data, other, offset, scratch); err != nil {
			return err
		}
		if err := runs(offset, data, visit); err != nil {
			return err
		}
	}
}

// XOR changes data by what f holds at the offset, which is zeros past its end.
// Scratch must be as long as data.
func XOR(data []byte, f *os.File, offset int64, scratch []byte) error {
	n, err := f.ReadAt(scratch[:len(data)], offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	subtle.XORBytes(data, data, scratch[:n])
	return nil
}

func runs(offset int64, data []byte, visit func(int64, []byte) error) error {
	for start := 0; start < len(data); {
		end := start
		for end < len(data) {
			next := data[end:min(end+block, len(data))]
			if bytes.Equal(next, zeros[:len(next)]) {
				break
			}
			end += len(next)
		}
		if end > start {
			if err := visit(offset+int64(start), data[start:end]); err != nil {
				return err
			}
		}
		start = end + block
	}
	return nil
}

// Copy gives the empty file dst the size and contents of the file at src.
func Copy(dst *os.File, src string) error {
	f, err := os.Open(src)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if err := dst.Truncate(info.Size()); err != nil {
		return err
	}
	return Walk(f, func(offset int64, data []byte) error {
		_, err := dst.WriteAt(data, offset)
		return err
	})
}

// Sum returns the CRC-32C of what Hash writes.
func Sum(f *os.File) (uint32, error) {
	h := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	err := Hash(h, f, func() error { return nil })
	return h.Sum32(), err
}

// Hash writes the file's blocks that are not all zero, each after its offset, and
// calls step after each run. The sum does not depend on which zeros are holes.
func Hash(h hash.Hash, f *os.File, step func() error) error {
	var at [8]byte
	return Walk(f, func(offset int64, data []byte) error {
		for i := 0; i < len(data); i += block {
			binary.BigEndian.PutUint64(at[:], uint64(offset)+uint64(i))
			h.Write(at[:])
			h.Write(data[i:min(i+block, len(data))])
		}
		return step()
	})
}
