package images

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
)

var sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// A store is the part of the cache that this package owns.
type store struct{ dir string }

// A blob is a file in the store.
type blob struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// A part is the result of one stage of a build.
type part struct {
	Blobs   map[string]blob `json:"blobs"`
	Release string          `json:"release,omitempty"` // of the kernel
	// Container is set for an imported root disk.
	Container *Container `json:"container,omitempty"`
}

func storeIn(cache string) store { return store{filepath.Join(cache, "images", "v1")} }

func (s store) path(b blob) string { return filepath.Join(s.dir, "blobs", b.SHA256) }

func (s store) partPath(key string) string { return filepath.Join(s.dir, "parts", key+".json") }

func (s store) manifestPath(sum string) string {
	return filepath.Join(s.dir, "manifests", sum+".json")
}

func (s store) work(name ...string) string {
	return filepath.Join(s.dir, "work", filepath.Join(name...))
}

// create makes the store's folders.
func (s store) create() error {
	return errors.Join(
		mkdirPublic(filepath.Join(s.dir, "blobs")),
		mkdirPublic(filepath.Join(s.dir, "parts")),
		mkdirPublic(filepath.Join(s.dir, "manifests")),
	)
}

// edit runs f with the lock and an empty scratch space. It calls waiting once if it has to wait.
func (s store) edit(ctx context.Context, waiting func(), f func() error) error {
	if err := s.create(); err != nil {
		return fmt.Errorf("cannot write the image cache: %w", err)
	}
	unlock, err := lock(ctx, filepath.Join(s.dir, "lock"), waiting)
	if err != nil {
		return err
	}
	defer unlock()
	// The scratch space holds set-uid files and the archive's credentials.
	if err := errors.Join(os.RemoveAll(s.work()), os.Mkdir(s.work(), 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(s.work())
	return f()
}

// mkdirPublic is MkdirAll without the umask, since an unprivileged VMM must
// reach the images. Folders that exist keep their mode.
func mkdirPublic(dir string) error {
	if _, err := os.Stat(dir); err == nil || filepath.Dir(dir) == dir {
		return err
	}
	if err := mkdirPublic(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil && !os.IsExist(err) {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// holds reports whether every blob is there at its full size. Hashing a root
// disk takes seconds, too long to do before every run.
func (s store) holds(blobs ...blob) bool {
	for _, b := range blobs {
		info, err := os.Stat(s.path(b))
		if !sha256Pattern.MatchString(b.SHA256) || err != nil || info.Size() != b.Size {
			return false
		}
	}
	return true
}

// part returns what was built under key, if all of it is still there.
func (s store) part(key string) (part, bool) {
	var p part
	data, err := os.ReadFile(s.partPath(key))
	if err != nil || json.Unmarshal(data, &p) != nil || len(p.Blobs) == 0 {
		return part{}, false
	}
	for _, b := range p.Blobs {
		if !s.holds(b) {
			return part{}, false
		}
	}
	return p, true
}

// adopt moves the named files from the scratch space into the store.
func (s store) adopt(names ...string) (part, error) {
	p := part{Blobs: map[string]blob{}}
	for _, name := range names {
		b, err := hashFile(s.work(name))
		if err != nil {
			return part{}, err
		}
		// A file that running VMs have open stays the same file.
		if !s.holds(b) {
			if err := publish(s.work(name), s.path(b)); err != nil {
				return part{}, err
			}
		}
		p.Blobs[name] = b
	}
	return p, nil
}

// write stores data at path, unless it is there already.
func (s store) write(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := os.WriteFile(s.work("next.json"), data, 0o600); err != nil {
		return err
	}
	return publish(s.work("next.json"), path)
}

// publish makes a file durable and read-only before it gets its final name.
func publish(from, to string) error {
	f, err := os.OpenFile(from, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Chmod(0o444), f.Close()); err != nil {
		return err
	}
	return os.Rename(from, to)
}

func hashBytes(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func hashFile(path string) (blob, error) {
	f, err := os.Open(path)
	if err != nil {
		return blob{}, err
	}
	defer f.Close()
	h := sha256.New()
	size, err := io.Copy(h, f)
	return blob{hex.EncodeToString(h.Sum(nil)), size}, err
}

// encode is json.Marshal for this package's plain types, which cannot fail.
func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}
