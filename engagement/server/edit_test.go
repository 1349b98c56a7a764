package server

import (
	"testing"

	"engage/engagement"
)

func TestASessionThatPostgresEndsIsWorthAnotherTry(t *testing.T) {
	w := newWitness(t)
	ctx, e := t.Context(), w.start("a")
	_, err := w.sql.Exec(ctx, `CREATE FUNCTION quit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60); END';
		CREATE TRIGGER quit BEFORE INSERT ON events FOR EACH ROW WHEN (NEW.kind = 'doomed') EXECUTE FUNCTION quit()`)
	w.check(err)
	err = w.edit(ctx, w.admin, e.ID, func(ed *edit) error { return ed.record(ctx, "doomed", "", nil) })
	if code := engagement.CodeOf(err); code != engagement.CodeUnavailable {
		t.Errorf("got %v (%q), want a refusal as unavailable", err, code)
	}
}
