package courier

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
	"engage/images"
	"engage/vm"
)

// fetchTime is how long the forks of one snapshot take turns, so that it is fetched once.
const fetchTime = 24 * time.Hour

// Snapshot returns the snapshot that a VM forks, and first fetches it if it is not here.
func (c *Courier) Snapshot(ctx context.Context, id, fork string) (s *vm.Snapshot, err error) {
	if s, err = c.host.Snapshot(id); !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	_, err = c.fetching.Get(ctx, id, fetchTime, func() (*vm.Snapshot, error) {
		if s, err = c.host.Snapshot(id); errors.Is(err, fs.ErrNotExist) {
			s, err = c.fetch(ctx, id, fork)
		}
		return nil, err // the disk says whether it is here
	})
	if err != nil {
		return nil, fmt.Errorf("fetching the snapshot: %w", err)
	}
	return s, nil
}

func (c *Courier) fetch(ctx context.Context, id, fork string) (*vm.Snapshot, error) {
	stored, err := ask(ctx, c.server, wire.FindCopy, fork)
	if err != nil {
		return nil, err
	}
	var template *vm.Snapshot
	for _, p := range stored.Parcels {
		r := &download{ctx: ctx, server: c.server, next: wire.ParcelRef{VM: fork, Parcel: p.ID}, parts: p.Parts}
		switch p.Kind {
		case wire.ImageParcel:
			if _, err = images.Open(c.cache, p.Of); errors.Is(err, fs.ErrNotExist) {
				_, err = images.Receive(ctx, c.cache, p.Of, r)
			}
		case wire.TemplateParcel:
			if template = c.host.NamedTemplate(p.Of); template == nil {
				template, err = c.host.ReceiveTemplate(ctx, r, p.Of)
			}
		case wire.SnapshotParcel:
			var s *vm.Snapshot
			if err = c.readRecording(r, id); err == nil {
				s, err = c.host.Receive(ctx, r, id, stored.Bytes, transferOf(stored, template))
			}
			if err == nil {
				return s, nil
			}
			_ = os.Remove(c.recordingOf(id)) // there may be none
		}
		if err != nil {
			return nil, cmp.Or(r.failure, err) // the server's reason says more than a reader that was cut short
		}
	}
	return nil, errors.New("its copy is of a kind that this worker does not know; upgrade it")
}

func (c *Courier) readRecording(r io.Reader, id string) error {
	var header parcelHeader
	switch err := binary.Read(r, binary.BigEndian, &header); {
	case err != nil:
		return err
	case header.Version != parcelVersion:
		return fmt.Errorf("its copy has format %d, and this worker reads format %d; upgrade it", header.Version, parcelVersion)
	case header.Recording < 0:
		return nil
	}
	if err := os.MkdirAll(c.recordings, 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(c.recordingOf(id), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(f, r, header.Recording)
	return errors.Join(err, f.Sync(), f.Close())
}

// A download reads a parcel from the server, a part at a time.
type download struct {
	ctx     context.Context
	server  *bus.Conn
	next    wire.ParcelRef
	parts   int
	rest    []byte
	failure error
}

func (d *download) Read(p []byte) (int, error) {
	for len(d.rest) == 0 {
		if d.next.Part == d.parts {
			return 0, io.EOF
		}
		if d.rest, d.failure = ask(d.ctx, d.server, wire.GetPart, d.next); d.failure != nil {
			return 0, d.failure
		}
		d.next.Part++
	}
	n := copy(p, d.rest)
	d.rest = d.rest[n:]
	return n, nil
}
