//go:build linux

package vm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"engage/vm/internal/keeper"
	"engage/vm/internal/link"
)

// adopt takes over the VMs that an earlier process left.
func (h *Host) adopt(ctx context.Context) error {
	entries, err := os.ReadDir(h.machineDir(""))
	if err != nil {
		return err
	}
	// Each is counted as a user of its snapshot before any that has ended lets go.
	keepers := map[*Machine]*keeper.Process{}
	for _, entry := range entries {
		m, p, err := h.adoptOne(ctx, h.machineDir(entry.Name()))
		if err != nil {
			return fmt.Errorf("taking over VM %s: %w", entry.Name(), err)
		}
		if m != nil {
			keepers[m] = p
		}
	}
	for m, p := range keepers {
		h.machines[m.id] = m
		if p == nil {
			m.finish(readEnd(m.dir))
			continue
		}
		m.watch(p)
		// The guest may be silent, so it holds up neither Open nor the other VMs.
		m.turn <- struct{}{}
		go m.settleAndYield()
	}
	return nil
}

func (h *Host) adoptOne(ctx context.Context, dir string) (*Machine, *keeper.Process, error) {
	p, err := keeper.Adopt(dir)
	if err != nil {
		return nil, nil, err
	}
	var r record
	err = keeper.ReadRecord(filepath.Join(dir, recordFile), &r)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, keeper.ErrDamaged) || r.VM.Cold {
		return nil, nil, reap(ctx, dir, p)
	}
	b := h.backend
	if err == nil && p != nil && r.Driver != h.config.Backend {
		b, err = openBackend(ctx, h.config, r.Driver)
	}
	if err != nil {
		if p != nil {
			p.Close()
		}
		return nil, nil, err
	}
	var namespace *os.File
	if p != nil {
		// Without it the keeper has just ended, and watching it will say so.
		if namespace, _ = p.Namespace(); namespace != nil {
			r.VM.Namespace = link.Path(namespace)
		}
	}
	m := h.newMachine(b, namespace, r)
	m.dir = dir
	h.use(r.Source).users++
	return m, p, nil
}

// reap ends the keeper of dir, if it has one, and removes the folder.
func reap(ctx context.Context, dir string, p *keeper.Process) error {
	if p != nil {
		defer p.Close()
		p.Stop()
		select {
		case <-p.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := keeper.Sweep(dir); err != nil {
		return err
	}
	// A keeper whose owner died may make its lock just now, before it notices.
	if err := os.RemoveAll(dir); !errors.Is(err, unix.ENOTEMPTY) {
		return err
	}
	return os.RemoveAll(dir)
}
