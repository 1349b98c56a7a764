//go:build linux

package firecracker

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"engage/test/lab"
)

func TestKernelNotes(t *testing.T) {
	const swaps = "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n"
	for _, c := range []struct{ file, sound, weak, note string }{
		{"sys/devices/system/cpu/smt/active", "0\n", "1\n", "nosmt"},
		{"sys/kernel/mm/ksm/run", "0\n", "1\n", "same-page merging"},
		{"proc/swaps", swaps + "/dev/zram0   partition\t1\t0\t100\n", swaps + "/swap.img   file\t1\t0\t-2\n", "behind on /swap.img;"},
		{"sys/devices/system/cpu/vulnerabilities/mds", "Mitigation: Clear CPU buffers; SMT vulnerable\n", "Vulnerable: no microcode\n", "vulnerable to mds;"},
		{"sys/devices/system/cpu/vulnerabilities/spectre_v2", "Not affected\n", "Mitigation: Retpolines; BHI: Vulnerable\n", "vulnerable to spectre_v2;"},
		{"sys/module/kvm/parameters/min_timer_period_us", "200\n", "10\n", "every 10 µs"},
	} {
		if notes := kernelNotes(fstest.MapFS{c.file: {Data: []byte(c.sound)}}); len(notes) != 0 {
			t.Errorf("%s holding %q gives %q", c.file, c.sound, notes)
		}
		if notes := kernelNotes(fstest.MapFS{c.file: {Data: []byte(c.weak)}}); len(notes) != 1 || !strings.Contains(notes[0], c.note) {
			t.Errorf("%s holding %q gives %q, want %q", c.file, c.weak, notes, c.note)
		}
	}
}

func TestChangeable(t *testing.T) {
	lab.NeedRoot(t)
	dir := lab.TempDir(t)
	program := filepath.Join(dir, "jailer")
	check(t, os.WriteFile(program, nil, 0o755))
	for _, c := range []struct {
		mode     os.FileMode
		uid, gid int
		want     string
	}{{0o755, 0, 50, ""}, {0o775, 0, 0, ""}, {0o775, 0, 50, dir}, {0o757, 0, 0, dir}, {0o700, 1000, 0, dir}} {
		check(t, os.Chmod(dir, c.mode), os.Chown(dir, c.uid, c.gid))
		if got := changeable(program); got != c.want {
			t.Errorf("below a folder %+v, changeable = %q", c, got)
		}
	}
}

func TestNewRefuses(t *testing.T) {
	dir := t.TempDir()
	script := func(name, text string) string {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\necho "+text), 0o755))
		return filepath.Join(dir, name)
	}
	t.Setenv("PATH", t.TempDir())
	program := script("firecracker", "Firecracker v1.16.1")
	refusal := func(program, jailer string) error {
		_, err := New(t.Context(), program, jailer)
		return err
	}
	wantError(t, refusal("", ""), "firecracker is missing; install")
	wantError(t, refusal(program, ""), "jailer is missing; install")
	wantError(t, refusal(program, program), `does not print "Jailer v"`)
	script("jailer", "Jailer v1.15.0")
	wantError(t, refusal(program, ""), "install both from one release")
}

func TestABuildWithoutSeccompIsRefused(t *testing.T) {
	wantError(t, checkSeccomp(os.Getpid()), "no seccomp filter")
}
