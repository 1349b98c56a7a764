// Package backend is what package vm needs of a virtual machine monitor (VMM).
//
// A back end keeps no state about a VM outside that VM's folder: after a
// restart, it is handed VMs that another process started.
package backend

import (
	"context"
	"os"
)

// The files of a saved VM. Memory and Disk may be sparse.
const (
	StateFile  = "state"  // the devices, in the VMM's own format
	MemoryFile = "memory" // the guest's memory, raw
	DiskFile   = "disk"   // the scratch disk, raw
)

// A Backend drives one kind of VMM. Calls about one VM never overlap.
type Backend interface {
	Info() Info
	// Start prepares vm.Dir, calls launch once, and returns when the guest's
	// CPUs run. The root disk is the guest's /dev/vda and read-only; the scratch
	// disk is /dev/vdb. The VMM must exit when the guest reboots, and must be
	// unable to change the files in vm.From. The context ends if the VMM does.
	Start(ctx context.Context, vm *VM, launch func(Command) error) error
	// Pause and Resume stop and start the guest's CPUs. Both may be repeated.
	Pause(ctx context.Context, vm *VM) error
	Resume(ctx context.Context, vm *VM) error
	// Save writes the three files of a running VM into dir, which only root can
	// enter and which may be on another file system. It calls hold once, and does
	// all that it can before and after. After an error the caller calls Resume.
	Save(ctx context.Context, vm *VM, dir string, hold Hold) error
	// Forget drops whatever is cached about the saved VM in dir.
	Forget(dir string)
}

// A Hold freezes the guest's processes for as long as the steps take. They stop the
// CPUs, capture the VM and start the CPUs again.
type Hold func(steps ...func() error) error

// Steps runs each function in turn, up to the first error.
func Steps(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Info describes a back end.
type Info struct {
	Name    string // "firecracker" or "qemu"
	Version string
	// Hardware says that guests run under KVM.
	Hardware bool
	// Format changes whenever VMs that were saved before would not load.
	Format string
}

// A VM is one guest.
type VM struct {
	ID string `json:"id"`
	// Dir is the back end's own. It starts empty, lies below a folder that only
	// root can enter, and is removed when the VMM ends.
	Dir string `json:"dir"`
	// UID is the user and group that this VMM, and no other, runs as.
	UID int `json:"uid"`
	// Namespace is the path of the network namespace that holds Tap.
	Namespace string `json:"namespace"`
	Tap       string `json:"tap"`

	MemoryMiB int `json:"memory_mib"`
	CPUs      int `json:"cpus"`
	DiskMiB   int `json:"disk_mib"`

	Kernel    string `json:"kernel"`
	Initramfs string `json:"initramfs"`
	RootDisk  string `json:"root_disk"`
	// KernelArgs holds what every guest needs. A back end adds its own, such as
	// the way to reboot.
	KernelArgs string `json:"kernel_args"`

	// From is the folder of the saved VM to restore, whose files have mode 0600.
	// If Cold is set it holds only DiskFile, and the kernel is to be booted.
	From string `json:"from"`
	Cold bool   `json:"cold,omitempty"`
}

// A Command is a VMM for the keeper to run. It starts in the VM's network
// namespace, in a PID namespace shared only with the keeper, under the VM's
// cgroup and resource limits, with no environment and no way to gain privileges.
// What it prints is the console. The VM lasts until it and its children are gone.
type Command struct {
	// Argv starts with an absolute path.
	Argv []string `json:"argv"`
	// Files become descriptors 3, 4 and so on. The caller still closes them.
	Files []*os.File `json:"-"`
	// Root leaves it to the command, a jailer, to become the VM's UID.
	Root bool `json:"root,omitempty"`
	// Visible, if not empty, is all that it sees of the host's file system: these
	// files and folders, read-only, and these devices. It also has /proc.
	Visible []string `json:"visible,omitempty"`
}
