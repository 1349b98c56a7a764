//go:build linux

package vm

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"engage/images"
	"engage/internal/disk"
	"engage/vm/internal/backend"
	"engage/vm/internal/link"
	"engage/vm/internal/wire"
)

const (
	// templateRevision counts changes to how a template is made.
	templateRevision = 4
	// templateTime bounds a boot and a toolkit's set-up commands together.
	templateTime = 30 * time.Minute
	// bootTime is generous, for an emulated guest on a busy host.
	bootTime = 5 * time.Minute
	// shelfLife is how long a template stays in the cache without being asked for.
	shelfLife = 90 * 24 * time.Hour
)

// Template returns a freshly booted guest to start VMs from. It is made on first
// use, and again if it is damaged or the back end or CPU has changed; hosts that
// share a cache take turns. It has run the image's set-up commands, with no network,
// and has seen nothing of any engagement.
func (h *Host) Template(ctx context.Context, image *images.Image, size Size) (*Snapshot, error) {
	size, err := size.resolve()
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(fmt.Appendln(nil, templateRevision, wire.Version, kernelArgs, image.Digest, size, h.backend.Info(), h.cpu))
	key := fmt.Sprintf("%x", sum[:12])
	if s, _ := h.findTemplate(key); s != nil {
		return s, nil
	}
	lock, err := disk.Lock(ctx, h.templateDir(key+".lock"), disk.Forever)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	s, broken := h.findTemplate(key)
	if s != nil {
		return s, nil
	}
	for _, dir := range broken {
		h.backend.Forget(dir)
		if err := os.RemoveAll(dir); err != nil {
			return nil, err
		}
	}
	h.pruneTemplates()
	// A new name for each build: a VM must never find other files where its own were.
	dir := h.templateDir(key + "-" + rand.Text()[:8])
	if s, err = h.buildTemplate(ctx, dir, image, size); err != nil {
		return nil, errors.Join(fmt.Errorf("preparing the toolkit %s: %w", image.Name, err), os.RemoveAll(dir))
	}
	return s, nil
}

// findTemplate returns the template with this key, or the folders that are not one.
func (h *Host) findTemplate(key string) (_ *Snapshot, broken []string) {
	names, _ := fs.Glob(os.DirFS(h.templateDir("")), key+"-*")
	for _, name := range names {
		dir := h.templateDir(name)
		if s := h.soundTemplate(dir); s != nil {
			return s, nil
		}
		broken = append(broken, dir)
	}
	return nil, broken
}

// pruneTemplates removes those of earlier releases and toolkits, as far as it can.
func (h *Host) pruneTemplates() {
	entries, _ := os.ReadDir(h.templateDir(""))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() && time.Since(info.ModTime()) > shelfLife {
			_ = os.RemoveAll(h.templateDir(entry.Name()))
		}
	}
}

func (h *Host) buildTemplate(ctx context.Context, dir string, image *images.Image, size Size) (_ *Snapshot, err error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	if err := needSpace(dir, minFreeSpace); err != nil {
		return nil, err
	}
	booting, cancel := context.WithTimeoutCause(ctx, bootTime, fmt.Errorf("it did not boot within %v", bootTime))
	defer cancel()
	m, err := h.boot(booting, h.backend, image, size, templateTime)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, m.Destroy(context.WithoutCancel(ctx))) }()
	for i, script := range image.Setup {
		if err := m.script(ctx, fmt.Sprint("setup-", i), script); err != nil {
			return nil, fmt.Errorf("set-up command %d, %.60q: %w", i+1, script, err)
		}
	}
	if err := m.warmUp(ctx, image); err != nil {
		return nil, err
	}
	saved, err := m.save(ctx, dir, SnapshotSpec{})
	if err != nil {
		return nil, err
	}
	return publish(dir, saved)
}

// boot starts a guest from its kernel, with no way out. It is never committed, so it
// ends with this process, and is not among Machines.
func (h *Host) boot(ctx context.Context, b backend.Backend, image *images.Image, size Size, ttl time.Duration) (*Machine, error) {
	namespace, err := link.Closed()
	if err != nil {
		return nil, err
	}
	m := h.newMachine(b, namespace, record{
		Info: Info{ID: "boot-" + rand.Text()[:8], Image: image.Digest, Size: size, Backend: describe(b)},
		VM:   backend.VM{Tap: wire.Tap, Cold: true},
	})
	if err := m.start(ctx, image, ttl); err != nil {
		return nil, m.abandon(err)
	}
	return m, nil
}

// formatDisk makes an empty scratch disk. It needs no journal: it is never mounted
// a second time.
func formatDisk(ctx context.Context, path string, mib int) error {
	program, err := findMke2fs()
	if err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, int64(mib)<<20)); err != nil {
		return err
	}
	out, err := exec.CommandContext(ctx, program, "-q", "-F", "-t", "ext4", "-b", "4096", "-m", "0",
		"-O", "^has_journal,^resize_inode", "-E", "lazy_itable_init=1,nodiscard", path).CombinedOutput()
	if err != nil {
		return fmt.Errorf("formatting a scratch disk: %w: %s", err, bytes.TrimSpace(out))
	}
	return nil
}

// script runs a shell script that must succeed.
func (m *Machine) script(ctx context.Context, id, script string) error {
	e, err := m.Start(ctx, id, Command{Argv: []string{"/bin/sh", "-ec", script}})
	if err != nil {
		return err
	}
	var output bytes.Buffer
	exit, err := e.Attach(ctx, Offsets{}, &output, &output)
	if err != nil {
		return err
	}
	if exit.Code != 0 {
		last := strings.TrimSpace(string(output.Bytes()[max(0, output.Len()-500):]))
		return fmt.Errorf("exit status %d (set-up has no network): %s", exit.Code, printable(strings.ReplaceAll(last, "\n", "; "), 1000))
	}
	return e.Release(ctx)
}

// warmUp goes once through what every VM does first, so that the pages for it are in
// the template, and shared.
func (m *Machine) warmUp(ctx context.Context, image *images.Image) error {
	if image.Container != nil {
		return m.warmUpAgent(ctx)
	}
	const dir, name = "/engage", ".warm-up"
	const scratch = dir + "/" + name
	if err := m.WriteFiles(ctx, dir, map[string][]byte{name: {'\n'}}); err != nil {
		return err
	}
	if _, err := m.Files(ctx, scratch, Limits{}, func(File, io.Reader) error { return nil }); err != nil {
		return err
	}
	script := "rm " + scratch + "; /bin/true; { nmap --version; cat /usr/share/nmap/nmap-services; } >/dev/null 2>&1 || :; sync"
	if err := m.script(ctx, "warm-up", script); err != nil {
		return err
	}
	return m.wake(ctx, true)
}

// warmUpAgent is warmUp for an imported image. That may have no shell, and none of
// its programs runs before somebody asks for it.
func (m *Machine) warmUpAgent(ctx context.Context) error {
	if _, err := m.Files(ctx, "/etc/hosts", Limits{}, func(File, io.Reader) error { return nil }); err != nil {
		return err
	}
	e, err := m.Start(ctx, "warm-up", Command{Argv: []string{"/dev/null"}})
	if err != nil {
		return err
	}
	if _, err := e.Attach(ctx, Offsets{}, nil, nil); err != nil {
		return err
	}
	if err := e.Release(ctx); err != nil {
		return err
	}
	return m.wake(ctx, true)
}
