package pg

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

const channel = "engage"

// Notify has every server told, once the transaction commits, that something
// has changed about each topic: the ID of an engagement or a VM, or QueueTopic.
func (tx *Tx) Notify(topics ...string) {
	for _, topic := range topics {
		if !slices.Contains(tx.topics, topic) {
			tx.topics = append(tx.topics, topic)
		}
	}
}

// QueueTopic is announced when work may be ready for a worker.
const QueueTopic = "queue"

func (tx *Tx) announce(ctx context.Context) error {
	if len(tx.topics) == 0 {
		return nil
	}
	return Exec(ctx, tx, `SELECT pg_notify($1, topic) FROM unnest($2::text[]) topic`, channel, tx.topics)
}

// Listen passes each announced topic to heard, until ctx ends or the
// connection breaks. What is announced while nobody listens is lost.
func (db *Pool) Listen(ctx context.Context, heard func(topic string)) error {
	conn, err := pgx.ConnectConfig(ctx, db.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	if _, err := conn.Exec(ctx, "LISTEN "+channel); err != nil {
		return err
	}
	for {
		n, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		heard(n.Payload)
	}
}
