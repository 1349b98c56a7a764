package record

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/pg"
	"engage/internal/safe"
)

// probing reports whether a flow is a guest's try at a target.
func probing(f *engagement.Flow) bool { return flows.ToTarget(f) && f.Origin != "target" }

func answered(f *engagement.Flow) bool {
	return f.Verdict == engagement.Allowed && f.ReplyPackets > f.RouterReplies
}

// fateOf returns a flow's fate as the table tried has it, or nothing if the flow tried nothing. One that was
// allowed may still have expired inside the guard, or met the host's firewall: it then has no address beyond the uplink.
func fateOf(f *engagement.Flow) string {
	switch {
	case !probing(f) || f.Verdict == engagement.Shut:
		return ""
	case f.Verdict == engagement.Allowed && f.NATAddress.IsValid() || answered(f):
		return fateLeft
	case f.Packets <= 0:
		return ""
	case f.Verdict == engagement.Blocked && f.Code != "host_shut":
		return fateBlocked
	}
	return fateStopped
}

// gather sums up some of an engagement's batches.
func gather(ctx context.Context, conn pg.Conn, engagementID string, batches []int64) (gathered, error) {
	all := gathered{}
	if len(batches) == 0 {
		return all, nil
	}
	running, err := spansFor(ctx, conn, engagementID, batches)
	if err != nil {
		return nil, fmt.Errorf("read when the runs were going on: %w", err)
	}
	filter, hosts := flows.Of(engagementID), map[netip.Addr]string{}
	filter.Batches = batches
	err = filter.Each(ctx, conn, func(f flows.Flow) {
		fate := fateOf(f.Flow)
		if fate == "" {
			return
		}
		host, known := hosts[f.Address]
		if !known {
			host = f.Address.String()
			hosts[f.Address] = host
		}
		g := all.at(tryKey{running.senders(f.Flow), host, f.ServerName, f.Protocol, fate})
		g.answered = g.answered || answered(f.Flow)
		g.ports.Add(f.Port)
	})
	return all, err
}

// gathered holds tries to which more may be added.
type gathered map[tryKey]*gathering

// A tryKey has the senders with spaces between them.
type tryKey struct{ senders, host, serverName, protocol, fate string }

type gathering struct {
	answered bool
	ports    flows.Ports
}

func (all gathered) at(key tryKey) *gathering {
	g := all[key]
	if g == nil {
		g = &gathering{}
		all[key] = g
	}
	return g
}

func (all gathered) add(t *try) error {
	g := all.at(tryKey{strings.Join(t.Senders, " "), t.Host, t.ServerName, t.Protocol, t.Fate})
	g.answered = g.answered || t.Answered
	return g.ports.AddBytes(t.Ports)
}

func (all gathered) tries() (tries []*try) {
	for k, g := range all {
		ports := g.ports.Bytes()
		digest := sha256.Sum256(ports)
		tries = append(tries, &try{strings.Fields(k.senders), k.host, safe.Stored(k.serverName), safe.Stored(k.protocol), k.fate, g.answered, ports, digest[:]})
	}
	return tries
}

// spans are when each VM's runs were going on, in the order of their IDs.
type spans map[string][]span

type span struct {
	ID, VM  string
	Started time.Time
	Ended   *time.Time
}

// spansFor reads the spans that the batches' flows of no one run may need.
func spansFor(ctx context.Context, conn pg.Conn, engagementID string, batches []int64) (spans, error) {
	rows, err := pg.Values[span](ctx, conn, `SELECT id, vm, started, ended FROM runs WHERE started IS NOT NULL
		AND vm IN (SELECT vm FROM flow_batches WHERE engagement_id = $1 AND last_n = ANY($2) AND '' = ANY(runs)) ORDER BY id`, engagementID, batches)
	all := spans{}
	for _, row := range rows {
		all[row.VM] = append(all[row.VM], row)
	}
	return all, err
}

// senders returns, with spaces between them, the run that sent a flow, or else all that were going on in its VM, or else the VM.
func (s spans) senders(f *engagement.Flow) string {
	if f.Run != "" {
		return f.Run
	}
	var ids []string
	for _, r := range s[f.VM] {
		if !r.Started.After(f.Last) && (r.Ended == nil || !r.Ended.Before(f.First)) {
			ids = append(ids, r.ID)
		}
	}
	if len(ids) == 0 {
		return f.VM
	}
	return strings.Join(ids, " ")
}
