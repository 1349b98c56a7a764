package worker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"engage/egress"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// A revision is one that has been fetched and read.
type revision struct {
	wire.RevisionDoc
	number int
	// file is the scope as it is written, and whole what the revision allows.
	file, whole *scope.Scope
}

// revisionOf returns the revision that the terms name.
func (w *Worker) revisionOf(ctx context.Context, a *authority, t terms) (*revision, error) {
	a.loading.Lock()
	defer a.loading.Unlock()
	if last := a.revision; last != nil && last.number == t.Revision {
		return last, nil
	}
	doc, err := ask(ctx, w, wire.FetchRevision, wire.RevisionRef{Engagement: t.Engagement, Number: t.Revision})
	if err != nil {
		return nil, err
	}
	next := &revision{RevisionDoc: doc, number: t.Revision}
	if next.file, err = w.scopeFile(ctx, t.Engagement, doc.Source); err != nil {
		return nil, err
	}
	if next.whole, err = doc.Scope(next.file, ""); err != nil {
		return nil, err
	}
	a.revision = next
	return next, nil
}

// scopeFileAge is how long a parsed scope file is kept. Each approval makes a
// revision, and an authority ends with its last VM: without this, each of a series
// of approvals or runs would parse a large file again.
const scopeFileAge = 5 * time.Minute

func (w *Worker) scopeFile(ctx context.Context, engagementID string, blob wire.Blob) (*scope.Scope, error) {
	if file, ok := w.scopeFiles.Load(blob.SHA256); ok {
		return file.(*scope.Scope), nil
	}
	source, err := w.fetch(ctx, engagementID, blob)
	if err != nil {
		return nil, err
	}
	file, err := scope.Parse(source)
	if err != nil {
		return nil, err
	}
	w.scopeFiles.Store(blob.SHA256, file)
	time.AfterFunc(scopeFileAge, func() { w.scopeFiles.CompareAndDelete(blob.SHA256, file) })
	return file, nil
}

// scopeFor returns what the revision allows a VM that may have a scope file of its own.
func (r *revision) scopeFor(own string) (*scope.Scope, error) {
	if own == "" {
		return r.whole, nil // shared, and so compiled once
	}
	return r.Scope(r.file, own)
}

// listenersFor returns a VM's listeners. A port that is granted twice is open
// until the later end.
func (r *revision) listenersFor(vm string) (listeners []egress.Listener) {
	for _, a := range r.Listeners(vm) {
		l := egress.Listener{Protocol: scope.Proto(a.Listener.Protocol), Port: uint16(a.Listener.Port), Until: a.Until}
		if i := slices.IndexFunc(listeners, func(k egress.Listener) bool { return k.Protocol == l.Protocol && k.Port == l.Port }); i < 0 {
			listeners = append(listeners, l)
		} else if l.Until.After(listeners[i].Until) {
			listeners[i] = l
		}
	}
	return listeners
}

// fetch reads a blob from the server, and checks it.
func (w *Worker) fetch(ctx context.Context, engagementID string, blob wire.Blob) ([]byte, error) {
	var data bytes.Buffer
	for part := 0; int64(data.Len()) < blob.Size; part++ {
		piece, err := ask(ctx, w, wire.FetchPart, wire.PartRef{Engagement: engagementID, Blob: blob.ID, Part: part})
		if err != nil {
			return nil, err
		}
		data.Write(piece)
	}
	if sum := sha256.Sum256(data.Bytes()); hex.EncodeToString(sum[:]) != blob.SHA256 {
		return nil, fmt.Errorf("%s does not have its hash", blob.ID)
	}
	return data.Bytes(), nil
}
