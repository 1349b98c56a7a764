package oci

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"engage/internal/prose"
)

const (
	maxEntries = 1_000_000 // in all the layers
	// maxNames bounds their names, link targets and attributes together, which are kept in memory.
	maxNames = 256 << 20
	maxPath  = 4096
	maxName  = 255
	maxDepth = 256
	maxLinks = 40 // followed for one path, as in Linux

	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
	xattrRecord    = "SCHILY.xattr."
)

// A tree is the file system that an image's layers make, by the rules of the OCI
// image specification's layer.md.
type tree struct {
	root *inode
	// layer counts the layers so far.
	layer int
	// spool holds the files' contents, and spooled is its length.
	spool   *os.File
	spooled int64
	buffer  []byte

	contents, stream, entries, names *budget
}

// An inode is a file of any kind. Hard links share one.
type inode struct {
	kind         byte
	mode         uint16
	uid, gid     uint32
	major, minor uint32
	modified     int64
	offset, size int64
	link         string
	xattrs       map[string]string
	children     map[string]child
	// linked says that it has had a second name, and path is then where it was first written to the disk.
	linked bool
	path   string
}

// A child is an inode in a folder, and the last layer that named it or anything below it.
type child struct {
	*inode
	layer int
}

func newTree(spool *os.File, contents *budget) *tree {
	return &tree{
		root: newFolder(), spool: spool, buffer: make([]byte, 256<<10), contents: contents, stream: sizeLimit(),
		entries: &budget{maxEntries, fmt.Errorf("the image has more than the limit of %s files and folders", prose.Number(maxEntries))},
		names:   &budget{maxNames, fmt.Errorf("the image's names and attributes exceed the limit of %d MiB", maxNames>>20)},
	}
}

func newFolder() *inode { return &inode{kind: tar.TypeDir, mode: 0o755, children: map[string]child{}} }

// apply lays a layer over the tree.
func (t *tree) apply(layer io.Reader) error {
	t.layer++
	for entries := tar.NewReader(layer); ; {
		h, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, tar.ErrHeader):
			return errors.New("it is no tar archive, or a damaged one")
		case err != nil:
			return err
		}
		if err := t.add(h, entries); err != nil {
			return fmt.Errorf("%.200q: %w", h.Name, err)
		}
	}
}

// inside returns a layer's path as an absolute one.
func inside(name string) (string, error) {
	if clean := path.Clean(strings.TrimLeft(name, "/")); clean == ".." || strings.HasPrefix(clean, "../") {
		return "", errors.New("the path leads out of the image")
	}
	if len(name) >= maxPath {
		return "", fmt.Errorf("the path is longer than %d bytes", maxPath-1)
	}
	return path.Join("/", name), nil
}

func (t *tree) add(h *tar.Header, contents io.Reader) error {
	name, err := inside(h.Name)
	if err != nil || name == "/" || h.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	parent, err := t.folder(path.Dir(name), true)
	if err != nil {
		return err
	}
	base := path.Base(name)
	if base == opaqueMarker {
		for name := range parent.children {
			t.hideLower(parent, name)
		}
		return t.entries.take(1)
	}
	if hidden, ok := strings.CutPrefix(base, whiteoutPrefix); ok {
		t.hideLower(parent, hidden)
		return t.entries.take(1)
	}
	node, err := t.inodeOf(h, contents)
	if err != nil {
		return err
	}
	if old, ok := parent.children[base]; ok && old.kind == tar.TypeDir && node.kind == tar.TypeDir {
		node.children = old.children
	}
	return t.put(parent, base, node)
}

func (t *tree) put(parent *inode, name string, node *inode) error {
	if len(name) > maxName {
		return fmt.Errorf("a name is longer than %d bytes", maxName)
	}
	parent.children[strings.Clone(name)] = child{node, t.layer}
	return errors.Join(t.entries.take(1), t.names.take(int64(len(name))))
}

// hideLower removes what the lower layers have at a name. A whiteout never hides its own layer's files.
func (t *tree) hideLower(parent *inode, name string) {
	c, ok := parent.children[name]
	if !ok || c.layer < t.layer {
		delete(parent.children, name)
		return
	}
	for name := range c.children {
		t.hideLower(c.inode, name)
	}
}

// folder walks to a folder as a process inside the image would: no link leads above
// the root. With create, it makes what is missing, in place of any file in the way.
func (t *tree) folder(name string, create bool) (*inode, error) {
	trail, rest := []*inode{t.root}, strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		here, step := trail[len(trail)-1], rest[0]
		rest = rest[1:]
		next, ok := here.children[step]
		switch {
		case step == "" || step == ".":
		case step == "..":
			trail = trail[:max(1, len(trail)-1)]
		case len(trail) > maxDepth:
			return nil, fmt.Errorf("its folders are more than %d deep", maxDepth)
		case ok && next.kind == tar.TypeSymlink:
			if links++; links > maxLinks {
				return nil, errors.New("its path has a loop of links")
			}
			if rest = append(strings.Split(next.link, "/"), rest...); path.IsAbs(next.link) {
				trail = trail[:1]
			}
		case ok && next.kind == tar.TypeDir:
			if trail = append(trail, next.inode); create && next.layer != t.layer {
				here.children[strings.Clone(step)] = child{next.inode, t.layer}
			}
		case !create:
			return nil, errNoTarget
		default:
			trail = append(trail, newFolder())
			if err := t.put(here, step, trail[len(trail)-1]); err != nil {
				return nil, err
			}
		}
	}
	return trail[len(trail)-1], nil
}

var errNoTarget = errors.New("it is a hard link to a folder, or to a file that the image lacks")

func (t *tree) hardLinked(target string) (*inode, error) {
	target, err := inside(target)
	if err != nil {
		return nil, err
	}
	parent, err := t.folder(path.Dir(target), false)
	if err != nil {
		return nil, err
	}
	c, ok := parent.children[path.Base(target)]
	if !ok || c.kind == tar.TypeDir {
		return nil, errNoTarget
	}
	c.linked = true
	return c.inode, nil
}

func (t *tree) inodeOf(h *tar.Header, contents io.Reader) (*inode, error) {
	if h.Typeflag == tar.TypeLink {
		return t.hardLinked(h.Linkname)
	}
	if min(h.Uid, h.Gid) < 0 || max(h.Uid, h.Gid) >= math.MaxUint32 {
		return nil, errors.New("its owner or group is out of range")
	}
	node := &inode{kind: h.Typeflag, mode: uint16(h.Mode & 0o7777), uid: uint32(h.Uid), gid: uint32(h.Gid), modified: max(h.ModTime.Unix(), 0)}
	if err := t.keepAttributes(node, h.PAXRecords); err != nil {
		return nil, err
	}
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		node.kind = tar.TypeReg
		return node, t.keepContents(node, h.Size, contents)
	case tar.TypeDir:
		node.children = map[string]child{}
	case tar.TypeSymlink:
		if node.link = strings.Clone(h.Linkname); node.link == "" || len(node.link) >= maxPath {
			return nil, errors.New("the link's target is empty or too long")
		}
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		node.major, node.minor = uint32(h.Devmajor&0xfff), uint32(h.Devminor&0xfffff)
	default:
		return nil, fmt.Errorf("it is of the unknown kind %q", h.Typeflag)
	}
	return node, t.names.take(int64(len(node.link)))
}

// keepAttributes keeps capabilities and users' own attributes. The others belong to the
// host that built the image, or would give orders to the guest's overlay.
func (t *tree) keepAttributes(node *inode, records map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if key != xattrRecord+"security.capability" && !strings.HasPrefix(key, xattrRecord+"user.") {
			continue
		}
		const overhead = 64
		if err := t.names.take(int64(len(key) + len(records[key]) + overhead)); err != nil {
			return err
		}
		if node.xattrs == nil {
			node.xattrs = map[string]string{}
		}
		node.xattrs[strings.Clone(key)] = strings.Clone(records[key])
	}
	return nil
}

func (t *tree) keepContents(node *inode, size int64, contents io.Reader) error {
	if err := t.contents.take(size); err != nil {
		return err
	}
	node.offset, node.size = t.spooled, size
	t.spooled += size
	// The wrapper hides the file's ReadFrom, which would make a buffer for each call.
	_, err := io.CopyBuffer(struct{ io.Writer }{t.spool}, contents, t.buffer)
	return err
}
