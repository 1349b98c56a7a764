package control

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"engage/policies"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// A Tunnel is a byte stream to or from a guest, through its worker. One reader
// and one writer may use it at the same time.
type Tunnel struct {
	ctx        context.Context
	cancel     context.CancelFunc
	bus        *bus.Conn
	worker, id string
	unread     wire.TunnelData
}

// tunnelPatience bounds each piece, so that a lost reply fails the stream.
const tunnelPatience = 2 * time.Minute

func (s *Control) openTunnel(ctx context.Context, a engagement.Actor, kind policies.Kind, order wire.TunnelOrder) (*Tunnel, error) {
	if err := checkUser(order.User); err != nil {
		return nil, err
	}
	fields := txn.Fields{"target": order.Target}
	if order.User != "" {
		fields["user"] = order.User
	}
	v, err := s.enter(ctx, a, order.VM, work{kind: kind, entry: &entry{"vm." + string(order.Kind), order.VM, fields}})
	if err != nil {
		return nil, err
	}
	return s.tunnelTo(ctx, v, order)
}

func (s *Control) tunnelTo(ctx context.Context, v *store.VM, order wire.TunnelOrder) (_ *Tunnel, err error) {
	t := &Tunnel{bus: s.bus, worker: v.Worker}
	t.ctx, t.cancel = context.WithCancel(ctx)
	if t.id, err = tunnelCall(t, wire.OpenTunnel, order); err != nil {
		t.cancel()
		return nil, err
	}
	return t, nil
}

func tunnelCall[Request, Reply any](t *Tunnel, m wire.Method[Request, Reply], req Request) (Reply, error) {
	ctx, cancel := context.WithTimeout(t.ctx, tunnelPatience)
	defer cancel()
	return bus.Call(ctx, t.bus, t.worker, m, req)
}

func (t *Tunnel) Read(p []byte) (n int, err error) {
	for len(t.unread.Data) == 0 {
		if t.unread.End {
			return 0, io.EOF
		}
		if t.unread, err = tunnelCall(t, wire.ReadTunnel, t.id); err != nil {
			return 0, err
		}
	}
	n = copy(p, t.unread.Data)
	t.unread.Data = t.unread.Data[n:]
	return n, nil
}

func (t *Tunnel) Write(p []byte) (n int, err error) {
	for piece := range slices.Chunk(p, wire.PartSize) {
		if _, err := tunnelCall(t, wire.WriteTunnel, wire.TunnelData{Tunnel: t.id, Data: piece}); err != nil {
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}

// CloseWrite tells the guest's end that nothing more will be written.
func (t *Tunnel) CloseWrite() error {
	_, err := tunnelCall(t, wire.WriteTunnel, wire.TunnelData{Tunnel: t.id, End: true})
	return err
}

// Close ends the stream both ways. If the worker does not hear of it, it drops
// the tunnel once that has been idle for a while.
func (t *Tunnel) Close() error {
	t.cancel()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), 2*time.Second)
	defer cancel()
	_, err := bus.Call(ctx, t.bus, t.worker, wire.CloseTunnel, t.id)
	return err
}

// copyOrder picks the kind of tunnel for an archive, or that for one file.
func copyOrder(vmID string, c engagement.Copy, archive, file wire.TunnelKind) wire.TunnelOrder {
	if c.File {
		return wire.TunnelOrder{VM: vmID, Kind: file, Target: c.Path, User: c.User}
	}
	return wire.TunnelOrder{VM: vmID, Kind: archive, Target: c.Path}
}

// CopyOut returns a guest's file, or a tar archive of a file or folder. The guest
// writes the archive, so its names are not to be trusted.
func (s *Control) CopyOut(ctx context.Context, a engagement.Actor, vmID string, c engagement.Copy) (io.ReadCloser, error) {
	t, err := s.openTunnel(ctx, a, policies.KindCopyOut, copyOrder(vmID, c, wire.CopyOut, wire.ReadFile))
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Stat describes a guest's file or folder.
func (s *Control) Stat(ctx context.Context, a engagement.Actor, vmID, path string) (info engagement.FileInfo, err error) {
	t, err := s.openTunnel(ctx, a, policies.KindCopyOut, wire.TunnelOrder{VM: vmID, Kind: wire.Stat, Target: path})
	if err != nil {
		return info, err
	}
	defer t.Close()
	err = json.NewDecoder(t).Decode(&info)
	return info, err
}

// CopyIn writes a guest's file, or unpacks a tar archive in a folder, and keeps what went in as evidence.
func (s *Control) CopyIn(ctx context.Context, a engagement.Actor, vmID string, c engagement.Copy, contents io.Reader) error {
	t, err := s.openTunnel(ctx, a, policies.KindCopyIn, copyOrder(vmID, c, wire.CopyIn, wire.WriteFile))
	if err != nil {
		return err
	}
	defer t.Close()
	known, err := secretsOfVM(ctx, s.db, vmID)
	if err != nil {
		return err
	}
	hash, listed := sha256.New(), make(chan copied)
	passing, tee := io.Pipe()
	go func() { listed <- readCopied(passing, c, known) }()
	size, err := io.CopyBuffer(t, io.TeeReader(contents, io.MultiWriter(hash, tee)), make([]byte, wire.PartSize))
	tee.Close()
	held := <-listed
	if err == nil {
		err = t.CloseWrite()
	}
	if err == nil {
		_, err = io.Copy(io.Discard, t) // ends when the guest has written it all
	}
	ctx = context.WithoutCancel(ctx)
	return errors.Join(err, s.editVM(ctx, a, vmID, func(tx *txn.Tx, _ *store.VM) error {
		attached, failed := held.keep(ctx, tx)
		if failed != nil {
			return failed
		}
		return tx.Record(ctx, "vm.copied_in", vmID, txn.Fields{
			"target": c.Path, "bytes": size, "sha256": fmt.Sprintf("%x", hash.Sum(nil)), "whole": err == nil, "files": held.files, "unlisted": held.unlisted,
		}, attached...)
	}))
}
