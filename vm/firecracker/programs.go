//go:build linux

package firecracker

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"engage/vm/internal/backend"
)

// testedVersion is the release that the conformance suite has passed on.
const testedVersion = "1.16.1"

// New finds Firecracker and its jailer at these paths. An empty path means PATH,
// or for the jailer first Firecracker's own folder.
func New(ctx context.Context, program, jailer string) (*Firecracker, error) {
	program, err := locate(cmp.Or(program, "firecracker"))
	if err != nil {
		return nil, err
	}
	if jailer == "" {
		if jailer, err = locate(filepath.Join(filepath.Dir(program), "jailer")); err != nil {
			jailer = "jailer"
		}
	}
	if jailer, err = locate(jailer); err != nil {
		return nil, err
	}
	version, err := ask(ctx, program, "--version", "Firecracker v")
	if err != nil {
		return nil, err
	}
	jailerVersion, err := ask(ctx, jailer, "--version", "Jailer v")
	if err != nil {
		return nil, err
	}
	if jailerVersion != version {
		return nil, fmt.Errorf("%s is version %s and %s is %s; install both from one release", program, version, jailer, jailerVersion)
	}
	format, err := ask(ctx, program, "--snapshot-version", "v")
	if err != nil {
		return nil, err
	}
	if dynamic(program) {
		return nil, fmt.Errorf("%s needs shared libraries, and a jail has none; install an official release", program)
	}
	if _, err := os.Stat("/dev/kvm"); err != nil {
		return nil, fmt.Errorf("this host has no KVM: %w", err)
	}
	return &Firecracker{program, jailer, backend.Info{
		Name: "firecracker", Version: version, Hardware: true, Format: fmt.Sprintf("%s/%d", format, layout),
	}}, nil
}

// locate follows links, as the jailer does when it names the jail.
func locate(name string) (string, error) {
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is missing; install firecracker and jailer from Firecracker's release v%s", name, testedVersion)
	} else if err != nil {
		return "", err // it names the path that was given, and what is wrong with it
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// ask returns the version that a program prints after prefix.
func ask(ctx context.Context, program, flag, prefix string) (string, error) {
	out, err := exec.CommandContext(ctx, program, flag).Output()
	match := regexp.MustCompile(`(?m)^` + prefix + `(\d+\.\d+\.\d+\S*)`).FindSubmatch(out)
	if match == nil {
		return "", errors.Join(fmt.Errorf("`%s %s` does not print %q and a version", program, flag, prefix), err)
	}
	return string(match[1]), nil
}

func dynamic(program string) bool {
	f, err := elf.Open(program)
	if err != nil {
		return false
	}
	defer f.Close()
	return slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
