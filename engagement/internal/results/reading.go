package results

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/findings"
	"engage/findings/formats"
)

const (
	// A batch bounds memory, and what is done under the engagement's lock, which must not hold up a stop.
	batchRecords = 500
	batchBytes   = 2 << 20

	// What one import, or all of a run's artifacts, may add. The bytes count too:
	// SARIF can have every short result repeat one long description.
	maxRecords     = 200_000
	maxRecordBytes = 256 << 20
)

// parsing bounds the reports that this process reads at once. A hostile one
// can take over 200 MiB.
var parsing = make(chan struct{}, 2)

// An allowance is what reports may still add.
type allowance struct{ records, bytes int }

func newAllowance() *allowance { return &allowance{maxRecords, maxRecordBytes} }

var errAllowance = fmt.Errorf("only its first records were taken: the limit is %d records or %d MiB for one import or run; split it", maxRecords, maxRecordBytes>>20)

// A reading takes one source's records into the store, whole or not at all. Its one
// transaction holds the results' lock, and the engagement's only at the very end.
type reading struct {
	results *Results
	actor   engagement.Actor
	source  *inventory.Source
	origin  formats.Origin
	cover   cover
	left    *allowance
	// notBefore is when the run began, if a run left the report: a guest's clock cannot date it earlier.
	notBefore time.Time
	// undated is the time of what the report gives none for. By default it is now.
	undated time.Time
	// original, if not nil, is read in place of the source, in which secrets are redacted.
	original *original
	secrets  *secrets.Redactor

	result engagement.Import
	events []event
	now    time.Time

	hosts    gathered[findings.Host]
	services gathered[findings.Service]
	findings gathered[findings.Finding]
	records  int
	bytes    int
	// tookNow means that a finding had no time, and nobody gave one.
	tookNow bool
	// scanned is the time of the last scan in the report, if it says.
	scanned time.Time
	// trouble is the store's, and is worth another try. The report's own is not.
	trouble error
}

// errRepeated ends a reading of what another has read meanwhile.
var errRepeated = errors.New("the report has been read already")

// errDatedLate starts a reading over: sslyze and SARIF may give their time after their results.
var errDatedLate = errors.New("the report's time comes after its findings")

// read returns an unreadable error if no record could be taken; any later fault of the report becomes a warning.
func (r *reading) read(ctx context.Context) error {
	var err error
	if r.cover, err = r.results.coverOf(ctx, r.source); err != nil {
		return err
	}
	fresh, left := *r, *r.left
	err = r.transact(ctx)
	if errors.Is(err, errDatedLate) {
		fresh.undated = r.scanned
		*r, *fresh.left = fresh, left
		err = r.transact(ctx)
	}
	if errors.Is(err, errRepeated) {
		r.result = engagement.Import{Source: r.source.Public(), Repeated: true}
		return nil
	}
	if err == nil {
		r.recordTheRest(context.WithoutCancel(ctx))
	}
	return err
}

func (r *reading) transact(ctx context.Context) error {
	return txn.InTurn(ctx, parsing, func() error {
		return r.results.db.EditServer(ctx, r.actor, func(tx *txn.Tx) error {
			r.now = tx.Now
			summary, err := r.parse(ctx, tx)
			if err != nil {
				return err
			}
			r.conceal(&summary)
			return r.finish(ctx, tx, &summary)
		})
	})
}

func (r *reading) parse(ctx context.Context, tx *txn.Tx) (findings.Summary, error) {
	summary, err := formats.Read(r.cover.words.Restore(r.open(ctx, tx)), r.origin, findings.Handler{
		Host: func(h findings.Host) error {
			if !h.Up {
				return nil
			}
			return r.take(ctx, tx, &h, func() { r.hosts.add(h, hostAsset(h), r.when(h.Seen)) })
		},
		Service: func(s findings.Service) error {
			if s.Port == 0 {
				return nil
			}
			return r.take(ctx, tx, &s, func() { r.services.add(s, s.Asset, r.when(s.Seen)) })
		},
		Finding: func(f findings.Finding) error {
			r.tookNow = r.tookNow || f.Seen.IsZero() && r.undated.IsZero()
			return r.take(ctx, tx, &f, func() { r.findings.add(f, f.Asset, r.when(f.Seen)) })
		},
		Scan: func(s findings.Scan) error {
			r.scanned = slices.MaxFunc([]time.Time{r.scanned, cmp.Or(s.Start, s.End)}, time.Time.Compare)
			return nil
		},
	})
	switch {
	case r.trouble != nil:
		return summary, r.trouble
	case r.tookNow && !r.scanned.IsZero() && r.source.Run == "":
		return summary, errDatedLate
	case summary.NeedsTarget && r.source.Run == "":
		return summary, unreadable{engagement.Refuse(engagement.CodeInvalid, "this output of %s names no host: give the target that was scanned, such as https://shop.example.com/", summary.Format).About("target")}
	case err != nil && tx.Engagement == nil && r.records == 0 && !errors.Is(err, errAllowance):
		return summary, unreadable{r.cover.redactError(err)}
	case err != nil:
		summary.Partial, summary.Warnings = true, append(summary.Warnings, err.Error())
	case summary.Format == "empty" && r.source.Run != "":
		return summary, unreadable{findings.ErrNotReport}
	}
	if r.cover.lost {
		summary.Partial, summary.Warnings = true, append(summary.Warnings, "it was read with asterisks where a secret's value stood, since the secrets had been destroyed")
	}
	return summary, nil
}

// when returns the time of a sighting: the scan's own, as far as that can be true.
func (r *reading) when(seen time.Time) time.Time {
	if seen = cmp.Or(seen, r.undated, r.now); seen.Before(r.notBefore) {
		seen = r.notBefore
	}
	if seen.After(r.now) {
		seen = r.now
	}
	return seen.UTC().Truncate(time.Microsecond)
}

// An unreadable error says why nothing could be taken from a file.
type unreadable struct{ error }

func (u unreadable) Unwrap() error { return u.error }

// openSource reads a source's bytes. The parser cannot tell the store's failure
// from a report that is cut off, so that is also left in trouble.
func openSource(ctx context.Context, q store.Queries, source *inventory.Source, trouble *error) io.Reader {
	blob := q.OpenBlob(ctx, source.EngagementID, source.Blob, source.Size)
	return readerFunc(func(p []byte) (int, error) {
		n, err := blob.Read(p)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			*trouble = cmp.Or(*trouble, err)
		}
		return n, err
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// take adds a record, given as a pointer, to the batch, if the allowance holds it.
func (r *reading) take(ctx context.Context, tx *txn.Tx, taken any, add func()) error {
	r.conceal(taken)
	doc, err := json.Marshal(taken)
	if err != nil {
		return err
	}
	if r.left.records == 0 || r.left.bytes < len(doc) {
		return errAllowance
	}
	add()
	r.left.records, r.left.bytes = r.left.records-1, r.left.bytes-len(doc)
	if r.records, r.bytes = r.records+1, r.bytes+len(doc); r.records >= batchRecords || r.bytes >= batchBytes {
		r.trouble = r.flush(ctx, tx)
	}
	return r.trouble
}

// begin takes the results' lock and stores the source, unless another reading of it got there first.
func (r *reading) begin(ctx context.Context, tx *txn.Tx) (err error) {
	if err := tx.LockResults(ctx, r.source.EngagementID); err != nil {
		return err
	}
	if tx.Engagement, err = tx.Queries.Engagement(ctx, r.source.EngagementID); err != nil {
		return err
	}
	tx.Now, r.source.Created = txn.Now(), r.now
	stored, err := tx.SourceLike(ctx, r.source)
	// Two runs may leave the same bytes, and each has then seen what they say.
	if r.source.Run != "" || errors.Is(err, pg.ErrNotFound) {
		stored, err = tx.AddSource(ctx, r.source)
	}
	if err != nil {
		return err
	}
	if r.source = stored; stored.Outcome != nil {
		return errRepeated
	}
	return nil
}

// flush writes the batch.
func (r *reading) flush(ctx context.Context, tx *txn.Tx) error {
	if tx.Engagement == nil {
		if err := r.begin(ctx, tx); err != nil {
			return err
		}
	}
	sc, err := tx.Scope(ctx)
	if err != nil {
		return err
	}
	outside := OutsideOf(sc)
	r.result.OutOfScope += r.hosts.flag(outside) + r.services.flag(outside) + r.findings.flag(outside)
	hosts, err := tx.SeeHosts(ctx, r.source, r.hosts.seen)
	if err != nil {
		return err
	}
	services, err := tx.SeeServices(ctx, r.source, r.services.seen)
	if err != nil {
		return err
	}
	r.result.NewHosts, r.result.NewServices = r.result.NewHosts+hosts, r.result.NewServices+services
	err = r.writeFindings(ctx, tx)
	r.hosts, r.services, r.findings = gathered[findings.Host]{}, gathered[findings.Service]{}, gathered[findings.Finding]{}
	r.records, r.bytes = 0, 0
	return err
}

// finish writes the last batch, and then the log, under the engagement's lock.
func (r *reading) finish(ctx context.Context, tx *txn.Tx, summary *findings.Summary) error {
	if err := r.flush(ctx, tx); err != nil {
		return err
	}
	if summary.Services > 0 {
		joined, err := tx.JoinNamedServices(ctx, r.source.EngagementID)
		if err != nil {
			return err
		}
		r.result.NewServices = max(0, r.result.NewServices-joined)
	}
	if r.tookNow && r.result.Reopened > 0 && r.source.Run == "" {
		summary.Warnings = append(summary.Warnings, "it gives no time, so it counts as a scan of now, and has reopened findings; give the time of the scan when you import such a file")
	}
	r.source.Outcome = summary
	if err := tx.FinishSource(ctx, r.source); err != nil {
		return err
	}
	r.result.Source = r.source.Public()

	var err error
	if tx.Engagement, err = tx.LockEngagement(ctx, r.source.EngagementID); err != nil {
		return err
	}
	if tx.Engagement.State == engagement.Purged {
		return errPurged
	}
	tx.Now = txn.Now()
	n := min(len(r.events), batchRecords)
	if err := record(ctx, tx, r.events[:n]...); err != nil {
		return err
	}
	r.events = r.events[n:]
	return tx.Record(ctx, "source.read", r.source.ID, r.result)
}

// recordTheRest logs, a batch at a time, the events that would have held the lock for too long.
// The report is stored by now, so a failure is not the caller's.
func (r *reading) recordTheRest(ctx context.Context) {
	for batch := range slices.Chunk(r.events, batchRecords) {
		err := editUnlessPurged(ctx, r.results.db, r.actor, r.source.EngagementID, func(tx *txn.Tx) error { return record(ctx, tx, batch...) })
		if err != nil {
			r.results.log.Warn("cannot announce all of a report's findings", "source", r.source.ID, "error", err)
			return
		}
	}
}

// An event is an entry that waits for the log.
type event struct {
	kind, subject string
	data          any
}

func record(ctx context.Context, tx *txn.Tx, events ...event) error {
	for _, e := range events {
		if err := tx.Record(ctx, e.kind, e.subject, e.data); err != nil {
			return err
		}
	}
	return nil
}

// RecordFound logs a new finding as found, if somebody may want to be woken for it.
func RecordFound(ctx context.Context, tx *txn.Tx, f *inventory.Finding) error {
	if e, worth := foundEvent(f.ID, f.Run, f.Doc); worth {
		return record(ctx, tx, e)
	}
	return nil
}

// foundEvent announces a new finding, and says whether somebody may want to be woken for it.
func foundEvent(id, run string, f findings.Finding) (e event, worth bool) {
	e = event{"finding.found", id, txn.Fields{"severity": f.Severity, "title": f.Title, "asset": f.Endpoint(), "run": run}}
	return e, f.Severity.Rank() >= findings.High.Rank()
}
