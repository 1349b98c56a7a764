//go:build linux

// Package qemu runs guests on QEMU's microvm machine, under KVM or emulated.
//
// QEMU is handed every file as a descriptor, and sees nothing of the host's file
// system but programs. A guest's memory is a private mapping of the saved VM's, and its scratch
// disk a qcow2 layer over the saved one, so forks share both on any file system.
package qemu

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"engage/vm/internal/backend"
	"engage/vm/internal/link"
	"engage/vm/internal/wire"
)

const (
	program = "qemu-system-x86_64"
	// layout counts changes to the machine's devices, which saved VMs depend on.
	layout = 1

	// Before 8.0, QEMU's emulation of cmpxchg16b can leave an operand of an earlier
	// instruction in the flags, and an interrupt just then is a double fault. The
	// kernel's allocator runs it all the time, which ended one restore in 500. The
	// CPU keeps the instruction, since x86-64-v2 programs do not start without it.
	avoidCmpxchg16b = " clearcpuid=cx16"

	monitorFile = "qmp"
	layerFile   = "scratch.qcow2"
)

var versionPattern = regexp.MustCompile(`version ((\d+\.\d+)\S*)`)

// QEMU is a back end.
type QEMU struct {
	path     string
	info     backend.Info
	visible  []string
	memories memories
}

// New finds QEMU at path, or on PATH if that is empty.
func New(ctx context.Context, path string, kvm bool) (*QEMU, error) {
	if path == "" {
		path = program
	}
	path, err := exec.LookPath(path)
	if err != nil {
		return nil, fmt.Errorf("QEMU is missing; install qemu-system-x86: %w", err)
	}
	if path, err = filepath.Abs(path); err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return nil, err
	}
	out, err := exec.CommandContext(ctx, path, "--version").Output()
	version := versionPattern.FindStringSubmatch(string(out))
	if version == nil {
		return nil, errors.Join(fmt.Errorf("%s does not report a QEMU version", path), err)
	}
	q := &QEMU{path: path, info: backend.Info{
		Name: "qemu", Version: version[1], Hardware: kvm,
		// The microvm machine makes no promise from one release to the next.
		Format: fmt.Sprintf("%s/%d", version[2], layout),
	}}
	q.visible = []string{"/usr", "/lib", "/lib64", "/etc/ld.so.cache", "/dev/null", "/dev/urandom"}
	if prefix := filepath.Dir(filepath.Dir(path)); !strings.HasPrefix(path, "/usr/") && prefix != "/" {
		q.visible = append(q.visible, prefix) // its firmware and modules lie beside its bin
	}
	if kvm {
		if _, err := os.Stat("/dev/kvm"); err != nil {
			return nil, fmt.Errorf("this host has no KVM: %w", err)
		}
		q.visible = append(q.visible, "/dev/kvm")
	}
	return q, nil
}

// Info implements backend.Backend.
func (q *QEMU) Info() backend.Info { return q.info }

// Forget implements backend.Backend.
func (q *QEMU) Forget(dir string) { q.memories.forget(dir) }

// Start implements backend.Backend.
func (q *QEMU) Start(ctx context.Context, vm *backend.VM, launch func(backend.Command) error) error {
	c := &command{Command: backend.Command{Argv: []string{q.path}, Visible: q.visible}}
	q.describe(c, vm)
	if c.err == nil {
		c.err = launch(c.Command)
	}
	for _, f := range c.Files {
		f.Close()
	}
	if c.err != nil {
		return c.err
	}
	m, err := dial(ctx, vm)
	if err != nil {
		return err
	}
	defer m.close()
	if !vm.Cold {
		if err := m.load(filepath.Join(vm.From, backend.StateFile)); err != nil {
			return err
		}
	} else if !q.info.Hardware {
		if err := m.stillTimer(); err != nil {
			return err
		}
	}
	return m.call("cont", nil, nil)
}

// A command is built up step by step, and keeps the first error.
type command struct {
	backend.Command
	err error
}

func (c *command) add(args ...string) { c.Argv = append(c.Argv, args...) }

// pass returns the number that f will have in QEMU.
func (c *command) pass(f *os.File, err error) string {
	if err != nil {
		if c.err == nil {
			c.err = err
		}
		return ""
	}
	c.Files = append(c.Files, f)
	return strconv.Itoa(2 + len(c.Files))
}

// file returns the options by which a block device reads a passed descriptor.
func (c *command) file(fd string) string {
	c.add("-add-fd", "fd="+fd+",set="+fd)
	return "file.driver=file,file.locking=off,file.filename=/dev/fdset/" + fd
}

func (q *QEMU) describe(c *command, vm *backend.VM) {
	c.add("-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-S",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-machine", "microvm,memory-backend=ram,pcie=off,usb=off,rtc=on,mem-merge=off,dump-guest-core=off,suppress-vmdesc=on",
		"-global", "virtio-mmio.force-legacy=false",
		// A saved VM is device state alone, and a restored one must not announce itself.
		"-global", "migration.send-configuration=off", "-global", "migration.announce-rounds=0",
		"-m", strconv.Itoa(vm.MemoryMiB), "-smp", strconv.Itoa(vm.CPUs),
		"-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console",
		"-chardev", "socket,id=qmp,server=on,wait=off,fd="+c.pass(listen(vm)), "-qmp", "chardev:qmp")

	kernelArgs := vm.KernelArgs + " reboot=t"
	if q.info.Hardware {
		c.add("-accel", "kvm", "-cpu", "host,-vmx,-svm")
	} else {
		// Scanners' builds commonly assume x86-64-v2. Wider vectors are slower emulated than not.
		// Without arat the guest never stops its tick, which costs 3% of a core while idle.
		c.add("-accel", "tcg,tb-size=64", "-cpu", "qemu64,-svm,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq,+rdrand,+arat")
		if vm.Cold {
			kernelArgs += avoidCmpxchg16b + emulatedClock()
		}
	}
	c.add("-object", fmt.Sprintf("memory-backend-file,id=ram,share=off,size=%dM,mem-path=/proc/self/fd/%s",
		vm.MemoryMiB, c.pass(q.memories.open(vm))))

	root := c.file(c.pass(os.Open(vm.RootDisk)))
	base := c.file(c.pass(os.Open(filepath.Join(vm.From, backend.DiskFile))))
	layer := c.file(c.pass(createLayer(filepath.Join(vm.Dir, layerFile), int64(vm.DiskMiB)<<20)))
	c.add("-blockdev", "node-name=root,driver=raw,read-only=on,"+root,
		"-blockdev", "node-name=base,driver=raw,read-only=on,"+base,
		// The layer dies with the VM, so a guest's flushes need not wait for the host's disk.
		"-blockdev", "node-name=scratch,driver=qcow2,backing=base,cache.no-flush=on,"+layer,
		"-device", "virtio-blk-device,drive=root",
		"-device", "virtio-blk-device,drive=scratch,werror=report,rerror=report",
		"-netdev", "tap,id=link,fd="+c.pass(link.OpenTap(vm.Namespace, vm.Tap)),
		"-device", "virtio-net-device,netdev=link,guest_announce=off,mac="+wire.GuestMAC)

	if vm.Cold {
		c.add("-kernel", "/proc/self/fd/"+c.pass(os.Open(vm.Kernel)),
			"-initrd", "/proc/self/fd/"+c.pass(os.Open(vm.Initramfs)), "-append", kernelArgs)
	} else {
		c.add("-incoming", "defer")
	}
}

// listen makes the monitor's socket, in a folder that QEMU cannot reach.
func listen(vm *backend.VM) (f *os.File, err error) {
	err = backend.ShortPath(filepath.Join(vm.Dir, monitorFile), func(path string) error {
		l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		if err != nil {
			return err
		}
		defer l.Close()
		l.SetUnlinkOnClose(false)
		f, err = l.File()
		return err
	})
	return f, err
}

// Pause implements backend.Backend.
func (q *QEMU) Pause(ctx context.Context, vm *backend.VM) error {
	m, err := dial(ctx, vm)
	if err != nil {
		return err
	}
	defer m.close()
	return m.call("stop", nil, nil)
}

// Resume implements backend.Backend.
func (q *QEMU) Resume(ctx context.Context, vm *backend.VM) error {
	m, err := dial(ctx, vm)
	if err != nil {
		return err
	}
	defer m.close()
	return errors.Join(m.abandonCopy(), m.call("cont", nil, nil))
}
