package monitor

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/safety"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// TakeReports returns what answers a worker's report.
func TakeReports(db *txn.DB) func(context.Context, string, wire.HealthReport) (wire.WatchList, error) {
	return func(ctx context.Context, worker string, report wire.HealthReport) (list wire.WatchList, err error) {
		if ok, err := db.HasGrant(ctx, report.Engagement, worker); err != nil {
			return list, err
		} else if !ok || len(report.Services) > wire.MaxWatched {
			return list, engagement.Refuse(engagement.CodeForbidden, "worker %s has no VM of this engagement, or reports too much at once", worker)
		}
		if len(report.Services) > 0 || report.Blind {
			if err := db.Edit(ctx, txn.Worker(worker), report.Engagement, func(tx *txn.Tx) error { return take(ctx, tx, report) }); err != nil {
				return list, fmt.Errorf("storing what the probes showed: %w", err)
			}
		}
		changed, err := db.WatchedSince(ctx, report.Engagement, report.Serial, wire.MaxWatched)
		list.Serial = report.Serial
		for _, w := range changed {
			list.Serial, list.Services = w.Serial, append(list.Services, w.Watched)
		}
		return list, err
	}
}

func take(ctx context.Context, tx *txn.Tx, report wire.HealthReport) error {
	if tx.Engagement.State == engagement.Purged {
		return txn.NotOpen(tx.Engagement)
	}
	current, err := keepReadings(ctx, tx, report.Services)
	if err != nil {
		return err
	}
	if report.Blind {
		note := "every host that was answering has fallen silent, so the way there is taken to be down, and no host is shut"
		if err := tx.Record(ctx, KindBlind, tx.Engagement.ID, txn.Fields{"note": note}); err != nil {
			return err
		}
	}
	var hosts []string
	for _, f := range report.Failures {
		if w := current[f.Service]; w != nil && !tx.Engagement.State.Final() {
			if news, err := shut(ctx, tx, w, f); err != nil {
				return err
			} else if news {
				hosts = append(hosts, w.Address.String())
			}
		}
	}
	if len(hosts) == 0 {
		return tx.SaveEngagement(ctx, tx.Engagement)
	}
	if err := revise(ctx, tx, "a watched service failed on "+strings.Join(hosts, ", ")); err != nil {
		return err
	}
	_, err = tx.NewEpoch(ctx)
	return err
}

// keepReadings stores each service's readings, and returns those that were not out of date.
func keepReadings(ctx context.Context, tx *txn.Tx, seen []wire.Watched) (map[netip.AddrPort]*safety.Watched, error) {
	e, addrs := tx.Engagement, make([]netip.Addr, len(seen))
	for i, w := range seen {
		addrs[i] = w.Address
	}
	rows, err := tx.WatchedAt(ctx, e.ID, addrs)
	if err != nil {
		return nil, err
	}
	stored, current := map[netip.AddrPort]*safety.Watched{}, map[netip.AddrPort]*safety.Watched{}
	for _, w := range rows {
		stored[w.At()] = w
	}
	for _, news := range seen {
		w := stored[news.At()]
		changed := w == nil || news.Armed && !w.Armed
		if w == nil {
			w = &safety.Watched{Watched: news}
		} else if news.Reopened != w.Reopened {
			continue
		}
		if w.Merge(news.Found, news.Names()...) || changed {
			e.WatchSerial++
			w.Serial, w.Armed = e.WatchSerial, w.Armed || news.Armed
		}
		if w.Tested = news.Tested; news.Last.At.After(w.Last.At) {
			w.Last = news.Last
		}
		if err := tx.SaveWatched(ctx, e.ID, w); err != nil {
			return nil, err
		}
		current[w.At()] = w
	}
	return current, nil
}

// NoteTraffic keeps when a test last sent to each watched host, which tells
// whether a reading was taken after the test.
func NoteTraffic(ctx context.Context, tx *txn.Tx, flows []engagement.Flow) error {
	if tx.Engagement.WatchSerial == 0 {
		return nil
	}
	last := map[netip.Addr]time.Time{}
	for i := range flows {
		if f := &flows[i]; f.Verdict == engagement.Allowed && f.Packets > 0 && f.Origin != engagement.WatchOrigin && f.Origin != "resolver" && f.Last.After(last[f.Address]) {
			last[f.Address] = f.Last
		}
	}
	if len(last) == 0 {
		return nil
	}
	return tx.NoteTested(ctx, tx.Engagement.ID, last)
}
