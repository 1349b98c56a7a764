package retests

import (
	"context"
	"fmt"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/txn"
)

// CarryOver gives a new engagement a copy of each of an earlier one's findings, with
// its words, history, check and attachments. The earlier one stays as it is. Those that
// were fixed or dismissed come too, so that a scan does not bring them in as new.
func CarryOver(ctx context.Context, tx *txn.Tx, earlier *store.Engagement) error {
	// Nobody edits them while they are copied.
	if err := tx.LockResults(ctx, earlier.ID); err != nil {
		return err
	}
	found, err := tx.Copies().All(ctx, earlier.ID)
	if err != nil {
		return err
	}
	copies, err := describeCopies(ctx, tx, earlier, found)
	if err != nil {
		return err
	}
	if err := tx.Copies().Carry(ctx, earlier.ID, tx.Engagement.ID, copies); err != nil {
		return err
	}
	if err := tx.Record(ctx, "findings.carried", earlier.ID, txn.Fields{"from": earlier.Name, "findings": len(copies)}); err != nil {
		return err
	}
	for i, f := range found {
		if err := carryFiles(ctx, tx, f, copies[i].ID); err != nil {
			return fmt.Errorf("copying the files of %s: %w", f.ID, err)
		}
	}
	return nil
}

func describeCopies(ctx context.Context, tx *txn.Tx, earlier *store.Engagement, found []*inventory.Finding) ([]inventory.Carried, error) {
	sc, err := tx.Scope(ctx)
	if err != nil {
		return nil, err
	}
	issued, err := tx.ReportsOf(earlier.ID).Issued(ctx, true)
	if err != nil {
		return nil, err
	}
	ids, numbers := make([]string, len(found)), map[string]int{}
	for i, f := range found {
		if ids[i] = f.ID; f.Earlier != nil {
			numbers[f.ID] = f.Earlier.Number
		}
	}
	for _, report := range issued {
		for _, f := range report.Findings {
			numbers[f.ID] = f.Number
		}
	}
	next, err := tx.Copies().NextIDs(ctx, ids)
	outside, copies := results.OutsideOf(sc), make([]inventory.Carried, len(found))
	for i, f := range found {
		copies[i] = inventory.Carried{
			From: f.ID, ID: next[f.ID], MergedInto: next[f.MergedInto], OutOfScope: slices.ContainsFunc(results.Assets(f.OwnPlaces()), outside),
			Earlier: engagement.Earlier{From: earlier.Name, At: tx.Now, Status: f.Status, Draft: f.Draft, Number: numbers[f.ID]},
		}
	}
	return copies, err
}

// carryFiles copies a finding's attachments, and the files of its check.
func carryFiles(ctx context.Context, tx *txn.Tx, f *inventory.Finding, copyID string) error {
	to := tx.Engagement.ID
	for _, a := range f.Attachments {
		row := &inventory.Attachment{Attachment: a, EngagementID: to, Finding: copyID}
		row.ID = txn.NewID("att")
		if err := tx.AddAttachment(ctx, row); err != nil {
			return err
		}
		if err := tx.Copies().CarryBlob(ctx, f.EngagementID, a.ID, to, row.ID); err != nil {
			return err
		}
		if err := tx.Record(ctx, "finding.attached", copyID, txn.Fields{"attachment": row.ID, "name": a.Name, "size": a.Size, "sha256": a.SHA256}); err != nil {
			return err
		}
	}
	if f.Recheck == nil {
		return nil
	}
	for _, file := range f.Recheck.Files {
		if err := tx.Copies().CarryBlob(ctx, f.EngagementID, blobOf(file).ID, to, blobOf(file).ID); err != nil {
			return err
		}
	}
	return nil
}
