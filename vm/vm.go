//go:build linux

// Package vm runs guests in microVMs: it boots them, saves and forks them, and
// runs commands in them. It is handed a network namespace and a tap for each, and
// decides nothing about what may leave.
//
//	host, err := vm.Open(ctx, vm.Config{Dir: dir, Cache: cache, Guest: guest, Image: image})
//	template, err := host.Template(ctx, image, vm.Size{})
//	m, err := host.Restore(ctx, vm.Spec{ID: id, From: template, Namespace: ns, Tap: "tap0", TTL: time.Hour})
//	e, err := m.Start(ctx, "scan", vm.Command{Argv: []string{"nmap", "203.0.113.7"}})
//	exit, err := e.Attach(ctx, vm.Offsets{}, os.Stdout, os.Stderr)
//	err = m.Destroy(ctx)
//
// A guest is hostile. Whatever it sends is bounded, and never chooses a path on
// the host. It can also stay silent: give every call a context that ends.
//
// The state folder holds
//
//	lock           held by the one process that has the folder open
//	machines/ID/   a VM: its keeper's files and, once it is whole, machine.json
//	snapshots/ID/  a snapshot: its files and, once it is whole, manifest.json
//
// so whatever lacks its last file was interrupted, and Open removes it.
package vm

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"engage/internal/safe"
	"engage/vm/internal/wire"
)

// Folders that every guest has.
const (
	// OutDir is where commands leave the files that they want kept.
	OutDir = wire.OutDir
	// SecretsDir is held in memory, and never reaches the guest's disk.
	SecretsDir = wire.SecretsDir
)

// Errors that callers act on. An unknown snapshot, command or file matches
// fs.ErrNotExist, and an ID that is taken matches fs.ErrExist.
var (
	// ErrEnded means that the VM is gone. Machine.End says why.
	ErrEnded = errors.New("the VM has ended")
	// ErrPaused means that the guest cannot answer until the VM is resumed.
	ErrPaused = errors.New("the VM is paused")
	// ErrBusy refuses a snapshot whose forks would each continue a command.
	ErrBusy = errors.New("a command is still running")
	// ErrHeldSecret refuses to save in the clear a VM that has held a secret.
	ErrHeldSecret = errors.New("the VM has held a secret, so its snapshot must be encrypted")
	// ErrIncompatible refuses a snapshot from another back end, format or CPU.
	ErrIncompatible = errors.New("the snapshot cannot run on this host")
	// ErrDamaged refuses a snapshot that fails its check.
	ErrDamaged = errors.New("the snapshot is damaged")
	// ErrTooLarge means that a guest's folder holds more than can even be listed.
	ErrTooLarge = errors.New("the files pass their limit")
	// ErrNotFile is returned for a folder, a pipe or a device where a file was asked for.
	ErrNotFile = wire.ErrNotFile
	// ErrOldAgent is returned for what the agent in an older release's snapshot cannot do.
	ErrOldAgent = errors.New("the guest's agent is that of engage 0.1.0, which its snapshot has kept")
)

// A Size is what a guest is given. A zero field takes its default.
type Size struct {
	MemoryMiB int `json:"memory_mib"` // 512 by default
	CPUs      int `json:"cpus"`       // 1
	DiskMiB   int `json:"disk_mib"`   // 2048; the scratch disk, which takes every write
}

// resolve fills in the defaults, or says why no guest can have this size.
func (s Size) resolve() (Size, error) {
	s = Size{cmp.Or(s.MemoryMiB, 512), cmp.Or(s.CPUs, 1), cmp.Or(s.DiskMiB, 2048)}
	switch {
	case s.MemoryMiB < 192 || s.MemoryMiB > 64<<10:
		return Size{}, fmt.Errorf("a VM cannot have %d MiB of memory; choose from 192 to 65536", s.MemoryMiB)
	case s.CPUs < 1 || s.CPUs > 32:
		return Size{}, fmt.Errorf("a VM cannot have %d CPUs; choose from 1 to 32", s.CPUs)
	case s.DiskMiB < 64 || s.DiskMiB > 256<<10:
		return Size{}, fmt.Errorf("a VM cannot have %d MiB of disk; choose from 64 to 262144", s.DiskMiB)
	}
	return s, nil
}

// An Isolation says what stands between a guest and the host.
type Isolation string

// The kinds of isolation.
const (
	// Hardware is KVM.
	Hardware Isolation = "hardware"
	// Emulated is a separate kernel, but no boundary that the CPU enforces.
	Emulated Isolation = "emulated"
)

// A Backend describes what runs a guest.
type Backend struct {
	Name      string    `json:"name"` // "firecracker" or "qemu"
	Version   string    `json:"version"`
	Isolation Isolation `json:"isolation"`
}

func (b Backend) String() string { return fmt.Sprintf("%s %s (%s)", b.Name, b.Version, b.Isolation) }

// An ID becomes a file name.
var idPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

func checkID(kind, id string) error {
	if !idPattern.MatchString(id) {
		return fmt.Errorf("%.80q cannot be the ID of a %s; use up to 64 letters, digits, - and _", id, kind)
	}
	return nil
}

// printable returns at most limit bytes of a guest's text, fit for a terminal or a log.
func printable(text string, limit int) string {
	return safe.Head(safe.Line(strings.TrimSuffix(safe.Head(text, limit), "\r")), limit)
}
