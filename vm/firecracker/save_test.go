//go:build linux

package firecracker

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"engage/test/lab"
	"engage/vm/internal/backend"
)

// save has a stand-in VMM call write with the names in its jail when it is asked
// for a snapshot. It returns the folder of the result.
func save(t *testing.T, write func(inJail func(string) string) error) (*backend.VM, string, error) {
	vm, dir := savedVM(t), t.TempDir()
	j := jail{vm, filepath.Join(vm.Dir, "root")}
	check(t, j.furnish())
	inJail := func(name string) string { return filepath.Join(j.root, name) }
	requests := standIn(t, vm, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/snapshot/create" {
			return
		}
		if err := errors.Join(fill(inJail(savedStateFile), "new state", 9), fill(inJail(savedMemoryFile), "new memory", 2<<20),
			fill(inJail(diskFile), "new disk", 1<<20), write(inJail)); err != nil {
			t.Error(err)
		}
	})
	_, err := new(Firecracker).Save(t.Context(), vm, dir)
	if seen := requests(); err == nil && !strings.Contains(seen[len(seen)-1], "Resumed") {
		t.Errorf("the guest was left paused: %q", seen)
	}
	return vm, dir, err
}

func wantContents(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, want := range files {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if got := string(bytes.TrimRight(data, "\x00")); err != nil || got != want {
			t.Errorf("%s holds %.50q (%v), want %q", name, got, err, want)
		}
	}
}

func TestSaveIsOutOfTheVMMsReach(t *testing.T) {
	lab.NeedRoot(t)
	private := t.TempDir()
	check(t, fill(filepath.Join(private, "file"), "the host's", 1<<20))
	var held []*os.File
	vm, dir, err := save(t, func(inJail func(string) string) error {
		for _, name := range []string{savedStateFile, savedMemoryFile, diskFile} {
			f, err := os.OpenFile(inJail(name), os.O_WRONLY, 0)
			if err := errors.Join(err, os.Remove(inJail(name)), os.Symlink(filepath.Join(private, "file"), inJail(name))); err != nil {
				return err
			}
			held = append(held, f)
		}
		return nil
	})
	check(t, err)
	wantContents(t, vm.Dir, map[string]string{savedStateFile: "", savedMemoryFile: ""})
	for _, f := range held {
		_, err := f.WriteString("written later")
		check(t, err, f.Close())
	}
	wantContents(t, dir, map[string]string{backend.StateFile: "new state", backend.MemoryFile: "new memory", backend.DiskFile: "new disk"})
	wantContents(t, vm.From, map[string]string{backend.StateFile: "old state", backend.DiskFile: "old disk"})
	wantContents(t, private, map[string]string{"file": "the host's"})
}

func TestSaveRefusesWrongSizes(t *testing.T) {
	lab.NeedRoot(t)
	for _, c := range []struct {
		name string
		size int64
		want string
	}{
		{savedStateFile, 0, "empty"},
		{savedStateFile, maxState + 1, "too large"},
		{savedMemoryFile, 1 << 20, "not 2 MiB"},
		{diskFile, 1 << 30, "not 1 MiB"},
	} {
		_, _, err := save(t, func(inJail func(string) string) error { return os.Truncate(inJail(c.name), c.size) })
		wantError(t, err, c.want)
	}
}
