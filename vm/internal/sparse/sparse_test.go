//go:build linux

package sparse

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func TestCopyAndSum(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 30 {
		dir := t.TempDir()
		create := func(name string) *os.File {
			f, err := os.Create(filepath.Join(dir, name))
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { f.Close() })
			return f
		}
		holes, dense, copied := create("holes"), create("dense"), create("copied")
		want := make([]byte, 1+random.IntN(3*MaxRun))
		err := holes.Truncate(int64(len(want)))
		for range random.IntN(6) {
			at := random.IntN(len(want))
			data := bytes.Repeat([]byte{byte(random.IntN(3))}, min(1<<random.IntN(22), len(want)-at))
			copy(want[at:], data)
			_, failed := holes.WriteAt(data, int64(at))
			err = errors.Join(err, failed)
		}
		_, failed := dense.Write(want)
		if err := errors.Join(err, failed, Copy(copied, holes.Name())); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(copied.Name()); !bytes.Equal(got, want) {
			t.Fatalf("round %d: the copy differs", round)
		}
		sum := func(f *os.File) uint32 {
			sum, err := Sum(f)
			if err != nil {
				t.Fatal(err)
			}
			return sum
		}
		if sum(holes) != sum(dense) || sum(holes) != sum(copied) {
			t.Errorf("round %d: the sum depends on the holes", round)
		}
		at := random.IntN(len(want))
		if _, err := dense.WriteAt([]byte{want[at] ^ 0x80}, int64(at)); err != nil || sum(holes) == sum(dense) {
			t.Errorf("round %d: the sum misses a change at %d: %v", round, at, err)
		}
	}
}
