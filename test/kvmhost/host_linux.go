package main

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"engage/images"
)

var (
	//go:embed boot.sh
	bootScript []byte
	//go:embed toolkit.yaml
	workerToolkit []byte
	//go:embed guard.yaml
	guardToolkit []byte
	//go:embed systemd.sh
	systemdScript []byte
	//go:embed systemd.yaml
	systemdToolkit []byte
)

const (
	// QEMU 7 emulates cmpxchg16b wrongly, as package qemu explains.
	kernelArgs = "console=ttyS0 loglevel=3 panic=-1 reboot=t mitigations=off clearcpuid=cx16"
	// Told that its cycle counter runs at 10 GHz, the kernel keeps a clock several
	// times too slow, as its CPU is, and the product's deadlines can stay as they
	// are. It also skips a calibration that hangs on a busy machine. QEMU's -icount
	// would do both, but under it nested guests deadlock in QEMU 7.2.
	slowClock = " tsc_early_khz=10000000 tsc=reliable no_timer_check"
)

// A host is an emulated machine with AMD's virtualisation extensions, on which
// KVM works whatever the real machine offers. It has no network device.
type host struct {
	cache  string // the real machine's image cache
	dir    string // the job's folder, which also holds kvmhost-init
	cgroup int    // the version to mount
	kernel string // a folder that oldest-kernel.sh has made, or empty for the guests' kernel
	// systemd makes that process 1, and the job one of its units.
	systemd bool
}

// run boots the host, runs the shell command in a copy of the job's folder, and
// returns its exit status. The host's cache holds the guest image, if there is
// one, and its /usr/local/bin the programs.
func (h host) run(ctx context.Context, toolkit []byte, command string, guest *images.Image, programs []string) (int, error) {
	recipe, err := images.ParseRecipe(toolkit)
	if err != nil {
		return 0, err
	}
	// A cache apart keeps this image out of `engage image list`.
	system, err := images.Builder{
		Cache: filepath.Join(h.cache, "kvmhost"), Guest: filepath.Join(h.dir, "kvmhost-init"),
		Mirror: os.Getenv("ENGAGE_MIRROR"), Progress: os.Stderr,
	}.Build(ctx, recipe)
	if err != nil {
		return 0, err
	}
	scratch, err := os.MkdirTemp(filepath.Join(h.cache, "kvmhost"), "run")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	tree, disk := filepath.Join(scratch, "tree"), filepath.Join(scratch, "work.ext4")
	if err := h.stage(tree, command, guest, programs); err != nil {
		return 0, err
	}
	if out, err := exec.CommandContext(ctx, "mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", tree, disk, "40G").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("packing the work disk: %w: %s", err, out)
	}
	return h.boot(ctx, system, disk)
}

// stage lays out the work disk as init expects it.
func (h host) stage(tree, command string, guest *images.Image, programs []string) error {
	script := bootScript
	if h.systemd {
		script = systemdScript
	}
	var errs []error
	for _, dir := range []string{"tmp", "overlay", "upper/kvmhost", "upper/usr/local/bin", "cache/images/v1/blobs"} {
		errs = append(errs, os.MkdirAll(filepath.Join(tree, dir), 0o755))
	}
	errs = append(errs,
		os.WriteFile(filepath.Join(tree, "upper/kvmhost/boot.sh"), script, 0o644),
		os.WriteFile(filepath.Join(tree, "upper/kvmhost/command"), []byte(command), 0o644),
		os.CopyFS(filepath.Join(tree, "upper/kvmhost/job"), os.DirFS(h.dir)),
	)
	for _, program := range programs {
		data, err := os.ReadFile(program)
		errs = append(errs, err, os.WriteFile(filepath.Join(tree, "upper/usr/local/bin", filepath.Base(program)), data, 0o755))
	}
	if h.kernel != "" {
		errs = append(errs, os.CopyFS(filepath.Join(tree, "upper/usr/lib/modules"), os.DirFS(filepath.Join(h.kernel, "modules"))))
	}
	if guest != nil {
		errs = append(errs, h.stageImage(filepath.Join(tree, "cache/images/v1"), guest))
	}
	return errors.Join(errs...)
}

// stageImage makes a cache in which a build of the guest image finds all of its
// parts, since the host cannot reach an archive. Other images' large files stay
// behind.
func (h host) stageImage(to string, guest *images.Image) error {
	from := filepath.Join(h.cache, "images", "v1")
	errs := []error{
		os.CopyFS(filepath.Join(to, "parts"), os.DirFS(filepath.Join(from, "parts"))),
		os.CopyFS(filepath.Join(to, "manifests"), os.DirFS(filepath.Join(from, "manifests"))),
	}
	all, err := images.List(h.cache)
	foreign := map[string]bool{}
	for _, image := range all {
		foreign[image.RootDisk], foreign[image.Initramfs] = image.RootDisk != guest.RootDisk, image.Initramfs != guest.Initramfs
	}
	blobs, _ := filepath.Glob(filepath.Join(from, "blobs", "*"))
	for _, blob := range blobs {
		if !foreign[blob] {
			errs = append(errs, os.Link(blob, filepath.Join(to, "blobs", filepath.Base(blob))))
		}
	}
	return errors.Join(append(errs, err)...)
}

func (h host) boot(ctx context.Context, system *images.Image, disk string) (int, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	drive := func(name, path, options string) []string {
		return []string{
			"-drive", "if=none,format=raw,id=" + name + ",file=" + strings.ReplaceAll(path, ",", ",,") + "," + options,
			"-device", "virtio-blk-device,drive=" + name + ",serial=" + name,
		}
	}
	kernel, initrd := system.Kernel, system.Initramfs
	if h.kernel != "" {
		kernel, initrd = filepath.Join(h.kernel, "vmlinuz"), filepath.Join(h.kernel, "initrd")
	}
	args := []string{
		"-M", "microvm,rtc=on", "-accel", "tcg", "-cpu", "max", "-smp", "1", "-m", "6G",
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none", "-serial", "stdio",
		"-kernel", kernel, "-initrd", initrd,
		"-append", kernelArgs + slowClock + " KVMHOST_CGROUP=" + strconv.Itoa(h.cgroup),
	}
	args = append(args, drive("root", system.RootDisk, "readonly=on")...)
	args = append(args, drive("work", disk, "cache=unsafe")...)
	qemu := exec.CommandContext(ctx, "qemu-system-x86_64", args...)
	qemu.Stderr = os.Stderr
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	console, err := qemu.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := qemu.Start(); err != nil {
		return 0, err
	}
	status, err := relay(os.Stdout, console)
	stop()
	_ = qemu.Wait() // it was killed
	return status, err
}

// relay copies the console up to the line in which boot.sh gives the status.
func relay(w io.Writer, console io.Reader) (status int, err error) {
	lines := bufio.NewReader(console)
	for {
		line, err := lines.ReadString('\n')
		if _, err := fmt.Sscanf(line, "kvmhost: exit status %d\n", &status); err == nil {
			return status, nil
		}
		fmt.Fprint(w, line)
		if err != nil {
			return 0, errors.New("the emulated host stopped before its job had ended")
		}
	}
}
