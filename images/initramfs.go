package images

import (
	"bytes"
	"fmt"
	"os"
)

const initramfsFile = "initramfs"

// initramfs joins the boot modules and the agent. It is left uncompressed,
// which is quicker to boot.
func (b *build) initramfs(kernel part) (part, error) {
	modules, err := os.ReadFile(b.store.path(kernel.Blobs[bootModulesFile]))
	if err != nil {
		return part{}, err
	}
	return b.packInitramfs(modules)
}

func (b *build) packInitramfs(modules []byte) (part, error) {
	agent, err := os.ReadFile(b.Guest)
	if err != nil {
		return part{}, guestMissing(err)
	}
	if hashBytes(agent) != b.guest.SHA256 {
		return part{}, fmt.Errorf("%s changed during the build; build again", b.Guest)
	}
	var archive cpio
	archive.Write(modules)
	for _, dir := range []string{"dev", "proc", "sys"} {
		archive.add(dir, cpioDir, nil)
	}
	archive.add("dev/console", cpioConsole, nil)
	archive.add("init", cpioProgram, agent)
	archive.add("TRAILER!!!", 0, nil)
	if err := os.WriteFile(b.store.work(initramfsFile), archive.Bytes(), 0o600); err != nil {
		return part{}, err
	}
	return b.store.adopt(initramfsFile)
}

// A cpio is an archive in the "newc" format, which the kernel describes in
// Documentation/driver-api/early-userspace/buffer-format.rst. Its entries
// belong to root and carry no time, so equal inputs give equal bytes.
type cpio struct{ bytes.Buffer }

// The modes of cpio entries.
const (
	cpioDir     = 0o040755
	cpioFile    = 0o100644
	cpioProgram = 0o100755
	cpioConsole = 0o020600
)

func (c *cpio) add(name string, mode int, data []byte) {
	var major, minor int
	if mode == cpioConsole {
		major, minor = 5, 1
	}
	c.WriteString("070701")
	// Inode, mode, owner, group, links, time, size, the device that holds it,
	// the device that it is, the length of the name, checksum.
	for _, field := range []int{0, mode, 0, 0, 1, 0, len(data), 0, 0, major, minor, len(name) + 1, 0} {
		fmt.Fprintf(c, "%08x", field)
	}
	for _, chunk := range [][]byte{[]byte(name + "\x00"), data} {
		c.Write(chunk)
		c.Write(make([]byte, -c.Len()&3))
	}
}
