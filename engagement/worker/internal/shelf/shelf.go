// Package shelf finds a worker's toolkits: those that the server has published,
// which it fetches, and otherwise those of its own recipes, which it builds.
package shelf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/wait"
	"engage/images"
)

const (
	// recheckAfter is how soon a changed recipe takes effect. Checking one means
	// hashing its files, which is too slow for every run of a burst.
	recheckAfter = 5 * time.Second
	// refetchAfter is how soon a published image is asked for again, if it did not arrive or has gone.
	refetchAfter = 30 * time.Second
)

// A Shelf is a worker's toolkits.
type Shelf struct {
	// Server must be set before the first call of Learn.
	Server *bus.Conn

	builder images.Builder
	recipes string
	built   wait.Cache[images.Image]
	// fetching is held for each fetch, and changed says that there may be one to do.
	fetching, changed chan struct{}

	mu        sync.Mutex
	published map[string]string // digests by name; replaced, and never changed
	problems  map[string]string // by digest
}

// New returns a shelf that builds the recipes in a folder, and the built-in ones.
func New(builder images.Builder, recipes string) *Shelf {
	return &Shelf{builder: builder, recipes: recipes, fetching: make(chan struct{}, 1), changed: make(chan struct{}, 1), problems: map[string]string{}}
}

// Learn takes the digests of what is published, by name. Nil says nothing.
func (s *Shelf) Learn(published map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if published != nil && !maps.Equal(published, s.published) {
		s.published = published
		clear(s.problems)
		wait.Signal(s.changed)
	}
}

func (s *Shelf) digests() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.published
}

// Names returns the sorted names of the toolkits.
func (s *Shelf) Names() []string {
	names := slices.AppendSeq(images.Names(s.recipes), maps.Keys(s.digests()))
	slices.Sort(names)
	return slices.Compact(names)
}

// Image finds a toolkit's image, and fetches or builds it if need be.
func (s *Shelf) Image(ctx context.Context, toolkit string) (*images.Image, error) {
	if digest, ok := s.digests()[toolkit]; ok {
		return s.fetch(ctx, digest)
	}
	recipe, err := images.Find(s.recipes, toolkit)
	if err != nil {
		return nil, err
	}
	return s.built.Get(ctx, toolkit+" "+recipe.Imported, recheckAfter, func() (*images.Image, error) { return s.builder.Build(ctx, recipe) })
}

// Stock fetches each published image ahead of its first use, until ctx ends.
func (s *Shelf) Stock(ctx context.Context, log *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		case <-time.After(refetchAfter):
		}
		for name, digest := range s.digests() {
			if _, err := s.fetch(ctx, digest); err != nil && ctx.Err() == nil {
				log.Warn("cannot fetch a published toolkit", "toolkit", name, "error", err)
			}
		}
	}
}

func (s *Shelf) fetch(ctx context.Context, digest string) (*images.Image, error) {
	if image, err := images.Open(s.builder.Cache, digest); !errors.Is(err, fs.ErrNotExist) {
		return image, err
	}
	select {
	case s.fetching <- struct{}{}:
		defer func() { <-s.fetching }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if image, err := images.Open(s.builder.Cache, digest); err == nil {
		return image, nil
	}
	image, err := images.Receive(ctx, s.builder.Cache, digest, &download{ctx: ctx, server: s.Server, next: wire.ImagePart{Digest: digest}})
	if err == nil || ctx.Err() != nil {
		return image, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.problems[digest] = err.Error()
	return nil, fmt.Errorf("fetching the published image %s: %w", digest, err)
}

// A download reads a packed image from the server, a part at a time.
type download struct {
	ctx    context.Context
	server *bus.Conn
	next   wire.ImagePart
	rest   []byte
}

func (d *download) Read(p []byte) (n int, err error) {
	if len(d.rest) == 0 {
		if d.rest, err = bus.Insist(d.ctx, d.server, wire.FetchImage, d.next); err != nil {
			return 0, err
		}
		if len(d.rest) == 0 {
			return 0, io.EOF
		}
		d.next.Part++
	}
	n = copy(p, d.rest)
	d.rest = d.rest[n:]
	return n, nil
}

// List describes each toolkit. It installs no packages, and waits for no fetch.
func (s *Shelf) List(ctx context.Context, _ wire.None) (list []wire.HeldImage, _ error) {
	for _, name := range s.Names() {
		list = append(list, s.describe(ctx, name))
	}
	return list, nil
}

func (s *Shelf) describe(ctx context.Context, name string) wire.HeldImage {
	if digest, ok := s.digests()[name]; ok {
		if image, err := images.Open(s.builder.Cache, digest); err == nil {
			return wire.HeldImage{Name: name, Digest: digest, Contents: engagement.Contents{Packages: packagesOf(image)}}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return wire.HeldImage{Name: name, Digest: digest, Missing: true, Problem: s.problems[digest]}
	}
	if recipe, err := images.Find(s.recipes, name); err == nil && recipe.Imported == "" {
		programs, packages := recipe.Contents()
		return wire.HeldImage{Name: name, Contents: engagement.Contents{Description: recipe.Description, Programs: programs, Packages: packages}}
	}
	image, err := s.Image(ctx, name)
	if err != nil {
		return wire.HeldImage{Name: name, Missing: true, Problem: err.Error()}
	}
	return wire.HeldImage{Name: name, Digest: image.Digest, Size: image.Size, Container: (*engagement.Container)(image.Container)}
}

// packagesOf names an image's packages, but for its libraries.
func packagesOf(image *images.Image) (names []string) {
	list, _ := os.ReadFile(image.PackageList) // an imported image has none
	for line := range strings.Lines(string(list)) {
		if name, _, ok := strings.Cut(line, " "); ok && !strings.HasPrefix(name, "lib") {
			names = append(names, name)
		}
	}
	return names
}
