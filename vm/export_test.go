//go:build linux

package vm

import (
	"context"
	"time"

	"engage/images"
)

// Boot starts a guest from its kernel, as the benchmarks' baseline.
func (h *Host) Boot(ctx context.Context, image *images.Image, size Size) (*Machine, error) {
	return h.boot(ctx, h.backend, image, size, time.Hour)
}

// ResolveSize fills in the defaults, or refuses the size.
var ResolveSize = Size.resolve
