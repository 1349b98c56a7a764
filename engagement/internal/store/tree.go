package store

import (
	"context"

	"engage/attacktree"
	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// TreeNodes reads an engagement's snapshots, and the VMs that belong in its
// tree: those that stay, forks, and the single runs that found something.
func (q Queries) TreeNodes(ctx context.Context, engagementID string) ([]attacktree.Node, error) {
	rows, err := pg.Values[treeNode](ctx, q.conn, `WITH found AS (
			SELECT r.vm, json_agg(json_build_object('id', f.id, 'title', f.title, 'severity', f.severity, 'run', f.run) ORDER BY f.n) AS findings
			FROM findings f JOIN runs r ON r.id = f.run WHERE f.engagement_id = $1 AND `+findingStands+` GROUP BY 1
		), ran AS (
			SELECT vm, max(step) AS step, jsonb_agg(jsonb_build_object('id', id, 'argv', argv, 'state', state,
				'exit', CASE WHEN state = 'finished' THEN exit_code END, 'started', coalesce(started, created)) ORDER BY n) AS runs
			FROM runs WHERE engagement_id = $1 GROUP BY 1)
		SELECT v.id, v.snapshot AS parent, 'branch' AS kind, v.state, v.created, v.ended IS NOT NULL OR v.ending <> '' AS freed,
			coalesce((SELECT string_agg(key || '=' || value, ' ' ORDER BY key) FROM jsonb_each_text(v.labels)), ran.step, '') AS label,
			coalesce(m.note, '') AS note, coalesce(m.outcome, 'open') AS outcome, ran.runs AS commands, found.findings
		FROM vms v LEFT JOIN marks m ON m.node = v.id LEFT JOIN ran ON ran.vm = v.id LEFT JOIN found ON found.vm = v.id
		WHERE v.engagement_id = $1 AND (v.kept OR v.snapshot <> '' OR found.vm IS NOT NULL)
		UNION ALL
		SELECT s.id, s.vm, 'snapshot', s.state, s.created, s.state = 'destroyed', '', coalesce(m.note, s.note), coalesce(m.outcome, 'open'), NULL, NULL
		FROM snapshots s LEFT JOIN marks m ON m.node = s.id WHERE s.engagement_id = $1 AND s.state <> 'pending'`, engagementID)
	nodes := make([]attacktree.Node, len(rows))
	for i, row := range rows {
		nodes[i] = row.Node
		for _, c := range row.Commands {
			c.Command = engagement.CommandLine(c.Argv)
			nodes[i].Runs = append(nodes[i].Runs, c.Run)
		}
	}
	return nodes, err
}

type treeNode struct {
	attacktree.Node
	Commands []struct {
		attacktree.Run
		Argv []string
	}
}

// MarkNode stores what a mark says of a VM or a snapshot.
func (tx *Tx) MarkNode(ctx context.Context, engagementID, node string, m engagement.Mark) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO marks (engagement_id, node, note, outcome) VALUES ($1, $2, $3, nullif($4, ''))
		ON CONFLICT (node) DO UPDATE SET note = coalesce($3, marks.note), outcome = coalesce(nullif($4, ''), marks.outcome)`,
		engagementID, node, m.Note, m.Outcome)
}
