//go:build linux

package vm_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"engage/vm"
	"engage/vm/internal/vmtest"
)

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func TestSizes(t *testing.T) {
	if got, err := vm.ResolveSize(vm.Size{CPUs: 2}); err != nil || got != (vm.Size{MemoryMiB: 512, CPUs: 2, DiskMiB: 2048}) {
		t.Errorf("the defaults are %+v: %v", got, err)
	}
	for size, want := range map[vm.Size]string{
		{MemoryMiB: 191}: "from 192", {MemoryMiB: 1 << 30}: "to 65536", {CPUs: -1}: "from 1", {CPUs: 33}: "to 32", {DiskMiB: 63}: "from 64",
	} {
		_, err := vm.ResolveSize(size)
		wantError(t, err, want)
	}
}

func TestBadCommands(t *testing.T) {
	run := []string{"true"}
	for want, c := range map[string]vm.Command{
		"is empty":     {},
		"NUL":          {Argv: []string{"a\x00b"}},
		"entry 2":      {Argv: run, Env: []string{"A=", "hunter2"}},
		"up to 64 MiB": {Argv: run, OutputLimit: 64<<20 + 1},
		"can be kept":  {Argv: run, OutputLimit: -1},
	} {
		_, err := new(vm.Machine).Start(t.Context(), "id", c)
		wantError(t, err, want)
	}
	for _, id := range []string{"", "..", "a/b", "-x", "a\n", strings.Repeat("x", 65)} {
		_, err := new(vm.Machine).Start(t.Context(), id, vm.Command{Argv: run})
		wantError(t, err, "cannot be the ID")
		_, err = new(vm.Host).Restore(t.Context(), vm.Spec{ID: id})
		wantError(t, err, "cannot be the ID")
		wantError(t, new(vm.Host).RemoveSnapshot(id), "cannot be the ID")
	}
}

func TestOpen(t *testing.T) {
	base := vmtest.Config(t, "qemu-emulated")
	base.Dir = t.TempDir()
	for _, problem := range vm.Check(t.Context(), base) {
		if problem.Fatal {
			t.Errorf("a host that runs the suite has the problem: %s", problem.Text)
		}
	}
	for want, change := range map[string]func(*vm.Config){
		"install qemu-system-x86":  func(c *vm.Config) { c.QEMU = "/nowhere" },
		"install it beside engage": func(c *vm.Config) { c.Guest = "/nowhere" },
		"choose from":              func(c *vm.Config) { c.Backend = "docker" },
	} {
		config := base
		change(&config)
		_, err := vm.Open(t.Context(), config)
		wantError(t, err, want)
		if problems := vm.Check(t.Context(), config); len(problems) == 0 || !problems[0].Fatal || !strings.Contains(problems[0].Text, want) {
			t.Errorf("Check says %v, want %q", problems, want)
		}
	}

	// What a newer release left is refused and kept. What a crash tore is removed.
	record := filepath.Join(base.Dir, "machines", "old", "machine.json")
	for contents, kept := range map[string]bool{`{"version":2}`: true, `{"vers`: false} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(record), 0o700), os.WriteFile(record, []byte(contents), 0o600)); err != nil {
			t.Fatal(err)
		}
		host, err := vm.Open(t.Context(), base)
		if kept {
			wantError(t, err, "upgrade engage")
		} else if err != nil || host.Close() != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(record); (err == nil) != kept {
			t.Errorf("the record %s: %v", contents, err)
		}
	}
}

func TestChoiceIsCached(t *testing.T) {
	config := vmtest.Config(t, vm.AnyBackend)
	var chosen []vm.Backend
	for range 2 {
		config.Dir = t.TempDir()
		host, err := vm.Open(t.Context(), config)
		if err != nil {
			t.Fatal(err)
		}
		chosen = append(chosen, host.Backend())
		t.Log(host.Backend(), host.Notices())
		if left, _ := os.ReadDir(filepath.Join(config.Dir, "machines")); len(left) > 0 || host.Close() != nil {
			t.Errorf("the trial left %v", left)
		}
		if host.Backend().Isolation == vm.Emulated && len(host.Notices()) == 0 {
			t.Error("guests are emulated, and no notice says why")
		}
		said := fmt.Sprint(vm.Check(t.Context(), config))
		if strings.Contains(said, "guests are emulated") != (host.Backend().Isolation == vm.Emulated) {
			t.Errorf("the host chose %v, and Check says %s", host.Backend(), said)
		}
		config.Image = nil // so that a second trial would fail
	}
	if chosen[0] != chosen[1] {
		t.Errorf("chose %v", chosen)
	}
}

func TestEmulationNeedsADecision(t *testing.T) {
	config := vmtest.Config(t, "")
	config.Dir = t.TempDir()
	host, err := vm.Open(t.Context(), config)
	if err == nil {
		defer host.Close()
		if host.Backend().Isolation != vm.Hardware {
			t.Errorf("it chose %v unasked", host.Backend())
		}
		return
	}
	if !strings.Contains(err.Error(), "ENGAGE_BACKEND=any") {
		t.Errorf("the refusal names no remedy: %v", err)
	}
}
