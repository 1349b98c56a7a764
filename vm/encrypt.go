//go:build linux

package vm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"engage/vm/internal/keeper"
	"engage/vm/internal/seal"
)

// makeClearDir makes an empty folder for files that must not reach a disk. Its
// parent may be writable by all, so a folder that is there already is never used.
func makeClearDir(dir string) error {
	var mount unix.Statfs_t
	if err := unix.Statfs(filepath.Dir(dir), &mount); err != nil || mount.Type != unix.TMPFS_MAGIC && mount.Type != unix.RAMFS_MAGIC {
		return errors.Join(fmt.Errorf("encrypted snapshots need %s to be a tmpfs", filepath.Dir(dir)), err)
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Mkdir(dir, 0o700)
}

// encrypt packs the files that m describes from one folder into one file in the
// other, and returns the manifest for that.
func encrypt(ctx context.Context, from, to string, m manifest, key []byte) (manifest, error) {
	f, err := os.OpenFile(filepath.Join(to, encryptedFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return manifest{}, err
	}
	defer f.Close()
	w, err := seal.NewWriter(f, key)
	if err != nil {
		return manifest{}, err
	}
	if err := pack(w, from, "", m, ctx.Err); err != nil {
		return manifest{}, err
	}
	if err := errors.Join(w.Close(), f.Close()); err != nil {
		return manifest{}, err
	}
	m.Encrypted = true
	return m, m.measure(to, encryptedFiles)
}

// decrypt puts a snapshot's files in dir. If they are there for another fork, it
// still demands the key.
func decrypt(ctx context.Context, s *Snapshot, dir string, key []byte) error {
	f, err := os.Open(filepath.Join(s.dir, encryptedFile))
	if err != nil {
		return err
	}
	defer f.Close()
	r, err := seal.NewReader(f, key)
	if err != nil {
		return fmt.Errorf("the snapshot %s is encrypted: %w", s.manifest.ID, err)
	}
	var st unix.Stat_t
	if unix.Lstat(dir, &st) == nil && st.Uid == 0 && st.Mode == unix.S_IFDIR|0o700 {
		if _, err := load(dir); err == nil {
			return nil
		}
	}
	if err := makeClearDir(dir); err != nil {
		return err
	}
	m, err := unpack(ctx, r, dir, "")
	if err == nil {
		err = keeper.WriteRecord(filepath.Join(dir, manifestFile), m)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return nil
}
