package record

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/wire"
)

// AddBlob stores data under its hash, once for each engagement.
func (q Queries) AddBlob(ctx context.Context, engagementID string, data []byte) (wire.Blob, error) {
	sum := sha256.Sum256(data)
	blob := wire.Blob{Size: int64(len(data)), SHA256: hex.EncodeToString(sum[:])}
	blob.ID = "sha256/" + blob.SHA256
	return blob, q.AddBlobAs(ctx, engagementID, blob.ID, data)
}

// AddBlobAs stores data under an ID of its own, so that it can be removed.
func (q Queries) AddBlobAs(ctx context.Context, engagementID, id string, data []byte) error {
	for number, part := range slices.Collect(slices.Chunk(data, wire.PartSize)) {
		if err := q.AddPart(ctx, wire.PartRef{Engagement: engagementID, Blob: id, Part: number}, part); err != nil {
			return err
		}
	}
	return nil
}

// AddPart stores one part of a blob, in place of any that it had.
func (q Queries) AddPart(ctx context.Context, ref wire.PartRef, data []byte) error {
	return pg.Exec(ctx, q.conn, `INSERT INTO blobs (engagement_id, id, part, data) VALUES ($1, $2, $3, $4)
		ON CONFLICT (engagement_id, id, part) DO UPDATE SET data = $4 WHERE blobs.data <> $4`, ref.Engagement, ref.Blob, ref.Part, data)
}

// Part reads one part of a blob.
func (q Queries) Part(ctx context.Context, ref wire.PartRef) ([]byte, error) {
	return pg.Scalar[[]byte](ctx, q.conn, `SELECT data FROM blobs WHERE engagement_id = $1 AND id = $2 AND part = $3`, ref.Engagement, ref.Blob, ref.Part)
}

// OpenBlob reads the first size bytes of a blob, a part at a time.
func (q Queries) OpenBlob(ctx context.Context, engagementID, id string, size int64) io.Reader {
	return io.LimitReader(&blobReader{ctx: ctx, q: q, next: wire.PartRef{Engagement: engagementID, Blob: id}}, size)
}

// OpenAttachment reads the bytes of a finding's attachment.
func (q Queries) OpenAttachment(ctx context.Context, engagementID string, a engagement.Attachment) io.Reader {
	return q.OpenBlob(ctx, engagementID, a.ID, a.Size)
}

type blobReader struct {
	ctx  context.Context
	q    Queries
	next wire.PartRef
	rest []byte
}

func (r *blobReader) Read(p []byte) (n int, err error) {
	for len(r.rest) == 0 {
		if r.rest, err = r.q.Part(r.ctx, r.next); errors.Is(err, pg.ErrNotFound) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
		r.next.Part++
	}
	n = copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// NoteLogged notes that the log is about to vouch for a tester's file, and reports whether it does not yet.
func (tx Tx) NoteLogged(ctx context.Context, engagementID string, blob wire.Blob) (bool, error) {
	added, err := pg.Column[string](ctx, tx.conn, `INSERT INTO logged_files (engagement_id, sha256, size) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING sha256`,
		engagementID, blob.SHA256, blob.Size)
	return len(added) > 0, err
}

// LoggedBytes sums the testers' files that the log vouches for.
func (tx Tx) LoggedBytes(ctx context.Context, engagementID string) (int64, error) {
	return pg.Scalar[int64](ctx, tx.conn, `SELECT coalesce(sum(size), 0)::bigint FROM logged_files WHERE engagement_id = $1`, engagementID)
}
