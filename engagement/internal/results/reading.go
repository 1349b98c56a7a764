package results

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/findings"
	"engage/findings/formats"
)

const (
	// A batch is written under the engagement's lock, and must not hold up a stop.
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

// A reading takes one source's records into the store, a batch at a time.
// Doing so again, whole or in part, changes nothing: every time is the source's own.
type reading struct {
	results *Results
	actor   engagement.Actor
	source  *store.Source
	left    *allowance
	result  engagement.Import

	hosts    gathered[findings.Host]
	services gathered[findings.Service]
	findings gathered[findings.Finding]
	records  int
	bytes    int
	// trouble is the store's, and is worth another try. The report's own is not.
	trouble error
}

// gathered holds the records of one kind in a batch, merged by key.
type gathered[T interface{ Key() string }] struct {
	seen   []store.Seen[T]
	assets []findings.Asset
	at     map[string]int
}

func (g *gathered[T]) add(record T, asset findings.Asset, merge func(earlier, later T) T) {
	key := record.Key()
	if i, ok := g.at[key]; ok {
		g.seen[i].Doc = merge(g.seen[i].Doc, record)
		return
	}
	if g.at == nil {
		g.at = map[string]int{}
	}
	g.at[key] = len(g.seen)
	g.seen = append(g.seen, store.Seen[T]{Key: key, Address: asset.Address, Hostname: asset.Hostname, Doc: record})
	g.assets = append(g.assets, asset)
}

// flag marks what is outside the scope, and counts it.
func (g *gathered[T]) flag(outside func(findings.Asset) bool) (n int) {
	for i, asset := range g.assets {
		if g.seen[i].OutOfScope = outside(asset); g.seen[i].OutOfScope {
			n++
		}
	}
	return n
}

// read stores the source with its first batch. It returns an unreadable error
// if there was none; any later fault of the report becomes a warning.
func (r *reading) read(ctx context.Context) error {
	return txn.InTurn(ctx, parsing, func() error {
		summary, err := formats.Read(r.results.openSource(ctx, r.source, &r.trouble), formats.Origin{}, findings.Handler{
			Host: func(h findings.Host) error {
				if !h.Up {
					return nil
				}
				return r.take(ctx, h, func() { r.hosts.add(h, hostAsset(h), findings.Host.Merge) })
			},
			Service: func(s findings.Service) error {
				if s.Port == 0 {
					return nil
				}
				return r.take(ctx, s, func() { r.services.add(s, s.Asset, findings.Service.Merge) })
			},
			Finding: func(f findings.Finding) error {
				return r.take(ctx, f, func() { r.findings.add(f, f.Asset, func(_, later findings.Finding) findings.Finding { return later }) })
			},
		})
		switch {
		case r.trouble != nil:
			return r.trouble
		case err != nil && r.source.N == 0 && r.records == 0 && !errors.Is(err, errAllowance):
			return unreadable{err}
		case err != nil:
			summary.Partial, summary.Warnings = true, append(summary.Warnings, err.Error())
		case summary.Format == "empty" && r.source.Run != "":
			return unreadable{findings.ErrNotReport}
		}
		return r.flush(ctx, &summary)
	})
}

// An unreadable error says why nothing could be taken from a file.
type unreadable struct{ error }

func (u unreadable) Unwrap() error { return u.error }

// openSource reads a source's bytes. The parser cannot tell the store's failure
// from a report that is cut off, so that is also left in trouble.
func (s *Results) openSource(ctx context.Context, source *store.Source, trouble *error) io.Reader {
	blob := s.db.OpenBlob(ctx, source.EngagementID, source.Blob, source.Size)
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

// take adds a record to the batch, if the allowance holds it.
func (r *reading) take(ctx context.Context, record any, add func()) error {
	doc, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if r.left.records == 0 || r.left.bytes < len(doc) {
		return errAllowance
	}
	add()
	r.left.records, r.left.bytes = r.left.records-1, r.left.bytes-len(doc)
	if r.records, r.bytes = r.records+1, r.bytes+len(doc); r.records >= batchRecords || r.bytes >= batchBytes {
		r.trouble = r.flush(ctx, nil)
	}
	return r.trouble
}

// flush writes the batch. With a summary, it is the last.
func (r *reading) flush(ctx context.Context, summary *findings.Summary) error {
	err := r.results.editResults(ctx, r.actor, r.source.EngagementID, func(tx *txn.Tx) error {
		if r.source.N == 0 {
			if err := r.keepSource(ctx, tx); err != nil {
				return err
			}
		}
		if err := r.write(ctx, tx); err != nil || summary == nil {
			return err
		}
		r.source.Outcome = summary
		if err := tx.FinishSource(ctx, r.source); err != nil {
			return err
		}
		r.result.Source = r.source.Public()
		return tx.Record(ctx, "source.read", r.source.ID, r.result)
	})
	r.hosts, r.services, r.findings = gathered[findings.Host]{}, gathered[findings.Service]{}, gathered[findings.Finding]{}
	r.records, r.bytes = 0, 0
	return err
}

// keepSource stores the source, unless another reading of it got there first.
func (r *reading) keepSource(ctx context.Context, tx *txn.Tx) error {
	r.source.Created = tx.Now
	stored, err := tx.SourceWithHash(ctx, tx.Engagement.ID, r.source.SHA256)
	// Two runs may leave the same bytes, and each has then seen what they say.
	if r.source.Run != "" || errors.Is(err, store.ErrNotFound) {
		stored, err = tx.AddSource(ctx, r.source)
	}
	if err == nil {
		r.source = stored
	}
	return err
}

func (r *reading) write(ctx context.Context, tx *txn.Tx) error {
	sc, err := tx.Scope(ctx)
	if err != nil {
		return err
	}
	outside := outsideOf(sc)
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

	met, err := tx.SeeFindings(ctx, r.source, r.findings.seen, func() string { return txn.NewID("find") })
	for _, m := range met {
		switch {
		case err != nil:
		case m.New:
			r.result.NewFindings++
			err = announceFinding(ctx, tx, m.ID, r.source.Run, r.findings.seen[r.findings.at[m.Key]].Doc)
		case m.Status == engagement.FindingFixed:
			r.result.Reopened++
			err = triage(ctx, tx, m.ID, engagement.Triage{
				Status: engagement.FindingOpen, Note: fmt.Sprintf("Seen again, in %s (%s).", r.source.Name, cmp.Or(r.source.Run, r.source.ID)),
			})
		}
	}
	return err
}

// announceFinding records a new finding that somebody may want to be woken for.
func announceFinding(ctx context.Context, tx *txn.Tx, id, run string, f findings.Finding) error {
	if f.Severity.Rank() < findings.High.Rank() {
		return nil
	}
	return tx.Record(ctx, "finding.found", id, txn.Fields{"severity": f.Severity, "title": f.Title, "asset": f.Endpoint(), "run": run})
}
