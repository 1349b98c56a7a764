package images

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// buildSpace covers the packages, the unpacked tree and the disk of the
// largest built-in toolkit.
const buildSpace = 2 << 30

// buildTools pairs each program that a build runs with its Debian package.
var buildTools = [][2]string{
	{"mmdebstrap", "mmdebstrap"},
	{"mke2fs", "e2fsprogs"},
	{"apt-get", "apt"},
	{"dpkg-deb", "dpkg"},
	{"xz", "xz-utils"},
}

// Check reports everything that would keep this host from building a toolkit,
// one problem a line, each with its remedy. It changes nothing and uses no
// network. Build makes the same checks before it begins.
func (b Builder) Check(ctx context.Context) error {
	_, err := b.checkBuild(ctx)
	return errors.Join(checkHost(), checkGuest(b.Guest), err)
}

func checkHost() error {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return errors.New("toolkits are built on x86-64 Linux; run this on a worker")
	}
	if os.Geteuid() != 0 {
		return errors.New("building a toolkit needs root; run it with sudo")
	}
	return nil
}

// checkGuest refuses an agent that could not be the first process of a guest:
// the initramfs has no C library, and the only symptom is a kernel panic.
func checkGuest(path string) error {
	if _, err := os.Stat(path); err != nil {
		return guestMissing(err)
	}
	f, err := elf.Open(path)
	if err != nil {
		return fmt.Errorf("%s is not a Linux program; build it again with `make build`", path)
	}
	defer f.Close()
	dynamic := slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if dynamic || f.Machine != elf.EM_X86_64 {
		return fmt.Errorf("%s is not a static x86-64 program; build it with CGO_ENABLED=0", path)
	}
	return nil
}

func guestMissing(err error) error {
	return fmt.Errorf("cannot read the guest agent; install engage-guest beside engage: %w", err)
}

// checkBuild checks what installing packages needs, and finds their archive.
func (b Builder) checkBuild(ctx context.Context) (*archive, error) {
	var missing []string
	for _, t := range buildTools {
		if _, ok := findTool(t[0]); !ok {
			missing = append(missing, t[1])
		}
	}
	var tools error
	if len(missing) > 0 {
		tools = fmt.Errorf("a toolkit build lacks some packages; run `apt-get install %s`", strings.Join(missing, " "))
	}
	a, err := findArchive(ctx, b.Mirror)
	return a, errors.Join(tools, err, checkSpace(b.Cache, buildSpace))
}

func checkSpace(cache string, need uint64) error {
	dir := cache
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(dir); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	free, runnable, err := fileSystem(dir)
	switch {
	case err != nil:
		return fmt.Errorf("cannot examine %s: %w", dir, err)
	case !runnable:
		return fmt.Errorf("%s is mounted noexec, so packages cannot be installed there; point ENGAGE_CACHE elsewhere", dir)
	case free < need:
		return fmt.Errorf("a toolkit build needs %s in %s, which has %s free; make room, or point ENGAGE_CACHE elsewhere",
			humanize.IBytes(need), cache, humanize.IBytes(free))
	}
	return nil
}
