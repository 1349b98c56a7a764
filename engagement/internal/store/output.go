package store

import (
	"context"
	"io"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// OpenOutput reads the first size bytes of one of a run's streams.
func (q Queries) OpenOutput(ctx context.Context, run string, stream engagement.Stream, size int64) io.Reader {
	return io.LimitReader(&outputReader{ctx: ctx, q: q, run: run, stream: stream}, size)
}

type outputReader struct {
	ctx    context.Context
	q      Queries
	run    string
	stream engagement.Stream
	after  int
	rest   []byte
}

func (r *outputReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		chunks, err := r.q.Chunks(r.ctx, r.run, r.after)
		if err != nil {
			return 0, err
		} else if len(chunks) == 0 {
			return 0, io.ErrUnexpectedEOF
		}
		for _, c := range chunks {
			if r.after = c.Number; c.Stream == r.stream {
				r.rest = append(r.rest, c.Data...)
			}
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// ChunkBefore returns the number of the last chunk of a run's standard output that ends by the offset, or 0.
func (tx *Tx) ChunkBefore(ctx context.Context, run string, offset int64) (int, error) {
	return pg.Scalar[int](ctx, tx.conn, `SELECT coalesce(max(number), 0) FROM chunks WHERE run = $1 AND stream = 'stdout' AND "offset" + length(data) <= $2`, run, offset)
}
