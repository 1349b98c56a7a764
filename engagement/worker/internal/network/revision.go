package network

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"engage/egress"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// Each approval makes a revision. Without the caches each of a series of
// approvals or runs would parse a large file again, and each VM compile it.
const (
	scopeFileAge = 5 * time.Minute
	compiledAge  = 30 * time.Second
)

// A revision is one of the engagement's, as it applies to one VM.
type revision struct {
	number int
	// whole is what it allows the engagement, of which own may be a narrowing.
	whole, own *scope.Scope
	listeners  []egress.Listener
}

// Load fetches the revision of this number, unless the network has it.
func (n *Network) Load(ctx context.Context, number int) error {
	if n.revision.number == number {
		return nil
	}
	// If the server cannot supply it, the old lease runs out meanwhile.
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	h, order := n.Host, n.Order
	doc, err := bus.Insist(ctx, h.Server, wire.FetchRevision, wire.RevisionRef{Engagement: order.Engagement, Number: number})
	if err != nil {
		return err
	}
	file, err := h.scopes.Get(ctx, doc.Source.SHA256, scopeFileAge, func() (*scope.Scope, error) {
		source, err := h.Server.Fetch(ctx, order.Engagement, doc.Source)
		if err != nil {
			return nil, err
		}
		return scope.Parse(source)
	})
	if err != nil {
		return fmt.Errorf("read revision %d: %w", number, err)
	}
	allowed := func(own string) (*scope.Scope, error) {
		key, _ := json.Marshal([]any{doc, own}) // it came as JSON
		return h.scopes.Get(ctx, string(key), compiledAge, func() (*scope.Scope, error) { return doc.Scope(file, own) })
	}
	next := revision{number: number, listeners: listenersOf(doc, order.ID)}
	if next.whole, err = allowed(""); err == nil {
		next.own, err = allowed(order.Scope)
	}
	if err != nil {
		return fmt.Errorf("read revision %d: %w", number, err)
	}
	n.revision = next
	n.own.Store(next.own)
	n.proxied.Store(next.own.MayProxy() || order.ReadTLS)
	return nil
}

// listenersOf returns a VM's listeners. A port that is granted twice is open
// until the later end.
func listenersOf(doc wire.RevisionDoc, vm string) (listeners []egress.Listener) {
	for _, a := range doc.Listeners(vm) {
		l := egress.Listener{Protocol: scope.Proto(a.Listener.Protocol), Port: uint16(a.Listener.Port), Until: a.Until}
		if i := slices.IndexFunc(listeners, func(k egress.Listener) bool { return k.Protocol == l.Protocol && k.Port == l.Port }); i < 0 {
			listeners = append(listeners, l)
		} else if l.Until.After(listeners[i].Until) {
			listeners[i] = l
		}
	}
	return listeners
}
