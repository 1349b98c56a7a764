package egress

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// Tool sources and services are reached from a second network, which has no guest: only the
// proxy's sockets. It has its own uplink, hub, rules and counters, so a tool
// source's address is never open on the way to the client, nor a target's on the
// way to the tools. It has a lease while its VM's network has one, and its
// record and counters are handed over as part of that network's.
const toolsSuffix = ".tools"

func (n *Network) isTools() bool { return strings.HasSuffix(n.id, toolsSuffix) }

// toolNetwork returns the tool network, and makes it if there is none.
func (n *Network) toolNetwork() (*Network, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.view.Load() == nil || n.ctx.Err() != nil || n.revision.Proxy == nil || n.policy.Replay {
		return nil, errClosed
	}
	t := n.tools.Load()
	if t == nil {
		var err error
		if t, err = n.guard.open(n.id+toolsSuffix, n.rec.absorb, (*Network).create); err != nil {
			return nil, err
		}
		n.tools.Store(t)
	}
	if t.view.Load() == nil {
		n.toolsOf = basis{}
	}
	if err := n.syncTools(); err != nil {
		return nil, fmt.Errorf("the tool uplink: %w", err)
	}
	n.lease.mu.Lock()
	defer n.lease.mu.Unlock()
	if end := n.lease.ends[1-n.lease.next]; !t.leased() && time.Now().Before(end) {
		return t, t.renew(end)
	}
	return t, nil
}

// syncTools gives the tool network, if there is one, the revision. It needs n.mu.
func (n *Network) syncTools() error {
	t, r, now := n.tools.Load(), n.revision, basis{n.revision, n.scope}
	if t == nil || n.toolsOf == now {
		return nil
	}
	n.toolsOf = now
	if r.Proxy == nil || len(r.Scope.Aside()) == 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.revision = nil
		t.view.Store(nil)
		return t.disarm(errors.New("the scope has no tool sources or services"))
	}
	// The caps are promises to the client, and this traffic goes elsewhere.
	return t.Apply(Revision{Engagement: r.Engagement + toolsSuffix, Number: r.Number, Scope: n.scope, Uplink: r.Proxy.ToolUplink})
}

// withTools calls f on the tool network, if there is one.
func (n *Network) withTools(f func(*Network) error) error {
	if t := n.tools.Load(); t != nil {
		return f(t)
	}
	return nil
}

// adoptTools takes over the tool network, with what it has counted.
func (n *Network) adoptTools() error {
	if _, err := os.Lstat(n.dir + toolsSuffix); err != nil {
		return nil //nolint:nilerr // it never had one
	}
	t, err := n.guard.Adopt(n.id+toolsSuffix, n.rec.absorb)
	if errors.Is(err, ErrGone) {
		return n.guard.Remove(n.id + toolsSuffix) // half made, or sealed and half removed
	} else if err != nil {
		return err
	}
	n.tools.Store(t)
	return t.Flush()
}

// absorb is the tool network's sink.
func (r *recorder) absorb(b Batch) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.note(func(n *networkRecord) { n.Tools = b.Counters }); err != nil {
		return err
	}
	r.absorbed.Flows, r.absorbed.Summaries = append(r.absorbed.Flows, b.Flows...), append(r.absorbed.Summaries, b.Summaries...)
	r.queries, r.omitted, r.events = append(r.queries, b.Queries...), r.omitted+b.OmittedQueries, append(r.events, b.Events...)
	return nil
}
