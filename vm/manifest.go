//go:build linux

package vm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"engage/vm/internal/backend"
	"engage/vm/internal/keeper"
	"engage/vm/internal/sparse"
)

const (
	manifestFile  = "manifest.json"
	encryptedFile = "encrypted"
	maxManifest   = 1 << 20
)

// The files of a snapshot, without and with a key.
var (
	clearFiles     = []string{backend.StateFile, backend.MemoryFile, backend.DiskFile}
	encryptedFiles = []string{encryptedFile}
)

// A manifest describes a snapshot's folder.
type manifest struct {
	SnapshotInfo
	Format string  `json:"format"` // the back end's
	Agent  int     `json:"agent"`  // the version of its protocol
	CPU    string  `json:"cpu"`
	Files  []entry `json:"files"`
	// SHA256 is of all the files, and is set for those that travel.
	SHA256 string `json:"sha256,omitempty"`
}

// An entry's checksum catches damage. It is no defence against root on the host,
// who could rewrite the manifest too.
type entry struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	CRC32C uint32 `json:"crc32c"`
}

// validate keeps a manifest from choosing a path or an absurd size.
func (m *manifest) validate() error {
	want := clearFiles
	if m.Encrypted {
		want = encryptedFiles
	}
	size, err := m.Size.resolve()
	limit := int64(size.MemoryMiB+size.DiskMiB+64) << 21
	if err != nil || size != m.Size || !slices.EqualFunc(m.Files, want, func(e entry, name string) bool {
		return e.Name == name && e.Size > 0 && e.Size <= limit
	}) {
		return fmt.Errorf("%w: its manifest is malformed", ErrDamaged)
	}
	return nil
}

// measure describes the named files in dir.
func (m *manifest) measure(dir string, names []string) error {
	m.Files, m.Bytes = nil, 0
	for _, name := range names {
		e, used, err := measureFile(dir, name)
		if err != nil {
			return err
		}
		m.Files, m.Bytes = append(m.Files, e), m.Bytes+used
	}
	return nil
}

func measureFile(dir, name string) (e entry, used int64, err error) {
	f, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return entry{}, 0, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return entry{}, 0, err
	}
	sum, err := sparse.Sum(f)
	return entry{name, info.Size(), sum}, info.Sys().(*syscall.Stat_t).Blocks * 512, err
}

// verify reads all the files in dir.
func (m *manifest) verify(dir string) error {
	for _, want := range m.Files {
		got, _, err := measureFile(dir, want.Name)
		if errors.Is(err, fs.ErrNotExist) || err == nil && got != want {
			return fmt.Errorf("%w: its %s file is missing or has changed", ErrDamaged, want.Name)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// stamp changes when a file in dir is written or replaced.
func (m *manifest) stamp(dir string) (stamp string) {
	for _, e := range m.Files {
		var st syscall.Stat_t
		err := syscall.Stat(filepath.Join(dir, e.Name), &st)
		stamp += fmt.Sprintln(st.Ino, st.Size, st.Mtim, err)
	}
	return stamp
}

// publish makes the files in dir a snapshot, and one that survives a loss of power.
func publish(dir string, m manifest) (*Snapshot, error) {
	for _, e := range m.Files {
		if err := flush(filepath.Join(dir, e.Name)); err != nil {
			return nil, err
		}
	}
	path := filepath.Join(dir, manifestFile)
	if err := keeper.WriteRecord(path, m); err != nil {
		return nil, err
	}
	if err := errors.Join(flush(path), flush(dir), flush(filepath.Dir(dir))); err != nil {
		return nil, err
	}
	return &Snapshot{dir, m}, nil
}

func flush(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func load(dir string) (*Snapshot, error) {
	s := &Snapshot{dir: dir}
	switch err := keeper.ReadRecord(filepath.Join(dir, manifestFile), &s.manifest); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no snapshot %s on this host: %w", filepath.Base(dir), fs.ErrNotExist)
	case errors.Is(err, keeper.ErrDamaged):
		return nil, fmt.Errorf("%w: its manifest cannot be read", ErrDamaged)
	case err != nil:
		return nil, err
	}
	if err := s.manifest.validate(); err != nil {
		return nil, err
	}
	return s, nil
}
