package courier

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"sync/atomic"
	"time"

	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/images"
	"engage/internal/sleep"
	"engage/vm"
)

const (
	retryAfter = 30 * time.Second
	// Sending gives way for up to longestWait, and then takes a turn, so that a
	// worker that is never idle still stores its snapshots.
	longestWait = 5 * time.Second
	turn        = 250 * time.Millisecond
)

// Urgent has sending give way until done is called.
func (c *Courier) Urgent() (done func()) {
	c.urgent.Add(1)
	return func() { c.urgent.Add(-1) }
}

// Run stores the snapshots that the server asks for, one at a time, until ctx ends.
func (c *Courier) Run(ctx context.Context) {
	failed := map[string]time.Time{}
	for {
		select {
		case <-ctx.Done():
			return
		case ids := <-c.wanted:
			maps.DeleteFunc(failed, func(_ string, at time.Time) bool { return time.Since(at) > retryAfter })
			for _, id := range ids {
				if began := time.Now(); failed[id].IsZero() && !c.store(ctx, id) {
					// The next may well fail too, as when the store is full, and that must not keep a core busy.
					_ = sleep.For(ctx, min(10*time.Since(began), retryAfter)) // the next request sees the end
					failed[id] = time.Now()
				}
			}
		}
	}
}

// store reports whether it is done with a snapshot, and tells the server why if not.
func (c *Courier) store(ctx context.Context, id string) bool {
	err := c.send(ctx, id)
	if err == nil || ctx.Err() != nil || engagement.CodeOf(err) == engagement.CodeNotFound {
		return true
	}
	c.log.Warn("cannot store a snapshot", "snapshot", id, "error", err)
	_, _ = ask(ctx, c.server, wire.FailCopy, wire.CopyFailure{Snapshot: id, Problem: err.Error()}) // the next try says it again
	return false
}

func (c *Courier) send(ctx context.Context, id string) error {
	giveWay := c.pace(ctx)
	if err := giveWay(); err != nil {
		return err
	}
	s, err := c.host.Snapshot(id)
	if err != nil {
		return err
	}
	offer := wire.CopyOffer{Snapshot: id, Compatibility: s.Compatibility(), Image: s.Info().Image}
	template := c.host.NamedTemplate(s.Info().Template)
	if template != nil {
		offer.Template = s.Info().Template
	}
	lacking, err := ask(ctx, c.server, wire.BeginCopy, offer)
	if err != nil {
		return err
	}
	for _, p := range lacking.Parcels {
		w := &upload{next: wire.ParcelPart{Parcel: p.ID}, put: func(part wire.ParcelPart) (err error) {
			if err = giveWay(); err == nil {
				_, err = ask(ctx, c.server, wire.PutPart, part)
			}
			return err
		}}
		switch p.Kind {
		case wire.ImageParcel:
			err = images.Pack(c.cache, offer.Image, w)
		case wire.TemplateParcel:
			err = c.host.Pack(ctx, w, template, vm.Transfer{}, giveWay)
		case wire.SnapshotParcel:
			if err = writeRecording(w, c.recordingOf(id)); err == nil {
				err = c.host.Pack(ctx, w, s, transferOf(lacking, template), giveWay)
			}
		default:
			err = fmt.Errorf("the server asks for a parcel of the kind %q; upgrade the worker", p.Kind)
		}
		if err == nil {
			err = w.flush(true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pace returns a function that waits while there is urgent work.
func (c *Courier) pace(ctx context.Context) func() error {
	var turnEnds atomic.Int64 // a packer may write while it reads on
	began := time.Now()
	return func() error {
		for waiting := time.Now(); c.urgent.Load() > 0 && int64(time.Since(began)) > turnEnds.Load(); {
			if time.Since(waiting) > longestWait {
				turnEnds.Store(int64(time.Since(began) + turn))
			} else if err := sleep.For(ctx, 20*time.Millisecond); err != nil {
				return err
			}
		}
		return ctx.Err()
	}
}

type parcelHeader struct {
	Version   uint8
	Recording int64
}

func writeRecording(w io.Writer, path string) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return binary.Write(w, binary.BigEndian, parcelHeader{parcelVersion, -1})
	} else if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if err := binary.Write(w, binary.BigEndian, parcelHeader{parcelVersion, info.Size()}); err != nil {
		return err
	}
	_, err = io.CopyN(w, f, info.Size())
	return err
}

// An upload cuts what is written to it into parts.
type upload struct {
	next wire.ParcelPart
	put  func(wire.ParcelPart) error
}

func (u *upload) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		n := min(len(p)-written, wire.ParcelPartSize-len(u.next.Data))
		u.next.Data = append(u.next.Data, p[written:written+n]...)
		if written += n; len(u.next.Data) == wire.ParcelPartSize {
			err = u.flush(false)
		}
	}
	return written, err
}

func (u *upload) flush(last bool) error {
	u.next.Last = last
	if err := u.put(u.next); err != nil {
		return err
	}
	u.next.Part, u.next.Data = u.next.Part+1, u.next.Data[:0]
	return nil
}
