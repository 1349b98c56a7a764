package server

import (
	"testing"

	"engage/engagement"
	"engage/engagement/internal/txn"
)

func TestASessionThatPostgresEndsIsWorthAnotherTry(t *testing.T) {
	w := newWitness(t)
	ctx, e := t.Context(), w.start("a")
	_, err := w.sql.Exec(ctx, `CREATE FUNCTION quit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60); END';
		CREATE TRIGGER quit BEFORE INSERT ON events FOR EACH ROW WHEN (NEW.kind = 'doomed') EXECUTE FUNCTION quit()`)
	w.check(err)
	err = w.db.Edit(ctx, w.admin, e.ID, func(tx *txn.Tx) error { return tx.Record(ctx, "doomed", "", nil) })
	if code := engagement.CodeOf(err); code != engagement.CodeUnavailable {
		t.Errorf("got %v (%q), want a refusal as unavailable", err, code)
	}
}
