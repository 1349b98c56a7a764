package intake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/attribution"
	"engage/engagement/internal/control"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// Store stores a VM's evidence. Only once it is committed does the worker
// hear so and empty its spool.
func (s *Intake) Store(ctx context.Context, worker string, evidence wire.Evidence) (receipt wire.Receipt, err error) {
	v, err := s.db.VM(ctx, evidence.VM)
	if errors.Is(err, pg.ErrNotFound) || err == nil && !won(v, worker, evidence.Nonce) {
		return receipt, engagement.Refuse(engagement.CodeNotFound, "worker %s never won the VM %s", worker, evidence.VM)
	} else if err != nil {
		return receipt, err
	}

	var pending []wire.Batch
	for rest := evidence.Batches; ; {
		var withFiles *wire.Batch
		err := s.inTurn(ctx, v.EngagementID, func() (err error) {
			if pending, withFiles, rest, err = decode(pending, rest, v.Batch); err != nil {
				return err
			}
			return s.db.Edit(ctx, txn.Worker(worker), v.EngagementID, func(tx *txn.Tx) (err error) {
				receipt.Stored, err = s.storeBatches(ctx, tx, v.ID, pending)
				return err
			})
		})
		if pending = nil; err != nil || withFiles == nil && len(rest) == 0 {
			return receipt, err
		}
		// Reports are read before their run counts as over, and outside the
		// engagement's lock, so that a large one cannot hold up a stop.
		if withFiles != nil {
			if err := s.results.ReadArtifacts(ctx, v, withFiles.RunEnded); err != nil {
				return receipt, err
			}
			pending = append(pending, *withFiles)
		}
	}
}

// won reports whether the worker's claim is the one that took the VM. An earlier one
// may have, on a disk that is lost since, and a later one cannot say what that sent.
func won(v *store.VM, worker, nonce string) bool {
	return v.Worker == worker && v.Nonce != "" && (nonce == "" || nonce == v.Nonce)
}

func (s *Intake) inTurn(ctx context.Context, engagementID string, f func() error) error {
	return s.engagements.Take(ctx, engagementID, func() error { return txn.InTurn(ctx, s.places, f) })
}

// flowsAtOnce bounds the memory of one transaction, and how long it holds the engagement's lock.
const flowsAtOnce = 20_000

// decode adds batches to those that are pending, until they are enough for one
// transaction, or one ends a run that has artifacts and is yet to be stored.
func decode(pending []wire.Batch, raw []json.RawMessage, stored int64) (_ []wire.Batch, withFiles *wire.Batch, rest []json.RawMessage, err error) {
	flows := 0
	for i := range raw {
		var b wire.Batch
		if err := json.Unmarshal(raw[i], &b); err != nil {
			return nil, nil, nil, err
		}
		if end := b.RunEnded; end != nil && len(end.Artifacts) > 0 && b.Number > stored {
			return pending, &b, raw[i+1:], nil
		}
		if pending = append(pending, b); b.Traffic != nil {
			flows += len(b.Traffic.Flows)
		}
		if flows >= flowsAtOnce {
			return pending, nil, raw[i+1:], nil
		}
	}
	return pending, nil, nil, nil
}

// A vmTx is a transaction that stores one VM's batches.
type vmTx struct {
	intake *Intake
	*txn.Tx
	vm *store.VM
	// known spares reading the same again for each of a row of batches of traffic.
	known *known
}

// known is forgotten at whatever may change it: a batch of another kind, or a pause.
type known struct {
	histories map[string]attribution.History
	judge     *ledger.Judge
}

func (s *Intake) storeBatches(ctx context.Context, tx *txn.Tx, vmID string, batches []wire.Batch) (stored int64, err error) {
	in := vmTx{intake: s, Tx: tx, known: &known{}}
	if in.vm, err = tx.VM(ctx, vmID); err != nil {
		return 0, err
	}
	for _, b := range batches {
		if b.Number <= in.vm.Batch {
			continue // sent again, after a lost receipt
		}
		if missing := b.Number - in.vm.Batch - 1; missing > 0 {
			in.vm.LostBatches += missing
			if err := in.Record(ctx, ledger.KindGap, vmID, txn.Fields{"after_batch": in.vm.Batch, "missing_batches": missing}); err != nil {
				return 0, err
			}
		}
		if in.vm.Batch = b.Number; b.Traffic == nil {
			*in.known = known{}
		}
		if err := in.store(ctx, b); err != nil {
			return 0, fmt.Errorf("batch %d of %s: %w", b.Number, vmID, err)
		}
	}
	return in.vm.Batch, tx.SaveVM(ctx, in.vm)
}

func (in vmTx) store(ctx context.Context, b wire.Batch) error {
	switch {
	case b.VMStarted != nil:
		return in.vmStarted(ctx, b)
	case b.Applied != nil:
		return in.Record(ctx, ledger.KindApplied, in.vm.ID, txn.Fields{"number": b.Applied.Revision, "began": b.Applied.Began, "done": b.At})
	case b.Traffic != nil:
		return in.traffic(ctx, b)
	case b.RunStarted != nil:
		return in.withRun(ctx, b.RunStarted.Run, func(r *store.Run) error { return in.runStarted(ctx, r, b) })
	case b.Output != nil:
		return in.withRun(ctx, b.Output.Run, func(r *store.Run) error { return in.output(ctx, r, b) })
	case b.Part != nil:
		return in.withRun(ctx, b.Part.Run, func(r *store.Run) error {
			blob := wire.ArtifactBlob(r.ID, b.Part.Index)
			if b.Part.Words {
				blob = wire.WordsBlob(blob)
			}
			return in.AddPart(ctx, wire.PartRef{Engagement: in.Engagement.ID, Blob: blob, Part: b.Part.Part}, b.Part.Data)
		})
	case b.Leftovers != nil:
		return control.AddLeftovers(ctx, in.Tx, in.vm)
	case b.RunEnded != nil:
		return in.withRun(ctx, b.RunEnded.Run, func(r *store.Run) error { return in.runEnded(ctx, r, b) })
	case b.VMEnded != nil:
		in.vm.Sealed = in.vm.Sealed || b.VMEnded.NoNetwork
		return control.EndVM(ctx, in.Tx, in.vm, engagement.VMEnded, b.VMEnded.Reason)
	}
	return errors.New("it is of a kind that this server does not know; upgrade the server")
}

// withRun passes on a run that the VM's worker has claimed and not yet
// reported as ended. A lost run still takes its output, and stays lost.
func (in vmTx) withRun(ctx context.Context, id string, f func(*store.Run) error) error {
	r, err := in.Run(ctx, id)
	switch {
	case errors.Is(err, pg.ErrNotFound):
		return nil
	case err != nil:
		return err
	case r.VM != in.vm.ID || r.Nonce == "" || r.State.Final() && r.State != engagement.RunLost:
		return nil
	}
	return f(r)
}

func (in vmTx) vmStarted(ctx context.Context, b wire.Batch) error {
	v := in.vm
	v.Started, v.Expires, v.Platform = &b.At, &b.VMStarted.Expires, &b.VMStarted.Platform
	if v.State == engagement.VMStarting {
		v.State = engagement.VMRunning
	}
	if v.Kept {
		in.Notify(pg.QueueTopic)
	}
	return in.Record(ctx, "vm.started", v.ID, b.VMStarted)
}

func (in vmTx) runStarted(ctx context.Context, r *store.Run, b wire.Batch) error {
	r.Started = &b.At
	if r.State == engagement.RunStarting {
		r.State = engagement.RunRunning
	}
	if err := in.SaveRun(ctx, r); err != nil {
		return err
	}
	return in.Record(ctx, "run.started", r.ID, txn.Fields{"at": b.At})
}

func (in vmTx) output(ctx context.Context, r *store.Run, b wire.Batch) error {
	size, hash := &r.StdoutBytes, &r.StdoutHash
	if b.Output.Stream == engagement.Stderr {
		size, hash = &r.StderrBytes, &r.StderrHash
	}
	overlap := min(max(*size-b.Output.Offset, 0), int64(len(b.Output.Data)))
	data := b.Output.Data[overlap:]
	if len(data) == 0 {
		return nil
	}
	r.Chunks++
	if err := in.AddChunk(ctx, r.ID, engagement.Chunk{Number: r.Chunks, Stream: b.Output.Stream, Offset: *size, At: b.At, Data: data}); err != nil {
		return err
	}
	*size += int64(len(data))
	if err := control.ExtendHash(hash, data); err != nil {
		return err
	}
	return in.SaveRun(ctx, r)
}

func (in vmTx) runEnded(ctx context.Context, r *store.Run, b wire.Batch) error {
	end := b.RunEnded
	fates, err := in.Refusals(ctx, r.EngagementID, r.Run, b.At)
	if err != nil {
		return err
	}
	r.Conditions = append(r.Conditions, end.Conditions...)
	for _, fate := range fates {
		r.Conditions = append(r.Conditions, engagement.Condition(fate)) // each has a condition of its name
	}
	slices.Sort(r.Conditions)
	r.Conditions = slices.Compact(r.Conditions)
	r.ExitCode, r.Ended, r.Artifacts = end.ExitCode, &b.At, append(r.Artifacts[:0], end.Artifacts...)
	r.LeftOut = end.LeftOut
	switch {
	case r.State == engagement.RunLost:
		return control.EndRun(ctx, in.Tx, r, r.State, fmt.Sprintf("%s; it later reported the run as %s", r.StateReason, end.State))
	case !end.State.Final():
		return control.EndRun(ctx, in.Tx, r, engagement.RunLost, "its worker reported no final state")
	}
	return control.EndRun(ctx, in.Tx, r, end.State, end.Reason)
}
