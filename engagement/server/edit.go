package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/scope"
)

// system is the actor of what the server does by itself.
var system = engagement.Actor{Name: "engage"}

// workerActor is the actor of what a worker reports.
func workerActor(name string) engagement.Actor { return engagement.Actor{Name: "worker:" + name} }

// An edit is a transaction that holds one engagement's lock.
type edit struct {
	*store.Tx
	server *Server
	e      *store.Engagement
	actor  engagement.Actor
	now    time.Time
	// nudges are the workers to tell, after the commit, that their orders have changed.
	nudges map[string]bool
}

// edit runs f under an engagement's lock.
func (s *Server) edit(ctx context.Context, a engagement.Actor, engagementID string, f func(*edit) error) error {
	return s.transact(ctx, a, func(ed *edit) (err error) {
		if ed.e, err = ed.LockEngagement(ctx, engagementID); err != nil {
			return err
		}
		ed.now = clock() // the wait for the lock may have been long
		return f(ed)
	})
}

// transact runs f in an edit that has no engagement yet. Its log is the server's.
func (s *Server) transact(ctx context.Context, a engagement.Actor, f func(*edit) error) error {
	ed := &edit{server: s, actor: a, now: clock(), nudges: map[string]bool{}}
	err := s.db.Transact(ctx, func(tx *store.Tx) error {
		ed.Tx = tx
		if err := f(ed); err != nil {
			return err
		}
		return ed.markActed(ctx)
	})
	if err != nil {
		return forCaller(err)
	}
	for worker := range ed.nudges {
		s.bus.Nudge(worker)
	}
	return nil
}

// clock returns the time as Postgres will give it back.
func clock() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// record appends to the log of the edit's engagement, or else to the server's.
func (ed *edit) record(ctx context.Context, kind, subject string, data any, attached ...ledger.Attachment) error {
	_, err := ed.append(ctx, kind, subject, data, attached...)
	return err
}

// append is record, and returns the entry's number.
func (ed *edit) append(ctx context.Context, kind, subject string, data any, attached ...ledger.Attachment) (_ int64, err error) {
	entry := ledger.Entry{At: ed.now, Kind: kind, Actor: ed.actor.Name, Subject: subject, Attached: attached}
	if data != nil {
		if entry.Data, err = json.Marshal(data); err != nil {
			return 0, err
		}
	}
	switch {
	case ed.e == nil:
		return ed.Append(ctx, store.ServerLog, entry)
	// Every write is recorded, so this keeps new data from a purged engagement.
	case ed.e.State == engagement.Purged:
		return 0, notOpen(ed.e)
	}
	return ed.Append(ctx, ed.e.ID, entry)
}

// fields is the data of an event that has no type of its own.
type fields map[string]any

// scope returns the revision in force.
func (ed *edit) scope(ctx context.Context) (*scope.Scope, error) {
	return ed.server.scopeAt(ctx, ed.Queries, ed.e.ID, ed.e.Revision)
}

// newID returns an ID with 60 random bits, such as run-4kq2m7xw5fzc.
func newID(kind string) string { return kind + "-" + strings.ToLower(rand.Text()[:12]) }

func seconds(s float64) time.Duration { return time.Duration(min(s, 1e9) * float64(time.Second)) }

// later returns a refusal that says when to try again.
func later(r *engagement.Refusal, wait time.Duration) *engagement.Refusal {
	r.RetryAfterSeconds = int(wait/time.Second) + 1
	return r
}
