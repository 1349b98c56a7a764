package store

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/wire"
)

// A Run is a row of runs.
type Run struct {
	engagement.Run
	Claim
	N            int64
	EngagementID string
	Files        []wire.FileRef
	// Continues is the run that first started the command, if this one only
	// follows it on in a branch.
	Continues string
	Chunks    int
	// StdoutHash and StderrHash are the states of SHA-256 over the output so far.
	StdoutHash, StderrHash []byte
}

func (r Run) Listing() (int64, engagement.Run) { return r.N, r.Run }

const selectRuns = `SELECT r.*, e.name AS engagement, CASE WHEN r.nonce = '' THEN '' ELSE v.worker END AS worker, v.platform
	FROM runs r JOIN vms v ON v.id = r.vm JOIN engagements e ON e.id = r.engagement_id `

// AddRun queues a run.
func (tx *Tx) AddRun(ctx context.Context, r *Run) error {
	tx.Notify(pg.QueueTopic)
	return pg.Exec(ctx, tx.conn, `INSERT INTO runs (id, engagement_id, vm, argv, env, dir, timeout_seconds, stdin, terminal, files, continues, labels, actor, actor_id, reason, step, created, pcap_bytes, secrets, "user", main, shell, impact)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23)`,
		r.ID, r.EngagementID, r.VM, r.Argv, r.Env, r.Dir, r.TimeoutSeconds, r.Stdin, r.Terminal, r.Files, r.Continues, r.Labels, r.Actor, r.ActorID, r.Reason, r.Step, r.Created, r.PcapBytes, r.Secrets, r.User, r.Main, r.Shell, r.Impact)
}

// SaveRun stores the fields that can change.
func (tx *Tx) SaveRun(ctx context.Context, r *Run) error {
	tx.Notify(r.VM)
	return pg.Exec(ctx, tx.conn, `UPDATE runs SET state = $2, state_reason = $3, nonce = $4, tick = $5, ending = $6, revision = $7,
		started = $8, ended = $9, exit_code = $10, conditions = $11, chunks = $12, stdout_bytes = $13, stderr_bytes = $14, artifacts = $15,
		stdout_hash = $16, stderr_hash = $17, left_out = $18 WHERE id = $1`,
		r.ID, r.State, r.StateReason, r.Nonce, r.Tick, r.Ending, r.Revision,
		r.Started, r.Ended, r.ExitCode, r.Conditions, r.Chunks, r.StdoutBytes, r.StderrBytes, r.Artifacts, r.StdoutHash, r.StderrHash, r.LeftOut)
}

// Run reads one run.
func (q Queries) Run(ctx context.Context, id string) (*Run, error) {
	return pg.One[Run](ctx, q.conn, selectRuns+`WHERE r.id = $1`, id)
}

// Runs lists an engagement's runs that carry all the given labels.
func (q Queries) Runs(ctx context.Context, engagementID string, f engagement.RunFilter, labels map[string]string) (engagement.Page[engagement.Run], error) {
	return pg.Page[Run](ctx, q.conn, f.Paging, selectRuns+`WHERE r.engagement_id = $1 AND ($2 = '' OR r.vm = $2) AND (NOT $3 OR r.ended IS NULL)
		AND ($4::jsonb IS NULL OR r.labels @> $4)
		AND `+pg.Holds("$5", "r.id, array_to_string(r.argv, ' '), r.actor, translate(r.state, '_', ' '), r.step"),
		engagementID, f.VM, f.Active, labels, f.Text)
}

// ActiveRuns reads the runs in these VMs that are not over.
func (q Queries) ActiveRuns(ctx context.Context, vms ...string) ([]*Run, error) {
	return pg.Many[Run](ctx, q.conn, selectRuns+`WHERE r.vm = ANY($1) AND r.ended IS NULL ORDER BY r.n`, vms)
}

// AddChunk stores a piece of a run's output.
func (tx *Tx) AddChunk(ctx context.Context, run string, c engagement.Chunk) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO chunks (run, number, stream, "offset", at, data) VALUES ($1, $2, $3, $4, $5, $6)`,
		run, c.Number, c.Stream, c.Offset, c.At, c.Data)
}

// Chunks reads a run's output after the given chunk: about a MiB of it at most.
func (q Queries) Chunks(ctx context.Context, run string, after int) ([]engagement.Chunk, error) {
	return pg.Values[engagement.Chunk](ctx, q.conn, `SELECT number, stream, "offset", at, data FROM (
			SELECT *, sum(length(data)) OVER (ORDER BY number) AS total FROM chunks WHERE run = $1 AND number > $2::bigint ORDER BY number LIMIT 1000
		) t WHERE total <= 1 << 20 ORDER BY number`, run, after)
}
