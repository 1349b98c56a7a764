package pg

import (
	"errors"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/test/lab"
)

func open(t *testing.T, url string) *Pool {
	t.Helper()
	db, err := Open(t.Context(), url, Migrations{Files: os.DirFS("..")})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return db
}

type session struct{ ID, LeadsTo string }

// A team upgrades one server at a time, so the others meet its schema.
func TestOutlivesANewerServersColumn(t *testing.T) {
	cluster := lab.NewCluster(t)
	db := open(t, cluster.URL())
	cluster.SQL(t, `INSERT INTO sessions (id, hash, link, token_hash, leads_to, expires) VALUES ('ses-1', 'h', false, 't', 'acme', 'tomorrow')`)
	reads := []string{`SELECT * FROM sessions`, `SELECT * FROM (SELECT s.* FROM sessions s) t`, `UPDATE sessions SET link = false RETURNING *`}
	for _, sql := range reads {
		if _, err := One[session](t.Context(), db.Conn(), sql); err != nil {
			t.Fatal(err)
		}
	}
	cluster.SQL(t, `ALTER TABLE sessions ADD COLUMN newer text NOT NULL DEFAULT 'x'`)

	// Postgres refuses the statements that were prepared before. One caller is told to come again.
	if _, err := One[session](t.Context(), db.Conn(), reads[0]); engagement.CodeOf(err) != engagement.CodeUnavailable {
		t.Errorf("the first read after the change: %v", err)
	}
	for _, sql := range reads {
		rows, err := Values[session](t.Context(), db.Conn(), sql)
		if err != nil || len(rows) != 1 || rows[0].LeadsTo != "acme" {
			t.Errorf("%s: got %v, %v", sql, rows, err)
		}
	}
	described := func() error {
		_, err := One[session](t.Context(), db.Conn(), reads[0], pgx.QueryExecModeCacheDescribe)
		return err
	}
	if err := described(); err != nil {
		t.Fatal(err)
	}
	cluster.SQL(t, `ALTER TABLE sessions ADD COLUMN newest int`)
	if first, second := described(), described(); engagement.CodeOf(first) != engagement.CodeUnavailable || second != nil {
		t.Errorf("a listing after the change: %v, and then %v", first, second)
	}
	if _, err := One[session](t.Context(), db.Conn(), `SELECT 'acme' AS leads_too`); err == nil || errors.Is(err, ErrNotFound) {
		t.Errorf("a misspelt name in a query is passed over: %v", err)
	}
}

func TestThroughPgBouncer(t *testing.T) {
	db := open(t, lab.NewCluster(t).PgBouncer(t))
	heard := make(chan string, 1)
	go func() {
		_ = db.Listen(t.Context(), func(topic string) { // ends with the test
			select {
			case heard <- topic:
			default:
			}
		})
	}()
	for len(heard) == 0 {
		if err := db.Transact(t.Context(), func(tx *Tx) error { tx.Notify(QueueTopic); return nil }); err != nil {
			t.Fatal(err)
		}
	}

	// Each connection of a full pool gets one of PgBouncer's, beside the listener's.
	for range poolSize {
		conn, err := db.pool.Acquire(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Release()
		got, err := Scalar[string](t.Context(), conn, `SELECT current_setting('jit') || ' ' || current_setting('idle_in_transaction_session_timeout')`)
		if got != "off 20s" || err != nil {
			t.Fatalf("the settings are %q: %v", got, err)
		}
	}
}
