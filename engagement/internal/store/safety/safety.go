// Package safety stores what keeps a test from harming the client: the health of
// watched services, the hosts that were shut, and the client's stop links.
package safety

import "engage/engagement/internal/store/pg"

// Queries are those that may run inside a transaction or outside one.
type Queries struct{ conn pg.Conn }

// On returns the queries on a connection.
func On(conn pg.Conn) Queries { return Queries{conn} }

// A Tx has the queries that need the engagement's lock.
type Tx struct{ conn pg.Conn }

// In returns the queries in a transaction.
func In(tx *pg.Tx) Tx { return Tx{tx} }
