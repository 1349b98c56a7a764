package inventory

import (
	"context"

	"engage/engagement/internal/store/pg"
	"engage/findings/library"
)

// LibraryFiles reads the team's write-ups.
func (q Queries) LibraryFiles(ctx context.Context) ([]library.File, error) {
	return pg.Values[library.File](ctx, q.conn, `SELECT name, text FROM library ORDER BY name`)
}

// ReplaceLibrary stores the team's write-ups in place of all that it had.
func (tx Tx) ReplaceLibrary(ctx context.Context, files []library.File) error {
	// Without the lock, two that load at once would each keep the other's files.
	if err := pg.Exec(ctx, tx.conn, `LOCK library IN EXCLUSIVE MODE; DELETE FROM library`); err != nil {
		return err
	}
	return pg.Exec(ctx, tx.conn, `INSERT INTO library SELECT * FROM jsonb_to_recordset($1) AS b (name text, text text)`, append([]library.File{}, files...))
}
