//go:build linux

package vm

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"engage/vm/internal/keeper"
)

// hostsDir, in the cache, holds a link to the state folder of each host that shares it.
const hostsDir = "hosts"

// enlist tells whoever prunes the cache where this host's VMs and snapshots are.
func (h *Host) enlist() error {
	sum := sha256.Sum256([]byte(h.config.Dir))
	link := filepath.Join(h.config.Cache, hostsDir, fmt.Sprintf("%x", sum[:8]))
	if err := os.MkdirAll(filepath.Dir(link), 0o700); err != nil {
		return err
	}
	if err := os.Symlink(h.config.Dir, link); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// ImagesInUse returns the digests of the images that VMs and snapshots boot
// from: those in config.Dir, and those of every host that has used config.Cache.
func ImagesInUse(config Config) (digests []string, err error) {
	hosts, err := children(filepath.Join(config.Cache, hostsDir))
	if err != nil {
		return nil, err
	}
	for _, host := range append(hosts, config.Dir) {
		for folder, file := range map[string]string{"machines": recordFile, "snapshots": manifestFile} {
			dirs, err := children(filepath.Join(host, folder))
			if err != nil {
				return nil, err
			}
			for _, dir := range dirs {
				// A snapshot that has no manifest yet has its VM.
				if digest, err := imageOf(filepath.Join(dir, file)); err == nil {
					digests = append(digests, digest)
				} else if !errors.Is(err, fs.ErrNotExist) {
					return nil, fmt.Errorf("cannot tell which image %s needs: %w", dir, err)
				}
			}
		}
	}
	return digests, nil
}

// RemoveTemplates removes the templates of these images, and returns the bytes that they took.
func RemoveTemplates(cache string, digests []string) (freed int64, _ error) {
	dirs, err := children(filepath.Join(cache, templatesDir))
	if err != nil {
		return 0, err
	}
	for _, dir := range dirs {
		var m manifest
		if keeper.ReadRecord(filepath.Join(dir, manifestFile), &m) != nil || !slices.Contains(digests, m.Image) {
			continue
		}
		if err := os.RemoveAll(dir); err != nil {
			return freed, err
		}
		freed += m.Bytes
	}
	return freed, nil
}

func imageOf(path string) (string, error) {
	var record struct {
		Image string `json:"image"`
	}
	err := keeper.ReadRecord(path, &record)
	return record.Image, err
}

// children returns the paths in a folder, and none if it is gone.
func children(dir string) (paths []string, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths, nil
}
