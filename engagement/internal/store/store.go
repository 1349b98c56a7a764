// Package store keeps engage's state in Postgres, which is its only truth.
//
// The store holds no rules. The server locks an engagement, reads rows,
// changes them and saves them, all in one transaction.
package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"engage/engagement"
)

// The errors that a caller can act on.
var (
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
	// ErrBadValue is for a value that Postgres cannot hold, such as text with a NUL.
	ErrBadValue = errors.New("a value cannot be stored")
)

//go:embed migrations/*.sql
var migrations embed.FS

// A DB is a pool of connections.
type DB struct {
	Queries
	pool  *pgxpool.Pool
	gauge *gauge
}

// Queries are those that may run inside a transaction or outside one.
type Queries struct {
	conn interface {
		Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
		Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	}
}

// A Tx is a transaction.
type Tx struct {
	Queries
	tx     pgx.Tx
	topics []string
}

// poolSize holds unless the URL has a pool_max_conns of its own. With the
// connection that listens it makes 20, which is what PgBouncer gives by default.
const poolSize = 19

// Open connects and brings the schema up to date. Servers that start together
// take turns.
func Open(ctx context.Context, url string) (*DB, error) {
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
	if err := migrate(ctx, pool); err != nil {
		pool.Close()
		return nil, fmt.Errorf("cannot prepare the database: %w", err)
	}
	return &DB{Queries{momentPool{pool}}, pool, disk}, nil
}

// prepareSession uses SET, since PgBouncer refuses start-up parameters that it does not know.
func prepareSession(ctx context.Context, conn *pgx.Conn) error {
	// Times are read in UTC, so that servers in different zones answer alike.
	conn.TypeMap().RegisterType(&pgtype.Type{Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC}})
	// A server that dies holding an engagement's lock must not hold it for long.
	_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '20s'; SET jit = off`)
	return err
}

func migrate(ctx context.Context, pool *pgxpool.Pool) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), files,
		goose.WithSessionLocker(locker), goose.WithTableName("schema_versions"))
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
func (db *DB) Close() { db.pool.Close() }

// Ping returns why the database cannot be reached, if it cannot.
func (db *DB) Ping(ctx context.Context) error { return db.pool.Ping(ctx) }

// Transact runs f in a transaction, which commits unless f fails.
func (db *DB) Transact(ctx context.Context, f func(*Tx) error) error {
	err := translate(pgx.BeginFunc(ctx, db.pool, func(pgxTx pgx.Tx) error {
		tx := &Tx{Queries: Queries{pgxTx}, tx: pgxTx}
		if err := f(tx); err != nil {
			return err
		}
		return tx.announce(ctx)
	}))
	db.gauge.note(err) // a copy is not traced
	return err
}

// translate turns Postgres' errors into the store's.
func translate(err error) error {
	pgErr, _ := errors.AsType[*pgconn.PgError](err)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return ErrNotFound
	case pgErr == nil:
		return err
	case pgErr.Code == "53100":
		return ErrFull
	case pgErr.Code == "23505":
		return ErrExists
	case strings.HasPrefix(pgErr.Code, "22"):
		return fmt.Errorf("%w: %s", ErrBadValue, pgErr.Message)
	case pgErr.Code == "42P05", pgErr.Code == "26000":
		return fmt.Errorf("the session with Postgres is shared with others; a pooler such as PgBouncer must pool by session: %w", err)
	case engagement.CodeOf(err) == "" && outdated(err):
		return fmt.Errorf("%w: %w", &engagement.Refusal{Code: engagement.CodeUnavailable, Detail: "a newer server has just changed the database", RetryAfterSeconds: 1}, err)
	// Postgres has ended the session or the transaction, as after a stall, and may be well again by now.
	case engagement.CodeOf(err) == "" && (pgErr.SeverityUnlocalized == "FATAL" || strings.HasPrefix(pgErr.Code, "40")):
		return fmt.Errorf("%w: %w", &engagement.Refusal{Code: engagement.CodeUnavailable, Detail: "Postgres broke the request off", RetryAfterSeconds: 1}, err)
	}
	return err
}
