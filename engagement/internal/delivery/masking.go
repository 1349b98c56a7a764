package delivery

import (
	"context"

	"engage/attacktree"
	"engage/engagement"
	"engage/engagement/internal/mask"
	"engage/engagement/internal/report"
	"engage/engagement/internal/txn"
)

// allowUnmasked lets an operator have a report or an export with the
// credentials that are in it, and puts that on the record.
func (s *Delivery) allowUnmasked(ctx context.Context, a engagement.Actor, name, what, format string) error {
	e, err := s.db.EngagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return err
	}
	return s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) error {
		return tx.Record(ctx, what+".unmasked", e.ID, txn.Fields{"format": format})
	})
}

// maskReport masks all that testers, tools and targets wrote.
func maskReport(in *report.Input) (err error) {
	nodes := in.Tree.Nodes()
	mask.Texts(mask.Credentials, &in.Status, &in.Revisions, &in.Findings, &in.Texts, &in.Services, &in.Sources, &in.Cleanups, &in.Approvals, &in.Health.Shutdowns, &in.Runs, &nodes)
	in.Tree, err = attacktree.New(nodes)
	return err
}
