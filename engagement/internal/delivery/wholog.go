package delivery

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/attribution"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/logfile"
	"engage/engagement/internal/logmatch"
	"engage/engagement/internal/results"
	"engage/engagement/internal/txn"
)

// arrival is how long a packet takes to reach the record.
const arrival = 3 * time.Second

// WhoLog says which run was behind each line of somebody else's access or firewall
// log, in the engagements that the actor may see. Nothing of the log is kept.
func (s *Delivery) WhoLog(ctx context.Context, a engagement.Actor, req engagement.WhoLogRequest, log io.Reader) (answer engagement.WhoLogAnswer, err error) {
	within := txn.Seconds(cmp.Or(req.WithinSeconds, 60))
	if within < 0 || within > time.Hour {
		return answer, txn.Invalid("a log's clock may be off by at most an hour")
	}
	zone, err := logfile.ParseZone(req.Zone)
	if err != nil {
		return answer, err
	}
	seenAs, err := results.ParsePrefix(req.SeenAs)
	if err != nil {
		return answer, err
	}
	// A slow upload must not hold a place.
	data, err := io.ReadAll(io.LimitReader(log, engagement.MaxLogBytes+1))
	if err != nil {
		return answer, txn.Invalid("the log did not arrive whole: %v", err)
	}
	select {
	case s.logs <- struct{}{}:
		defer func() { <-s.logs }()
	case <-ctx.Done():
		return answer, ctx.Err()
	}
	entries, err := logfile.Read(data, zone, txn.Now())
	if err != nil {
		return answer, err
	}
	m := logmatch.New(entries, within, seenAs)
	err = s.db.AtOneMoment(ctx, func(ctx context.Context) (err error) {
		answer, err = s.judgeLog(ctx, a, m, req.Host, within)
		return err
	})
	return answer, txn.ForCaller(err)
}

func (s *Delivery) judgeLog(ctx context.Context, a engagement.Actor, m *logmatch.Matcher, host string, within time.Duration) (answer engagement.WhoLogAnswer, err error) {
	now, periods := txn.Now(), m.Periods()
	search := searchBy(a, periods[0].Since, periods[len(periods)-1].Until)
	var hosts []netip.Prefix
	if host != "" {
		if hosts, err = s.placesOf(ctx, search, host); err != nil {
			return answer, err
		}
		if len(hosts) == 0 {
			return answer, txn.Invalid("%s", unknownName(host))
		}
	}
	if err := s.db.Find(search).Replay(ctx, m, hosts); err != nil {
		return answer, fmt.Errorf("read the record of the log's time: %w", err)
	}
	gaps, err := s.db.GapsDuring(ctx, search, now.Add(-fleet.OnlineWithin))
	if err != nil {
		return answer, fmt.Errorf("look for gaps in the record: %w", err)
	}
	answer = engagement.WhoLogAnswer{Lines: m.Judge(), Sources: m.Sources(), Gaps: gaps}
	for i := range answer.Lines {
		l := &answer.Lines[i]
		if l.Answer == engagement.WhoNo {
			if l.Reason = doubt(l.At, within, gaps, now); l.Reason != "" {
				l.Answer = engagement.WhoUnknown
			}
		}
		tally(&answer, l)
	}
	answer.Matches, err = s.logMatches(ctx, answer.Lines)
	return answer, err
}

// doubt says why the record cannot rule out traffic at some time, if it cannot.
func doubt(at time.Time, within time.Duration, gaps []engagement.EngagementGap, now time.Time) string {
	switch {
	case at.Add(-within).After(now):
		return notYet
	case at.Add(arrival).After(now):
		return "so far it is not on record, but the record of that moment is still on its way"
	case slices.ContainsFunc(gaps, func(g engagement.EngagementGap) bool {
		return !g.From.After(at.Add(within)) && !g.Until.Before(at.Add(-within))
	}):
		return hasGaps
	}
	return ""
}

func tally(answer *engagement.WhoLogAnswer, l *engagement.LogLine) {
	switch l.Answer {
	case engagement.WhoYes:
		answer.Yes++
	case engagement.WhoNo:
		answer.No++
	case engagement.WhoUnknown:
		answer.Unknown++
	case engagement.WhoUnread:
		answer.Unread++
		return
	}
	if answer.Since.IsZero() || l.At.Before(answer.Since) {
		answer.Since = l.At
	}
	if l.At.After(answer.Until) {
		answer.Until = l.At
	}
}

// logMatches sums up the lines that are engage's by their runs, and names everybody behind those.
func (s *Delivery) logMatches(ctx context.Context, lines []engagement.LogLine) ([]engagement.LogMatch, error) {
	var (
		matches = []engagement.LogMatch{}
		places  = map[[2]string]int{}
		vms     []string
	)
	for n, l := range lines {
		if l.Run == engagement.WatchOrigin {
			lines[n].Run, lines[n].Reason = "", cmp.Or(l.Reason, "it was one of engage's own health probes")
		}
		if l.Answer != engagement.WhoYes {
			continue
		}
		i, listed := places[[2]string{l.VM, l.Run}]
		if !listed {
			i, vms = len(matches), append(vms, l.VM)
			places[[2]string{l.VM, l.Run}] = i
			matches = append(matches, engagement.LogMatch{Engagement: l.Engagement, VM: l.VM, Run: l.Run, First: l.At, Last: l.At})
		}
		m := &matches[i]
		if m.Lines++; l.At.Before(m.First) {
			m.First = l.At
		} else if l.At.After(m.Last) {
			m.Last = l.At
		}
	}
	histories, err := s.db.Histories(ctx, vms, true)
	if err != nil {
		return nil, fmt.Errorf("read what was done in the VMs: %w", err)
	}
	for i := range matches {
		m := &matches[i]
		if m.Run == engagement.WatchOrigin {
			m.Run, m.Actor = "", engagement.WatchActor
			continue
		}
		// The log's times lack their fractions, and by its clock the run may not have begun.
		traffic := attribution.Traffic{First: m.First, Last: m.Last.Add(time.Second)}
		for _, done := range histories[m.VM] {
			if m.Run != "" && done.Run == m.Run {
				if m.Argv = done.Argv; done.From.After(traffic.Last) {
					traffic.Last = done.From
				}
			}
		}
		candidates := histories[m.VM].Candidates(traffic)
		m.Actor, m.Senders = candidates.Actors(), candidates.Besides(m.Run)
	}
	slices.SortStableFunc(matches, func(a, b engagement.LogMatch) int { return b.Lines - a.Lines })
	return matches, nil
}
