//go:build linux

package vm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"engage/images"
	"engage/vm/internal/backend"
	"engage/vm/internal/keeper"
	"engage/vm/internal/link"
)

// kernelArgs make a guest end when it panics, keep all but emergencies off a serial
// console that is slow to write, and let it take a pause or a busy host calmly.
const kernelArgs = "console=ttyS0 loglevel=3 panic=-1 oops=panic nosoftlockup rcupdate.rcu_cpu_stall_suppress=1 random.trust_cpu=on cryptomgr.notests" + idleArgs

// idleArgs end the kernel's rounds of statistics and of compacting memory in advance,
// which would wake an idle guest several times a second.
const idleArgs = " psi=0 sysctl.vm.compaction_proactiveness=0 sysctl.vm.stat_interval=60"

// A Spec describes a VM to start.
type Spec struct {
	// ID is up to 64 letters, digits, - and _.
	ID string
	// From is a template, or the snapshot to fork. Key opens an encrypted one.
	From *Snapshot
	Key  []byte
	// Namespace is the path of the network namespace that holds Tap. Keep it shut
	// until Restore returns: a fork holds the original's connections until then.
	Namespace, Tap string
	// TTL is how long the VM lives, whatever becomes of this process.
	TTL time.Duration
}

// Restore starts a VM. When it returns, the guest has the right time and fresh
// randomness, has dropped the connections that were open when it was saved, and
// only then has let its processes go on. After an error nothing is left.
func (h *Host) Restore(ctx context.Context, spec Spec) (*Machine, error) {
	if err := checkID("VM", spec.ID); err != nil {
		return nil, err
	}
	if spec.From == nil || spec.TTL <= 0 || spec.Namespace == "" || spec.Tap == "" {
		return nil, errors.New("a VM needs a template or a snapshot, a namespace, a tap and a TTL")
	}
	from := spec.From.manifest
	if err := h.compatible(from); err != nil {
		return nil, err
	}
	if err := needSpace(h.config.Dir, minScratchSpace); err != nil {
		return nil, err
	}
	image, err := images.Open(h.config.Cache, from.Image)
	if err != nil {
		return nil, err
	}
	namespace, err := os.Open(spec.Namespace)
	if err != nil {
		return nil, err
	}
	files, err := h.acquire(ctx, spec.From, spec.Key)
	if err != nil {
		namespace.Close()
		return nil, err
	}
	if from.ID == "" {
		from.Template = filepath.Base(spec.From.dir)
	}
	m := h.newMachine(h.backend, namespace, record{
		Info: Info{
			ID: spec.ID, Image: from.Image, Size: from.Size, Backend: h.Backend(), Snapshot: from.ID,
			Created: time.Now().UTC(), HeldSecret: from.HeldSecret,
		},
		Driver:   h.config.Backend,
		Source:   spec.From.dir,
		Template: from.Template,
		VM:       backend.VM{Tap: spec.Tap, From: files},
	})
	err = m.start(ctx, image, spec.TTL)
	if err == nil {
		err = m.update(func(*record) {})
	}
	if err == nil {
		err = m.keeper.Commit()
	}
	if err != nil {
		return nil, m.abandon(err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.machines[spec.ID] = m
	return m, nil
}

// start runs the VMM and wakes the guest. After an error, call abandon.
func (m *Machine) start(ctx context.Context, image *images.Image, ttl time.Duration) error {
	dir, vm, size := m.host.machineDir(m.id), &m.record.VM, m.record.Size
	if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("the ID is taken: %w", fs.ErrExist)
	} else if err != nil {
		return err
	}
	m.dir, m.record.Container = dir, image.Container
	vm.ID, vm.Dir, vm.Namespace = m.id, filepath.Join(dir, keeper.VMMDir), link.Path(m.namespace)
	vm.MemoryMiB, vm.CPUs, vm.DiskMiB = size.MemoryMiB, size.CPUs, size.DiskMiB
	vm.Kernel, vm.Initramfs, vm.RootDisk, vm.KernelArgs = image.Kernel, image.Initramfs, image.RootDisk, kernelArgs
	if err := errors.Join(os.Mkdir(vm.Dir, 0o700), keeper.SetDeadline(dir, time.Now().Add(ttl))); err != nil {
		return err
	}
	if vm.Cold {
		vm.From = dir
		if err := formatDisk(ctx, filepath.Join(dir, backend.DiskFile), size.DiskMiB); err != nil {
			return err
		}
	}
	p, err := keeper.Start(ctx, m.host.config.Guest, dir, m.namespace)
	if err != nil {
		return err
	}
	vm.UID = p.UID()
	m.watch(p)

	ctx, cancel := m.during(ctx)
	defer cancel()
	err = m.backend.Start(ctx, vm, func(c backend.Command) error { return p.Launch(ctx, c, hostLimits(size)) })
	if err != nil {
		return m.explain(ctx, err)
	}
	return m.wake(ctx, m.record.Snapshot != "") // a template has had no network, so no connections
}

// hostLimits leave a VMM room for all that its guest may do, and little more.
func hostLimits(s Size) keeper.Limits {
	memory, disk := int64(s.MemoryMiB)<<20, int64(s.DiskMiB)<<20
	return keeper.Limits{
		// A page is charged twice if the VM is the first to touch the shared one, and then changes it.
		Memory:   2*memory + 256<<20,
		CPUs:     s.CPUs + 1, // one for the devices
		Tasks:    s.CPUs + 256,
		FileSize: max(memory, disk+disk/16) + 16<<20,
	}
}

// abandon removes a VM that did not start, and adds its last words to the error.
func (m *Machine) abandon(err error) error {
	err = fmt.Errorf("starting VM %s: %w", m.id, err)
	if m.keeper == nil {
		m.finish(End{Reason: Destroyed})
	}
	if failed := m.Destroy(context.Background()); failed != nil {
		return errors.Join(err, failed)
	}
	if console := m.End().Console; len(console) > 0 {
		return fmt.Errorf("%w (console: %q)", err, lastWords(console))
	}
	return err
}

// faultLine matches the lines of a kernel's report that say what failed, and where.
var faultLine = regexp.MustCompile(`\] (BUG|Oops|RIP): `)

// lastWords picks a console's last lines and, from before them, the first that name a fault.
func lastWords(console []string) (lines []string) {
	last := max(0, len(console)-4)
	for _, line := range console[:last] {
		if len(lines) < 3 && faultLine.MatchString(line) {
			lines = append(lines, line)
		}
	}
	return append(lines, console[last:]...)
}
