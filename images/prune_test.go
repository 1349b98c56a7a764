//go:build linux

package images

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// stored puts an image into a cache as a build would have, some days ago.
func stored(t *testing.T, cache, name, kernel, root string, days int) *Image {
	s, then := storeIn(cache), time.Now().AddDate(0, 0, -days)
	put := func(text string) blob {
		b := blob{hashBytes([]byte(text)), int64(len(text))}
		must(0, os.Chtimes(write(t, s.path(b), text), then, then))
		return b
	}
	m := manifest{Version: manifestVersion, Name: name, Kernel: put(kernel), Initramfs: put("agent"), RootDisk: put(root), PackageList: put("list")}
	write(t, s.partPath(kernel), string(encode(part{Blobs: map[string]blob{kernelFile: m.Kernel, kernelDebFile: put(kernel + ".deb")}})))
	write(t, s.partPath(root), string(encode(part{Blobs: map[string]blob{rootFile: m.RootDisk, packageListFile: m.PackageList}})))
	sum := hashBytes(encode(m))
	must(0, os.Chtimes(write(t, s.manifestPath(sum), string(encode(m))), then, then))
	return must(Open(cache, digestPrefix+sum))
}

func TestPrune(t *testing.T) {
	cache := t.TempDir()
	unused, forked := stored(t, cache, "recon", "k1", "r1", 90), stored(t, cache, "recon", "k2", "r2", 60)
	only, current := stored(t, cache, "web", "k2", "r3", 45), stored(t, cache, "recon", "k3", "r4", 29)
	if !strings.Contains(only.Notice(), "45 days old") || current.Notice() != "" {
		t.Errorf("the notices are %q and %q", only.Notice(), current.Notice())
	}

	_, _, err := Prune(t.Context(), cache, func() ([]string, error) { return nil, os.ErrPermission })
	wantError(t, err, "permission denied")
	removed, freed, err := Prune(t.Context(), cache, func() ([]string, error) { return []string{forked.Digest}, nil })
	if err != nil || !slices.Equal(removed, []string{unused.Digest}) || int(freed) != len("k1"+"k1.deb"+"r1") {
		t.Errorf("it removed %q, of %d bytes: %v", removed, freed, err)
	}
	for _, image := range []*Image{forked, only, current} {
		must(Open(cache, image.Digest))
	}
	if _, cached := storeIn(cache).part("k3"); !cached {
		t.Error("the next build would fetch its kernel again")
	}
}
