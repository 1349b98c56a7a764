package bus

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"engage/engagement/internal/wire"
	"engage/internal/sleep"
)

// jobAge is how long JetStream keeps a job. Postgres has the queue, and the
// server offers a job again for as long as nobody claims it, so the stream may
// lose or repeat any message.
const jobAge = time.Minute

// Offer puts a job on a worker's queue.
func (c *Conn) Offer(ctx context.Context, worker string, job wire.Job) error {
	data, err := json.Marshal(job)
	if err != nil {
		return err
	}
	_, err = c.js.Publish(ctx, wire.Jobs(worker), data)
	return err
}

// EnsureQueue makes the stream of jobs and a worker's consumer of it, if they
// are missing. A worker may not make its own.
func (c *Conn) EnsureQueue(ctx context.Context, worker string) error {
	_, err := c.js.Consumer(ctx, wire.JobStream, worker)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		config := jetstream.StreamConfig{
			Name:      wire.JobStream,
			Subjects:  []string{wire.Jobs("*")},
			Retention: jetstream.WorkQueuePolicy,
			Storage:   jetstream.MemoryStorage,
			MaxAge:    jobAge,
			Replicas:  c.replicas(),
		}
		_, err = c.js.CreateOrUpdateStream(ctx, config)
		if err == nil {
			err = jetstream.ErrConsumerNotFound
		}
	}
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		_, err = c.js.CreateOrUpdateConsumer(ctx, wire.JobStream, jetstream.ConsumerConfig{
			Durable:       worker,
			FilterSubject: wire.Jobs(worker),
			AckPolicy:     jetstream.AckExplicitPolicy,
			MaxDeliver:    1,
		})
	}
	return err
}

// replicas is how many a stream has.
func (c *Conn) replicas() int {
	if c.nc.ConnectedClusterName() != "" {
		return 3
	}
	return 1
}

// TakeJobs hands each of the worker's jobs to take, until ctx ends.
func (c *Conn) TakeJobs(ctx context.Context, take func(wire.Job)) {
	for ctx.Err() == nil {
		if err := c.takeJobs(ctx, take); err != nil {
			c.log.Debug("waiting for the job queue", "error", err)
			_ = sleep.For(ctx, 200*time.Millisecond) // the loop sees the end
		}
	}
}

// takeJobs makes one short pull, so that a queue lost with its NATS server is
// soon found again.
func (c *Conn) takeJobs(ctx context.Context, take func(wire.Job)) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	consumer, err := c.js.Consumer(ctx, wire.JobStream, c.worker)
	if err != nil {
		return err
	}
	batch, err := consumer.Fetch(100, jetstream.FetchContext(ctx))
	if err != nil {
		return err
	}
	for msg := range batch.Messages() {
		var job wire.Job
		if json.Unmarshal(msg.Data(), &job) == nil {
			take(job)
		}
		_ = msg.Ack() // if this is lost, the message ages out
	}
	if errors.Is(batch.Error(), context.DeadlineExceeded) {
		return nil
	}
	return batch.Error()
}
