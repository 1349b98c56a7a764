package record

import (
	"context"
	"fmt"
	"net/netip"
	"strconv"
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
		return "left"
	case f.Packets <= 0:
		return ""
	case f.Verdict == engagement.Blocked && f.Code != "host_shut":
		return "blocked"
	}
	return "stopped"
}

// A try is a row of the table tried, in the form that freshRows reads.
type try struct {
	Senders    []string   `json:"senders"`
	Address    netip.Addr `json:"address"`
	ServerName string     `json:"server_name"`
	Protocol   string     `json:"protocol"`
	Fate       string     `json:"fate"`
	Answered   bool       `json:"answered"`
	Ports      multirange `json:"ports"`
}

// freshRows defines fresh, from the tries in the argument $2.
const freshRows = `fresh AS (SELECT senders, host(address) AS host, server_name, protocol, fate, answered, ports FROM json_to_recordset($2)
	AS t (senders text[], address inet, server_name text, protocol text, fate text, answered boolean, ports int4multirange))`

type multirange struct{ flows.Ports }

// MarshalText spells the ports as Postgres does.
func (m *multirange) MarshalText() ([]byte, error) {
	text := []byte("{")
	for i, r := range m.Merged() {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(append(text, '['), int64(r.From), 10)
		text = append(strconv.AppendInt(append(text, ','), int64(r.To), 10), ']')
	}
	return append(text, '}'), nil
}

// triesIn sums up some of an engagement's batches.
func triesIn(ctx context.Context, conn pg.Conn, engagementID string, batches []int64) ([]*try, error) {
	tries := []*try{}
	if len(batches) == 0 {
		return tries, nil
	}
	running, err := spansFor(ctx, conn, engagementID, batches)
	if err != nil {
		return nil, fmt.Errorf("read when the runs were going on: %w", err)
	}
	type key struct {
		senders, serverName, protocol, fate string
		address                             netip.Addr
	}
	filter, known := flows.Of(engagementID), map[key]*try{}
	filter.Batches = batches
	err = filter.Each(ctx, conn, func(f flows.Flow) {
		fate := fateOf(f.Flow)
		if fate == "" {
			return
		}
		k := key{running.senders(f.Flow), f.ServerName, f.Protocol, fate, f.Address}
		t := known[k]
		if t == nil {
			t = &try{Senders: strings.Fields(k.senders), Address: f.Address, ServerName: safe.Stored(f.ServerName), Protocol: safe.Stored(f.Protocol), Fate: fate}
			known[k], tries = t, append(tries, t)
		}
		t.Answered = t.Answered || answered(f.Flow)
		t.Ports.Add(f.Flow)
	})
	return tries, err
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
