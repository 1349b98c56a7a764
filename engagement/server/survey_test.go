package server

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/scope"
	"engage/test/lab"
)

func TestAStartHeedsWhatItsWorkerFinds(t *testing.T) {
	s := openStage(t, Config{URL: "https://203.0.113.50"})
	w := s.puppet("w", 1)
	at := func(addr string) []netip.Addr { return []netip.Addr{netip.MustParseAddr(addr)} }
	known := map[string]wire.Lookup{
		"www.example.com":  {Canonical: "edge.example.net", Addrs: at("198.51.100.7")},
		"app.example.com":  {Addrs: at("198.51.100.8")},
		"db.example.com":   {Addrs: at("203.0.113.9")},
		"slow.example.com": {Failure: "resolver 192.0.2.53:53 did not answer"},
	}
	var (
		firewalls atomic.Value
		asked     atomic.Int64
	)
	firewalls.Store([2]string{"", "ip6tables drops it"})
	s.ok(bus.Handle(w.conn, wire.SurveyUplink, func(_ context.Context, order wire.SurveyOrder) (wire.Survey, error) {
		lookUp := func(names []string) (found []wire.Lookup) {
			for _, name := range names {
				l := known[name]
				l.Name = name
				found = append(found, l)
				asked.Add(1)
			}
			return found
		}
		return wire.Survey{Firewalls: firewalls.Load().([2]string), Targets: lookUp(order.Targets), Excluded: lookUp(order.Excluded)}, nil
	}))
	file := func(name, body string) engagement.ScopeFile {
		return engagement.ScopeFile{Scope: "name: " + name + "\nauthorization: {reference: T-1}\n" + body}
	}
	start := func(name, body string) (engagement.Opening, error) {
		w.say(wire.Beat{})
		return s.Start(t.Context(), owner, file(name, body))
	}

	for body, want := range map[string]string{
		"targets: [203.0.113.0/24]\nexclude: [bd.example.com]":   "line 4: bd.example.com has no address",
		"targets: [203.0.113.0/24]\nexclude: [slow.example.com]": "did not answer",
		"targets: ['2001:db8::1']":                               "on worker w, ip6tables drops it",
		"targets: ['https://203.0.113.7/shop/']":                 "cannot be enforced",
	} {
		if _, err := start("refused", body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}

	const body = "targets: [203.0.113.0/24, www.example.com, app.example.com, 'https://shop.example.com/cart/']\nexclude: [db.example.com, {host: old.example.com, no_address: true}]\nplan: [nmap: {ports: 22}]\n"
	opening, err := start("names", body)
	s.ok(err)
	for _, want := range []string{
		"line 3: www.example.com is an alias of edge.example.net, at 198.51.100.7; that is outside the scope's domains",
		"line 3: app.example.com leads to 198.51.100.8", "line 3: shop.example.com has no address", "line 4: db.example.com leads to 203.0.113.9",
		"line 3: 203.0.113.50 is cut out",
	} {
		if got := scope.Problems(opening.Notices).Error(); !strings.Contains(got, want) {
			t.Errorf("want %q among\n%s", want, got)
		}
	}
	if !slices.ContainsFunc(opening.Untested, func(u scope.Untested) bool { return u.Target == "www.example.com" }) {
		t.Errorf("the plan would scan the proxy for the alias: %+v", opening.Untested)
	}
	s.ok(s.db.Edit(t.Context(), owner, opening.Engagement.ID, func(tx *txn.Tx) error {
		first, err := tx.Revision(t.Context(), tx.Engagement.ID, 1)
		s.ok(err)
		s.ok(tx.Revise(t.Context(), first.Doc.Source, nil, ""))
		next, err := tx.Revision(t.Context(), tx.Engagement.ID, 2)
		if s.ok(err); !next.Doc.URLPaths || len(next.Doc.Aliases) != 1 || !slices.Equal(next.Doc.Resolved["db.example.com"], at("203.0.113.9")) {
			t.Errorf("the next revision is %+v", next.Doc)
		}
		return tx.SaveEngagement(t.Context(), tx.Engagement)
	}))

	known["cache.example.com"] = wire.Lookup{Addrs: at("203.0.113.11")}
	before := asked.Load()
	w.say(wire.Beat{})
	change, err := s.Amend(t.Context(), owner, "names", file("names", strings.Replace(body, "exclude: [", "exclude: [cache.example.com, bd.example.com, ", 1)))
	s.ok(err)
	if got := scope.Problems(change.Notices).Error(); asked.Load() != before+2 || !strings.Contains(got, "bd.example.com has no address") {
		t.Errorf("an amendment with two new names asked for %d, and says\n%s", asked.Load()-before, got)
	}
	for destination, want := range map[string]bool{"203.0.113.11:22/tcp": false, "203.0.113.9:22/tcp": false, "203.0.113.12:22/tcp": true} {
		if got, err := s.Explain(t.Context(), owner, "names", destination); err != nil || got.Allowed != want {
			t.Errorf("after the amendment, %s: %+v, %v", destination, got, err)
		}
	}

	before = asked.Load()
	if _, err := start("names", body); engagement.CodeOf(err) != engagement.CodeExists {
		t.Errorf("a second start: %v", err)
	}
	_, err = start("later", body+"window: {start: 2099-01-01}")
	if s.ok(err); asked.Load() != before {
		t.Error("names were looked up for a start that may send nothing")
	}
}

func TestTheControlPlaneIsCutOutUnasked(t *testing.T) {
	lab.NeedRoot(t)
	machine := lab.NewNamespace(t)
	machine.Run(t, "ip", "address", "add", "203.0.113.1/32", "dev", "lo")
	c := Config{NATS: NATS{URL: "tls://203.0.113.3:4222, tls://[2001:db8::3]:4222"}, Log: slog.New(slog.DiscardHandler)}
	var got []netip.Prefix
	err := machine.Do(func() (err error) {
		got, err = controlPlane(t.Context(), c, []string{"203.0.113.2", "127.0.0.1"})
		return err
	})
	if want := "[203.0.113.1/32 203.0.113.2/32 203.0.113.3/32 2001:db8::3/128]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v and %v, want %s", got, err, want)
	}
}
