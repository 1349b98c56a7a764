package delivery

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/record"
	"engage/engagement/internal/txn"
)

// Bundle returns all of an engagement's evidence so far, in the format that
// package evidence specifies and checks. It is made as it is read.
func (s *Delivery) Bundle(ctx context.Context, a engagement.Actor, name string) (io.ReadCloser, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (io.ReadCloser, error) {
		// What a checkpoint covers never changes, so no transaction need stay open.
		checkpoint, err := s.checkpoint(ctx, e)
		if err != nil {
			return nil, err
		}
		r, w := io.Pipe()
		go func() {
			packed := gzip.NewWriter(w)
			b := bundler{Delivery: s, id: e.ID, out: bufio.NewWriterSize(packed, 64<<10), records: s.db.Records(ctx, e.ID), piece: make([]byte, ledger.PieceSize)}
			defer b.records.Close()
			err := b.write(ctx, checkpoint)
			if err == nil {
				err = errors.Join(b.out.Flush(), packed.Close())
			}
			w.CloseWithError(err)
		}()
		return r, nil
	})
}

// A bundler writes what Postgres holds, and mends nothing: it is for the
// reader to find that a row has been changed.
type bundler struct {
	*Delivery
	id      string
	out     *bufio.Writer
	records *record.Records
	piece   []byte
}

func (b *bundler) line(l ledger.Line) error {
	text, err := l.Append(b.out.AvailableBuffer())
	if err == nil {
		_, err = b.out.Write(text)
	}
	return err
}

func (b *bundler) write(ctx context.Context, c engagement.Checkpoint) error {
	if err := b.line(ledger.Line{Bundle: &ledger.Header{Version: ledger.Version, Key: b.signer.Public(), Checkpoint: c.Note}}); err != nil {
		return err
	}
	for after := int64(0); ; {
		entries, err := b.db.Entries(ctx, b.id, after, c.Entries)
		if err != nil || len(entries) == 0 {
			return err
		}
		for _, e := range entries {
			if err := b.entry(ctx, e); err != nil {
				return err
			}
			after = e.Number
		}
	}
}

func (b *bundler) entry(ctx context.Context, e record.Entry) error {
	if e.Salt == nil {
		return b.line(ledger.Line{Erased: e.Hash})
	}
	if hash, err := e.Entry.Hash(); err != nil || !bytes.Equal(hash[:], e.Hash) {
		b.log.Error("an entry has been changed since it was logged", "engagement", b.id, "entry", e.Number)
	}
	if err := b.line(ledger.Line{Entry: &e.Entry}); err != nil {
		return err
	}
	if err := b.records.Through(e.Number, b.line); err != nil {
		return err
	}
	for _, a := range e.Attached {
		var err error
		switch a.Type {
		case ledger.File:
			err = b.file(b.db.OpenBlob(ctx, b.id, a.ID, a.Size), a.Size)
		case ledger.Stdout, ledger.Stderr:
			err = b.file(b.db.OpenOutput(ctx, e.Subject, engagement.Stream(a.Type), a.Size), a.Size)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bundler) file(r io.Reader, size int64) error {
	for ; size > 0; size -= ledger.PieceSize {
		piece := b.piece[:min(size, ledger.PieceSize)]
		// The batch that held a part may never have arrived.
		if _, err := io.ReadFull(r, piece); errors.Is(err, io.ErrUnexpectedEOF) {
			return b.line(ledger.Line{Absent: true})
		} else if err != nil {
			return err
		}
		if err := b.line(ledger.Line{Piece: piece}); err != nil {
			return err
		}
	}
	return nil
}
