package results

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"engage/attacktree"
	"engage/engagement"
	"engage/engagement/internal/control"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/findings"
	"engage/internal/sleep"
)

// Hosts lists the hosts that have answered.
func (s *Results) Hosts(ctx context.Context, a engagement.Actor, name string, f engagement.AssetFilter) (engagement.Page[engagement.Host], error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (page engagement.Page[engagement.Host], err error) {
		at, err := parsePlace(f.Host)
		if err == nil {
			page, err = s.db.Hosts(ctx, e.ID, f, at)
		}
		if err != nil {
			return page, err
		}
		return page, reflag(ctx, s, e, page.Items, func(h *engagement.Host) (*engagement.Sighting, findings.Asset) { return &h.Sighting, hostAsset(h.Host) })
	})
}

// Services lists the open ports that an engagement has found.
func (s *Results) Services(ctx context.Context, a engagement.Actor, name string, f engagement.AssetFilter) (engagement.Page[engagement.Service], error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (page engagement.Page[engagement.Service], err error) {
		at, err := parsePlace(f.Host)
		if err == nil {
			page, err = s.db.Services(ctx, e.ID, f, at)
		}
		if err != nil {
			return page, err
		}
		return page, reflag(ctx, s, e, page.Items, func(v *engagement.Service) (*engagement.Sighting, findings.Asset) { return &v.Sighting, v.Asset })
	})
}

// Findings lists an engagement's findings.
func (s *Results) Findings(ctx context.Context, a engagement.Actor, name string, f engagement.FindingFilter) (engagement.Page[engagement.Finding], error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (page engagement.Page[engagement.Finding], err error) {
		at, err := parsePlace(f.Host)
		if err != nil {
			return page, err
		}
		if f.Severity, err = parseEach(f.Severity, ParseSeverity); err != nil {
			return page, err
		}
		if f.Status, err = parseEach(f.Status, parseFindingStatus); err != nil {
			return page, err
		}
		if page, err = s.db.Findings(ctx, e.ID, f, at); err != nil {
			return page, err
		}
		return page, reflag(ctx, s, e, page.Items, findingSighting)
	})
}

func findingSighting(f *engagement.Finding) (*engagement.Sighting, findings.Asset) {
	return &f.Sighting, f.Asset
}

// Finding returns a finding with its sources, its history and the commands that led to it.
func (s *Results) Finding(ctx context.Context, a engagement.Actor, id string) (d engagement.FindingDetail, err error) {
	f, err := s.findingFor(ctx, a, engagement.Viewer, id)
	if err != nil {
		return d, err
	}
	e, err := s.db.Engagement(ctx, f.EngagementID)
	if err != nil {
		return d, err
	}
	one := []engagement.Finding{f.Public()}
	if err := reflag(ctx, s, e, one, findingSighting); err != nil {
		return d, err
	}
	d = engagement.FindingDetail{Finding: one[0], Engagement: e.Name, Path: []attacktree.Node{}}
	if d.Sources, err = s.db.SourcesOfKey(ctx, e.ID, f.Key); err != nil {
		return d, err
	}
	if d.Sightings, err = s.db.Observations(ctx, f); err != nil {
		return d, err
	}
	if d.History, err = s.db.History(ctx, id); err != nil || f.Run == "" {
		return d, err
	}
	tree, err := control.ReadTree(ctx, s.db.Queries, e.ID)
	if err != nil {
		return d, err
	}
	if path, err := tree.PathToRun(f.Run); !errors.Is(err, attacktree.ErrNoNode) {
		d.Path = path
		return d, err
	}
	return d, nil
}

func (s *Results) findingFor(ctx context.Context, a engagement.Actor, role engagement.Role, id string) (*inventory.Finding, error) {
	return txn.Reach(a, role, "finding", id,
		func() (*inventory.Finding, error) { return s.db.Finding(ctx, id) },
		func(f *inventory.Finding) string { return f.EngagementID })
}

// editResults is Edit for what a test found. It waits for a report that is being
// read, but not with the engagement's lock or a connection in hand: a stop needs both.
func (s *Results) editResults(ctx context.Context, a engagement.Actor, engagementID string, f func(*txn.Tx) error) error {
	for {
		err := s.editUnlessPurged(ctx, a, engagementID, func(tx *txn.Tx) error {
			if free, err := tx.TryLockResults(ctx, engagementID); err != nil || !free {
				return cmp.Or(err, errReading)
			}
			return f(tx)
		})
		if !errors.Is(err, errReading) {
			return err
		}
		if err := sleep.For(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}

var errReading = errors.New("a report is being read")

// editUnlessPurged is Edit for what may change after the engagement is closed, when reports are written.
func (s *Results) editUnlessPurged(ctx context.Context, a engagement.Actor, engagementID string, f func(*txn.Tx) error) error {
	return s.db.Edit(ctx, a, engagementID, func(tx *txn.Tx) error {
		if tx.Engagement.State == engagement.Purged {
			return errPurged
		}
		return f(tx)
	})
}

var errPurged = engagement.Refuse(engagement.CodeClosed, "the engagement is purged, and takes no more of the client's data")

// runIn reads a run of one engagement. Another's does not exist.
func runIn(ctx context.Context, q store.Queries, e *store.Engagement, id string) (*store.Run, error) {
	r, err := q.Run(ctx, id)
	if errors.Is(err, pg.ErrNotFound) || err == nil && r.EngagementID != e.ID {
		return nil, engagement.Refuse(engagement.CodeNotFound, "%s has no run %q", e.Name, id)
	}
	return r, err
}

// parsePlace reads an address, a prefix or a name.
func parsePlace(host string) (p inventory.Place, err error) {
	host = strings.TrimSpace(host)
	if _, notAddress := netip.ParseAddr(host); notAddress == nil || strings.ContainsAny(host, "/:") {
		p.Within, err = ParsePrefix(host)
		return p, err
	}
	return inventory.Place{Name: strings.TrimSuffix(strings.ToLower(host), ".")}, nil
}

// parseEach reads the words of a filter, which may also come with commas between them.
func parseEach[T ~string](words []string, parse func(T) (T, error)) (parsed []string, err error) {
	for _, word := range strings.FieldsFunc(strings.Join(words, ","), func(r rune) bool { return r == ',' }) {
		v, err := parse(T(word))
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, string(v))
	}
	return parsed, nil
}

// ParseSeverity reads a caller's word for a severity.
func ParseSeverity(word findings.Severity) (findings.Severity, error) {
	severity, err := findings.ParseSeverity(string(word))
	if err != nil {
		return "", txn.Invalid("%v", err)
	}
	return severity, nil
}

func parseFindingStatus(word engagement.FindingStatus) (engagement.FindingStatus, error) {
	if !slices.Contains([]engagement.FindingStatus{
		engagement.FindingOpen, engagement.FindingConfirmed, engagement.FindingFalsePositive, engagement.FindingAccepted, engagement.FindingFixed,
	}, word) {
		return "", txn.Invalid("unknown status %.40q: use open, confirmed, false_positive, accepted or fixed", word)
	}
	return word, nil
}

// ParsePrefix reads an address or a prefix. Nothing gives the invalid prefix.
func ParsePrefix(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil && text != "" {
		return prefix, engagement.Refuse(engagement.CodeInvalid, "%q is neither an address nor a prefix", text)
	}
	return prefix, nil
}
