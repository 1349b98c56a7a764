//go:build linux

package vm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// idleTime is how long a template stays loaded after its last VM.
const idleTime = 5 * time.Minute

// A use is what a host knows of a snapshot or template beyond its folder.
type use struct {
	mu      sync.Mutex
	users   int         // the VMs that need its files
	checked string      // the stamp of the files when they last passed their check
	removed bool        // its files go with the last user
	retired bool        // it is no longer in Host.uses
	idle    *time.Timer // unloads a template
}

func (h *Host) use(dir string) *use {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.uses[dir] == nil {
		h.uses[dir] = &use{}
	}
	return h.uses[dir]
}

func (h *Host) lockUse(dir string) *use {
	for {
		u := h.use(dir)
		if u.mu.Lock(); !u.retired {
			return u
		}
		u.mu.Unlock()
	}
}

// retire forgets a use that holds nothing.
func (h *Host) retire(dir string, u *use) {
	if u.users == 0 {
		h.mu.Lock()
		defer h.mu.Unlock()
		u.retired = true
		delete(h.uses, dir)
	}
}

// check reads a snapshot's files, unless they are as they were at the last check.
func (u *use) check(s *Snapshot) error {
	now, err := load(s.dir)
	if err == nil && !now.manifest.Created.Equal(s.manifest.Created) {
		err = fmt.Errorf("the snapshot %s was replaced: %w", s.manifest.ID, fs.ErrNotExist)
	}
	if stamp := s.manifest.stamp(s.dir); err == nil && stamp != u.checked {
		if err = s.manifest.verify(s.dir); err == nil {
			u.checked = stamp
		}
	}
	return err
}

// hold checks a snapshot, runs prepare, and keeps the files until release.
func (h *Host) hold(s *Snapshot, prepare func() error) error {
	u := h.lockUse(s.dir)
	defer u.mu.Unlock()
	err := u.check(s)
	if err == nil {
		err = prepare()
	}
	if err != nil {
		h.retire(s.dir, u)
		return err
	}
	u.users++
	return nil
}

// acquire holds a snapshot, and returns the folder with its files in the clear.
func (h *Host) acquire(ctx context.Context, s *Snapshot, key []byte) (string, error) {
	if !s.manifest.Encrypted {
		return s.dir, h.hold(s, func() error { return nil })
	}
	dir := h.clearDir(s.manifest.ID)
	return dir, h.hold(s, func() error { return decrypt(ctx, s, dir, key) })
}

func (h *Host) release(dir string) {
	u := h.lockUse(dir)
	defer u.mu.Unlock()
	u.users--
	_ = h.tidy(dir, u) // what stays is swept by the next Open
}

// tidy frees what a snapshot or template holds, if nothing uses it.
func (h *Host) tidy(dir string, u *use) error {
	if u.users > 0 {
		return nil
	}
	if filepath.Dir(dir) != h.snapshotDir("") {
		if u.idle == nil {
			u.idle = time.AfterFunc(idleTime, func() {
				u.mu.Lock()
				defer u.mu.Unlock()
				if u.users == 0 {
					h.backend.Forget(dir)
				}
			})
		}
		u.idle.Reset(idleTime)
		return nil
	}
	clearDir := h.clearDir(filepath.Base(dir))
	h.backend.Forget(dir)
	h.backend.Forget(clearDir)
	err := os.RemoveAll(clearDir)
	if u.removed {
		err = errors.Join(err, os.RemoveAll(dir))
		h.retire(dir, u)
	}
	return err
}

// sweepSnapshots removes what is half made, removed or left in the clear, unless an
// adopted VM needs it.
func (h *Host) sweepSnapshots() error {
	entries, err := os.ReadDir(h.snapshotDir(""))
	needed := map[string]bool{}
	for _, entry := range entries {
		dir := h.snapshotDir(entry.Name())
		u := h.lockUse(dir)
		_, missing := os.Stat(filepath.Join(dir, manifestFile))
		u.removed, needed[entry.Name()] = errors.Is(missing, fs.ErrNotExist), u.users > 0
		err = errors.Join(err, h.tidy(dir, u))
		u.mu.Unlock()
	}
	entries, _ = os.ReadDir(h.config.Volatile) // without the folder there is nothing to sweep
	for _, entry := range entries {
		if id, ours := strings.CutPrefix(entry.Name(), h.clearPrefix()); ours && !needed[id] {
			err = errors.Join(err, os.RemoveAll(h.clearDir(id)))
		}
	}
	return err
}
