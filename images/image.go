// Package images turns toolkit recipes into what a guest boots: a kernel, an
// initramfs and a read-only root disk, made from Debian 12 packages. The
// root disk can also be that of a container image, which package oci writes.
//
// The initramfs holds the guest agent as /init, and the modules that it needs
// to reach its disks and its link as /modules/NN-name.ko, in load order. The
// root disk is ext4 and holds the kernel's other modules, which load on demand;
// an imported one holds none.
//
// The cache is laid out as follows, below images/v1:
//
//	blobs/SHA256          a file, named by its contents
//	parts/KIND-KEY.json   the blobs built from the inputs that hash to KEY
//	manifests/SHA256.json an image, named by its contents: that is its digest
//	bookworm.gpg          the keys that apt trusts during a build
//	work/                 the scratch space of the one build that holds the lock
//
// Every file appears by a rename, after those that it names, so readers take
// no lock and an interrupted build leaves nothing that looks finished.
package images

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// An Image is a built toolkit. Its files are world-readable and never change.
type Image struct {
	Name string `json:"name"`
	// Digest is "sha256:" and a hash that covers the name, the contents of
	// the three files, the set-up commands and an import's settings.
	Digest string `json:"digest"`
	// Kernel is the path of an uncompressed ELF kernel.
	Kernel    string `json:"kernel"`
	Initramfs string `json:"initramfs"`
	RootDisk  string `json:"root_disk"`
	// Setup holds shell commands to run in the guest, in order, before its
	// template is saved.
	Setup []string `json:"setup,omitempty"`

	// Container is set for an imported toolkit.
	Container *Container `json:"container,omitempty"`

	KernelRelease string `json:"kernel_release"`
	// PackageList is the path of a text file with the name and version of
	// every installed package, one a line. For an import it lists the layers.
	PackageList string    `json:"package_list"`
	Size        int64     `json:"size"`
	Built       time.Time `json:"built"`
	// Installed is when its packages were fetched, which a new agent does not change.
	Installed time.Time `json:"installed"`
}

const (
	manifestVersion = 1
	digestPrefix    = "sha256:"
)

type manifest struct {
	Version       int        `json:"version"`
	Name          string     `json:"name"`
	KernelRelease string     `json:"kernel_release"`
	Kernel        blob       `json:"kernel"`
	Initramfs     blob       `json:"initramfs"`
	RootDisk      blob       `json:"root_disk"`
	PackageList   blob       `json:"package_list"`
	Setup         []string   `json:"setup,omitempty"`
	Container     *Container `json:"container,omitempty"`
}

func (m manifest) size() int64 { return m.Kernel.Size + m.Initramfs.Size + m.RootDisk.Size }

func (m manifest) checkVersion(digest string) error {
	if m.Version != manifestVersion {
		return fmt.Errorf("image %s has format %d, and this engage reads format %d", digest, m.Version, manifestVersion)
	}
	return nil
}

// Open returns the cached image with this digest. If the cache does not hold
// all of it, the error matches fs.ErrNotExist.
func Open(cache, digest string) (*Image, error) {
	sum, ok := strings.CutPrefix(digest, digestPrefix)
	if !ok || !sha256Pattern.MatchString(sum) {
		return nil, fmt.Errorf("%q is not an image digest: want sha256: and 64 hex digits", digest)
	}
	s := storeIn(cache)
	data, err := os.ReadFile(s.manifestPath(sum))
	if err != nil {
		return nil, fmt.Errorf("image %s is not in the cache (see `engage image list`): %w", digest, err)
	}
	var m manifest
	if hashBytes(data) != sum || json.Unmarshal(data, &m) != nil {
		return nil, fmt.Errorf("the manifest of image %s is damaged; run `engage image build`: %w", digest, fs.ErrNotExist)
	}
	if err := m.checkVersion(digest); err != nil {
		return nil, err
	}
	if !s.holds(m.blobs()...) {
		return nil, fmt.Errorf("a file of image %s is missing or cut short; run `engage image build`: %w", digest, fs.ErrNotExist)
	}
	info, err := os.Stat(s.manifestPath(sum))
	if err != nil {
		return nil, err
	}
	root, err := os.Stat(s.path(m.RootDisk))
	if err != nil {
		return nil, err
	}
	return &Image{
		Name:          m.Name,
		Digest:        digest,
		Kernel:        s.path(m.Kernel),
		Initramfs:     s.path(m.Initramfs),
		RootDisk:      s.path(m.RootDisk),
		Setup:         m.Setup,
		KernelRelease: m.KernelRelease,
		PackageList:   s.path(m.PackageList),
		Size:          m.size(),
		Container:     m.Container,
		Built:         info.ModTime().UTC(),
		Installed:     root.ModTime().UTC(),
	}, nil
}

// List returns the whole images in the cache, by name and then newest first.
func List(cache string) ([]*Image, error) {
	entries, err := os.ReadDir(filepath.Join(storeIn(cache).dir, "manifests"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	list := []*Image{}
	for _, entry := range entries {
		sum := strings.TrimSuffix(entry.Name(), ".json")
		if !sha256Pattern.MatchString(sum) {
			continue
		}
		image, err := Open(cache, digestPrefix+sum)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		list = append(list, image)
	}
	slices.SortFunc(list, func(a, b *Image) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), b.Built.Compare(a.Built))
	})
	return list, nil
}
