//go:build linux

package qemu

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"engage/vm/internal/backend"
)

// QEMU opens its memory for writing, as this test does.
func TestSharedMemoryCannotBeChanged(t *testing.T) {
	vm := &backend.VM{From: t.TempDir()}
	if err := os.WriteFile(filepath.Join(vm.From, backend.MemoryFile), []byte("saved"), 0o600); err != nil {
		t.Fatal(err)
	}
	var cache memories
	defer cache.forget(vm.From)
	open := func() (*os.File, os.FileInfo) {
		passed, err := cache.open(vm)
		if err != nil {
			t.Fatal(err)
		}
		defer passed.Close()
		f, err := os.OpenFile(fmt.Sprint("/proc/self/fd/", passed.Fd()), os.O_RDWR, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { f.Close() })
		info, _ := f.Stat()
		return f, info
	}
	f, first := open()
	_, written := f.WriteString("x")
	_, mapped := unix.Mmap(int(f.Fd()), 0, 5, unix.PROT_WRITE, unix.MAP_SHARED)
	for what, err := range map[string]error{
		"write": written, "shared mapping": mapped, "truncation": f.Truncate(0),
		"hole": unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, 5),
	} {
		if err == nil {
			t.Errorf("a %s is allowed", what)
		}
	}
	if _, second := open(); !os.SameFile(first, second) {
		t.Error("two forks do not share their memory")
	}
}
