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

// saveFrom has a stand-in VMM write a snapshot, and then call meddle with the
// paths of its state, memory and disk. It returns the folder of the result.
func saveFrom(t *testing.T, meddle func(state, memory, disk string) error) (*backend.VM, string, error) {
	vm, dir := savedVM(t), t.TempDir()
	j := jail{vm, filepath.Join(vm.Dir, "root")}
	outbox := filepath.Join(j.root, outboxDir)
	state, memory, disk := filepath.Join(outbox, stateFile), filepath.Join(outbox, memoryFile), filepath.Join(j.root, diskFile)
	check(t, j.furnish(), fill(state, "", 0), fill(memory, "", 0))
	requests := standIn(t, vm, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/snapshot/create" {
			return
		}
		if err := errors.Join(fill(state, "new state", 9), fill(memory, "new memory", 2<<20), fill(disk, "new disk", 1<<20), meddle(state, memory, disk)); err != nil {
			t.Error(err)
		}
	})
	err := save(t.Context(), vm, outbox, dir, backend.Steps)
	if seen := requests(); err == nil && !strings.Contains(seen[len(seen)-1], "Resumed") {
		t.Errorf("the guest was left paused: %q", seen)
	}
	wantContents(t, outbox, map[string]string{stateFile: "", memoryFile: ""})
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
	private := filepath.Join(t.TempDir(), "file")
	check(t, fill(private, "the host's", 1<<20))
	var held []*os.File
	vm, dir, err := saveFrom(t, func(state, memory, disk string) error {
		for _, path := range []string{state, memory, disk} {
			f, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			held = append(held, f)
		}
		return errors.Join(os.Remove(disk), os.Symlink(private, disk))
	})
	check(t, err)
	for _, f := range held {
		_, err := f.WriteString("written later")
		check(t, err, f.Close())
	}
	wantContents(t, dir, map[string]string{backend.StateFile: "new state", backend.MemoryFile: "new memory", backend.DiskFile: "new disk"})
	wantContents(t, vm.From, map[string]string{backend.StateFile: "old state", backend.DiskFile: "old disk"})
}

func TestSaveRefusesWrongSizes(t *testing.T) {
	lab.NeedRoot(t)
	for want, meddle := range map[string]func(state, memory, disk string) error{
		"empty":     func(state, _, _ string) error { return os.Truncate(state, 0) },
		"too large": func(state, _, _ string) error { return os.Truncate(state, maxState+1) },
		"not 2 MiB": func(_, memory, _ string) error { return os.Truncate(memory, 1<<20) },
		"not 1 MiB": func(_, _, disk string) error { return os.Truncate(disk, 1<<30) },
	} {
		_, _, err := saveFrom(t, meddle)
		wantError(t, err, want)
	}
}

func TestSaveRefusesAProcessOutsideTheJail(t *testing.T) {
	vm := savedVM(t)
	vm.UID = 12345
	standIn(t, vm, nil)
	err := new(Firecracker).Save(t.Context(), vm, t.TempDir(), backend.Steps)
	wantError(t, err, "not in its jail")
}

func TestFilesAreLentUntilTheLastLoad(t *testing.T) {
	dir := savedVM(t).From
	memory := filepath.Join(dir, backend.MemoryFile)
	wantMode := func(when string, want os.FileMode) error {
		info, err := os.Stat(memory)
		if err == nil && info.Mode() != want {
			t.Errorf("%s the mode is %v, want %v", when, info.Mode(), want)
		}
		return err
	}
	check(t, fill(memory, "", 1), lend(dir, func() error {
		return errors.Join(lend(dir, func() error { return nil }), wantMode("during a load that outlasts another", 0o604))
	}), wantMode("afterwards", 0o600))
}
