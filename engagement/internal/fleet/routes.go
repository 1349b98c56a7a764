package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// FindRoutes asks each sender by which interface and address it would send.
func FindRoutes(ctx context.Context, conn *bus.Conn, sc *scope.Scope, senders []engagement.Sender) {
	query := wire.RouteQuery{Uplink: UplinkOf(sc)}
	for _, allowed := range sc.Allowed() {
		if len(query.To) < 100 && !slices.Contains(query.To, allowed.Last) {
			query.To = append(query.To, allowed.Last)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var asking sync.WaitGroup
	for i := range senders {
		asking.Go(func() {
			found, err := bus.Call(ctx, conn, senders[i].Worker, wire.FindRoutes, query)
			senders[i].Routes, senders[i].Warning = found.Routes, found.Warning
			if err != nil {
				senders[i].Warning = err.Error()
			}
		})
	}
	asking.Wait()
}
