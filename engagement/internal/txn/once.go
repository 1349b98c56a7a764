package txn

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/store/upkeep"
	"engage/internal/sleep"
)

const (
	// keysLast is how long a request's answer is kept for a repeat.
	keysLast = 24 * time.Hour
	// attemptSilence is how long an attempt may go unheard before it counts as dead.
	attemptSilence = 15 * time.Second
)

// Idempotency keeps a request that is sent twice from acting twice.
type Idempotency struct {
	db  *DB
	log *slog.Logger
}

// NewIdempotency keeps its answers in db.
func NewIdempotency(db *DB, log *slog.Logger) *Idempotency { return &Idempotency{db, log} }

// An attempt is one try at a request. It travels in the context, so that the
// transaction which has the request's effect can also say so.
type attempt struct {
	upkeep.Request
	over atomic.Bool
}

type attemptKey struct{}

// Once calls do at most once for an id, among all servers, and gives its answer
// to every repeat for a day. request tells a repeat from another use of the id.
// All three are stored as they are: the caller keeps secrets out of them.
//
// A refusal is not kept, so a repeat is judged afresh.
func (s *Idempotency) Once(ctx context.Context, id, request []byte, do func(context.Context) ([]byte, error)) (answer []byte, repeated bool, err error) {
	try := &attempt{Request: upkeep.Request{ID: id, Request: request, Attempt: rand.Text()}}
	var row *upkeep.Request
	topic := "request " + string(id)
	err = s.db.Poll(ctx, topic, time.Minute, func() (bool, error) {
		row, err = s.db.BeginRequest(ctx, try.Request, attemptSilence)
		return err != nil || row.Attempt == try.Attempt || row.Answer != nil || row.Abandoned || !bytes.Equal(row.Request, request), err
	})
	switch {
	case err != nil:
		return nil, false, fmt.Errorf("looking for an earlier request with this key: %w", err)
	case row.Attempt == try.Attempt:
		defer s.db.Wake(topic)
		answer, err = s.carryOut(ctx, try, do)
		return answer, false, err
	case !bytes.Equal(row.Request, request):
		return nil, false, Invalid("this idempotency key was used for another request; make a new one for each")
	case row.Answer != nil:
		return row.Answer, true, nil
	case row.Abandoned:
		return nil, false, engagement.Refuse(engagement.CodeConflict, "this request took effect, and the server failed before it could answer; the audit log says what was done")
	}
	return nil, false, Later(engagement.Refuse(engagement.CodeBusy, "the first request with this idempotency key is still being carried out"), time.Second)
}

func (s *Idempotency) carryOut(ctx context.Context, try *attempt, do func(context.Context) ([]byte, error)) (answer []byte, err error) {
	// A caller whose connection breaks will come back for the answer.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
	defer cancel()
	go func() {
		for sleep.For(ctx, attemptSilence/5) == nil {
			if !try.over.Load() {
				_ = s.db.TouchRequest(ctx, try.Request) // at worst a repeat takes over, and this attempt cannot commit
			}
		}
	}()
	answer, err = do(context.WithValue(ctx, attemptKey{}, try))
	try.over.Store(true)

	var kept error
	switch row, code := try.Request, engagement.CodeOf(err); {
	case err == nil:
		row.Answer = answer
		kept = s.db.AnswerRequest(ctx, row)
	case code == "" || code == engagement.CodeUnavailable || code == engagement.CodeInternal:
		kept = s.db.AbandonRequest(ctx, row) // it may have acted, and the row knows
	default:
		kept = s.db.ReleaseRequest(ctx, row)
	}
	if kept != nil {
		s.log.Warn("cannot keep the outcome of a request for its repeats", "error", kept)
	}
	return answer, err
}

// markActed commits with a caller's change the fact that its request has had an
// effect, so that no crash can lead to a second.
func (tx *Tx) markActed(ctx context.Context) error {
	try, ok := ctx.Value(attemptKey{}).(*attempt)
	if !ok || try.over.Load() || tx.Actor.ID == System.ID {
		return nil
	}
	err := tx.ActOnRequest(ctx, try.Request)
	if errors.Is(err, pg.ErrNotFound) {
		return engagement.Refuse(engagement.CodeConflict, "a repeat of this request has taken its place")
	}
	return err
}

// ForgetRequests drops the answers that are too old to be repeated.
func (s *Idempotency) ForgetRequests(ctx context.Context) error {
	return s.db.ForgetRequests(ctx, keysLast)
}
