//go:build linux

package vm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"engage/images"
	"engage/internal/disk"
	"engage/vm/internal/backend"
)

// templatesDir is the part of the cache that this package owns.
const templatesDir = "templates"

// Config says where a Host keeps things, and what runs its guests.
type Config struct {
	// Dir holds the VMs and snapshots. One process at a time has it open.
	Dir string
	// Cache holds the images and templates. Any number of hosts can share it.
	Cache string
	// Volatile is a folder in memory, where an encrypted snapshot lies in the clear
	// while it is in use. It is /dev/shm by default.
	Volatile string
	// Guest is the path of engage-guest, which is also each VM's keeper.
	Guest string

	// Backend is "firecracker", "qemu-kvm" or "qemu-emulated". AnyBackend takes the
	// first of these that boots Image, and "" the first that does so under KVM;
	// the answer holds until the host restarts. Open uses Image for nothing else.
	Backend string
	Image   *images.Image

	// The programs, if they are not on PATH.
	QEMU, Firecracker, Jailer string
}

// A Host is this machine's VMs and snapshots. It is safe for concurrent use.
type Host struct {
	config  Config
	lock    *os.File
	backend backend.Backend
	cpu     string
	notices []string

	mu       sync.Mutex
	machines map[string]*Machine
	uses     map[string]*use // by the snapshot's folder
}

// Open takes over the state folder. It adopts the VMs that still run there, and
// removes what an earlier process left half made.
func Open(ctx context.Context, config Config) (_ *Host, err error) {
	if config.Dir == "" || config.Cache == "" || config.Guest == "" {
		return nil, errors.New("VMs need a state folder, a cache and the path of engage-guest")
	}
	config.Volatile = cmp.Or(config.Volatile, "/dev/shm")
	for _, path := range []*string{&config.Dir, &config.Cache, &config.Guest, &config.Volatile} {
		if *path, err = filepath.Abs(*path); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(checkPrivilege(), checkPrograms(config)); err != nil {
		return nil, err
	}
	h := &Host{config: config, cpu: cpuModel(), machines: map[string]*Machine{}, uses: map[string]*use{}}
	for _, dir := range []string{h.machineDir(""), h.snapshotDir(""), h.templateDir("")} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(dir), 0o755), os.MkdirAll(dir, 0o700)); err != nil {
			return nil, err
		}
	}
	const handOver = 2 * time.Second // a process that was just killed may take this long to drop its locks
	if h.lock, err = disk.Lock(ctx, filepath.Join(config.Dir, "lock"), handOver); err != nil {
		return nil, fmt.Errorf("another worker has %s open; stop it, or give this one its own folder: %w", config.Dir, err)
	}
	defer func() {
		if err != nil {
			h.Close()
		}
	}()
	if err := h.enlist(); err != nil {
		return nil, err
	}
	if err := h.choose(ctx); err != nil {
		return nil, err
	}
	if err := h.adopt(ctx); err != nil {
		return nil, err
	}
	return h, h.sweepSnapshots()
}

// Close lets go of the state folder. The VMs go on until their deadlines.
func (h *Host) Close() error {
	for _, m := range h.Machines() {
		m.detach()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for dir := range h.uses {
		h.backend.Forget(dir)
		h.backend.Forget(h.clearDir(filepath.Base(dir)))
	}
	return h.lock.Close()
}

// Backend returns what runs this host's new VMs.
func (h *Host) Backend() Backend { return describe(h.backend) }

func describe(b backend.Backend) Backend {
	info, isolation := b.Info(), Emulated
	if info.Hardware {
		isolation = Hardware
	}
	return Backend{info.Name, info.Version, isolation}
}

// Notices says why each better back end was passed over.
func (h *Host) Notices() []string { return slices.Clone(h.notices) }

// Machines returns the VMs that have not been destroyed, oldest first. One that
// has ended stays among them, holding nothing but its reason, until Destroy.
func (h *Host) Machines() []*Machine {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.SortedFunc(maps.Values(h.machines), func(a, b *Machine) int { return a.created.Compare(b.created) })
}

// Machine returns the VM with this ID, or nil.
func (h *Host) Machine(id string) *Machine {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.machines[id]
}

func (h *Host) machineDir(id string) string  { return filepath.Join(h.config.Dir, "machines", id) }
func (h *Host) snapshotDir(id string) string { return filepath.Join(h.config.Dir, "snapshots", id) }
func (h *Host) templateDir(name string) string {
	return filepath.Join(h.config.Cache, templatesDir, name)
}

// clearDir is where the files of an encrypted snapshot lie while it is in use.
func (h *Host) clearDir(id string) string {
	return filepath.Join(h.config.Volatile, h.clearPrefix()+id)
}

func (h *Host) clearPrefix() string {
	sum := sha256.Sum256([]byte(h.config.Dir))
	return fmt.Sprintf("engage-%x-", sum[:8])
}
