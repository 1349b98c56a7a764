package server

import (
	"context"
	"errors"
	"strings"

	"engage/attacktree"
	"engage/engagement"
	"engage/engagement/internal/store"
)

// Tree returns an engagement's attack tree. A single run in a fresh VM is in
// it only if it found something.
func (s *Server) Tree(ctx context.Context, a engagement.Actor, name string) (*attacktree.Tree, error) {
	return view(ctx, s, a, name, func(e *store.Engagement) (*attacktree.Tree, error) { return readTree(ctx, s.db.Queries, e.ID) })
}

func readTree(ctx context.Context, q store.Queries, engagementID string) (*attacktree.Tree, error) {
	nodes, err := q.TreeNodes(ctx, engagementID)
	if err != nil {
		return nil, err
	}
	return attacktree.New(nodes)
}

// editNode runs f for an agent, under the lock of the engagement that has this VM or snapshot.
func (s *Server) editNode(ctx context.Context, a engagement.Actor, id string, f func(*edit) error) error {
	if !strings.HasPrefix(id, "snap-") {
		return s.editVM(ctx, a, id, func(ed *edit, _ *store.VM) error { return f(ed) })
	}
	snap, err := s.snapshotFor(ctx, a, engagement.Agent, id)
	if err != nil {
		return err
	}
	return s.edit(ctx, a, snap.EngagementID, f)
}

// MarkNode sets a node's note or outcome. It frees nothing.
func (s *Server) MarkNode(ctx context.Context, a engagement.Actor, id string, m engagement.Mark) (err error) {
	if m.Outcome != "" {
		if m.Outcome, err = attacktree.ParseOutcome(string(m.Outcome)); err != nil {
			return invalid("%v", err)
		}
	}
	return s.editNode(ctx, a, id, func(ed *edit) error {
		if ed.e.State == engagement.Purged {
			return notOpen(ed.e)
		}
		return ed.mark(ctx, id, m)
	})
}

func (ed *edit) mark(ctx context.Context, id string, m engagement.Mark) error {
	if err := ed.MarkNode(ctx, ed.e.ID, id, m); err != nil {
		return err
	}
	return ed.record(ctx, "node.marked", id, m)
}

// Keep marks a node as kept, and prunes the other children of its parent.
func (s *Server) Keep(ctx context.Context, a engagement.Actor, id string) (attacktree.Plan, error) {
	return s.cut(ctx, a, id, (*attacktree.Tree).Keep)
}

// Prune marks a node and all below it as dead ends, and frees their VMs and
// snapshots. Their runs, findings and flows stay.
func (s *Server) Prune(ctx context.Context, a engagement.Actor, id string) (attacktree.Plan, error) {
	return s.cut(ctx, a, id, (*attacktree.Tree).Prune)
}

func (s *Server) cut(ctx context.Context, a engagement.Actor, id string, decide func(*attacktree.Tree, string) (attacktree.Plan, error)) (plan attacktree.Plan, err error) {
	err = s.editNode(ctx, a, id, func(ed *edit) error {
		tree, err := readTree(ctx, ed.Queries, ed.e.ID)
		if err != nil {
			return err
		}
		if plan, err = decide(tree, id); errors.Is(err, attacktree.ErrNoNode) {
			return engagement.Refuse(engagement.CodeNotFound, "%v", err)
		} else if err != nil {
			return engagement.Refuse(engagement.CodeConflict, "%v", err)
		}
		return ed.carryOut(ctx, plan)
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

func (ed *edit) carryOut(ctx context.Context, plan attacktree.Plan) error {
	for _, marking := range []struct {
		ids     []string
		outcome attacktree.Outcome
	}{{plan.Kept, attacktree.Kept}, {plan.DeadEnds, attacktree.DeadEnd}} {
		for _, id := range marking.ids {
			if err := ed.mark(ctx, id, engagement.Mark{Outcome: marking.outcome}); err != nil {
				return err
			}
		}
	}
	for _, node := range plan.Free {
		if err := ed.free(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

func (ed *edit) free(ctx context.Context, node attacktree.Node) error {
	if node.Kind == attacktree.Snapshot {
		snap, err := ed.Snapshot(ctx, node.ID)
		if err != nil {
			return err
		}
		return ed.destroySnapshot(ctx, snap)
	}
	v, err := ed.VM(ctx, node.ID)
	if err != nil {
		return err
	}
	return ed.orderEnd(ctx, v, "pruned by "+ed.actor.Name)
}
