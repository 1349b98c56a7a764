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
	"engage/engagement/internal/recheck"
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
		return page, reflag(ctx, s, e, page.Items, func(h *engagement.Host) (*engagement.Sighting, []findings.Asset) {
			return &h.Sighting, []findings.Asset{hostAsset(h.Host)}
		})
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
		return page, reflag(ctx, s, e, page.Items, func(v *engagement.Service) (*engagement.Sighting, []findings.Asset) {
			return &v.Sighting, []findings.Asset{v.Asset}
		})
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
		switch {
		case f.Drafts != "" && f.Drafts != engagement.OnlyDrafts && f.Drafts != engagement.NoDrafts:
			return page, txn.Invalid("drafts is only or none, and not %.40q", f.Drafts)
		case onTheTeam(a, e.ID):
		case f.Drafts == engagement.OnlyDrafts:
			return engagement.Page[engagement.Finding]{Items: []engagement.Finding{}}, nil
		default:
			f.Drafts = engagement.NoDrafts
		}
		if page, err = s.db.Findings(ctx, e.ID, f, at); err != nil {
			return page, err
		}
		return page, reflag(ctx, s, e, page.Items, findingSighting)
	})
}

func findingSighting(f *engagement.Finding) (*engagement.Sighting, []findings.Asset) {
	return &f.Sighting, Assets(f.Places)
}

// Finding returns a finding with its sources, its history and the commands that led to it.
func (s *Results) Finding(ctx context.Context, a engagement.Actor, id string) (d engagement.FindingDetail, err error) {
	// An edit relies on the version being that of the text.
	err = s.db.AtOneMoment(ctx, func(ctx context.Context) (err error) {
		d, err = s.detail(ctx, a, id)
		return err
	})
	return d, err
}

func (s *Results) detail(ctx context.Context, a engagement.Actor, id string) (d engagement.FindingDetail, err error) {
	f, err := FindingFor(ctx, s.db, a, engagement.Viewer, id)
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
	d = engagement.FindingDetail{Finding: one[0], Engagement: e.Name, Path: []attacktree.Node{}, Checks: recheck.Describe(f)}
	if d.Continued, err = s.continued(ctx, a, id); err != nil {
		return d, err
	}
	if d.Sources, err = s.db.SourcesOfFinding(ctx, f); err != nil {
		return d, err
	}
	if d.Sightings, err = s.db.Observations(ctx, f); err != nil {
		return d, err
	}
	if d.History, err = s.db.History(ctx, id); err != nil {
		return d, err
	}
	if onTheTeam(a, e.ID) {
		d.Version, d.Fields = len(d.History), f.Fields()
	} else {
		d.History = withoutInternals(d.History)
	}
	if d.Run == "" {
		return d, nil
	}
	tree, err := control.ReadTree(ctx, s.db.Queries, e.ID)
	if err != nil {
		return d, err
	}
	if path, err := tree.PathToRun(d.Run); !errors.Is(err, attacktree.ErrNoNode) {
		d.Path = path
		return d, err
	}
	return d, nil
}

// continued returns those copies of a finding that the actor may see.
func (s *Results) continued(ctx context.Context, a engagement.Actor, id string) (map[string]string, error) {
	copies, err := s.db.Copies().Later(ctx, id)
	visible := map[string]string{}
	for _, c := range copies {
		if a.RoleIn(c.EngagementID) != "" {
			visible[c.Engagement] = c.ID
		}
	}
	return visible, err
}

// onTheTeam reports whether an actor may read notes, drafts and earlier wordings. A viewer may be the client.
func onTheTeam(a engagement.Actor, engagementID string) bool {
	return a.RoleIn(engagementID).Covers(engagement.Agent)
}

func withoutInternals(history []engagement.TriageEntry) []engagement.TriageEntry {
	for i := range history {
		history[i].Note = ""
		for j, c := range history[i].Changes {
			history[i].Changes[j] = engagement.FieldChange{Field: c.Field}
		}
	}
	return slices.DeleteFunc(history, func(t engagement.TriageEntry) bool {
		return t.Status == "" && t.Severity == "" && len(t.Citations)+len(t.Changes) == 0
	})
}

// FindingFor reads a finding for an actor who has the role there. To a viewer, a draft does not exist.
func FindingFor(ctx context.Context, db *txn.DB, a engagement.Actor, role engagement.Role, id string) (*inventory.Finding, error) {
	f, err := txn.Reach(a, role, "finding", id,
		func() (*inventory.Finding, error) { return db.Finding(ctx, id) },
		func(f *inventory.Finding) string { return f.EngagementID })
	if err == nil && f.Draft && !onTheTeam(a, f.EngagementID) {
		return nil, engagement.Refuse(engagement.CodeNotFound, "there is no finding %q", id)
	}
	return f, err
}

// Edit is the database's Edit for what a test found. It waits for a report that is being
// read, but not with the engagement's lock or a connection in hand: a stop needs both.
func Edit(ctx context.Context, db *txn.DB, a engagement.Actor, engagementID string, f func(*txn.Tx) error) error {
	for {
		err := editUnlessPurged(ctx, db, a, engagementID, func(tx *txn.Tx) error {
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
func editUnlessPurged(ctx context.Context, db *txn.DB, a engagement.Actor, engagementID string, f func(*txn.Tx) error) error {
	return db.Edit(ctx, a, engagementID, func(tx *txn.Tx) error {
		if tx.Engagement.State == engagement.Purged {
			return errPurged
		}
		return f(tx)
	})
}

var errPurged = engagement.Refuse(engagement.CodeClosed, "the engagement is purged, and takes no more of the client's data")

// runIn reads a run of one engagement. Another's does not exist.
func runIn(ctx context.Context, q store.Queries, e *store.Engagement, id string) (*store.Run, error) {
	id, err := txn.ExpandIn(ctx, q, e.ID, id)
	if err != nil {
		return nil, err
	}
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
