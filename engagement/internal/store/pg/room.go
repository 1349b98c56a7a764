package pg

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
)

// ErrFull is for a write that the disk had no room for.
var ErrFull = engagement.Refuse(engagement.CodeUnavailable, "the database's disk is full, so nothing can be recorded and nothing is sent; make room, then resume")

// A gauge remembers that some statement has found the disk full.
type gauge struct{ full atomic.Bool }

func (g *gauge) note(err error) {
	if errors.Is(Translate(err), ErrFull) {
		g.full.Store(true)
	}
}

func (*gauge) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (g *gauge) TraceQueryEnd(_ context.Context, _ *pgx.Conn, end pgx.TraceQueryEndData) {
	g.note(end.Err)
}

// Full reports whether a statement has found the disk full, since CheckRoom last found room.
func (db *Pool) Full() bool { return db.gauge.full.Load() }

// CheckRoom returns ErrFull while the disk has no room. A row that is changed in
// place needs none, so that grants could be renewed and evidence not be stored:
// only making a file grow tells. The same lets it warn the other servers.
func (db *Pool) CheckRoom(ctx context.Context) error {
	_ = Exec(ctx, db.pool, `UPDATE watch SET was_full = true, writer = txid_current() WHERE NOT was_full`) // else they find out when they write
	errRoom := errors.New("there is room")
	err := db.Transact(ctx, func(tx *Tx) error {
		if err := Exec(ctx, tx, `CREATE UNLOGGED TABLE room_`+rand.Text()+` AS SELECT repeat('x', 1000) FROM generate_series(1, 4000)`); err != nil {
			return err
		}
		return errRoom // which takes the table back
	})
	if !errors.Is(err, errRoom) {
		return err
	}
	db.gauge.full.Store(false)
	return nil
}
