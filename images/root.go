package images

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The blobs of the root stage.
const (
	rootFile        = "root.ext4"
	packageListFile = "packages.txt"
)

// basePackages are in every toolkit, beside apt and what Debian calls
// essential, such as bash.
var basePackages = []string{"ca-certificates", "iproute2", "iputils-ping", "kmod", "mount", "netbase", "nftables", "procps"}

// finishScript turns the installed tree into a guest's root.
//
//go:embed finish.sh
var finishScript []byte

// dpkgOptions also hold for packages installed later, in a guest. Licences stay.
var dpkgOptions = []string{
	"force-unsafe-io",
	"path-exclude=/usr/share/doc/*",
	"path-include=/usr/share/doc/*/copyright",
	"path-exclude=/usr/share/info/*",
	"path-exclude=/usr/share/locale/*",
	"path-exclude=/usr/share/man/*",
	"path-include=/usr/share/man/man[1-9]",
}

func (b *build) root(ctx context.Context, kernel part) (part, error) {
	if err := b.prepareApt(ctx); err != nil {
		return part{}, err
	}
	// Files come first: a wrong hash should not cost an installation.
	if err := b.fetchFiles(ctx); err != nil {
		return part{}, err
	}
	b.say("installing the packages of %s; this takes a minute or two", b.recipe.Name)
	tree := b.store.work("root")
	if err := b.install(ctx, tree, kernel); err != nil {
		return part{}, err
	}
	if err := b.placeFiles(tree); err != nil {
		return part{}, err
	}
	b.say("packing the root disk")
	if err := packDisk(ctx, tree, b.store.work(rootFile)); err != nil {
		return part{}, err
	}
	return b.store.adopt(rootFile, packageListFile)
}

func (b *build) install(ctx context.Context, tree string, kernel part) error {
	if err := os.WriteFile(b.store.work("finish.sh"), finishScript, 0o600); err != nil {
		return err
	}
	args := []string{
		"--mode=root", "--format=directory", "--variant=apt", "--verbose",
		"--include=" + strings.Join(b.packages(), ","),
		"--aptopt=" + b.store.work("settings.conf"),
		// Packages copy the host name into certificates and configuration.
		`--setup-hook=echo engage >/proc/sys/kernel/hostname && echo engage >"$1/etc/hostname"`,
		`--customize-hook=sh "$WORK/finish.sh" "$1"`,
	}
	for _, option := range dpkgOptions {
		args = append(args, "--dpkgopt="+option)
	}
	cmd := contain(tool(ctx, "mmdebstrap", append(args, suite, tree, b.store.work("sources.list"))...))
	cmd.Env = append(cmd.Env,
		"WORK="+b.store.work(),
		"KERNEL_DEB="+b.store.path(kernel.Blobs[kernelDebFile]),
		"KERNEL_RELEASE="+kernel.Release,
	)
	if _, err := output(cmd); err != nil {
		return err
	}
	return scrub(tree, b.apt)
}

// scrub replaces what mmdebstrap took from the host. An image is readable by
// every user here, and by whoever takes over a guest.
func scrub(tree string, apt *archive) error {
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close()
	var errs []error
	for _, name := range []string{"etc/apt/apt.conf.d/99mmdebstrap", "etc/apt/sources.list.d", "var/log/apt", "var/log/dpkg.log"} {
		errs = append(errs, root.RemoveAll(name))
	}
	for _, name := range []string{"etc/apt/sources.list.d", "var/log/apt"} {
		errs = append(errs, root.Mkdir(name, 0o755), root.Chmod(name, 0o755))
	}
	for name, text := range map[string]string{
		"etc/apt/sources.list": withoutCredentials(apt.sources(guestKeyring)),
		"etc/resolv.conf":      "",
		"etc/hostname":         "engage\n",
	} {
		errs = append(errs, root.RemoveAll(name), root.WriteFile(name, []byte(text), 0o644), root.Chmod(name, 0o644))
	}
	return errors.Join(errs...)
}

// packDisk writes tree as an ext4 disk just large enough. It is only ever
// read, so it has no journal.
func packDisk(ctx context.Context, tree, disk string) error {
	const blockSize, inodeSize = 4096, 256
	var blocks, inodes int64
	err := filepath.WalkDir(tree, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		blocks += info.Size()/blockSize + 1
		inodes++
		return nil
	})
	if err != nil {
		return err
	}
	inodes += 1024
	blocks += inodes*inodeSize/blockSize + blocks/50 + 2048
	_, err = output(tool(ctx, "mke2fs", "-q", "-t", "ext4", "-O", "^has_journal,^resize_inode", "-m", "0", "-L", "engage-root",
		"-b", strconv.Itoa(blockSize), "-I", strconv.Itoa(inodeSize), "-N", fmt.Sprint(inodes), "-d", tree, disk, fmt.Sprint(blocks)))
	return err
}
