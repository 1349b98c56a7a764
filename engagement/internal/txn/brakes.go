package txn

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/wire"
)

// A Brake is a pause, a stop or a cancel that the database had no room for. The
// server holds it in memory, and grants nothing until it is written.
type Brake struct {
	Actor        engagement.Actor
	EngagementID string
	// State is what the engagement becomes, or Run is the run that ends.
	State engagement.State
	Run   string
	// Reason is what the workers and readers are told meanwhile.
	Reason string
	Write  func(context.Context, *Tx) error

	given time.Time
}

// Unrecorded is what the giver of a held brake is told.
const Unrecorded = "the database's disk is full, so nothing is sent; the server holds this order, and records it once there is room"

type brakes struct {
	mu   sync.Mutex
	held []Brake
}

// Held returns the brakes that have yet to be written, oldest first.
func (db *DB) Held() []Brake {
	db.brakes.mu.Lock()
	defer db.brakes.mu.Unlock()
	return slices.Clone(db.brakes.held)
}

// Hold keeps a brake, and returns once the workers' authority has run out.
func (db *DB) Hold(ctx context.Context, b Brake) (lapsed []engagement.Confirmation, err error) {
	b.given = Now()
	db.brakes.mu.Lock()
	// A caller that repeats itself must not fill the memory.
	if !slices.ContainsFunc(db.brakes.held, func(h Brake) bool { return h.EngagementID == b.EngagementID && h.State == b.State && h.Run == b.Run }) {
		db.brakes.held = append(db.brakes.held, b)
	}
	db.brakes.mu.Unlock()

	var grants []*store.Grant
	renewed := func(g *store.Grant) bool { return g.Expires.After(Now()) }
	err = db.Poll(ctx, b.EngagementID, wire.Authority+time.Second, func() (bool, error) {
		grants, err = db.Grants(ctx, b.EngagementID)
		return !slices.ContainsFunc(grants, renewed), err
	})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(grants, renewed) && len(db.Held()) > 0 {
		return nil, fmt.Errorf("%w; another server still lets the workers send, so run `engage worker stop` on each", pg.ErrFull)
	}
	lapsed = []engagement.Confirmation{}
	for _, g := range slices.DeleteFunc(grants, renewed) {
		lapsed = append(lapsed, engagement.Confirmation{Worker: g.Worker, At: g.Expires})
	}
	return lapsed, nil
}

// WriteHeld records the held brakes, in the order given. Only one may call it at a time.
func (db *DB) WriteHeld(ctx context.Context) error {
	for _, b := range db.Held() {
		err := db.Edit(ctx, b.Actor, b.EngagementID, func(tx *Tx) error {
			if tx.Engagement.State.Final() {
				return nil
			}
			if err := tx.Record(ctx, "order.held", b.EngagementID, Fields{"given": b.given, "state": b.State, "run": b.Run}); err != nil {
				return err
			}
			if err := b.Write(ctx, tx); err != nil {
				return err
			}
			_, err := tx.NewEpoch(ctx)
			return err
		})
		if err != nil {
			return fmt.Errorf("cannot record an order that was held: %w", err)
		}
		db.brakes.mu.Lock()
		db.brakes.held = db.brakes.held[1:]
		db.brakes.mu.Unlock()
	}
	return nil
}

// AsHeld gives an engagement the state that it has while that cannot be written.
func (db *DB) AsHeld(e *engagement.Engagement) {
	for _, b := range db.Held() {
		if b.EngagementID == e.ID && b.State != "" && (e.State == engagement.Open || e.State == engagement.Paused) {
			e.State, e.StateReason = b.State, b.Reason
		}
	}
	if e.State == engagement.Open && db.Full() {
		e.State, e.StateReason = engagement.Paused, "the database's disk is full"
	}
}
