package images

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"engage/test/lab"
)

// agent returns a static program to stand in for the guest agent. Each mark
// gives another one.
func agent(t *testing.T, mark string) string {
	t.Helper()
	dir := t.TempDir()
	source := write(t, filepath.Join(dir, "main.go"), `package main; func main() { println("`+mark+`") }`)
	cmd := exec.CommandContext(t.Context(), "go", "build", "-o", filepath.Join(dir, "agent"), source)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	must(output(cmd))
	return filepath.Join(dir, "agent")
}

// TestBuild makes one small toolkit from the host's Debian archive, in a cache
// of its own. That is slow, so its subtests share it, in order.
func TestBuild(t *testing.T) {
	lab.NeedRoot(t)
	defer syscall.Umask(syscall.Umask(0o077))
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		must(io.WriteString(w, "downloaded"))
	}))
	defer server.Close()

	var progress bytes.Buffer
	b := Builder{Cache: filepath.Join(t.TempDir(), "cache"), Guest: agent(t, "first"), Mirror: os.Getenv("ENGAGE_MIRROR"), Progress: &progress}
	canary := filepath.Join(t.TempDir(), "canary")
	recipe := Recipe{
		Name:     "own",
		Packages: []string{"netcat-openbsd"},
		Files: []File{
			{URL: server.URL, SHA256: hashBytes([]byte("downloaded")), To: "/opt/own/data"},
			{Path: write(t, filepath.Join(t.TempDir(), "tool"), "local"), To: "/usr/local/bin/tool", Executable: true},
		},
		Setup: []string{"touch " + canary},
	}
	build := func(t *testing.T, b Builder, r Recipe) *Image {
		t.Helper()
		progress.Reset()
		image, err := b.Build(t.Context(), r)
		if err != nil {
			t.Fatal(err)
		}
		return image
	}
	first := build(t, b, recipe)

	t.Run("contents", func(t *testing.T) {
		for _, c := range []struct{ request, want string }{
			{"cat /opt/own/data", "^downloaded$"},
			{"cat /usr/local/bin/tool", "^local$"},
			{"stat /opt/own", `Mode: +0755`},
			{"stat /opt/own/data", `Mode: +0644`},
			{"stat /usr/local/bin/tool", `Mode: +0755`},
			{"stat /usr/bin/nc.openbsd", `Type: regular`},
			{"cat /etc/hostname", "^engage\n$"},
			{"cat /usr/lib/modules/" + first.KernelRelease + "/modules.dep", "nf_tables"},
		} {
			if got := must(output(tool(t.Context(), "debugfs", "-R", c.request, first.RootDisk))); !regexp.MustCompile(c.want).Match(got) {
				t.Errorf("%s gives %.200q, want %q", c.request, got, c.want)
			}
		}
		must(0, must(elf.Open(first.Kernel)).Close())
		if !regexp.MustCompile(`(?s)modules/\d\d-net_failover.ko.*modules/\d\d-virtio_net.ko.*init\x00+\x7fELF`).Match(must(os.ReadFile(first.Initramfs))) {
			t.Error("the initramfs lacks the modules in load order, or the agent")
		}
		if !bytes.Contains(must(os.ReadFile(first.PackageList)), []byte("\nnetcat-openbsd ")) {
			t.Error("the package list lacks the recipe's package")
		}
		if exists(canary) || len(first.Setup) != 1 {
			t.Errorf("set-up commands %q must be kept for a guest, and never run on the host", first.Setup)
		}
		for path := first.RootDisk; path != filepath.Dir(b.Cache); path = filepath.Dir(path) {
			if mode := must(os.Stat(path)).Mode(); mode&0o026 != 0o004 {
				t.Errorf("%s has mode %v: others must read it and never write it", path, mode)
			}
		}
	})

	t.Run("cached", func(t *testing.T) {
		moved := recipe
		moved.Description = "changes nothing"
		moved.Packages = []string{"procps", "netcat-openbsd", "netcat-openbsd"}
		moved.Files = []File{recipe.Files[0], recipe.Files[1]}
		moved.Files[0].URL += "/elsewhere"
		if again := build(t, b, moved); again.Digest != first.Digest || progress.Len() > 0 || downloads.Load() != 1 {
			t.Errorf("digest %s after %s and %d downloads; the build said %q", again.Digest, first.Digest, downloads.Load(), &progress)
		}
	})

	t.Run("a new agent or set-up keeps the root disk", func(t *testing.T) {
		upgraded, changed := b, recipe
		upgraded.Guest, changed.Setup = agent(t, "second"), []string{"true"}
		for _, image := range []*Image{build(t, upgraded, recipe), build(t, b, changed)} {
			if image.Digest == first.Digest || image.RootDisk != first.RootDisk || downloads.Load() != 1 {
				t.Errorf("got %+v after %+v", image, first)
			}
		}
		if list := must(List(b.Cache)); len(list) != 3 {
			t.Errorf("the cache lists %d images, want 3", len(list))
		}
	})

	t.Run("a changed file or package is not cached", func(t *testing.T) {
		edited, longer := recipe, recipe
		edited.Files = []File{recipe.Files[0], {Path: write(t, filepath.Join(t.TempDir(), "tool"), "edited"), To: "/usr/local/bin/tool", Executable: true}}
		longer.Packages = []string{"netcat-openbsd", "jq"}
		// While the lock is taken, only a build that is cached can finish.
		defer must(lock(t.Context(), filepath.Join(storeIn(b.Cache).dir, "lock"), nil))()
		build(t, b, recipe)
		for _, r := range []Recipe{edited, longer} {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			_, err := b.Build(ctx, r)
			cancel()
			if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(progress.String(), "waiting for another") {
				t.Errorf("error = %v after %q, want a wait for the lock", err, &progress)
			}
		}
	})

	t.Run("a wrong pin installs nothing", func(t *testing.T) {
		progress.Reset()
		_, err := b.Build(t.Context(), Recipe{Name: "wrong", Files: []File{{URL: server.URL, SHA256: someSum, To: "/opt/a"}}})
		wantError(t, err, "but the recipe pins")
		if strings.Contains(progress.String(), "installing") || exists(storeIn(b.Cache).work()) {
			t.Errorf("the build went on, or left its scratch space: %q", &progress)
		}
	})

	t.Run("damage is noticed and mended", func(t *testing.T) {
		for _, path := range []string{first.Initramfs, storeIn(b.Cache).manifestPath(strings.TrimPrefix(first.Digest, digestPrefix))} {
			must(0, os.Truncate(path, 10))
			if _, err := Open(b.Cache, first.Digest); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("with %s cut short, Open gives %v", path, err)
			}
			if again := build(t, b, recipe); again.Digest != first.Digest {
				t.Errorf("the mended image is %s, want %s", again.Digest, first.Digest)
			}
		}
	})
}

func TestUnusableAgent(t *testing.T) {
	wantError(t, checkGuest(filepath.Join(t.TempDir(), "absent")), "install engage-guest beside engage")
	wantError(t, checkGuest(write(t, filepath.Join(t.TempDir(), "script"), "#!/bin/sh")), "not a Linux program")
	wantError(t, checkGuest("/bin/sh"), "CGO_ENABLED=0")
}

func TestTooLittleSpace(t *testing.T) {
	wantError(t, checkSpace(filepath.Join(t.TempDir(), "not", "made", "yet"), 1<<60), "make room")
}

func TestOpenRefuses(t *testing.T) {
	s := storeIn(t.TempDir())
	cache := filepath.Join(s.dir, "..", "..")
	for want, m := range map[string]manifest{
		"has format 2": {Version: manifestVersion + 1},
		"is missing":   {Version: manifestVersion, Kernel: blob{SHA256: "../../../../../../dev/null"}},
	} {
		sum := hashBytes(encode(m))
		write(t, s.manifestPath(sum), string(encode(m)))
		_, err := Open(cache, digestPrefix+sum)
		wantError(t, err, want)
	}
	for _, digest := range []string{"", "recon", someSum, digestPrefix + "../" + someSum} {
		_, err := Open(cache, digest)
		wantError(t, err, "not an image digest")
	}
}

func TestUnpackKernelRefuses(t *testing.T) {
	_, err := unpackKernel([]byte("short"))
	wantError(t, err, "not a bzImage")
	headerOnly := bytes.Repeat([]byte{0xff}, 1024)
	copy(headerOnly[0x202:], "HdrS")
	_, err = unpackKernel(headerOnly)
	wantError(t, err, "not an ELF file")
}

// TestBuild shows that these keys are the right ones.
func TestABuildNeedsNoKeysOfTheHost(t *testing.T) {
	lab.NeedRoot(t)
	cache := t.TempDir()
	b := &build{Builder: Builder{Cache: cache, Mirror: "https://m.example/debian"}, store: storeIn(cache)}
	must(0, errors.Join(b.store.create(), os.Mkdir(b.store.work(), 0o700), b.prepareApt(t.Context())))
	for line := range strings.Lines(string(must(os.ReadFile(b.store.work("sources.list"))))) {
		keyring := regexp.MustCompile(`signed-by=(.*)\]`).FindStringSubmatch(line)[1]
		if !strings.HasPrefix(keyring, cache) || !bytes.Contains(must(os.ReadFile(keyring)), []byte("(12/bookworm)")) {
			t.Errorf("apt is given %q", line)
		}
	}
}
