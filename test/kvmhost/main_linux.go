// Kvmhost runs a shell command on a host where Firecracker works: this one if a
// trial boot succeeds, and otherwise an emulated one.
//
//	kvmhost [-emulate] [-cgroup 1|2] [-kernel KERNEL | -systemd] FOLDER COMMAND
//
// The command runs in FOLDER, which holds engage-guest, kvmhost-init and whatever
// else it needs: the emulated host has no Go, no network and none of this host's
// files. It has the default toolkit in its cache. The exit status is the command's.
//
// With -kernel, the host is always emulated and boots what oldest-kernel.sh has laid
// out in the folder KERNEL. It then has the guard's tools, and nothing to run a VM with.
//
// With -systemd it is always emulated too, and is a server: systemd boots it, and Postgres runs.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"engage/images"
	"engage/vm"
)

func main() {
	emulate := flag.Bool("emulate", false, "use the emulated host even if KVM works here")
	cgroup := flag.Int("cgroup", 2, "the cgroup version of the emulated host")
	kernel := flag.String("kernel", "", "a `folder` with the kernel to boot, from oldest-kernel.sh")
	systemd := flag.Bool("systemd", false, "boot systemd, to try units")
	flag.Parse()
	if flag.NArg() != 2 || *cgroup != 1 && *cgroup != 2 {
		fmt.Fprintln(os.Stderr, "usage: kvmhost [-emulate] [-cgroup 1|2] [-kernel KERNEL | -systemd] FOLDER COMMAND")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	h := host{cache: cmp.Or(os.Getenv("ENGAGE_CACHE"), "/var/cache/engage"), dir: flag.Arg(0), cgroup: *cgroup, kernel: *kernel, systemd: *systemd}
	status, err := run(ctx, h, *emulate, flag.Arg(1))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "kvmhost:", err)
		status = 1
	}
	os.Exit(status)
}

func run(ctx context.Context, h host, emulate bool, command string) (int, error) {
	if h.kernel != "" {
		return h.run(ctx, guardToolkit, command, nil, nil)
	}
	if h.systemd {
		return h.run(ctx, systemdToolkit, command, nil, nil)
	}
	var programs []string
	for _, name := range []string{"firecracker", "jailer"} {
		path, err := exec.LookPath(name)
		if err != nil {
			return 0, fmt.Errorf("%s is not on PATH; docs/firecracker.md says where to get it", name)
		}
		programs = append(programs, path)
	}
	recipe, _ := images.Builtin(images.Default)
	agent := filepath.Join(h.dir, "engage-guest")
	image, err := images.Builder{Cache: h.cache, Guest: agent, Mirror: os.Getenv("ENGAGE_MIRROR"), Progress: os.Stderr}.Build(ctx, recipe)
	if err != nil {
		return 0, err
	}
	if !emulate {
		obstacle, err := trial(ctx, vm.Config{Cache: h.cache, Guest: agent, Image: image})
		if err != nil {
			return 0, err
		}
		if obstacle == "" {
			fmt.Println("kvmhost: Firecracker boots a guest on this host")
			return direct(ctx, h.dir, command)
		}
		fmt.Println("kvmhost:", obstacle)
	}
	fmt.Println("kvmhost: using an emulated KVM host, whose timings say nothing of Firecracker's speed")
	return h.run(ctx, workerToolkit, command, image, programs)
}

// trial returns why a worker on this host would pass over Firecracker, or "".
func trial(ctx context.Context, config vm.Config) (obstacle string, err error) {
	if config.Dir, err = os.MkdirTemp(config.Cache, "trial"); err != nil {
		return "", err
	}
	defer os.RemoveAll(config.Dir)
	config.Backend = vm.AnyBackend
	vms, err := vm.Open(ctx, config)
	if err != nil {
		return "", err
	}
	if vms.Backend().Name != "firecracker" {
		obstacle = vms.Notices()[0]
	}
	return obstacle, vms.Close()
}

func direct(ctx context.Context, dir, command string) (int, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stderr
	err := cmd.Run()
	if exit := new(exec.ExitError); errors.As(err, &exit) && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}
