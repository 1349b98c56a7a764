package evidence

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/scope"
)

const (
	// listed is the most breaches or resolvers that a report holds.
	listed = 100
	// maxSources bounds the scope files that are held, since they are read
	// before the log is known to be the one that was signed.
	maxSources = 512 << 20
)

// An audit works a report out of a log. It takes none of the server's
// conclusions: it counts, and judges, for itself.
type audit struct {
	Report
	*reader
	judge *ledger.Judge
	// sources holds each revision's scope file. Those that are equal are shared.
	sources     [][]byte
	sourceBytes int64
	accounts    map[string]*account
	opened      int
	erased      int64
}

func newAudit(r *reader, report Report) *audit {
	a := &audit{Report: report, reader: r, accounts: map[string]*account{}}
	a.Scopes = []engagement.Revision{}
	a.judge = ledger.NewJudge(func(revision int) (*scope.Scope, error) { return scope.Parse(a.sources[revision-1]) }, &ledger.Scopes{})
	return a
}

// entry takes an entry and reads what is attached to it.
func (a *audit) entry(e ledger.Entry) error {
	if err := a.judge.Observe(e); err != nil {
		return a.damaged("%v", err)
	}
	if e.Kind == ledger.KindRevision {
		return a.revision(e)
	}
	for _, attached := range e.Attached {
		if attached.Type == ledger.Records {
			if err := a.records(attached, func(l ledger.Line) error { return a.record(e, l) }); err != nil {
				return err
			}
			continue
		}
		whole, err := a.file(attached, io.Discard)
		if err != nil {
			return err
		}
		if a.Files++; !whole {
			what := strings.TrimSpace(attached.Type + " " + attached.Name)
			a.gap(engagement.Gap{From: e.At, Until: e.At, Reason: fmt.Sprintf("the bundle lacks the %.300s of %.64s", what, e.Subject)})
		}
	}
	if err := a.note(e); err != nil {
		return a.damaged("%v", err)
	}
	return nil
}

func (a *audit) note(e ledger.Entry) error {
	switch e.Kind {
	case ledger.KindStarted:
		var data struct {
			Name string `json:"name"`
		}
		err := json.Unmarshal(e.Data, &data)
		a.Name = data.Name
		return err
	case ledger.KindResumed:
		a.State = engagement.Open
	case ledger.KindPaused, ledger.KindStopped, ledger.KindClosed:
		a.State = engagement.State(strings.TrimPrefix(e.Kind, "engagement."))
	case ledger.KindPurged:
		a.State = engagement.Purged
		return json.Unmarshal(e.Data, &a.Purge)
	case ledger.KindRunQueued:
		a.Runs++
	case ledger.KindVMClaimed, ledger.KindTraffic, ledger.KindGap, ledger.KindVMEnded, ledger.KindVMLost:
		return a.book(e)
	}
	return nil
}

func (a *audit) revision(e ledger.Entry) error {
	if len(e.Attached) != 1 || e.Attached[0].Size < 0 || e.Attached[0].Size > maxSources-a.sourceBytes {
		return a.damaged("a revision has one scope file, and all of them at most %d MiB", maxSources>>20)
	}
	var source bytes.Buffer
	if whole, err := a.file(e.Attached[0], &source); err != nil {
		return err
	} else if !whole {
		return a.damaged("a scope file is missing")
	}
	a.Files++
	if last := len(a.sources) - 1; last >= 0 && bytes.Equal(a.sources[last], source.Bytes()) {
		a.sources = append(a.sources, a.sources[last]) // only approvals have changed
		return nil
	}
	a.sources, a.sourceBytes = append(a.sources, source.Bytes()), a.sourceBytes+int64(source.Len())
	a.Scopes = append(a.Scopes, engagement.Revision{Number: len(a.sources), Created: e.At, Actor: e.Actor, SHA256: e.Attached[0].SHA256})
	return nil
}

func (a *audit) record(e ledger.Entry, l ledger.Line) error {
	switch f := l.Flow; {
	case f != nil:
		a.Flows++
		a.Verdict.Add(*f)
		a.account(e).recorded.Add(*f)
		to := netip.AddrPortFrom(f.Address, uint16(f.Port))
		if f.Origin == "resolver" && f.Verdict == engagement.Allowed && len(a.Resolvers) < listed && !slices.Contains(a.Resolvers, to) {
			a.Resolvers = append(a.Resolvers, to)
		}
	case l.Query != nil:
		if a.Queries++; l.Query.Verdict == engagement.Blocked && !l.Query.Exclusion {
			a.Verdict.BlockedLookups += l.Query.Count
		}
	default:
		if a.Requests++; l.Request.Verdict == engagement.Blocked {
			a.Verdict.BlockedRequests += l.Request.Count
		}
	}
	breach, err := a.judge.Record(e.Subject, l)
	if err != nil {
		return fmt.Errorf("line %d cannot be judged: %w", a.number, err)
	}
	if breach != nil {
		if a.Verdict.Violations++; len(a.Verdict.Breaches) < listed {
			a.Verdict.Breaches = append(a.Verdict.Breaches, *breach)
		}
	}
	return nil
}

func (a *audit) gap(g engagement.Gap) { a.Verdict.Gaps = append(a.Verdict.Gaps, g) }

func (a *audit) conclude() (*Report, error) {
	// Anybody can put an entry's hash in its place, and the root stays the same.
	if a.erased > 0 && a.Purge == nil {
		return nil, errors.New("the bundle has been changed: entries are erased, and the log holds no purge")
	}
	if a.Purge != nil {
		a.gap(engagement.Gap{From: a.Purge.At, Until: a.Purge.At, Reason: "the engagement was purged, so nothing can be judged again"})
	}
	a.settleAll()
	a.Verdict.Result = ledger.ResultOf(a.Verdict)
	return &a.Report, nil
}
