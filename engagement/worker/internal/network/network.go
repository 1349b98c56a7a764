// Package network keeps one VM's guard in line with its worker's terms: the
// revision, the caps, the proxy with its recording, and the lease.
package network

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"engage/egress"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/authority"
	"engage/engagement/worker/internal/guest"
	"engage/engagement/worker/internal/outbox"
	"engage/engagement/worker/internal/wait"
	"engage/engagement/worker/internal/watch"
	"engage/scope"
)

// A Host is what the networks of one worker share.
type Host struct {
	Server     *bus.Conn
	Uplink     func(name string) (egress.Uplink, error)
	ProxyRoots *x509.CertPool
	// Recordings is the folder of the snapshots' recordings.
	Recordings string
	Watch      *watch.Watch

	scopes  wait.Cache[scope.Scope]
	replays wait.Cache[egress.Recording]
}

// A Network is one VM's. Load, Install and Enforce belong to one goroutine.
type Network struct {
	// Network is set before the first run starts, and then never changes.
	*egress.Network
	Host     *Host
	Order    *wire.VMOrder
	Dir      string
	Secrets  *guest.Secrets
	Evidence *outbox.Outbox
	// Amended is called when one revision has replaced another.
	Amended func()
	// Watch probes the health of targets through it.
	Watch watch.Post
	// Rules are the last that were installed.
	Rules egress.Revision

	revision revision
	// installed is false after a failure, which leaves the network shut.
	installed bool
	// leased says that the kernel may hold a lease.
	leased bool
	// secretChanges is the grant's count as of when they were last fetched.
	secretChanges int64
	own           atomic.Pointer[scope.Scope] // of the revision
	caps          atomic.Pointer[egress.Caps] // of Rules
	proxied       atomic.Bool
	recording     sync.Mutex // guards the file of that name
}

// Scope returns what the last revision that was loaded allows the VM.
func (n *Network) Scope() *scope.Scope { return n.own.Load() }

// Proxied reports whether the VM's scope has names that are behind the proxy, or may prove to be,
// or its TLS is read. The guest must then trust the engagement's CA.
func (n *Network) Proxied() bool { return n.proxied.Load() }

// Caps returns the worker's share of the caps, as last installed.
func (n *Network) Caps() egress.Caps {
	if caps := n.caps.Load(); caps != nil {
		return *caps
	}
	return egress.Caps{}
}

// ErrNotShut says that an earlier lease may live until it runs out by itself.
var ErrNotShut = errors.New("the lease could not be taken back")

// Enforce renews the lease if the terms allow that, and otherwise takes it
// back. It is the only place where a lease is given.
func (n *Network) Enforce(ctx context.Context, t authority.Terms) (open bool, err error) {
	if t.Left() > 0 {
		if err = n.Install(ctx, t); err == nil {
			n.Watch.Follow(n.Network, n.Order.Planned, watch.Terms{Grant: t.Grant, Scope: n.revision.whole})
			// An error here may come with a lease, for the guard's own lookups.
			n.leased, err = true, n.Authorize(time.Now().Add(t.Left()))
			return err == nil && t.Left() > 0, err
		}
	}
	if n.leased {
		if err := n.Shut(); err != nil {
			return false, fmt.Errorf("%w: %w", ErrNotShut, err)
		}
	}
	n.leased = false
	return false, err
}

// Install puts the terms' revision and caps in force, if they are not.
func (n *Network) Install(ctx context.Context, t authority.Terms) error {
	next, err := n.rulesFor(ctx, t)
	if err != nil {
		return err
	}
	old := n.Rules
	if n.installed && next.Number == old.Number && next.Proxy == old.Proxy && reflect.DeepEqual(next.Caps, old.Caps) && reflect.DeepEqual(next.Uplink, old.Uplink) {
		return nil
	}
	began := time.Now()
	n.installed = false
	if err := n.apply(&next); err != nil {
		return err
	}
	if next.Number != old.Number {
		if old.Number != 0 {
			n.Amended()
		}
		if err := n.Evidence.Append(wire.Batch{Applied: &wire.RulesApplied{Revision: next.Number, Began: began.UTC()}}); err != nil {
			return fmt.Errorf("record revision %d: %w", next.Number, err)
		}
	}
	n.Rules, n.installed = next, true
	n.caps.Store(&next.Caps)
	return nil
}

func (n *Network) rulesFor(ctx context.Context, t authority.Terms) (next egress.Revision, err error) {
	if err := n.Load(ctx, t.Revision); err != nil {
		return next, err
	}
	if next = n.Rules; next.Number != t.Revision {
		next.Engagement, next.Number, next.Scope, next.Listeners = t.Engagement, t.Revision, n.Scope(), n.revision.listeners
		next.Redact, next.ReadTLS = &n.Secrets.Redact, n.Order.ReadTLS
	}
	whole := n.revision.whole
	if t.Share > 0 {
		next.Caps = shareOf(whole.Limits, t.Grant)
	} else if !n.installed {
		// No lease is given without a share, but the rules are checked all the same.
		next.Caps = egress.CapsOf(whole.Limits)
		next.Caps.RemainingBytes = nil
	}
	if next.Uplink, err = n.Host.Uplink(cmp.Or(whole.Uplink, scope.HostUplink)); err != nil {
		return next, err
	}
	next.Proxy, err = n.proxyFor(ctx, t.Grant, next.Scope)
	return next, err
}

// shareOf returns the worker's share of the scope's limits.
func shareOf(limits scope.Limits, g wire.Grant) egress.Caps {
	// A share never rounds down to zero, which would mean no cap at all.
	part := func(whole int64) int64 {
		return max(min(whole, 1), int64(float64(whole)*float64(g.Share)/wire.WholeShare))
	}
	caps := egress.CapsOf(limits)
	caps.PacketsPerSecond, caps.BytesPerSecond = part(caps.PacketsPerSecond), part(caps.BytesPerSecond)
	caps.TargetShare = float64(g.Share) / wire.WholeShare
	if caps.RemainingBytes != nil {
		caps.RemainingBytes, caps.Allotment = new(part(max(limits.TotalEgressBytes-g.BytesSent, 0))), int(g.Epoch)
	}
	return caps
}

// apply puts rules in force. A listener whose port the uplink cannot give must
// not cost the VM its way out, so the rules are then tried without listeners.
func (n *Network) apply(next *egress.Revision) error {
	err := n.Apply(*next)
	if err == nil || len(next.Listeners) == 0 {
		return err
	}
	next.Listeners = nil
	if n.Apply(*next) != nil {
		return err
	}
	return n.Evidence.Append(wire.Batch{Traffic: &wire.Traffic{Notes: []string{"its listeners are not open: " + err.Error()}}})
}

// proxyFor returns what the network's proxy needs under this grant, or nil if it
// needs none. While nothing changes it returns what the network already has.
func (n *Network) proxyFor(ctx context.Context, g wire.Grant, sc *scope.Scope) (_ *egress.Proxy, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if g.Secrets != n.secretChanges {
		if err := n.Secrets.Refresh(ctx); err != nil {
			return nil, err
		}
		n.secretChanges = g.Secrets
	}
	// A VM that replays stays shut, even if the scope has nothing left to replay.
	if !n.Proxied() && !n.Order.Replay {
		return nil, nil
	}

	old := n.Rules.Proxy
	var next egress.Proxy
	if old != nil {
		next = *old
	} else if next.ProxySettings, err = n.proxySettings(ctx); err != nil {
		return nil, err
	}
	next.Share, next.ToolBytes = float64(max(g.Share, 1))/wire.WholeShare, sc.Limits.ToolBytes-g.ToolBytes
	next.ServiceBytes = sc.Limits.ServiceBytes - g.ServiceBytes
	if len(sc.Aside()) > 0 {
		if next.ToolUplink, err = n.Host.Uplink(sc.ToolUplink); err != nil {
			return nil, err
		}
	}
	if old != nil && next.Share == old.Share && next.ToolBytes == old.ToolBytes && next.ServiceBytes == old.ServiceBytes && reflect.DeepEqual(next.ToolUplink, old.ToolUplink) {
		return old, nil
	}
	return &next, nil
}

func (n *Network) proxySettings(ctx context.Context) (s egress.ProxySettings, err error) {
	keys, err := n.Secrets.Keys(ctx)
	if err != nil {
		return s, err
	}
	s = egress.ProxySettings{Roots: n.Host.ProxyRoots, Conceal: &n.Secrets.Conceal, Redact: &n.Secrets.Redact, Brokered: n.Secrets.Brokered}
	if s.Authority, err = keys.Authority(); err != nil {
		return s, err
	}
	if n.Order.Record {
		s.Record = func(exchange []byte) error { return n.recordExchange(keys.Recordings, exchange) }
	} else if n.Order.Replay {
		s.Replay, err = n.loadRecording(ctx, keys.Recordings)
	}
	return s, err
}
