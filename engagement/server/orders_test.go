package server

import (
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

func TestThePlanLeavesOutWhatTheGuardShuts(t *testing.T) {
	w, ctx := newWitness(t), t.Context()
	file := engagement.ScopeFile{Scope: "name: gated\nauthorization: {reference: T-1}\ntargets: [203.0.113.34/31, {host: cache.example.com, ports: [6379], approval: true}]\n"}
	must(w.Start(ctx, owner, file))
	file.Scope += "plan: [nmap: {ports: [6379]}]"
	must(w.Amend(ctx, owner, "gated", file))
	e := must(w.db.EngagementNamed(ctx, "gated"))
	r := w.begin(e)
	w.exec(`UPDATE workers SET draining = false`)
	probed := func() (hosts []string) {
		for _, id := range must(w.RunPlan(ctx, owner, "gated")).Runs {
			for _, f := range must(w.db.Run(ctx, id)).Files {
				hosts = append(hosts, strings.Fields(string(must(io.ReadAll(w.db.OpenBlob(ctx, e.ID, f.ID, f.Size)))))...)
			}
		}
		return hosts
	}
	if hosts := probed(); slices.Equal(hosts, []string{"203.0.113.34"}) {
		t.Fatal("the plan leaves the address out before anything has found it")
	}

	r.report(wire.Batch{Traffic: &wire.Traffic{Queries: []engagement.Query{{
		At: txn.Now(), Name: "cache.example.com", Type: "A", Verdict: engagement.Blocked, Exclusion: true, Count: 1, Answers: []netip.Addr{netip.MustParseAddr("203.0.113.35")},
	}}}})
	if hosts := probed(); len(hosts) != 1 || strings.TrimSuffix(hosts[0], "/32") != "203.0.113.34" {
		t.Errorf("the plan probes %v", hosts)
	}
	if d := must(w.Explain(ctx, owner, "gated", "203.0.113.35:6379/tcp")); d.Allowed {
		t.Errorf("the gated port is %v", d)
	}
	if d := must(w.Explain(ctx, owner, "gated", "203.0.113.35:80/tcp")); !d.Allowed {
		t.Errorf("another port is %v", d)
	}
}

func TestWorkEndsWithItsAccountsRights(t *testing.T) {
	w, ctx := newWitness(t), t.Context()
	w.begin(w.start("team")).end()
	w.exec(`UPDATE workers SET draining = false`)
	for name, end := range map[string]func() error{
		"demoted": func() error {
			return failure(w.SetRole(ctx, owner, "demoted", engagement.RoleChange{Role: engagement.Viewer, Engagement: "team"}))
		},
		"disabled": func() error {
			return failure(w.ChangeUser(ctx, owner, "disabled", engagement.UserChange{Disabled: new(true)}))
		},
	} {
		must(w.CreateUser(ctx, owner, engagement.UserRequest{Name: name, Password: storedPassword, RoleChange: engagement.RoleChange{Role: engagement.Operator, Engagement: "team"}}))
		session := must(w.SignInByPassword(ctx, name, Proof{Password: storedPassword}, witnessedSource))
		run := must(w.Submit(ctx, must(w.AuthenticateSession(ctx, session.Secret)), "team", engagement.RunRequest{ExecRequest: doorCommand})).ID
		w.check(end())
		if r := must(w.db.Run(ctx, run)); r.State != engagement.RunCancelled {
			t.Errorf("the run of a %s account is %s", name, r.State)
		}
	}
}

// A real disk leaves room in some pages, so that a brake may be stored by luck.
// Here Postgres refuses every new entry and table, as it does with no room at all.
func TestBrakesNeedNoWrite(t *testing.T) {
	w, ctx := newWitness(t), t.Context()
	paused, stopped, cancelled := w.begin(w.start("paused")), w.begin(w.start("stopped")), w.begin(w.start("cancelled"))
	w.exec(`UPDATE grants SET expires = now()`) // which spares the wait for that
	w.exec(`CREATE FUNCTION no_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
		CREATE FUNCTION no_table() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
		CREATE TRIGGER no_room BEFORE INSERT ON events EXECUTE FUNCTION no_row();
		CREATE EVENT TRIGGER no_room ON ddl_command_start WHEN TAG IN ('CREATE TABLE AS') EXECUTE FUNCTION no_table()`)

	for _, change := range []engagement.Change{must(w.Pause(ctx, owner, "paused", "")), must(w.Stop(ctx, owner, "stopped", ""))} {
		if string(change.Engagement.State) != change.Engagement.Name || !strings.Contains(change.Unrecorded, "disk is full") {
			t.Errorf("the change is %+v", change)
		}
	}
	if r := must(w.Cancel(ctx, owner, cancelled.run)); r.State != engagement.RunCancelled {
		t.Errorf("the run is %s", r.State)
	}
	if _, err := w.Resume(ctx, owner, "paused", ""); err == nil || !strings.Contains(err.Error(), "disk is full") {
		t.Errorf("a resume got %v", err)
	}
	orders := must(w.dispatcher.Beat(ctx, "w1", wire.Beat{}))
	if len(orders.Grants) > 0 || orders.EndVMs[stopped.vm] == "" || orders.EndRuns[cancelled.run] == "" || orders.EndVMs[paused.vm] != "" {
		t.Errorf("the worker is told %+v", orders)
	}

	w.exec(`DROP TRIGGER no_room ON events; DROP EVENT TRIGGER no_room`)
	must(w.dispatcher.Beat(ctx, "w1", wire.Beat{}))
	states := w.texts(`SELECT state FROM engagements ORDER BY n`)
	held := w.texts(`SELECT actor FROM events WHERE kind = 'order.held'`)
	if !slices.Equal(states, []string{"paused", "stopped", "paused"}) || len(held) != 3 || must(w.db.Run(ctx, cancelled.run)).Ending == "" {
		t.Errorf("with room again the engagements are %v, and the held orders are by %v", states, held)
	}
}

func TestACommandThatWasLostInAPauseEndsWithTheResume(t *testing.T) {
	s, ctx := newStage(t), t.Context()
	p := s.puppet("w", 1)
	s.begin("e", "")
	vm := must(s.CreateVMs(ctx, owner, "e", engagement.VMRequest{}))[0].ID
	p.win()
	p.report(vm, wire.Batch{Number: 1, VMStarted: &wire.VMStarted{Expires: txn.Now().Add(time.Hour)}})
	run := must(s.Exec(ctx, owner, vm, engagement.ExecRequest{Command: engagement.Command{Argv: []string{"true"}}})).ID
	job, _ := p.win()
	must(s.Pause(ctx, owner, "e", ""))
	s.ok(s.dispatcher.GiveUp(ctx, "w"))
	s.wantState(run, engagement.RunLost)
	must(s.Resume(ctx, owner, "e", ""))

	// The worker is back, with the command frozen in its VM.
	orders := p.say(wire.Beat{VMs: holding(job)})
	if len(orders.Grants) != 1 || orders.Grants[0].For == 0 || orders.EndRuns[run] == "" {
		t.Errorf("want the command ended by the answer that renews the lease: %+v", orders)
	}
}
