//go:build linux

package vm

import (
	"context"

	"engage/vm/firecracker"
	"engage/vm/internal/backend"
	"engage/vm/internal/qemu"
)

// A candidate is a back end that a host may have.
type candidate struct {
	name string // as in Config.Backend
	// open finds the back end's programs. It starts no guest.
	open func(context.Context, Config) (backend.Backend, error)
}

// candidates lists the back ends, best first. The last needs nothing of the CPU.
var candidates = []candidate{
	{"firecracker", func(ctx context.Context, c Config) (backend.Backend, error) {
		return firecracker.New(ctx, c.Firecracker, c.Jailer)
	}},
	{"qemu-kvm", func(ctx context.Context, c Config) (backend.Backend, error) { return qemu.New(ctx, c.QEMU, true) }},
	{"qemu-emulated", func(ctx context.Context, c Config) (backend.Backend, error) { return qemu.New(ctx, c.QEMU, false) }},
}

// advice says how this host departs from what the makers of b recommend.
func advice(b backend.Backend, config Config) (problems []Problem) {
	if f, ok := b.(*firecracker.Firecracker); ok && f != nil {
		for _, note := range f.Notes(config.Dir) {
			problems = append(problems, Problem{Text: "firecracker: " + note})
		}
	}
	return problems
}
