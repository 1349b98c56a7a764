// Package pg connects the store to Postgres: a pool, its transactions, and rows
// read into structs. It knows none of the store's tables but the watch.
package pg

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

// A Pool is a pool of connections.
type Pool struct {
	pool  *pgxpool.Pool
	gauge *gauge
}

// A Tx is a transaction.
type Tx struct {
	pgx.Tx
	topics []string
}

// poolSize holds unless the URL has a pool_max_conns of its own. With the
// connection that listens it makes 20, which is what PgBouncer gives by default.
const poolSize = 19

// Migrations bring a database up to date, in the order of their numbers.
type Migrations struct {
	// Files holds them in the folder "migrations". Each is one transaction.
	Files fs.FS
	// Steps are those in Go. One that was interrupted runs again.
	Steps map[int64]func(context.Context, *Pool) error
}

// Open connects and runs the migrations. Servers that start together take turns.
func Open(ctx context.Context, url string, migrations Migrations) (*Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("bad Postgres URL: %w", err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = poolSize
	}
	watch, disk := &schemaWatch{}, &gauge{}
	config.AfterConnect, config.ConnConfig.Tracer = prepareSession, multitracer.New(watch, disk)
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	watch.pool = pool
	db := &Pool{pool, disk}
	if err := db.migrate(ctx, migrations); err != nil {
		pool.Close()
		return nil, fmt.Errorf("cannot prepare the database: %w", err)
	}
	return db, nil
}

// prepareSession uses SET, since PgBouncer refuses start-up parameters that it does not know.
func prepareSession(ctx context.Context, conn *pgx.Conn) error {
	// Times are read in UTC, so that servers in different zones answer alike.
	conn.TypeMap().RegisterType(&pgtype.Type{Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC}})
	// A server that dies holding an engagement's lock must not hold it for long.
	_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '20s'; SET jit = off`)
	return err
}

func (db *Pool) migrate(ctx context.Context, migrations Migrations) error {
	files, err := fs.Sub(migrations.Files, "migrations")
	if err != nil {
		return err
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return err
	}
	var steps []*goose.Migration
	for number, step := range migrations.Steps {
		steps = append(steps, goose.NewGoMigration(number, &goose.GoFunc{RunDB: func(ctx context.Context, _ *sql.DB) error { return step(ctx, db) }}, nil))
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(db.pool), files,
		goose.WithGoMigrations(steps...), goose.WithSessionLocker(locker), goose.WithTableName("schema_versions"))
	if err != nil {
		return err
	}
	defer provider.Close()
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	have, know, err := provider.GetVersions(ctx)
	if err == nil && have > know {
		return fmt.Errorf("its schema has version %d, and this engage knows only up to %d; upgrade engage", have, know)
	}
	return err
}

// Close waits for the connections in use, and closes them all.
func (db *Pool) Close() { db.pool.Close() }

// Ping returns why the database cannot be reached, if it cannot.
func (db *Pool) Ping(ctx context.Context) error { return db.pool.Ping(ctx) }

// Transact runs f in a transaction, which commits unless f fails.
func (db *Pool) Transact(ctx context.Context, f func(*Tx) error) error {
	err := Translate(pgx.BeginFunc(ctx, db.pool, func(pgxTx pgx.Tx) error {
		tx := &Tx{Tx: pgxTx}
		if err := f(tx); err != nil {
			return err
		}
		return tx.announce(ctx)
	}))
	db.gauge.note(err) // a copy is not traced
	return err
}

// Lock keeps other transactions that ask for the same name waiting until the commit.
func (tx *Tx) Lock(ctx context.Context, name string) error {
	return Exec(ctx, tx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, name)
}
