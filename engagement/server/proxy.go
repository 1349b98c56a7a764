package server

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// Requests lists what an engagement's guests asked of the proxy.
func (s *Server) Requests(ctx context.Context, a engagement.Actor, name string, p engagement.Paging) (engagement.Page[engagement.Request], error) {
	return view(ctx, s, a, name, func(e *store.Engagement) (engagement.Page[engagement.Request], error) {
		return s.db.ProxyRequests(ctx, e.ID, p)
	})
}

// checkRecording refuses a VM that could record or replay nothing.
func checkRecording(sc *scope.Scope, m engagement.Machine, snap *store.Snapshot) error {
	switch {
	case m.Record && m.Replay:
		return invalid("a VM can record or replay, not both")
	case m.Replay && snap == nil:
		return invalid("only a fork can replay; name a snapshot of a VM that was made with --record")
	case m.Replay && !snap.Recorded:
		return invalid("%s has no recording; take a snapshot of a VM that was made with --record", snap.ID)
	case m.Record && len(sc.Proxied()) == len(sc.ToolSources):
		return invalid("only targets behind the proxy are recorded, and the scope has none; give one shared: true")
	}
	return nil
}

// proxied stores a batch's requests, and counts its flows against limits.tool_traffic.
func (in intake) proxied(ctx context.Context, at store.Batch, t *wire.Traffic) error {
	var bytes int64
	for _, f := range t.Flows {
		if f.Origin == engagement.ToolOrigin && f.Verdict == engagement.Allowed {
			bytes += f.Bytes + f.ReplyBytes
		}
	}
	if bytes > 0 {
		if err := in.SpendToolBytes(ctx, in.e.ID, bytes); err != nil {
			return err
		}
	}
	return in.AddProxyRequests(ctx, at, t.Requests)
}
