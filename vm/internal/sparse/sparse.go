//go:build linux

// Package sparse reads and copies files that are mostly holes, such as a guest's
// memory and disk, in time proportional to their data.
package sparse

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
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

// Sum returns the CRC-32C of the file's blocks that are not all zero, each after
// its offset. It does not depend on which zeros are holes.
func Sum(f *os.File) (uint32, error) {
	h := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	var at [8]byte
	err := Walk(f, func(offset int64, data []byte) error {
		for i := 0; i < len(data); i += block {
			binary.BigEndian.PutUint64(at[:], uint64(offset)+uint64(i))
			h.Write(at[:])
			h.Write(data[i:min(i+block, len(data))])
		}
		return nil
	})
	return h.Sum32(), err
}
