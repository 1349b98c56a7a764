package control

import (
	"context"
	"errors"
	"strings"

	"engage/attacktree"
	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
)

// Tree returns an engagement's attack tree. A single run in a fresh VM is in
// it only if it found something.
func (s *Reader) Tree(ctx context.Context, a engagement.Actor, name string) (*attacktree.Tree, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (*attacktree.Tree, error) { return ReadTree(ctx, s.db.Queries, e.ID) })
}

// ReadTree reads an engagement's attack tree.
func ReadTree(ctx context.Context, q store.Queries, engagementID string) (*attacktree.Tree, error) {
	nodes, err := q.TreeNodes(ctx, engagementID)
	if err != nil {
		return nil, err
	}
	return attacktree.New(nodes)
}

// editNode runs f for an agent, under the lock of the engagement that has this VM or snapshot.
func (s *Control) editNode(ctx context.Context, a engagement.Actor, id string, f func(*txn.Tx) error) error {
	if !strings.HasPrefix(id, "snap-") {
		return s.editVM(ctx, a, id, func(tx *txn.Tx, _ *store.VM) error { return f(tx) })
	}
	snap, err := s.db.SnapshotFor(ctx, a, engagement.Agent, id)
	if err != nil {
		return err
	}
	return s.db.Edit(ctx, a, snap.EngagementID, f)
}

// MarkNode sets a node's note or outcome. It frees nothing.
func (s *Control) MarkNode(ctx context.Context, a engagement.Actor, id string, m engagement.Mark) (err error) {
	if m.Outcome != "" {
		if m.Outcome, err = attacktree.ParseOutcome(string(m.Outcome)); err != nil {
			return txn.Invalid("%v", err)
		}
	}
	return s.editNode(ctx, a, id, func(tx *txn.Tx) error {
		if tx.Engagement.State == engagement.Purged {
			return txn.NotOpen(tx.Engagement)
		}
		return mark(ctx, tx, id, m)
	})
}

func mark(ctx context.Context, tx *txn.Tx, id string, m engagement.Mark) error {
	if err := tx.Conceal(ctx, &m); err != nil {
		return err
	}
	if err := tx.MarkNode(ctx, tx.Engagement.ID, id, m); err != nil {
		return err
	}
	return tx.Record(ctx, "node.marked", id, m)
}

// Keep marks a node as kept, and prunes the other children of its parent.
func (s *Control) Keep(ctx context.Context, a engagement.Actor, id string) (attacktree.Plan, error) {
	return s.cut(ctx, a, id, (*attacktree.Tree).Keep)
}

// Prune marks a node and all below it as dead ends, and frees their VMs and
// snapshots. Their runs, findings and flows stay.
func (s *Control) Prune(ctx context.Context, a engagement.Actor, id string) (attacktree.Plan, error) {
	return s.cut(ctx, a, id, (*attacktree.Tree).Prune)
}

func (s *Control) cut(ctx context.Context, a engagement.Actor, id string, decide func(*attacktree.Tree, string) (attacktree.Plan, error)) (plan attacktree.Plan, err error) {
	err = s.editNode(ctx, a, id, func(tx *txn.Tx) error {
		tree, err := ReadTree(ctx, tx.Queries, tx.Engagement.ID)
		if err != nil {
			return err
		}
		if plan, err = decide(tree, id); errors.Is(err, attacktree.ErrNoNode) {
			return engagement.Refuse(engagement.CodeNotFound, "%v", err)
		} else if err != nil {
			return engagement.Refuse(engagement.CodeConflict, "%v", err)
		}
		return applyPlan(ctx, tx, plan)
	})
	if err != nil {
		return attacktree.Plan{}, err
	}
	wait, cancel := context.WithTimeout(ctx, endWait)
	defer cancel()
	for _, node := range plan.Free {
		if node.Kind == attacktree.Branch {
			_, _ = s.awaitVM(wait, node.ID, endWait, engagement.VMState.Final) // a silent worker ends it when it hears
		}
	}
	return plan, nil
}

func applyPlan(ctx context.Context, tx *txn.Tx, plan attacktree.Plan) error {
	for _, marking := range []struct {
		ids     []string
		outcome attacktree.Outcome
	}{{plan.Kept, attacktree.Kept}, {plan.DeadEnds, attacktree.DeadEnd}} {
		for _, id := range marking.ids {
			if err := mark(ctx, tx, id, engagement.Mark{Outcome: marking.outcome}); err != nil {
				return err
			}
		}
	}
	for _, node := range plan.Free {
		if err := free(ctx, tx, node); err != nil {
			return err
		}
	}
	return nil
}

func free(ctx context.Context, tx *txn.Tx, node attacktree.Node) error {
	if node.Kind == attacktree.Snapshot {
		snap, err := tx.Snapshot(ctx, node.ID)
		if err != nil {
			return err
		}
		return destroySnapshot(ctx, tx, snap)
	}
	v, err := tx.VM(ctx, node.ID)
	if err != nil {
		return err
	}
	return OrderEnd(ctx, tx, v, "pruned by "+tx.Actor.Name)
}
