package images

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"engage/internal/disk"
)

// A Container is what a container image says of itself.
type Container struct {
	// ID is the hash of its configuration, by which Docker knows it.
	ID      string    `json:"id"`
	Tags    []string  `json:"tags,omitempty"`
	Created time.Time `json:"created"`
	// Layers holds the hash of each, unpacked.
	Layers []string `json:"layers,omitempty"`

	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	Ports      []string `json:"ports,omitempty"`
	// Env, User and Dir hold for every command that does not state its own.
	Env  []string `json:"env,omitempty"`
	User string   `json:"user,omitempty"`
	Dir  string   `json:"dir"`
}

// A Workspace is where an import writes.
type Workspace struct {
	// Disk takes the root disk, and Dir any files that are needed meanwhile.
	Disk *os.File
	Dir  string
	// Room returns the bytes that may still be written.
	Room func() int64
}

// spareRoom is left free, for the worker that shares the file system.
const spareRoom = 1 << 30

// importedModules are loaded at boot, since an imported disk has no modules: those with
// which the agent paces packets and aborts connections, and the tunnel device.
var importedModules = []string{"sch_prio", "sch_htb", "sch_tbf", "cls_u32", "tcp_diag", "udp_diag", "raw_diag", "tun"}

// Import makes a toolkit of the root disk that unpack writes. The disk goes to the
// cache, and a recipe that names it to the folder recipes.
func (b Builder) Import(ctx context.Context, recipes, name string, unpack func(context.Context, Workspace) (Container, error)) (*Image, error) {
	file := filepath.Join(recipes, name+".yaml")
	if err := errors.Join(checkImportName(file, name), checkHost(), checkGuest(b.Guest)); err != nil {
		return nil, err
	}
	recipe := Recipe{Version: recipeVersion, Name: name}
	s := storeIn(b.Cache)
	var image *Image
	err := s.edit(ctx, b.waiting, func() (err error) {
		if recipe.Imported, err = s.importRoot(ctx, unpack); err != nil {
			return err
		}
		job, err := b.prepare(recipe)
		if err != nil {
			return err
		}
		job.locked = true
		if image, err = job.image(ctx); err != nil {
			return err
		}
		return s.markNewest(image.Digest)
	})
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(recipes, 0o700); err != nil {
		return nil, err
	}
	return image, disk.Replace(file, 0o644, disk.Bytes(fmt.Appendf(nil, "version: %d\nname: %q\nimported: %q\n", recipe.Version, name, recipe.Imported)))
}

// checkImportName keeps an import from taking the place of anything but an earlier one.
func checkImportName(file, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if _, ok := Builtin(name); ok {
		return fmt.Errorf("%s is a built-in toolkit; choose another name", name)
	}
	if old, _ := ReadRecipe(file); exists(file) && old.Imported == "" {
		return fmt.Errorf("%s is a recipe of your own; choose another name, or remove it", file)
	}
	return nil
}

// importRoot stores the disk and its settings as a part, and returns that part's hash.
func (s store) importRoot(ctx context.Context, unpack func(context.Context, Workspace) (Container, error)) (string, error) {
	root, err := os.Create(s.work(rootFile))
	if err != nil {
		return "", err
	}
	container, err := unpack(ctx, Workspace{Disk: root, Dir: s.work(), Room: s.room})
	if err := errors.Join(err, root.Close()); err != nil {
		return "", err
	}
	if err := os.WriteFile(s.work(packageListFile), []byte(strings.Join(append(container.Layers, ""), "\n")), 0o600); err != nil {
		return "", err
	}
	p, err := s.adopt(rootFile, packageListFile)
	if err != nil {
		return "", err
	}
	p.Container = &container
	sum := hashBytes(encode(p))
	return sum, s.write(s.partPath("imported-"+sum), encode(p))
}

func (s store) room() int64 {
	free, _, _ := fileSystem(s.dir) // none, if it cannot be told
	return max(int64(free)-spareRoom, 0)
}

// markNewest makes an image the newest of its name again, which Prune keeps.
func (s store) markNewest(digest string) error {
	return os.Chtimes(s.manifestPath(strings.TrimPrefix(digest, digestPrefix)), time.Time{}, time.Now())
}

// importedRoot returns the part that the recipe names.
func (b *build) importedRoot() (part, error) {
	p, ok := b.store.part("imported-" + b.recipe.Imported)
	if !ok || p.Container == nil {
		return part{}, fmt.Errorf("this host's cache lacks the disk of the toolkit %s; run `engage image import` again here, or `engage image publish` where it was imported", b.recipe.Name)
	}
	return p, nil
}

// importedInitramfs is an initramfs that also holds importedModules.
func (b *build) importedInitramfs(ctx context.Context, kernel part) (part, error) {
	tree := b.store.work("modules")
	if _, err := output(tool(ctx, "dpkg-deb", "--extract", b.store.path(kernel.Blobs[kernelDebFile]), tree)); err != nil {
		return part{}, err
	}
	modules, err := packModules(ctx, tree, slices.Concat(bootModules, importedModules))
	if err != nil {
		return part{}, err
	}
	return b.packInitramfs(modules)
}
