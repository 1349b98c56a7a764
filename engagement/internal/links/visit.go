package links

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/identity"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/store/record"
	"engage/engagement/internal/store/safety"
	"engage/engagement/internal/txn"
	"engage/engagement/stoplink"
	"engage/internal/safe"
)

const (
	// shown is how far back "now" reaches.
	shown    = time.Minute
	maxHosts = 100
	// The log is for ever, so a page that reloads itself, or a script, must not fill it.
	visitLasts         = 10 * time.Minute
	questionsPerMinute = 30
)

// errNoLink does not say whether there ever was one.
var errNoLink = engagement.Refuse(engagement.CodeNotFound, "this link has expired, was withdrawn, or is not complete; ask the testers for a new one")

// A visit is one use of a link that holds.
type visit struct {
	link       *safety.StopLink
	engagement *store.Engagement
	// actor may pause and read the engagement. It never leaves this package.
	actor engagement.Actor
}

func (s *Links) visit(ctx context.Context, secret string) (v visit, err error) {
	v.link, err = s.db.StopLinkByHash(ctx, identity.HashSecret(secret))
	if errors.Is(err, pg.ErrNotFound) || err == nil && (v.link.Revoked != nil || !v.link.Expires.After(txn.Now())) {
		return v, errNoLink
	} else if err != nil {
		return v, fmt.Errorf("looking up a stop link: %w", err)
	}
	if v.engagement, err = s.db.Engagement(ctx, v.link.EngagementID); err != nil {
		return v, fmt.Errorf("reading a stop link's engagement: %w", err)
	}
	s.db.AsHeld(&v.engagement.Engagement)
	v.actor = engagement.Actor{ID: v.link.ID, Name: "client:" + v.link.Name, Roles: map[string]engagement.Role{v.link.EngagementID: engagement.Agent}}
	return v, nil
}

// note puts a use on the record, if check agrees. A full disk must not take the brake away.
func (s *Links) note(ctx context.Context, v visit, kind string, data any, check func(*safety.StopLink, time.Time) error) error {
	err := s.db.Edit(ctx, v.actor, v.link.EngagementID, func(tx *txn.Tx) error {
		l, err := tx.StopLink(ctx, v.link.ID)
		if err != nil {
			return err
		}
		if err := check(l, tx.Now); err != nil {
			return err
		}
		l.Used = &tx.Now
		if err := tx.SaveStopLink(ctx, l); err != nil {
			return err
		}
		return tx.Record(ctx, kind, l.ID, data)
	})
	if errors.Is(err, pg.ErrFull) {
		return nil
	}
	return err
}

// ClientView shows the holder of a link what is being sent to the client now.
func (s *Links) ClientView(ctx context.Context, secret string) (view stoplink.View, err error) {
	v, err := s.visit(ctx, secret)
	if err != nil {
		return view, err
	}
	if used := v.link.Used; used == nil || txn.Now().Sub(*used) > visitLasts {
		if err := s.note(ctx, v, kindOpened, nil, func(*safety.StopLink, time.Time) error { return nil }); err != nil {
			return view, err
		}
	}
	e, now := v.engagement, txn.Now()
	sc, err := s.db.ScopeAt(ctx, s.db.Queries, e.ID, e.Revision)
	if err != nil {
		return view, err
	}
	view = stoplink.View{
		Client: sc.Authorization.Client, Reference: sc.Authorization.Reference, State: e.State,
		Window: txn.WindowOf(sc, e, now), Expires: v.link.Expires, Since: now.Add(-shown), Until: now,
	}
	if e.State == engagement.Paused {
		if view.PausedHere, err = s.db.PausedByLink(ctx, e.ID); err != nil {
			return view, fmt.Errorf("finding who paused: %w", err)
		}
	}
	if view.Shut, err = s.db.ShutHosts(ctx, e.ID); err != nil {
		return view, fmt.Errorf("reading the shut hosts: %w", err)
	}
	for i := range view.Shut {
		view.Shut[i].Running = nil
	}
	return view, s.addTraffic(ctx, e, &view)
}

func (s *Links) addTraffic(ctx context.Context, e *store.Engagement, view *stoplink.View) error {
	busiest, all, err := s.db.Recipients(ctx, e.ID, view.Since, maxHosts)
	if err != nil {
		return fmt.Errorf("summing up the traffic: %w", err)
	}
	view.Traffic, view.MoreHosts = busiest, all-len(busiest)
	gaps, err := s.db.GapsDuring(ctx, record.Search{IDs: []string{e.ID}, Since: view.Since, Until: view.Until.Add(-fleet.OnlineWithin)}, view.Until.Add(-fleet.OnlineWithin))
	if err != nil {
		return fmt.Errorf("looking for gaps in the record: %w", err)
	}
	view.Incomplete = len(gaps) > 0
	return nil
}

// ClientWho tells the holder of a link whether the engagement sent to or from one address at about some time.
func (s *Links) ClientWho(ctx context.Context, secret string, req engagement.WhoRequest) (answer stoplink.Answer, err error) {
	v, err := s.visit(ctx, secret)
	if err != nil {
		return answer, err
	}
	if _, err := netip.ParseAddr(req.Address); err != nil {
		return answer, txn.Invalid("give one IP address: that of your host, or the one that the traffic came from")
	}
	if err := s.note(ctx, v, kindAsked, txn.Fields{"at": req.At, "address": req.Address, "port": req.Port}, mayAsk); err != nil {
		return answer, err
	}
	who, err := s.delivery.Who(ctx, v.actor, req)
	if err != nil {
		return answer, err
	}
	answer = stoplink.Answer{Answer: who.Answer, Reason: who.Reason, Since: who.Since, Until: who.Until, OnlyWatch: who.Answer == engagement.WhoYes && !who.More}
	for _, m := range who.Matches {
		if m.Verdict != engagement.Allowed {
			continue // it reached nobody
		}
		if answer.First.IsZero() || m.First.Before(answer.First) {
			answer.First = m.First
		}
		if m.Last.After(answer.Last) {
			answer.Last = m.Last
		}
		answer.OnlyWatch = answer.OnlyWatch && m.Origin == engagement.WatchOrigin
	}
	return answer, nil
}

func mayAsk(l *safety.StopLink, now time.Time) error {
	if l.Asking == nil || now.Sub(*l.Asking) >= time.Minute {
		l.Asking, l.Questions = &now, 0
	}
	if l.Questions++; l.Questions > questionsPerMinute {
		return txn.Later(engagement.Refuse(engagement.CodeBusy, "this link has asked %d questions within a minute; wait a moment", questionsPerMinute), l.Asking.Add(time.Minute).Sub(now))
	}
	return nil
}

// ClientPause pauses the engagement for the holder of a link, and returns once
// nothing can be sent. Only an operator resumes it.
func (s *Links) ClientPause(ctx context.Context, secret, message string) error {
	v, err := s.visit(ctx, secret)
	if err != nil || v.engagement.State.Final() {
		return err
	}
	reason := "paused by the client"
	if message = strings.Join(strings.Fields(message), " "); message != "" {
		reason += ": " + safe.Shorten(safe.Line(message), 500)
	}
	// Whoever closes the page must not take the order back.
	_, err = s.lifecycle.Pause(context.WithoutCancel(ctx), v.actor, v.engagement.Name, reason)
	return err
}
