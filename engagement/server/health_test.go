package server

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/health"
	"engage/engagement/internal/monitor"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/engagement/stoplink"
	"engage/scope"
)

// probed reports one probe of a service that answered at its baseline.
func (r *testimony) probed(e *store.Engagement, service string, outcome health.Outcome, reopened int) wire.WatchList {
	r.t.Helper()
	at := netip.MustParseAddrPort(service)
	w := wire.Watched{
		Address: at.Addr(), Port: int(at.Port()), Armed: true, Reopened: reopened,
		Baseline: health.Reading{At: e.Started, Outcome: health.Answered, Millis: 2}, Last: health.Reading{At: txn.Now(), Outcome: outcome},
	}
	report := wire.HealthReport{Engagement: e.ID, Services: []wire.Watched{w}}
	if fault := w.Last.Fault(w.Baseline); fault != "" {
		report.Failures = []wire.Failure{{Service: at, Fault: fault, Ago: 8 * time.Second}}
	}
	return must(monitor.TakeReports(r.db)(r.t.Context(), r.worker, report))
}

// probe returns the flow of a health probe, as a worker reports it: under the run of the time.
func (r *testimony) probe(service string) engagement.Flow {
	f := r.flow(service, engagement.Allowed)
	f.Origin = engagement.WatchOrigin
	return f
}

// lapse spares a change the wait for the worker's authority to run out.
func (w *witness) lapse() { w.exec(`UPDATE grants SET expires = now()`) }

func (w *witness) hostCoverage(name, host string) engagement.HostCoverage {
	hosts := must(w.Coverage(w.t.Context(), owner, name)).Hosts
	if i := slices.IndexFunc(hosts, func(h engagement.HostCoverage) bool { return h.Host == host }); i >= 0 {
		return hosts[i]
	}
	return engagement.HostCoverage{}
}

func TestAFailedServiceShutsItsHost(t *testing.T) {
	w, ctx := newWitness(t), t.Context()
	s, e := stage{w.Server, t}, w.start("e")
	earlier := w.begin(e, "-p22")
	earlier.send(earlier.flow("203.0.113.7:22", engagement.Allowed))
	earlier.end()
	w.exec(`UPDATE runs SET ended = ended - interval '1 minute'`)

	r, bystander := w.begin(e, "-p80", "203.0.113.7"), w.begin(e, "--password", "hunter2")
	for _, service := range []string{"203.0.113.7:443", "203.0.113.8:443", "203.0.113.20:443"} {
		r.probed(e, service, health.Answered, 0)
	}
	r.send(r.flow("203.0.113.7:80", engagement.Allowed), r.flow("203.0.113.8:80", engagement.Allowed), r.probe("203.0.113.7:443"), r.probe("203.0.113.20:443"))
	for range 2 { // as after a lost answer
		r.probed(e, "203.0.113.7:443", health.Refused, 0)
	}
	wantShut := func(shut bool) {
		t.Helper()
		if d := must(w.Explain(ctx, owner, "e", "203.0.113.7:22/tcp")); (d.Code == scope.CodeHostShut) != shut || d.Allowed == shut {
			t.Fatalf("shut is %v, and the host is %v", shut, d)
		}
		if d := must(w.Explain(ctx, owner, "e", "203.0.113.8:22/tcp")); !d.Allowed {
			t.Fatalf("its neighbour is %v", d)
		}
	}
	wantShut(true)

	t.Run("it is named with what was running", func(t *testing.T) {
		status := must(w.Status(ctx, owner, "e"))
		if len(status.ShutHosts) != 1 || status.Revision != 2 || status.ShutHosts[0].Cause() != "203.0.113.7:443 refuses connections" {
			t.Fatalf("revision %d, with %+v", status.Revision, status.ShutHosts)
		}
		want := []health.Suspect{{Run: r.run, Actor: "owner", Command: "nmap -p80 203.0.113.7", Sent: true}, {Run: bystander.run, Actor: "owner", Command: "nmap --password '[masked]'"}}
		if got := status.ShutHosts[0].Running; !slices.Equal(got, want) {
			t.Errorf("running: %+v", got)
		}
		events := must(w.Events(ctx, owner, "e", engagement.EventFilter{Text: monitor.KindShut}, 0)).Items
		if len(events) != 1 || events[0].Subject != "203.0.113.7" || !strings.Contains(string(events[0].Data), r.run) || !announced(events[0].Kind) {
			t.Errorf("the events: %+v", events)
		}
	})

	t.Run("probes are engage's own", func(t *testing.T) {
		for _, port := range []int{0, 443} { // the first is answered from the sums
			who := must(w.Who(ctx, owner, engagement.WhoRequest{At: time.Now(), Address: "203.0.113.7", Port: port}))
			i := slices.IndexFunc(who.Matches, func(m engagement.Match) bool { return m.Origin == engagement.WatchOrigin })
			if i < 0 || who.Matches[i].Actor != engagement.WatchActor || who.Matches[i].Run != "" || who.Matches[i].Senders != nil || who.Matches[i].Flows != 1 {
				t.Errorf("who, on port %d: %+v", port, who.Matches)
			}
		}
		line := time.Now().UTC().Format(time.RFC3339) + " fw kernel: IN=eth0 SRC=192.0.2.1 DST=203.0.113.20 PROTO=TCP SPT=50000 DPT=443\n"
		if log := must(w.WhoLog(ctx, owner, engagement.WhoLogRequest{}, strings.NewReader(line))); len(log.Matches) != 1 || log.Matches[0].Actor != engagement.WatchActor || log.Lines[0].Run != "" {
			t.Errorf("a firewall's log: %+v", log)
		}
		if f := must(w.Flows(ctx, owner, "e", engagement.FlowFilter{Address: "203.0.113.20"})).Items[0]; f.Actor != engagement.WatchActor || f.Run != "" || f.Senders != nil {
			t.Errorf("the flow: %+v", f)
		}
	})

	r.revision = 2
	r.report(wire.Batch{Applied: &wire.RulesApplied{Revision: 2, Began: txn.Now()}})
	late := r.flow("203.0.113.7:81", engagement.Blocked)
	late.Code = string(scope.CodeHostShut)
	r.send(late)
	r.probed(e, "203.0.113.20:443", health.Answered, 0)
	r.end()

	t.Run("coverage", func(t *testing.T) {
		if h := w.hostCoverage("e", "203.0.113.7"); h.State != engagement.CoverageCutShort || h.Tested != "22" || h.CutShort != "80-81" {
			t.Errorf("the shut host: %+v", h)
		}
		if h := w.hostCoverage("e", "203.0.113.8"); h.State != engagement.CoverageTested || h.Tested != "80" {
			t.Errorf("its neighbour: %+v", h)
		}
		if h := w.hostCoverage("e", "203.0.113.20"); h.State != "" {
			t.Errorf("a host that was only probed: %+v", h)
		}
	})

	t.Run("the check after the test", func(t *testing.T) {
		var states []health.State
		for _, service := range must(w.Health(ctx, owner, "e", health.Filter{})).Services {
			states = append(states, service.State)
		}
		if !slices.Equal(states, []health.State{health.Failing, health.NotVerified, health.AsBefore}) {
			t.Errorf("the states: %v", states)
		}
		if h := must(w.Health(ctx, owner, "e", health.Filter{Host: "203.0.113.7"})); len(h.Services) != 1 || !h.Services[0].Shut || len(h.Shutdowns) != 1 {
			t.Errorf("one host: %+v", h)
		}
		report := w.markdown("e")
		for _, want := range []string{
			"A watched service failed during the test", "## Health after the test", "Of 3 watched services, 1 did not answer as before when last probed, 1 has not been checked",
			"203.0.113.7:443 refuses connections", "nmap -p80 203.0.113.7",
		} {
			if !strings.Contains(report, want) {
				t.Errorf("the report lacks %q:\n%s", want, report)
			}
		}
	})

	// Nothing but an operator's own order opens it.
	w.lapse()
	must(w.Amend(ctx, owner, "e", engagement.ScopeFile{Scope: witnessedScope("e").Scope + "objective: more\n"}))
	must(w.Pause(ctx, owner, "e", ""))
	must(w.Resume(ctx, owner, "e", ""))
	open := health.Reopening{Host: "203.0.113.7", Reason: "the client has restarted it"}
	s.refusedAs(engagement.CodeForbidden, failure(w.OpenHost(ctx, s.holder(engagement.TokenRequest{Role: engagement.Agent}), "e", open)))
	s.refusedAs(engagement.CodeConflict, failure(w.OpenHost(ctx, owner, "e", health.Reopening{Host: "203.0.113.8"})))
	wantShut(true)
	must(w.OpenHost(ctx, owner, "e", open))
	wantShut(false)

	// What a worker saw before that is out of date.
	list := bystander.probed(e, "203.0.113.7:443", health.Refused, 0)
	if last := list.Services[len(list.Services)-1]; last.Reopened != 1 || last.Armed {
		t.Errorf("the worker is told %+v", last)
	}
	wantShut(false)
	bystander.probed(e, "203.0.113.7:443", health.Accepted, 1)
	wantShut(true)
	bystander.end()
	w.agree("e", engagement.InScope)

	// A guard that let a packet through to it has broken the scope.
	leaky := w.begin(e)
	leaky.send(leaky.probe("203.0.113.7:443"))
	leaky.end()
	w.agree("e", engagement.Violation)
}

func TestStopLink(t *testing.T) {
	w, ctx := newWitness(t), t.Context()
	s, e := stage{w.Server, t}, w.start("e")
	r, other := w.begin(e, "--secret-option"), w.begin(w.start("other"))
	resolver := r.flow("198.51.100.53:53", engagement.Allowed)
	resolver.Origin = "resolver"
	r.send(r.flow("203.0.113.7:443", engagement.Allowed), r.flow("203.0.113.7:80", engagement.Allowed), r.flow("203.0.113.9:80", engagement.Blocked), r.probe("203.0.113.8:22"), resolver)
	other.send(other.flow("203.0.113.50:80", engagement.Allowed))
	r.probed(e, "203.0.113.8:22", health.Silent, 0)

	s.refusedAs(engagement.CodeForbidden, failure(w.CreateStopLink(ctx, s.holder(engagement.TokenRequest{Role: engagement.Agent}), "e", stoplink.Request{})))
	s.refusedAs(engagement.CodeInvalid, failure(w.CreateStopLink(ctx, owner, "e", stoplink.Request{Name: "a\x1b[2J"})))
	link := must(w.CreateStopLink(ctx, owner, "e", stoplink.Request{Name: "SOC"}))
	secret := strings.TrimPrefix(link.Path, stoplink.Path)
	if days := link.Expires.Sub(e.Started).Round(time.Hour); days != 14*24*time.Hour {
		t.Errorf("it lasts %v, want the window's 7 days and 7 more", days)
	}
	s.refusedAs(engagement.CodeUnauthenticated, failure(w.Authenticate(ctx, secret)))

	must(w.ClientView(ctx, secret))
	view := must(w.ClientView(ctx, secret))
	if len(view.Traffic) != 2 || view.Incomplete || len(view.Shut) != 1 {
		t.Fatalf("the view: %+v", view)
	}
	if h := view.Traffic[0]; h.Address.String() != "203.0.113.7" || h.Packets != 2 || !slices.Equal(h.Ports, []string{"tcp/80", "tcp/443"}) || !slices.Equal(h.From, []netip.Addr{witnessedSource}) {
		t.Errorf("the busiest host: %+v", h)
	}
	if shown := string(must(json.Marshal(view))); strings.Contains(shown, "secret-option") || strings.Contains(shown, "owner") {
		t.Errorf("the view tells of the testers: %s", shown)
	}

	ask := func(address string) (stoplink.Answer, error) {
		return w.ClientWho(ctx, secret, engagement.WhoRequest{At: time.Now().Add(-time.Hour), WithinSeconds: 3600, Address: address})
	}
	for address, want := range map[string]engagement.WhoResult{"203.0.113.7": "yes", "203.0.113.8": "yes", witnessedSource.String(): "yes", "203.0.113.9": "no", "203.0.113.50": "no"} {
		if got := must(ask(address)); got.Answer != want || got.OnlyWatch != (address == "203.0.113.8") {
			t.Errorf("%s: %+v, want %s", address, got, want)
		}
	}
	s.refusedAs(engagement.CodeInvalid, failure(ask("0.0.0.0/0")))
	w.exec(`UPDATE stop_links SET questions = 30`)
	s.refusedAs(engagement.CodeBusy, failure(ask("203.0.113.7")))

	w.lapse()
	w.check(w.ClientPause(ctx, secret, "the shop\nis slow"))
	if status := must(w.Status(ctx, owner, "e")); status.State != engagement.Paused || status.StateReason != "paused by the client: the shop is slow" {
		t.Errorf("it is %s: %s", status.State, status.StateReason)
	}
	if must(w.ClientView(ctx, secret)).PausedHere == nil || must(w.Status(ctx, owner, "other")).State != engagement.Open {
		t.Error("the view does not own the pause, or it has spread")
	}
	uses := w.texts(`SELECT kind || ' ' || count(*) FROM events WHERE actor = 'client:SOC' AND actor_id = $1 GROUP BY kind ORDER BY 1`, link.ID)
	if !slices.Equal(uses, []string{"engagement.paused 1", "link.asked 5", "link.opened 1"}) {
		t.Errorf("on the record: %v", uses)
	}
	if tables := w.mentions(secret); len(tables) > 0 {
		t.Errorf("the secret is stored in %v", tables)
	}

	must(w.Resume(ctx, owner, "e", ""))
	expired := must(w.CreateStopLink(ctx, owner, "e", stoplink.Request{TTLSeconds: 1e-6}))
	w.check(w.RevokeStopLink(ctx, owner, link.ID))
	for _, dead := range []string{secret, strings.TrimPrefix(expired.Path, stoplink.Path), "guess", ""} {
		s.refusedAs(engagement.CodeNotFound, failure(w.ClientView(ctx, dead)))
		s.refusedAs(engagement.CodeNotFound, failure(w.ClientWho(ctx, dead, engagement.WhoRequest{At: time.Now(), Address: "203.0.113.7"})))
		s.refusedAs(engagement.CodeNotFound, w.ClientPause(ctx, dead, ""))
	}
	if links := must(w.StopLinks(ctx, owner, "e", engagement.Paging{})).Items; len(links) != 2 || links[0].Revoked == nil || links[0].Used == nil || links[0].Path != "" {
		t.Errorf("the links: %+v", links)
	}
}
