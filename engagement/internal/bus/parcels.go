package bus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"engage/engagement/internal/wire"
)

// storePatience bounds each use of the store. A cluster that changes its leader may never answer.
const storePatience = 30 * time.Second

// Parcels keeps the snapshot store in a stream on JetStream's disk, each part as the one
// message of its subject. JetStream's object store is such a stream too, but it leaves
// a marker for each object that it removes, and so removes none once it is full.
type Parcels struct {
	conn   *Conn
	prefix string
	// made says that the stream was there at the last Put.
	made atomic.Bool
}

// Parcels returns the store, whose stream is made for its first part.
func (c *Conn) Parcels(folder string) *Parcels {
	return &Parcels{conn: c, prefix: wire.Parcels(folder) + "."}
}

func (p *Parcels) subject(parcel string, part any) string {
	return fmt.Sprintf("%s%s.%v", p.prefix, parcel, part)
}

// Put returns once JetStream has stored a part.
func (p *Parcels) Put(ctx context.Context, parcel string, part int, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	if !p.made.Load() {
		if _, err := p.conn.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
			Name: wire.ParcelStream, Subjects: []string{p.prefix + ">"}, Storage: jetstream.FileStorage, MaxMsgsPerSubject: 1, Replicas: p.conn.replicas(),
		}); err != nil {
			return err
		}
	}
	_, err := p.conn.js.Publish(ctx, p.subject(parcel, part), data)
	p.made.Store(err == nil)
	return err
}

// with calls f with the stream, if there is one.
func (p *Parcels) with(ctx context.Context, f func(context.Context, jetstream.Stream) error) error {
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	stream, err := p.conn.js.Stream(ctx, wire.ParcelStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return f(ctx, stream)
}

// Get reads a part.
func (p *Parcels) Get(ctx context.Context, parcel string, part int) ([]byte, error) {
	var msg *jetstream.RawStreamMsg
	err := p.with(ctx, func(ctx context.Context, stream jetstream.Stream) (err error) {
		msg, err = stream.GetLastMsgForSubject(ctx, p.subject(parcel, part))
		return err
	})
	switch {
	case err != nil && !errors.Is(err, jetstream.ErrMsgNotFound):
		return nil, err
	case msg == nil:
		return nil, fs.ErrNotExist
	}
	return msg.Data, nil
}

// Remove removes all parts of a parcel.
func (p *Parcels) Remove(ctx context.Context, parcel string) error {
	return p.with(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		return stream.Purge(ctx, jetstream.WithPurgeSubject(p.subject(parcel, "*")))
	})
}

// List names the parcels that have a first part.
func (p *Parcels) List(ctx context.Context) (parcels []string, _ error) {
	err := p.with(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(p.subject("*", 0)))
		if err != nil {
			return err
		}
		for subject := range info.State.Subjects {
			parcels = append(parcels, strings.TrimSuffix(strings.TrimPrefix(subject, p.prefix), ".0"))
		}
		return nil
	})
	return parcels, err
}
