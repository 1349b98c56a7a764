package images

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// freshFor is how long an image's packages count as current.
const freshFor = 30 * 24 * time.Hour

// Notice says what to do about an image whose packages are old, and is otherwise empty.
func (i *Image) Notice() string {
	age := time.Since(i.Installed)
	if age < freshFor || i.Container != nil {
		return ""
	}
	return fmt.Sprintf("the packages of the toolkit %s are %d days old; get Debian's updates with `engage image build --refresh %[1]s`", i.Name, age/(24*time.Hour))
}

// Newest returns, of what List gave, the newest image of each name.
func Newest(list []*Image) []*Image {
	return slices.CompactFunc(slices.Clone(list), func(a, b *Image) bool { return a.Name == b.Name })
}

// Prune removes each image that is neither the newest of its name nor in use,
// and returns their digests and the bytes freed. It asks inUse once no build is running.
func Prune(ctx context.Context, cache string, inUse func() ([]string, error)) (removed []string, freed int64, err error) {
	s := storeIn(cache)
	if _, err := os.Stat(s.dir); os.IsNotExist(err) {
		return nil, 0, nil
	}
	unlock, err := lock(ctx, filepath.Join(s.dir, "lock"), func() {})
	if err != nil {
		return nil, 0, fmt.Errorf("cannot write the image cache: %w", err)
	}
	defer unlock()
	list, err := List(cache)
	if err != nil {
		return nil, 0, err
	}
	used, err := inUse()
	if err != nil {
		return nil, 0, err
	}
	newest, needed := Newest(list), map[string]bool{}
	for _, i := range list {
		if slices.Contains(newest, i) || slices.Contains(used, i.Digest) {
			needed[i.Kernel], needed[i.Initramfs], needed[i.RootDisk], needed[i.PackageList] = true, true, true, true
			continue
		}
		if err := os.Remove(s.manifestPath(strings.TrimPrefix(i.Digest, digestPrefix))); err != nil {
			return removed, 0, err
		}
		removed = append(removed, i.Digest)
	}
	if err := s.pruneParts(needed); err != nil {
		return removed, 0, err
	}
	freed, err = s.pruneBlobs(needed)
	return removed, freed, err
}

// pruneParts removes the parts that went into no needed file, and adds the
// other files of those that stay: the next build starts from them.
func (s store) pruneParts(needed map[string]bool) error {
	entries, err := os.ReadDir(filepath.Join(s.dir, "parts"))
	if err != nil {
		return err
	}
	booted := maps.Clone(needed)
	for _, entry := range entries {
		key := strings.TrimSuffix(entry.Name(), ".json")
		p, _ := s.part(key)
		if slices.ContainsFunc([]string{kernelFile, initramfsFile, rootFile}, func(name string) bool { return booted[s.path(p.Blobs[name])] }) {
			for _, b := range p.Blobs {
				needed[s.path(b)] = true
			}
		} else if err := os.Remove(s.partPath(key)); err != nil {
			return err
		}
	}
	return nil
}

func (s store) pruneBlobs(needed map[string]bool) (freed int64, _ error) {
	entries, err := os.ReadDir(filepath.Join(s.dir, "blobs"))
	if err != nil {
		return 0, err
	}
	for _, entry := range entries {
		path := s.path(blob{SHA256: entry.Name()})
		if needed[path] {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return freed, err
		}
		if err := os.Remove(path); err != nil {
			return freed, err
		}
		freed += info.Size()
	}
	return freed, nil
}
