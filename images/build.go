package images

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Builder builds toolkits into a cache.
type Builder struct {
	// Cache is the folder that holds the images.
	Cache string
	// Guest is the path of the engage-guest binary.
	Guest string
	// Mirror is the URL of a Debian mirror, optionally followed by a space and
	// the URL of its security archive. If it is empty, the host's own Debian
	// sources are used.
	Mirror string
	// Refresh builds from the archive's current packages, whatever is cached.
	// Images built earlier stay as they are.
	Refresh bool
	// Progress, if not nil, gets a line for each step that takes time.
	Progress io.Writer
}

// The revision of a stage is one of its inputs. Raise it when a change to the
// code changes what the stage makes.
const (
	kernelRevision    = 1
	rootRevision      = 1
	initramfsRevision = 1
)

var errNotCached = errors.New("not cached")

// A build is one call of Build.
type build struct {
	Builder
	store  store
	recipe Recipe // with its base merged in, and every file's hash known
	guest  blob
	locked bool // without the lock, a build may only look things up
	apt    *archive
}

// Build returns the image that r describes, and builds the parts of it that
// are not cached. A cached image needs no privilege, tool or network. Builds
// that share a cache take turns, across processes too.
func (b Builder) Build(ctx context.Context, r Recipe) (*Image, error) {
	job, err := b.prepare(r)
	if err != nil {
		return nil, err
	}
	image, err := job.image(ctx)
	if !errors.Is(err, errNotCached) {
		return image, err
	}
	if err := errors.Join(checkHost(), checkGuest(b.Guest)); err != nil {
		return nil, err
	}
	job.locked = true
	err = job.store.edit(ctx, b.waiting, func() error {
		if image, err = job.image(ctx); err != nil {
			return fmt.Errorf("building toolkit %s: %w", r.Name, err)
		}
		return nil
	})
	return image, err
}

func (b Builder) prepare(r Recipe) (*build, error) {
	cache, err := filepath.Abs(b.Cache)
	if err != nil || b.Cache == "" {
		return nil, errors.New("no folder is set for the image cache")
	}
	b.Cache = cache
	job := &build{Builder: b, store: storeIn(cache)}
	if job.recipe, err = r.resolve(); err != nil {
		return nil, err
	}
	if job.guest, err = hashFile(b.Guest); err != nil {
		return nil, guestMissing(err)
	}
	return job, nil
}

func (b Builder) waiting() { b.say("waiting for another image build") }

// parts returns the root disk and the initramfs that go with a kernel.
func (b *build) parts(ctx context.Context, kernel part) (root, initramfs part, err error) {
	if b.recipe.Imported != "" {
		if root, err = b.importedRoot(); err != nil {
			return root, initramfs, err
		}
		initramfs, err = b.stage("initramfs", []any{initramfsRevision, kernel, b.guest, importedModules},
			func() (part, error) { return b.importedInitramfs(ctx, kernel) })
		return root, initramfs, err
	}
	root, err = b.stage("root", []any{rootRevision, b.Mirror, kernel, b.packages(), b.fileInputs()},
		func() (part, error) { return b.root(ctx, kernel) })
	if err != nil {
		return root, initramfs, err
	}
	initramfs, err = b.stage("initramfs", []any{initramfsRevision, kernel, b.guest},
		func() (part, error) { return b.initramfs(kernel) })
	return root, initramfs, err
}

func (b *build) image(ctx context.Context) (*Image, error) {
	kernel, err := b.stage("kernel", []any{kernelRevision, b.Mirror, kernelPackage},
		func() (part, error) { return b.kernel(ctx) })
	if err != nil {
		return nil, err
	}
	root, initramfs, err := b.parts(ctx, kernel)
	if err != nil {
		return nil, err
	}
	data := encode(manifest{
		Version:       manifestVersion,
		Name:          b.recipe.Name,
		KernelRelease: kernel.Release,
		Kernel:        kernel.Blobs[kernelFile],
		Initramfs:     initramfs.Blobs[initramfsFile],
		RootDisk:      root.Blobs[rootFile],
		PackageList:   root.Blobs[packageListFile],
		Setup:         b.recipe.Setup,
		Container:     root.Container,
	})
	sum := hashBytes(data)
	if b.locked {
		if err := b.store.write(b.store.manifestPath(sum), data); err != nil {
			return nil, err
		}
	}
	image, err := Open(b.Cache, digestPrefix+sum)
	if err != nil && !b.locked {
		return nil, errNotCached
	}
	return image, err
}

// stage returns the part made from these inputs, from the cache or from run.
func (b *build) stage(kind string, inputs []any, run func() (part, error)) (part, error) {
	key := kind + "-" + hashBytes(encode(inputs))
	if p, ok := b.store.part(key); ok && !b.Refresh {
		return p, nil
	}
	if !b.locked {
		return part{}, errNotCached
	}
	p, err := run()
	if err != nil {
		return part{}, err
	}
	return p, b.store.write(b.store.partPath(key), encode(p))
}

func (b *build) packages() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(basePackages, b.recipe.Packages))))
}

// fileInputs leaves out where each file came from, which changes nothing.
func (b *build) fileInputs() (inputs [][]any) {
	for _, f := range b.recipe.Files {
		inputs = append(inputs, []any{f.To, f.Executable, f.SHA256})
	}
	return inputs
}

func (b Builder) say(format string, args ...any) {
	if b.Progress != nil {
		fmt.Fprintf(b.Progress, format+"\n", args...)
	}
}

// toolDirs is where the build's tools are looked for. The caller's PATH often
// lacks the sbin folders.
var toolDirs = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

func findTool(name string) (string, bool) {
	for _, dir := range toolDirs {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, true
		}
	}
	return name, false
}

// tool prepares a command that inherits nothing of the caller's environment,
// so that nothing in it can reach an image.
func tool(ctx context.Context, name string, args ...string) *exec.Cmd {
	path, _ := findTool(name) // a missing tool fails when it is run
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = []string{"PATH=" + strings.Join(toolDirs, ":"), "LC_ALL=C.UTF-8", "TZ=UTC"}
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// output runs cmd. If it fails, the error holds the lines that say why.
func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s failed (%w):\n%s", filepath.Base(cmd.Path), err, complaint(stderr.String()))
	}
	return out, nil
}

// complaint returns the end of a tool's log, without passwords in its URLs.
func complaint(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	return withoutCredentials(strings.Join(lines[max(0, len(lines)-15):], "\n"))
}
