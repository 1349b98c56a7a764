//go:build linux

package vm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"engage/internal/disk"
	"engage/vm/internal/sparse"
)

// foreignPrefix marks another host's template in the cache. It serves only to put
// that host's snapshots together: no fresh VM starts from what another host made.
const foreignPrefix = "foreign-"

// NamedTemplate returns the template that a snapshot names, or nil if this host
// does not have it whole.
func (h *Host) NamedTemplate(name string) *Snapshot {
	if checkID("template", name) != nil {
		return nil
	}
	if s := h.soundTemplate(h.templateDir(name)); s != nil {
		return s
	}
	return h.soundTemplate(h.templateDir(foreignPrefix + name))
}

// soundTemplate returns the template in dir if it passes its check, and counts it as used.
func (h *Host) soundTemplate(dir string) *Snapshot {
	s, err := load(dir)
	if err != nil || h.hold(s, func() error { return nil }) != nil {
		return nil
	}
	h.release(dir)
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // at worst it is pruned, and made again
	return s
}

// A Transfer says how a snapshot travels. Both ends must give the same.
type Transfer struct {
	// Template, if not nil, is left out: only what differs from it travels.
	Template *Snapshot
	// Key is that of an encrypted snapshot, which lies encrypted at both ends.
	// What travels is in the clear.
	Key []byte
}

func (t Transfer) base() string {
	if t.Template == nil {
		return ""
	}
	return t.Template.dir
}

// Pack writes a snapshot or a template to w, for another host. It often calls step,
// which may hold it up or end it. Forks go on meanwhile.
func (h *Host) Pack(ctx context.Context, w io.Writer, s *Snapshot, t Transfer, step func() error) error {
	dir, err := h.acquire(ctx, s, t.Key)
	if err != nil {
		return err
	}
	defer h.release(s.dir)
	m := s.manifest
	if m.Encrypted {
		opened, err := load(dir)
		if err != nil {
			return err
		}
		m = opened.manifest
	}
	if m.SHA256, err = m.hash(dir, step); err != nil {
		return err
	}
	return pack(w, dir, t.base(), m, step)
}

// Receive makes the snapshot with this ID, of about so many bytes, from what
// another host has packed. After an error nothing is left.
func (h *Host) Receive(ctx context.Context, r io.Reader, id string, bytes int64, t Transfer) (*Snapshot, error) {
	return h.addSnapshot(ctx, id, t.Key, bytes, func(dir string) (manifest, error) {
		m, err := h.receive(ctx, r, id, dir, t.base())
		if err == nil && m.HeldSecret && t.Key == nil {
			err = ErrHeldSecret
		}
		return m, err
	})
}

// ReceiveTemplate keeps a template that another host has packed, for NamedTemplate.
func (h *Host) ReceiveTemplate(ctx context.Context, r io.Reader, name string) (*Snapshot, error) {
	if err := checkID("template", name); err != nil {
		return nil, err
	}
	dir := h.templateDir(foreignPrefix + name)
	lock, err := disk.Lock(ctx, dir+".lock", disk.Forever)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if s := h.soundTemplate(dir); s != nil {
		return s, nil
	}
	h.pruneTemplates()
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return nil, err
	}
	m, err := h.receive(ctx, r, "", dir, "")
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return publish(dir, m)
}

// receive unpacks into dir. The hash is of the files as they were packed, so it
// also refuses a template that only bears the right name.
func (h *Host) receive(ctx context.Context, r io.Reader, id, dir, base string) (manifest, error) {
	m, err := unpack(ctx, r, dir, base)
	if err != nil {
		return m, err
	}
	sum, err := m.hash(dir, ctx.Err)
	if err != nil {
		return m, err
	}
	if sum != m.SHA256 || m.ID != id || m.Encrypted {
		return m, fmt.Errorf("%w: what arrived is not what was asked for", ErrDamaged)
	}
	return m, h.compatible(m)
}

func (m *manifest) hash(dir string, step func() error) (string, error) {
	all := sha256.New()
	for _, e := range m.Files {
		f, err := os.Open(filepath.Join(dir, e.Name))
		if err != nil {
			return "", err
		}
		one := sha256.New()
		if err := errors.Join(sparse.Hash(one, f, step), f.Close()); err != nil {
			return "", err
		}
		all.Write(one.Sum(nil))
	}
	return fmt.Sprintf("%x", all.Sum(nil)), nil
}
