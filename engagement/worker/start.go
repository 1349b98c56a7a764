package worker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"engage/engagement/internal/wire"
	"engage/vm"
)

// start takes a spare or makes a network, and then readies the guest while the
// rules are put in force. A network begins shut, with rules that have been read
// back, and gets its first lease only when both are done.
func (b *box) start() (err error) {
	order := b.record.Order
	from, err := b.origin(order)
	if err != nil {
		return err
	}
	if err := b.inheritRecording(); err != nil {
		return err
	}
	name := ""
	if s := b.w.pool.take(b, from.Info()); s != nil {
		name, b.network, b.machine = s.name, s.network, s.machine
	} else if b.network, err = b.w.guard.Create(b.id, b.sink); err != nil {
		return err
	}
	if err := b.save(func(r *record) { r.Stage, r.Spare = networked, name }); err != nil {
		return err
	}

	t, a := b.w.bind(b)
	guest := make(chan error, 1)
	go func() { guest <- b.startGuest(from, t, a) }()
	if err = b.applyRules(t, a); err != nil {
		b.endUnstarted(err) // so that the guest is not waited for
	}
	// There is no lease yet, so no change need wait for the guest to start.
	b.w.unbind(b)
	if err := cmp.Or(err, <-guest); err != nil {
		return err
	}
	b.rules.briefed = t.Revision
	if err := b.trustProxy(b.ctx); err != nil {
		return err
	}
	if err := b.giveSecrets(b.ctx, "", order.Secrets); err != nil {
		return err
	}

	info := b.machine.Info()
	platform := platformOf(info.Backend)
	platform.Toolkit, platform.ToolkitDigest = order.Toolkit, info.Image
	b.note(func(r *record) { r.Stage = started })
	b.emit(wire.Batch{VMStarted: &wire.VMStarted{Platform: platform, Uplink: b.rules.Uplink.Name, Expires: info.Deadline}})
	b.enforce()
	return nil
}

// origin returns the snapshot to fork, or the toolkit's template.
func (b *box) origin(order wire.VMOrder) (*vm.Snapshot, error) {
	if order.Snapshot != "" {
		return b.w.host.Snapshot(order.Snapshot)
	}
	image, err := b.w.toolkits.image(b.ctx, order.Toolkit)
	if err != nil {
		return nil, err
	}
	return b.w.host.Template(b.ctx, image, vm.Size{MemoryMiB: order.MemoryMiB, CPUs: order.CPUs, DiskMiB: order.DiskMiB})
}

// startGuest restores the VM, unless it was a spare, and gives it its scope.
func (b *box) startGuest(from *vm.Snapshot, t terms, a *authority) (err error) {
	order := b.record.Order
	if b.machine == nil {
		spec := vm.Spec{ID: b.id, From: from, Namespace: b.network.Namespace(), Tap: b.network.Tap(), TTL: order.TTL}
		if spec.Key, err = b.snapshotKey(b.ctx, from.Info().Encrypted); err != nil {
			return err
		}
		if b.machine, err = b.w.host.Restore(b.ctx, spec); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	rev, err := b.w.revisionOf(ctx, a, t)
	if err != nil {
		return err
	}
	sc, err := rev.scopeFor(order.Scope)
	if err != nil {
		return err
	}
	if err := copyIn(ctx, b.machine, sc.GuestFiles()); err != nil {
		return fmt.Errorf("cannot give the guest its scope: %w", err)
	}
	return nil
}

// copyIn writes files, by their absolute paths, in one request to the guest.
func copyIn(ctx context.Context, m *vm.Machine, files map[string][]byte) error {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	var err error
	for path, data := range files {
		header := tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o644, Size: int64(len(data)), ModTime: time.Now().Truncate(time.Second)}
		err = errors.Join(err, archive.WriteHeader(&header))
		_, writeErr := archive.Write(data)
		err = errors.Join(err, writeErr)
	}
	if err := errors.Join(err, archive.Close()); err != nil {
		return err
	}
	return m.CopyIn(ctx, "/", &packed)
}
