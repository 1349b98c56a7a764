//go:build linux

// Package firecracker runs guests on Firecracker, under its jailer. It is a back
// end of package vm, and of no use apart from it.
//
// The keeper supplies the cgroup, the limits and the network namespace, as for
// any VMM. The jailer adds the chroot, the PID namespace and the unprivileged
// user. A VM's folder holds:
//
//	api               Firecracker's socket
//	disk              the scratch disk
//	PROGRAM/vm/root/  the jail
//
// The VMM owns its jail, so a guest that took it over could turn a name there
// into a link to a host file. The socket and the disk are therefore hard links,
// made before the guest runs. All else in the jail is a mount, which the VMM can
// neither rename nor remove.
package firecracker

import (
	"context"
	"fmt"
	"path/filepath"

	"engage/vm/internal/backend"
)

// layout counts changes to the machine's devices and to the names in its jail,
// which saved VMs depend on.
const layout = 1

// Firecracker is a back end.
type Firecracker struct {
	program, jailer string
	info            backend.Info
}

// Info implements backend.Backend.
func (f *Firecracker) Info() backend.Info { return f.info }

// Forget implements backend.Backend. Forks share a saved VM through the page
// cache alone.
func (f *Firecracker) Forget(string) {}

// Start implements backend.Backend.
func (f *Firecracker) Start(ctx context.Context, vm *backend.VM, launch func(backend.Command) error) error {
	j := jail{vm: vm, root: filepath.Join(vm.Dir, filepath.Base(f.program), jailID, "root")}
	if err := j.furnish(); err != nil {
		return fmt.Errorf("preparing the jail: %w", err)
	}
	if err := prepareTap(vm); err != nil {
		return err
	}
	if err := launch(f.command(vm)); err != nil {
		return err
	}
	pid, err := j.await(ctx)
	if err != nil {
		return err
	}
	c := connect(ctx, vm)
	// Its API thread loads a filter before it answers anything.
	if err := c.ping(); err != nil {
		return err
	}
	if err := checkSeccomp(pid); err != nil {
		return fmt.Errorf("%s: %w", f.program, err)
	}
	if err := j.mount(pid); err != nil {
		return fmt.Errorf("mounting files in the jail: %w", err)
	}
	if vm.Cold {
		return c.boot(vm)
	}
	return lend(vm.From, c.load)
}

func (f *Firecracker) command(vm *backend.VM) backend.Command {
	uid := fmt.Sprint(vm.UID)
	return backend.Command{Root: true, Argv: []string{
		f.jailer, "--id", jailID, "--exec-file", f.program, "--chroot-base-dir", vm.Dir,
		"--uid", uid, "--gid", uid, "--new-pid-ns",
		// Its warnings share the console, where they would crowd out a guest's last words.
		"--", "--api-sock", "/" + socketFile, "--level", "Error",
	}}
}

// Pause implements backend.Backend.
func (f *Firecracker) Pause(ctx context.Context, vm *backend.VM) error {
	return connect(ctx, vm).pause()
}

// Resume implements backend.Backend.
func (f *Firecracker) Resume(ctx context.Context, vm *backend.VM) error {
	return connect(ctx, vm).resume()
}
