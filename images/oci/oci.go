// Package oci turns a container image into a root disk.
//
// An image is hostile. None of its names ever reaches the host's file system: its
// layers are applied to a tree in memory, their files' contents go to one spool
// file, and the disk is written from those two by a library that mounts nothing.
package oci

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"

	"engage/images"
)

const (
	// maxBytes bounds all the layers together, unpacked.
	maxBytes  = 32 << 30
	maxLayers = 256
	// maxDocument bounds an index, a manifest and a configuration.
	maxDocument = 4 << 20
	// maxSettings bounds what is kept of a configuration, which travels in messages.
	maxSettings = 32 << 10
)

var platform = v1.Platform{OS: "linux", Architecture: "amd64"}

// A Source is where an image comes from.
type Source struct {
	// Location is a registry reference, or the path of an OCI layout or of an archive.
	Location string
	// Tags are further names for Docker clients. Of several images in a file, the first tag picks one.
	Tags []string
	// Progress, if not nil, gets a line for each layer.
	Progress io.Writer
}

// An image is what every kind of source gives.
type image struct {
	config []byte
	tags   []string
	// layers open each layer as it is stored, lowest first.
	layers []func() (io.ReadCloser, error)
}

// Unpack writes the image's files as an ext4 disk, and returns its settings.
func (s Source) Unpack(ctx context.Context, to images.Workspace) (images.Container, error) {
	tags, err := normalTags(s.Tags)
	if err != nil {
		return images.Container{}, err
	}
	img, done, err := s.open(ctx, to, tags)
	if err != nil {
		return images.Container{}, err
	}
	defer done()
	config, err := parseConfig(img)
	if err != nil {
		return images.Container{}, err
	}
	container, err := settings(config, img.config, slices.Concat(img.tags, tags))
	if err != nil {
		return container, err
	}

	spool, err := os.CreateTemp(to.Dir, "contents")
	if err != nil {
		return container, err
	}
	defer spool.Close()
	files := newTree(spool, allowance(to))
	for i, open := range img.layers {
		if s.Progress != nil {
			fmt.Fprintf(s.Progress, "reading layer %d of %d\n", i+1, len(img.layers))
		}
		if err := applyLayer(ctx, files, open, config.RootFS.DiffIDs[i]); err != nil {
			return container, fmt.Errorf("layer %d: %w", i+1, err)
		}
		container.Layers = append(container.Layers, config.RootFS.DiffIDs[i].String())
	}
	if err := files.prepareBoot(container.Dir); err != nil {
		return container, err
	}
	return container, files.writeDisk(ctx, to.Disk)
}

var pathLike = regexp.MustCompile(`^[./~]|\.(tar|tgz|gz|zst)$`)

func (s Source) open(ctx context.Context, to images.Workspace, tags []string) (img image, done func(), err error) {
	// A mistyped path must not go out to a registry as a name.
	if _, err := os.Stat(s.Location); errors.Is(err, fs.ErrNotExist) && !pathLike.MatchString(s.Location) {
		img, err = pull(ctx, s.Location)
		return img, func() {}, err
	}
	files, err := openFolder(ctx, s.Location, to)
	if err != nil {
		return img, nil, err
	}
	if img, err = readLocal(files, append(tags, "")[0]); err != nil {
		return img, nil, errors.Join(err, files.Close())
	}
	return img, func() { files.Close() }, nil
}

func parseConfig(img image) (*v1.ConfigFile, error) {
	config, err := v1.ParseConfigFile(bytes.NewReader(img.config))
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the image's configuration: %w", err)
	case config.OS != platform.OS || config.Architecture != platform.Architecture:
		return nil, fmt.Errorf("the image is for %.40q, and guests run %s", config.OS+"/"+config.Architecture, platform)
	case len(img.layers) > maxLayers:
		return nil, fmt.Errorf("the image has %d layers, and the limit is %d", len(img.layers), maxLayers)
	case len(img.layers) != len(config.RootFS.DiffIDs):
		return nil, fmt.Errorf("the image's manifest lists %d layers, and its configuration %d", len(img.layers), len(config.RootFS.DiffIDs))
	}
	return config, nil
}

func settings(file *v1.ConfigFile, raw []byte, tags []string) (images.Container, error) {
	c := file.Config
	container := images.Container{
		ID: fmt.Sprintf("sha256:%x", sha256.Sum256(raw)), Tags: slices.Compact(slices.Sorted(slices.Values(tags))), Created: file.Created.UTC(),
		Entrypoint: c.Entrypoint, Cmd: c.Cmd, Env: c.Env, User: c.User, Dir: path.Join("/", c.WorkingDir), Ports: slices.Sorted(maps.Keys(c.ExposedPorts)),
	}
	all := strings.Join(slices.Concat(c.Entrypoint, c.Cmd, c.Env, container.Ports, tags, []string{c.User, c.WorkingDir}), " ")
	switch {
	case len(all) > maxSettings:
		return container, fmt.Errorf("the image's command, environment and names exceed %s", humanize.IBytes(maxSettings))
	case strings.Contains(all, "\x00"):
		return container, errors.New("the image's command or environment holds a NUL byte")
	case slices.ContainsFunc(c.Env, func(entry string) bool { return strings.Index(entry, "=") < 1 }):
		return container, errors.New("an entry of the image's environment is not KEY=VALUE")
	}
	return container, nil
}

// applyLayer reads a layer into the tree, and checks it against the hash that the configuration gives.
func applyLayer(ctx context.Context, files *tree, open func() (io.ReadCloser, error), want v1.Hash) error {
	layer, err := decompress(open)
	if err != nil {
		return err
	}
	defer layer.Close()
	hash := sha256.New()
	// Headers and padding take no room on the disk, but must have an end too.
	stream := io.TeeReader(&meter{ctx, layer, files.stream}, hash)
	if err := files.apply(stream); errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it is cut short")
	} else if err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, stream); err != nil {
		return err
	}
	if got := fmt.Sprintf("sha256:%x", hash.Sum(nil)); got != want.String() {
		return fmt.Errorf("it is damaged or has been changed: its hash is %s, and the image says %s", got, want)
	}
	return nil
}

// decompress undoes gzip or zstd, and passes on anything else.
func decompress(open func() (io.ReadCloser, error)) (io.ReadCloser, error) {
	layer, err := partial.CompressedToLayer(stored{open: open})
	if err != nil {
		return nil, err
	}
	return layer.Uncompressed()
}

// stored has the one method that the library needs in order to decompress.
type stored struct {
	partial.CompressedLayer
	open func() (io.ReadCloser, error)
}

func (s stored) Compressed() (io.ReadCloser, error) { return s.open() }

// A budget is the bytes that may still be read, and what to say when there are none.
type budget struct {
	left  int64
	spent error
}

func (b *budget) take(n int64) error {
	if n > b.left {
		return b.spent
	}
	b.left -= n
	return nil
}

func sizeLimit() *budget {
	return &budget{maxBytes, fmt.Errorf("the image unpacks to more than the limit of %s", humanize.IBytes(maxBytes))}
}

// allowance is what the contents may take. They are on the host twice for a while.
func allowance(to images.Workspace) *budget {
	if room := to.Room() / 2; room < maxBytes {
		return &budget{room, fmt.Errorf("the image unpacks to more than %s, and an import needs twice its size; make room, or point ENGAGE_CACHE elsewhere", humanize.IBytes(uint64(room)))}
	}
	return sizeLimit()
}

// A meter reads until its budget is spent or its context ends.
type meter struct {
	ctx    context.Context
	r      io.Reader
	budget *budget
}

func (m *meter) Read(p []byte) (int, error) {
	if err := context.Cause(m.ctx); err != nil {
		return 0, err
	}
	n, err := m.r.Read(p)
	if spent := m.budget.take(int64(n)); spent != nil {
		return 0, spent
	}
	return n, err
}
