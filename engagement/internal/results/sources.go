package results

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/findings"
	"engage/findings/formats"
)

// readingRuns joins a worker that asks again to the reading that it gave up waiting for.
var readingRuns singleflight.Group

// ReadArtifacts takes hosts, services and findings from each artifact that is a
// scanner's report, and notes on it what was wrong. Doing so twice changes nothing.
func (s *Results) ReadArtifacts(ctx context.Context, v *store.VM, end *wire.RunEnded) error {
	r, err := s.db.Run(ctx, end.Run)
	switch {
	case errors.Is(err, pg.ErrNotFound):
		return nil
	case err != nil || r.VM != v.ID || r.Nonce == "" || r.State.Final() && r.State != engagement.RunLost:
		return err
	}
	read, err, _ := readingRuns.Do(r.ID, func() (_ any, err error) {
		artifacts, left := slices.Clone(end.Artifacts), newAllowance()
		for i := 0; i < len(artifacts) && err == nil; i++ {
			var warnings []string
			warnings, err = s.readArtifact(ctx, r, wire.ArtifactBlob(r.ID, i), artifacts[i], left)
			artifacts[i].Warnings = slices.Concat(artifacts[i].Warnings, warnings)
		}
		return artifacts, err
	})
	if end.Artifacts = read.([]engagement.Artifact); errors.Is(err, errPurged) {
		return nil
	}
	return err
}

func (s *Results) readArtifact(ctx context.Context, r *store.Run, blob string, file engagement.Artifact, left *allowance) (warnings []string, err error) {
	if file.Size == 0 {
		return nil, nil
	}
	source, err := s.db.SourceOfBlob(ctx, r.EngagementID, blob)
	switch {
	case errors.Is(err, pg.ErrNotFound):
		source = &inventory.Source{EngagementID: r.EngagementID, Blob: blob, Source: engagement.Source{
			ID: txn.NewID("src"), Run: r.ID, Name: oneLine(file.Name), Size: file.Size, SHA256: file.SHA256, Actor: r.Actor,
		}}
	case err != nil:
		return nil, err
	case source.Outcome != nil:
		return source.Outcome.Warnings, nil
	}
	in := reading{results: s, actor: txn.System, source: source, left: left, origin: formats.Origin{Command: r.Argv, File: source.Name}}
	if r.Step != "" {
		in.origin.Target = r.Env["URL"] // a step for each service is told its target thus
	}
	in.notBefore = *cmp.Or(r.Started, &r.Created)
	err = in.read(ctx)
	if _, bad := errors.AsType[unreadable](err); errors.Is(err, findings.ErrNotReport) {
		return nil, nil
	} else if bad || engagement.CodeOf(err) == engagement.CodeInvalid {
		return []string{err.Error()}, nil // or the run could never end
	}
	return in.result.Warnings, err
}

// oneLine makes a name safe to show anywhere.
func oneLine(s string) string { return strings.Join(strings.Fields(findings.Clean(s)), " ") }

// Import is ImportScan for a report that says all about itself.
func (s *Results) Import(ctx context.Context, a engagement.Actor, name, fileName string, report io.Reader) (engagement.Import, error) {
	return s.ImportScan(ctx, a, name, engagement.ImportRequest{File: fileName}, report)
}

// ImportScan keeps a scanner's report with its hosts, services and findings, whole
// or not at all. A file that the engagement already has changes nothing.
func (s *Results) ImportScan(ctx context.Context, a engagement.Actor, name string, req engagement.ImportRequest, report io.Reader) (result engagement.Import, err error) {
	// Not for agents, since no budget bounds what imports store.
	e, err := s.db.EngagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return result, err
	}
	if err := checkImport(req); err != nil {
		return result, err
	}
	in := reading{results: s, actor: a, left: newAllowance(), origin: formats.Origin{Target: strings.TrimSpace(req.Target)}, undated: req.ScannedAt}
	if in.secrets, err = s.db.KnownSecrets(ctx, s.db.Queries, e.ID); err != nil {
		return result, s.interrupted(err)
	}
	if !in.secrets.Empty() {
		if in.original, err = newOriginal(); err != nil {
			return result, fmt.Errorf("keeping the import until it is read: %w", err)
		}
		defer in.original.file.Close()
		report = in.secrets.Reader(io.TeeReader(report, in.original))
	}
	upload := newUpload(e.ID, req.File, a)
	upload.Target = in.secrets.Words(in.origin.Target)
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		if err := s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) error { return tx.DropUpload(ctx, e.ID, upload.Blob) }); err != nil {
			s.log.Warn("cannot drop an upload", "blob", upload.Blob, "error", err)
		}
	}()
	if err := s.upload(ctx, a, upload, report); err != nil {
		return result, s.interrupted(err)
	}

	source, err := s.db.SourceLike(ctx, upload)
	switch {
	case errors.Is(err, pg.ErrNotFound):
		source = upload
	case err != nil:
		return result, err
	case source.Outcome != nil:
		return engagement.Import{Source: source.Public(), Repeated: true}, nil
	}
	in.source = source
	err = in.read(ctx)
	if _, bad := errors.AsType[unreadable](err); bad {
		if refusal, ok := errors.AsType[*engagement.Refusal](err); ok {
			return result, refusal
		}
		return result, txn.Invalid("%v", err)
	}
	if err != nil {
		return result, s.interrupted(err)
	}
	return in.result, nil
}

func checkImport(req engagement.ImportRequest) error {
	switch {
	case len(req.File) > 255:
		return txn.Invalid("the file's name is longer than 255 bytes")
	case req.ScannedAt.After(time.Now().Add(time.Minute)):
		return txn.Invalid("the time of the scan, %s, is in the future", req.ScannedAt.UTC().Format(time.RFC3339))
	case req.Target == "":
		return nil
	}
	if _, _, err := findings.ParseTarget(req.Target); err != nil {
		return txn.Invalid("%v", err)
	}
	return nil
}

// interrupted says what a failure of the store means for an import. Even a commit
// that failed may have gone through, so it does not say that nothing was stored.
func (s *Results) interrupted(err error) error {
	cause := "the database failed"
	switch engagement.CodeOf(err) {
	case "":
	case engagement.CodeUnavailable:
		refusal, _ := errors.AsType[*engagement.Refusal](err)
		cause = refusal.Detail
	default:
		return err
	}
	s.log.Warn("an import was interrupted", "error", err)
	return engagement.Refuse(engagement.CodeUnavailable, "%s; %s", cause, engagement.ImportAgain)
}

func newUpload(engagementID, fileName string, a engagement.Actor) *inventory.Source {
	id := txn.NewID("src")
	return &inventory.Source{EngagementID: engagementID, Blob: "import/" + id, Source: engagement.Source{ID: id, Name: cmp.Or(oneLine(fileName), "report"), Actor: a.Name}}
}

// upload stores a stream as a source's blob, and fills in its size and hash.
func (s *Results) upload(ctx context.Context, a engagement.Actor, source *inventory.Source, body io.Reader) error {
	hash := sha256.New()
	// Unlike io.ReadFull, Peek keeps apart a body that ends and one that breaks off.
	in := bufio.NewReaderSize(io.TeeReader(body, hash), wire.PartSize)
	for ref := (wire.PartRef{Engagement: source.EngagementID, Blob: source.Blob}); ; ref.Part++ {
		part, err := in.Peek(wire.PartSize)
		source.Size += int64(len(part))
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return txn.Invalid("the upload broke off after %d bytes, and nothing was imported", source.Size)
		case source.Size > engagement.MaxImportBytes:
			return engagement.Refuse(engagement.CodeTooLarge, "the report is larger than the limit of %d MiB; split it", engagement.MaxImportBytes>>20)
		case len(part) == 0:
			source.SHA256 = hex.EncodeToString(hash.Sum(nil))
			return nil
		}
		if err := editUnlessPurged(ctx, s.db, a, source.EngagementID, func(tx *txn.Tx) error { return tx.AddPart(ctx, ref, part) }); err != nil {
			return err
		}
		_, _ = in.Discard(len(part)) // it is in the buffer
	}
}

// Sources lists the scanners' reports that an engagement has read.
func (s *Results) Sources(ctx context.Context, a engagement.Actor, name string, f engagement.TextFilter) (engagement.Page[engagement.Source], error) {
	return txn.List(ctx, s.db, a, name, s.db.Sources, f)
}

// SourceFile opens a scanner's report, as it came.
func (s *Results) SourceFile(ctx context.Context, a engagement.Actor, id string) (io.Reader, error) {
	source, err := txn.Reach(a, engagement.Viewer, "source", id,
		func() (*inventory.Source, error) { return s.db.Source(ctx, id) },
		func(source *inventory.Source) string { return source.EngagementID })
	if err != nil {
		return nil, err
	}
	return s.db.OpenBlob(ctx, source.EngagementID, source.Blob, source.Size), nil
}
