package flows

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/flowpack"
	"engage/engagement/internal/store/pg"
)

// PerEntry is the room that each entry of the log has in the numbering of
// records. One message cannot hold that many.
const PerEntry = 1 << 20

// rowsAtOnce is more than any batch holds.
const rowsAtOnce = 50_000

// A row is one of the table flows, in which 0.1.0 kept a flow each.
type row struct {
	engagement.Flow
	EngagementID string
	N            int64
}

// PackRows is the migration that packs the table flows into batches. It commits as
// it goes, and after an interruption goes on from the last batch that it made.
func PackRows(ctx context.Context, db *pg.Pool, log *slog.Logger) error {
	for packed, told := 0, time.Now(); ; {
		rows, err := nextRows(ctx, db.Conn())
		if err != nil || len(rows) == 0 {
			return err
		}
		if err := db.Transact(ctx, func(tx *pg.Tx) error { return packRows(ctx, tx, rows) }); err != nil {
			return fmt.Errorf("pack the flows of %s: %w", rows[0].EngagementID, err)
		}
		if packed += len(rows); time.Since(told) > 10*time.Second {
			log.Info("the upgrade is packing the stored flows; it can be interrupted, and goes on at the next start", "packed", packed)
			told = time.Now()
		}
	}
}

// nextRows reads whole batches that are yet to be packed.
func nextRows(ctx context.Context, conn pg.Conn) ([]row, error) {
	last, err := pg.One[row](ctx, conn, `SELECT engagement_id, last_n AS n FROM flow_batches ORDER BY 1 DESC, 2 DESC LIMIT 1`)
	if errors.Is(err, pg.ErrNotFound) {
		last = &row{N: math.MinInt64}
	} else if err != nil {
		return nil, err
	}
	rows, err := pg.Values[row](ctx, conn, `SELECT * FROM flows WHERE (engagement_id, n) > ($1, $2) ORDER BY engagement_id, n LIMIT $3`,
		last.EngagementID, last.N, rowsAtOnce)
	if len(rows) == rowsAtOnce {
		for i := len(rows) - 1; i > 0; i-- {
			if !follows(rows[i], rows[i-1]) {
				return rows[:i], err
			}
		}
	}
	return rows, err
}

// follows reports whether two rows are neighbours in one batch. A row that was slipped in
// or taken out splits a batch, and so spoils its entry's hash as it did before.
func follows(r, before row) bool {
	return r.N == before.N+1 && r.EngagementID == before.EngagementID && r.VM == before.VM
}

func packRows(ctx context.Context, tx *pg.Tx, rows []row) error {
	var (
		statements pgx.Batch
		flows      []engagement.Flow
	)
	for i, r := range rows {
		if flows = append(flows, r.Flow); i+1 < len(rows) && len(flows) < flowpack.MaxFlows && follows(rows[i+1], r) {
			continue
		}
		batch, err := Pack(flows)
		if err != nil {
			return err
		}
		batch.Queue(&statements, r.EngagementID, r.N+1-int64(len(flows)))
		flows = flows[:0]
	}
	return tx.SendBatch(ctx, &statements).Close()
}
