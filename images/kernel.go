package images

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// Debian 12's usual kernel, 6.1, lacks the VMGENID driver by which a restored
// guest learns that it must reseed.
const kernelPackage = "linux-image-6.12-cloud-amd64"

// The blobs of the kernel stage.
const (
	kernelFile      = "vmlinux"
	kernelDebFile   = "kernel.deb"
	bootModulesFile = "modules.cpio"
)

// bootModules are what the agent needs before it has a root disk.
var bootModules = []string{"virtio_mmio", "virtio_blk", "virtio_net", "overlay"}

func (b *build) kernel(ctx context.Context) (part, error) {
	if err := b.prepareApt(ctx); err != nil {
		return part{}, err
	}
	b.say("fetching the kernel")
	if err := b.downloadKernel(ctx); err != nil {
		return part{}, err
	}
	tree := b.store.work("kernel")
	if _, err := output(tool(ctx, "dpkg-deb", "--extract", b.store.work(kernelDebFile), tree)); err != nil {
		return part{}, err
	}
	found, _ := fs.Glob(os.DirFS(tree), "boot/vmlinuz-*")
	if len(found) != 1 {
		return part{}, fmt.Errorf("%s holds %d kernels, not one", kernelPackage, len(found))
	}
	bzImage, err := os.ReadFile(filepath.Join(tree, found[0]))
	if err != nil {
		return part{}, err
	}
	vmlinux, err := unpackKernel(bzImage)
	if err != nil {
		return part{}, err
	}
	modules, err := packModules(ctx, tree, bootModules)
	if err != nil {
		return part{}, err
	}
	if err := errors.Join(
		os.WriteFile(b.store.work(kernelFile), vmlinux, 0o600),
		os.WriteFile(b.store.work(bootModulesFile), modules, 0o600),
	); err != nil {
		return part{}, err
	}
	p, err := b.store.adopt(kernelFile, kernelDebFile, bootModulesFile)
	p.Release = strings.TrimPrefix(found[0], "boot/vmlinuz-")
	return p, err
}

var kernelDependency = regexp.MustCompile(`Depends: (linux-image-\S+)`)

// downloadKernel uses an apt of its own, with none of the host's state or
// hooks. Installing the package would bring a boot loader's worth of others.
func (b *build) downloadKernel(ctx context.Context) error {
	dir := b.store.work("apt")
	for _, sub := range []string{"etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists/partial", "var/cache/apt/archives/partial"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
			return err
		}
	}
	conf := fmt.Sprintf("Dir \"%s\";\nDir::State::status \"/dev/null\";\nDir::Etc::sourcelist \"%s\";\nAPT::Sandbox::User \"root\";\n",
		dir, b.store.work("sources.list"))
	if err := os.WriteFile(filepath.Join(dir, "apt.conf"), []byte(conf), 0o600); err != nil {
		return err
	}
	apt := func(name string, args ...string) ([]byte, error) {
		cmd := tool(ctx, name, append([]string{"--config-file", b.store.work("settings.conf")}, args...)...)
		cmd.Dir = dir
		cmd.Env = append(cmd.Env, "APT_CONFIG="+filepath.Join(dir, "apt.conf"))
		return output(cmd)
	}
	if _, err := apt("apt-get", "update", "--error-on=any"); err != nil {
		return fmt.Errorf("cannot read the Debian archive; check the network, or set ENGAGE_MIRROR: %w", err)
	}
	out, err := apt("apt-cache", "depends", kernelPackage)
	match := kernelDependency.FindSubmatch(out)
	if match == nil {
		return errors.Join(fmt.Errorf("the archive does not offer %s", kernelPackage), err)
	}
	if _, err := apt("apt-get", "download", string(match[1])); err != nil {
		return err
	}
	debs, _ := fs.Glob(os.DirFS(dir), "*.deb")
	if len(debs) != 1 {
		return fmt.Errorf("apt did not download %s", match[1])
	}
	return os.Rename(filepath.Join(dir, debs[0]), b.store.work(kernelDebFile))
}

// unpackKernel returns the ELF kernel inside a bzImage. Firecracker boots no
// other kind, and an emulated guest is spared the decompression. The offsets
// are those of the kernel's Documentation/arch/x86/boot.rst.
func unpackKernel(bzImage []byte) ([]byte, error) {
	const setupSectors, magic, payloadOffset, payloadLength = 0x1f1, 0x202, 0x248, 0x24c
	if len(bzImage) < payloadLength+4 || string(bzImage[magic:magic+4]) != "HdrS" {
		return nil, errors.New("the kernel is not a bzImage")
	}
	start := (int64(bzImage[setupSectors])+1)*512 + int64(binary.LittleEndian.Uint32(bzImage[payloadOffset:]))
	// The payload's last four bytes are its unpacked size.
	length := int64(binary.LittleEndian.Uint32(bzImage[payloadLength:])) - 4
	r, err := zstd.NewReader(io.NewSectionReader(bytes.NewReader(bzImage), start, max(length, 0)))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	vmlinux, err := io.ReadAll(r)
	if err != nil || !bytes.HasPrefix(vmlinux, []byte(elf.ELFMAG)) {
		return nil, errors.Join(errors.New("the kernel's payload is not an ELF file packed with zstd"), err)
	}
	return vmlinux, nil
}

// packModules returns cpio entries for some modules in an unpacked kernel
// package, each after those that it depends on.
func packModules(ctx context.Context, tree string, modules []string) ([]byte, error) {
	paths := map[string]string{}
	err := filepath.WalkDir(tree, func(path string, _ fs.DirEntry, err error) error {
		if name, ok := strings.CutSuffix(filepath.Base(path), ".ko.xz"); ok {
			paths[strings.ReplaceAll(name, "-", "_")] = path
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var archive cpio
	archive.add("modules", cpioDir, nil)
	packed := map[string]bool{}
	var pack func(names []string) error
	pack = func(names []string) error {
		for _, name := range names {
			name = strings.ReplaceAll(name, "-", "_")
			if packed[name] {
				continue
			}
			if paths[name] == "" {
				return fmt.Errorf("the kernel package lacks the module %s", name)
			}
			module, err := output(tool(ctx, "xz", "--decompress", "--stdout", paths[name]))
			if err != nil {
				return err
			}
			needs, err := moduleDependencies(module)
			if err != nil {
				return fmt.Errorf("reading the module %s: %w", name, err)
			}
			if err := pack(needs); err != nil {
				return err
			}
			archive.add(fmt.Sprintf("modules/%02d-%s.ko", len(packed), name), cpioFile, module)
			packed[name] = true
		}
		return nil
	}
	err = pack(modules)
	return archive.Bytes(), err
}

func moduleDependencies(module []byte) ([]string, error) {
	f, err := elf.NewFile(bytes.NewReader(module))
	if err != nil {
		return nil, err
	}
	section := f.Section(".modinfo")
	if section == nil {
		return nil, errors.New("it has no .modinfo section")
	}
	info, err := section.Data()
	for field := range strings.SplitSeq(string(info), "\x00") {
		if list, ok := strings.CutPrefix(field, "depends="); ok && list != "" {
			return strings.Split(list, ","), err
		}
	}
	return nil, err
}
