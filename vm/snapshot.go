//go:build linux

package vm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"engage/vm/internal/backend"
	"engage/vm/internal/seal"
	"engage/vm/internal/wire"
)

// KeySize is the length of the key of an encrypted snapshot.
const KeySize = seal.KeySize

// A Snapshot is a saved VM: memory, processes and disk. It needs only its image, not
// the VM or the snapshots that it came from.
type Snapshot struct {
	dir      string
	manifest manifest
}

// SnapshotInfo describes a snapshot or a template.
type SnapshotInfo struct {
	ID      string    `json:"id,omitempty"` // empty for a template
	Image   string    `json:"image"`        // the toolkit's digest
	Size    Size      `json:"size"`
	Backend Backend   `json:"backend"`
	Created time.Time `json:"created"`
	// Template names the one that its VM, or that VM's first ancestor, started from.
	// Snapshots of 0.1.0 and their descendants name none.
	Template string `json:"template,omitempty"`
	// Bytes is what it takes on disk.
	Bytes int64 `json:"bytes"`
	// Pause is for how long the VM's processes stood still.
	Pause time.Duration `json:"pause"`
	// Continuing holds the IDs of the commands that go on in every fork.
	Continuing []string `json:"continuing,omitempty"`
	Encrypted  bool     `json:"encrypted,omitempty"`
	HeldSecret bool     `json:"held_secret,omitempty"`
}

// Info describes the snapshot.
func (s *Snapshot) Info() SnapshotInfo {
	info := s.manifest.SnapshotInfo
	info.Continuing = slices.Clone(info.Continuing)
	return info
}

// A SnapshotSpec describes a snapshot to take.
type SnapshotSpec struct {
	// ID is up to 64 letters, digits, - and _.
	ID string
	// Continue accepts that commands still running go on in every fork.
	Continue bool
	// Key, of KeySize random bytes, encrypts the snapshot. Its contents then never
	// reach a disk in the clear, and Restore needs the key. It is not stored.
	Key []byte
}

// Snapshot saves the VM, which goes on.
func (m *Machine) Snapshot(ctx context.Context, spec SnapshotSpec) (*Snapshot, error) {
	return m.host.addSnapshot(ctx, spec.ID, spec.Key, int64(m.state().Size.MemoryMiB)<<20, func(dir string) (manifest, error) { return m.save(ctx, dir, spec) })
}

// addSnapshot makes a snapshot, of about so many bytes, of the files that fill writes.
func (h *Host) addSnapshot(ctx context.Context, id string, key []byte, bytes int64, fill func(dir string) (manifest, error)) (_ *Snapshot, err error) {
	if err := checkID("snapshot", id); err != nil {
		return nil, err
	}
	if key != nil && len(key) != KeySize {
		return nil, fmt.Errorf("a snapshot's key has %d bytes, not %d", KeySize, len(key))
	}
	dir, err := h.claimSnapshot(id)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}()
	// A snapshot must not take the room that running guests have been promised.
	size, written := h.scratch()
	if err := needSpace(dir, size-written+bytes); err != nil {
		return nil, fmt.Errorf("keep room for the VMs' scratch disks: %w", err)
	}
	files := dir
	if key != nil {
		files = h.clearDir(id + ".new")
		if err := makeClearDir(files); err != nil {
			return nil, err
		}
		defer os.RemoveAll(files)
	}
	saved, err := fill(files)
	if err != nil {
		return nil, err
	}
	if key != nil {
		if saved, err = encrypt(ctx, files, dir, saved, key); err != nil {
			return nil, err
		}
	}
	return publish(dir, saved)
}

// save writes the VM's files into dir, and describes them.
func (m *Machine) save(ctx context.Context, dir string, spec SnapshotSpec) (manifest, error) {
	if err := m.await(ctx); err != nil {
		return manifest{}, err
	}
	defer m.yield()
	r := m.state()
	switch {
	case r.Paused:
		return manifest{}, ErrPaused
	case r.HeldSecret && spec.Key == nil:
		return manifest{}, ErrHeldSecret
	}
	if err := needSpace(dir, int64(r.Size.MemoryMiB)<<20); err != nil {
		return manifest{}, err
	}
	saved := manifest{Format: m.backend.Info().Format, Agent: wire.Version, CPU: m.host.cpu, SnapshotInfo: SnapshotInfo{
		ID: spec.ID, Image: r.Image, Size: r.Size, Backend: r.Backend, Created: time.Now().UTC(),
		Template: r.Template, HeldSecret: r.HeldSecret,
	}}
	ctx, cancel := m.during(ctx)
	defer cancel()
	if err := m.update(func(r *record) { r.Unsettled = true }); err != nil {
		return manifest{}, err
	}
	var refusal error
	err := m.backend.Save(ctx, &r.VM, dir, func(steps ...func() error) error {
		start := time.Now()
		if saved.Continuing, refusal = m.freeze(ctx, spec.Continue); refusal != nil {
			return refusal
		}
		err := backend.Steps(append(steps, func() error { return m.thaw(ctx) })...)
		saved.Pause = time.Since(start)
		return err
	})
	if err != nil {
		if refusal == nil {
			err = m.explain(ctx, fmt.Errorf("saving VM %s: %w", m.id, err))
		}
		_ = m.settle() // the first error says more
		return manifest{}, err
	}
	return saved, saved.measure(dir, clearFiles)
}

// freeze stops the guest's processes, and returns the commands among them. They are
// saved frozen, so that in a fork none runs before it has the right time and
// randomness of its own.
func (m *Machine) freeze(ctx context.Context, acceptRunning bool) (running []string, err error) {
	ctx, cancel := m.untilPause(ctx)
	defer cancel()
	reply, err := m.insist(ctx, wire.Request{Op: wire.OpFreeze})
	if len(reply.Running) > 0 && !acceptRunning {
		return nil, fmt.Errorf("%w, and would go on in every fork: %s", ErrBusy, strings.Join(reply.Running, ", "))
	}
	return reply.Running, err
}

// claimSnapshot makes the folder of a new snapshot.
func (h *Host) claimSnapshot(id string) (string, error) {
	dir := h.snapshotDir(id)
	err := os.Mkdir(dir, 0o700)
	if errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("the snapshot ID %s is taken: %w", id, fs.ErrExist)
	}
	return dir, err
}

// Snapshot returns the snapshot with this ID.
func (h *Host) Snapshot(id string) (*Snapshot, error) {
	if err := checkID("snapshot", id); err != nil {
		return nil, err
	}
	return load(h.snapshotDir(id))
}

// Snapshots returns every snapshot that can be read, oldest first.
func (h *Host) Snapshots() ([]*Snapshot, error) {
	entries, err := os.ReadDir(h.snapshotDir(""))
	var list []*Snapshot
	for _, entry := range entries {
		if s, err := load(h.snapshotDir(entry.Name())); err == nil {
			list = append(list, s)
		}
	}
	slices.SortFunc(list, func(a, b *Snapshot) int { return a.manifest.Created.Compare(b.manifest.Created) })
	return list, err
}

// RemoveSnapshot removes a snapshot, if there is one. Its forks go on, and its files
// go with the last of them.
func (h *Host) RemoveSnapshot(id string) error {
	if err := checkID("snapshot", id); err != nil {
		return err
	}
	dir := h.snapshotDir(id)
	u := h.lockUse(dir)
	defer u.mu.Unlock()
	err := os.Remove(filepath.Join(dir, manifestFile))
	if errors.Is(err, fs.ErrNotExist) {
		h.retire(dir, u)
		return nil
	} else if err != nil {
		return err
	}
	u.removed = true
	return h.tidy(dir, u)
}

// Compatibility says, for people to read too, what a host must have to fork the snapshot.
func (s *Snapshot) Compatibility() string {
	m := s.manifest
	return fmt.Sprintf("%s (%s, format %s, agent %d) on %s", m.Backend.Name, m.Backend.Isolation, m.Format, m.Agent, m.CPU)
}

// Compatibility is that of the snapshots which this host makes, and can fork.
func (h *Host) Compatibility() string {
	own := Snapshot{manifest: manifest{SnapshotInfo: SnapshotInfo{Backend: h.Backend()}, Format: h.backend.Info().Format, Agent: wire.Version, CPU: h.cpu}}
	return own.Compatibility()
}

func (h *Host) compatible(s manifest) error {
	here := h.Backend()
	switch format := h.backend.Info().Format; {
	case s.Backend.Name != here.Name || s.Backend.Isolation != here.Isolation:
		return fmt.Errorf("%w: it was saved by %s, and this host runs %s", ErrIncompatible, s.Backend, here)
	case s.Format != format:
		return fmt.Errorf("%w: it has %s's format %s, and this host reads %s", ErrIncompatible, here.Name, s.Format, format)
	case s.CPU != h.cpu:
		return fmt.Errorf("%w: it was saved on the CPU %s, and this is %s", ErrIncompatible, s.CPU, h.cpu)
	case s.Agent != wire.Version:
		return fmt.Errorf("%w: its agent speaks version %d, and this engage version %d", ErrIncompatible, s.Agent, wire.Version)
	}
	return nil
}
