package oci

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/Microsoft/hcsshim/ext4/tar2ext4"
)

// systemFolders are those that a guest mounts over or writes to as it boots.
var systemFolders = []string{"dev", "engage", "etc", "proc", "run", "sys", "tmp"}

const hosts = "127.0.0.1 localhost engage\n::1 localhost\n"

// prepareBoot adds what an image may leave to its runtime.
func (t *tree) prepareBoot(workingDir string) error {
	delete(t.root.children, "lost+found") // the disk has its own
	for _, name := range systemFolders {
		if c, ok := t.root.children[name]; !ok || c.kind != tar.TypeDir {
			t.root.children[name] = child{inode: newFolder()}
		}
	}
	clear(t.root.children["engage"].children)
	etc := t.root.children["etc"]
	delete(etc.children, "resolv.conf") // the guest writes these two
	delete(etc.children, "hostname")
	delete(etc.children, "hosts")
	if err := t.add(&tar.Header{Typeflag: tar.TypeReg, Name: "etc/hosts", Mode: 0o644, Size: int64(len(hosts))}, strings.NewReader(hosts)); err != nil {
		return fmt.Errorf("adding /etc/hosts: %w", err)
	}
	if _, err := t.folder(workingDir, true); err != nil {
		return fmt.Errorf("making the working folder %.200q: %w", workingDir, err)
	}
	return nil
}

// writeDisk writes the tree as ext4. Equal trees give equal bytes.
func (t *tree) writeDisk(ctx context.Context, disk *os.File) error {
	flat, w := io.Pipe()
	packed := make(chan struct{})
	go func() {
		defer close(packed)
		buffer := bufio.NewWriterSize(w, len(t.buffer))
		archive := tar.NewWriter(buffer)
		w.CloseWithError(errors.Join(t.pack(archive, t.root, ""), archive.Close(), buffer.Flush()))
	}()
	// Each file may waste a block, and take one more for its attributes.
	const largest = maxBytes + maxEntries*(9<<10)
	err := tar2ext4.ConvertTarToExt4(&meter{ctx, flat, &budget{left: math.MaxInt64}}, disk, tar2ext4.MaximumDiskSize(largest))
	flat.Close()
	<-packed
	if err != nil {
		return fmt.Errorf("writing the root disk: %w", err)
	}
	return nil
}

// pack writes what a folder holds, in the order of the names.
func (t *tree) pack(archive *tar.Writer, folder *inode, prefix string) error {
	for _, name := range slices.Sorted(maps.Keys(folder.children)) {
		node := folder.children[name].inode
		h := &tar.Header{
			Typeflag: node.kind, Name: prefix + name, Linkname: node.link, Size: node.size, Mode: int64(node.mode), Uid: int(node.uid), Gid: int(node.gid),
			ModTime: time.Unix(node.modified, 0), Devmajor: int64(node.major), Devminor: int64(node.minor), PAXRecords: node.xattrs,
		}
		if node.path != "" {
			h = &tar.Header{Typeflag: tar.TypeLink, Name: h.Name, Linkname: node.path}
		} else if node.linked {
			node.path = h.Name
		}
		if err := archive.WriteHeader(h); err != nil {
			return err
		}
		if _, err := io.CopyBuffer(archive, io.NewSectionReader(t.spool, node.offset, h.Size), t.buffer); err != nil {
			return err
		}
		if node.kind != tar.TypeDir {
			continue
		}
		if err := t.pack(archive, node, h.Name+"/"); err != nil {
			return err
		}
	}
	return nil
}
