package worker

import (
	"context"
	"sync"
	"time"

	"engage/images"
)

// toolkits finds the image for a toolkit's name, and builds it if need be.
type toolkits struct {
	builder images.Builder
	dir     string
	recent  sync.Map // of foundImage, by name
}

type foundImage struct {
	image *images.Image
	at    time.Time
}

// recheckAfter is how soon a changed recipe takes effect. Checking one means
// hashing its files, which is too slow for every run of a burst.
const recheckAfter = 5 * time.Second

func (t *toolkits) image(ctx context.Context, name string) (*images.Image, error) {
	if found, ok := t.recent.Load(name); ok && time.Since(found.(foundImage).at) < recheckAfter {
		return found.(foundImage).image, nil
	}
	recipe, err := images.Find(t.dir, name)
	if err != nil {
		return nil, err
	}
	image, err := t.builder.Build(ctx, recipe)
	if err == nil {
		t.recent.Store(name, foundImage{image, time.Now()})
	}
	return image, err
}
