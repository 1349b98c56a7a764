// Package record stores the evidence: the log, flows, queries, requests and files.
package record

import "engage/engagement/internal/store/pg"

// Queries are those that may run inside a transaction or outside one.
type Queries struct{ conn pg.Conn }

// On returns the queries on a connection.
func On(conn pg.Conn) Queries { return Queries{conn} }

// A Tx has the queries that need a transaction too.
type Tx struct {
	Queries
	tx *pg.Tx
}

// In returns the queries in a transaction.
func In(tx *pg.Tx) Tx { return Tx{On(tx), tx} }
