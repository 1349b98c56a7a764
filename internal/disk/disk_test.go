package disk_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"engage/internal/disk"
)

func TestABrokenWriteLeavesTheEarlierFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	if err := disk.Replace(path, 0o644, disk.Bytes([]byte("first"))); err != nil {
		t.Fatal(err)
	}
	err := disk.Replace(path, 0o600, func(w io.Writer) error {
		fmt.Fprint(w, "half")
		return io.ErrUnexpectedEOF
	})
	data, _ := os.ReadFile(path)
	info, _ := os.Stat(path)
	all, _ := os.ReadDir(dir)
	if !errors.Is(err, io.ErrUnexpectedEOF) || string(data) != "first" || info.Mode() != 0o644 || len(all) != 1 {
		t.Errorf("error %v left %q with mode %v, among %v", err, data, info.Mode(), all)
	}
}

func TestAllWhoRaceReadOneFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys", "key")
	read := make([]string, 8)
	var all sync.WaitGroup
	for i := range read {
		all.Go(func() {
			data, err := disk.ReadOrCreate(path, fmt.Append(nil, i))
			if read[i] = string(data); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if len(slices.Compact(slices.Clone(read))) != 1 || read[0] == "" {
		t.Errorf("they read %q", read)
	}
}
