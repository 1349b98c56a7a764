//go:build linux

package vm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"engage/vm/internal/keeper"
)

const (
	// minFreeSpace is what a template takes, with some to spare.
	minFreeSpace = 512 << 20
	// minScratchSpace is the least that a VM is started with. Its disk grows as it is written.
	minScratchSpace = 64 << 20
)

// A Problem is something that a host lacks.
type Problem struct {
	// Text says what is wrong, and how to mend it.
	Text string `json:"text"`
	// Fatal means that no VM can run. Otherwise they run, but less well.
	Fatal bool `json:"fatal"`
}

// Check says what this host lacks to run VMs. It starts none, so it knows of a
// broken KVM only from an earlier trial. It works while a worker has the state folder open.
func Check(ctx context.Context, config Config) []Problem {
	var problems []Problem
	report := func(fatal bool, err error) {
		if err != nil {
			problems = append(problems, Problem{err.Error(), fatal})
		}
	}
	report(true, checkPrivilege())
	report(true, checkPrograms(config))
	for _, dir := range []string{config.Dir, config.Cache} {
		for unix.Access(dir, unix.F_OK) != nil && filepath.Dir(dir) != dir {
			dir = filepath.Dir(dir)
		}
		report(true, needSpace(dir, minFreeSpace))
	}
	if config.Backend != "" && config.Backend != AnyBackend {
		b, err := openBackend(ctx, config, config.Backend)
		report(true, err)
		problems = append(problems, advice(b, config)...)
	} else {
		for i, c := range candidates {
			b, err := c.open(ctx, config)
			if err == nil {
				err = failedTrial(config, b)
			}
			if err == nil {
				if !b.Info().Hardware {
					report(false, errors.New("guests are emulated, which is slow and no hardware boundary; use a host whose KVM works, or accept that with ENGAGE_BACKEND=any"))
				}
				problems = append(problems, advice(b, config)...)
				break
			}
			report(i == len(candidates)-1, fmt.Errorf("%s: %w", c.name, err))
		}
	}
	if os.Geteuid() == 0 && !keeper.HasCgroups() {
		report(false, errors.New("VMMs get only rough limits on memory and tasks, and none on CPU; mount those cgroup controllers writable under /sys/fs/cgroup"))
	}
	return problems
}

func checkPrivilege() error {
	if os.Geteuid() != 0 {
		return errors.New("running VMs takes root; use sudo")
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	const need = 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_NET_ADMIN | 1<<unix.CAP_SYS_PTRACE | 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	if unix.Capget(&header, &held[0]) != nil || held[0].Effective&need != need {
		return errors.New("running VMs takes CAP_SYS_ADMIN, CAP_NET_ADMIN, CAP_SYS_PTRACE, CAP_SETUID and CAP_SETGID; run outside the container, or grant them")
	}
	if _, err := os.Stat("/dev/net/tun"); err != nil {
		return errors.New("/dev/net/tun is missing; run `modprobe tun`")
	}
	return nil
}

func checkPrograms(config Config) error {
	if _, err := exec.LookPath(config.Guest); err != nil {
		return fmt.Errorf("engage-guest is missing; install it beside engage: %w", err)
	}
	_, err := findMke2fs()
	return err
}

// findMke2fs also looks where a PATH inherited from an ordinary user does not.
func findMke2fs() (string, error) {
	for _, name := range []string{"mke2fs", "/usr/sbin/mke2fs", "/sbin/mke2fs"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("mke2fs is missing; install e2fsprogs")
}
