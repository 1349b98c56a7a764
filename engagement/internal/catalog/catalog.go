// Package catalog keeps the toolkit images that an admin has published, hands
// them to workers, and says which toolkits the workers have.
package catalog

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/dustin/go-humanize"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/identity"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/store/upkeep"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/images"
)

// A Catalog is the server's list of toolkits.
type Catalog struct {
	db  *txn.DB
	bus *bus.Conn
}

// New returns a catalog that reaches workers through conn.
func New(db *txn.DB, conn *bus.Conn) *Catalog { return &Catalog{db, conn} }

// PublishImage stores a packed image that has the digest. From then on every
// worker boots it for its toolkit's name, whatever recipe of that name it has.
func (s *Catalog) PublishImage(ctx context.Context, a engagement.Actor, digest string, packed io.Reader) (err error) {
	if err := txn.Needs(a, engagement.Admin); err != nil {
		return err
	}
	// The parts are stored outside the transaction, which would otherwise last for minutes.
	parts := &upload{ctx: ctx, db: s.db, id: txn.NewID("upload")}
	defer func() { err = errors.Join(err, s.db.RemoveUpload(context.WithoutCancel(ctx), parts.id)) }()
	buffer := bufio.NewWriterSize(parts, wire.PartSize)
	summary, err := images.Verify(io.TeeReader(packed, buffer), digest)
	if failed := buffer.Flush(); failed != nil {
		return txn.ForCaller(failed)
	}
	if err != nil {
		return txn.Invalid("%v", err)
	}
	return s.db.EditServer(ctx, a, func(tx *txn.Tx) error {
		// The token may have been revoked during the upload.
		now, err := identity.Current(ctx, tx.Queries, a.ID)
		if err != nil {
			return err
		}
		if err := txn.Needs(now, engagement.Admin); err != nil {
			return err
		}
		image := upkeep.Image{
			Name: summary.Name, Digest: digest, Upload: parts.id, Size: summary.Size, Container: (*engagement.Container)(summary.Container), Publisher: a.Name, Published: tx.Now,
		}
		if err := tx.SaveImage(ctx, image); err != nil {
			return err
		}
		return tx.Record(ctx, "image.published", image.Name, txn.Fields{"digest": digest})
	})
}

// An upload stores what is written to it as parts.
type upload struct {
	ctx   context.Context
	db    *txn.DB
	id    string
	parts int
	bytes int64
}

func (u *upload) Write(data []byte) (int, error) {
	if u.bytes += int64(len(data)); u.bytes > images.MaxPacked {
		return 0, engagement.Refuse(engagement.CodeTooLarge, "the image is larger than the limit of %s", humanize.IBytes(images.MaxPacked))
	}
	for part := range slices.Chunk(data, wire.PartSize) {
		if err := u.db.AddImagePart(u.ctx, u.id, u.parts, part); err != nil {
			return 0, fmt.Errorf("storing the image: %w", err)
		}
		u.parts++
	}
	return len(data), nil
}

// WithdrawImage has the workers go back to their own recipes for a name. VMs and snapshots keep their image.
func (s *Catalog) WithdrawImage(ctx context.Context, a engagement.Actor, name string) error {
	if err := txn.Needs(a, engagement.Admin); err != nil {
		return err
	}
	return s.db.EditServer(ctx, a, func(tx *txn.Tx) error {
		if found, err := tx.RemoveImage(ctx, name); err != nil {
			return err
		} else if !found {
			return engagement.Refuse(engagement.CodeNotFound, "no toolkit %q is published", name)
		}
		return tx.Record(ctx, "image.withdrawn", name, nil)
	})
}

// Part gives any enrolled worker a part of a published image.
func Part(db *txn.DB) func(context.Context, string, wire.ImagePart) ([]byte, error) {
	return func(ctx context.Context, worker string, ref wire.ImagePart) ([]byte, error) {
		// An external NATS may still admit a worker that has been removed.
		if _, err := db.Worker(ctx, worker); errors.Is(err, pg.ErrNotFound) {
			return nil, engagement.Refuse(engagement.CodeForbidden, "worker %s is not enrolled", worker)
		} else if err != nil {
			return nil, err
		}
		data, err := db.ImagePart(ctx, ref)
		if errors.Is(err, pg.ErrNotFound) {
			return nil, engagement.Refuse(engagement.CodeNotFound, "the image is no longer published")
		}
		return data, err
	}
}

// Images lists the published toolkits, and those that online workers have of their
// own. Any token may see them, since any engagement's VM may boot them.
func (s *Catalog) Images(ctx context.Context, _ engagement.Actor) ([]engagement.Image, error) {
	published, err := s.db.Images(ctx)
	if err != nil {
		return nil, err
	}
	workers, err := s.db.Workers(ctx)
	if err != nil {
		return nil, err
	}
	workers = slices.DeleteFunc(workers, func(w *upkeep.Worker) bool { return !fleet.Online(w) })
	held := make([][]wire.HeldImage, len(workers))
	var asking sync.WaitGroup
	for i, w := range workers {
		// One that does not answer has nothing to offer just now.
		asking.Go(func() { held[i], _ = bus.Call(ctx, s.bus, w.Name, wire.ListImages, wire.None{}) })
	}
	asking.Wait()

	list := []engagement.Image{}
	for _, p := range published {
		image := engagement.Image{Name: p.Name, Digest: p.Digest, Size: p.Size, Container: p.Container, Publisher: p.Publisher, Published: &p.Published, Workers: []string{}}
		for _, w := range workers {
			image.Awaited = append(image.Awaited, w.Name)
		}
		list = append(list, image)
	}
	for i, w := range workers {
		for _, h := range held[i] {
			h.Missing = h.Missing || !slices.Contains(w.Offer.Toolkits, h.Name) // runs go by its last beat
			list = add(list, w.Name, h)
		}
	}
	slices.SortStableFunc(list, func(a, b engagement.Image) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}

// add enters a worker's toolkit in the list.
func add(list []engagement.Image, worker string, h wire.HeldImage) []engagement.Image {
	at := slices.IndexFunc(list, func(i engagement.Image) bool { return i.Name == h.Name && (i.Digest == h.Digest || i.Published != nil) })
	if at < 0 {
		at, list = len(list), append(list, engagement.Image{Name: h.Name, Digest: h.Digest, Size: h.Size, Container: h.Container, Workers: []string{}})
	}
	switch image := &list[at]; {
	case image.Digest != h.Digest: // it has not yet heard of the published one
	case h.Problem != "":
		image.Problems = append(image.Problems, "worker "+worker+": "+h.Problem)
	case !h.Missing:
		image.Workers, image.Contents = append(image.Workers, worker), h.Contents
		image.Awaited = slices.DeleteFunc(image.Awaited, func(name string) bool { return name == worker })
	}
	return list
}
