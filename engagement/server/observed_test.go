package server

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

func (r *testimony) looksUp(name string, fate engagement.Fate, answers ...netip.Addr) {
	r.t.Helper()
	r.report(wire.Batch{Traffic: &wire.Traffic{Queries: []engagement.Query{
		{At: txn.Now(), Name: name, Type: "A", Verdict: fate, Revision: r.revision, Answers: answers, Count: 1, Run: r.run},
	}}})
}

func (r *testimony) requests(name string, fate engagement.Fate, address netip.Addr) {
	r.t.Helper()
	r.report(wire.Batch{Traffic: &wire.Traffic{Requests: []engagement.Request{
		{At: txn.Now(), Name: name, Port: 443, Method: "GET", Path: "/", Address: address, Verdict: fate, Revision: r.revision, Count: 1, Run: r.run},
	}}})
}

func (w *witness) markdown(name string) string {
	w.t.Helper()
	report, err := w.Report(w.t.Context(), w.admin, name, engagement.ReportRequest{Format: "markdown"})
	w.check(err)
	return string(report)
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in\n%s", word, text)
		}
	}
}

func TestTestedMeansThatThePacketsLeft(t *testing.T) {
	w := newWitness(t)
	const head = "name: a\nauthorization: {reference: T-1}\n"
	const targets = "targets: [{host: 203.0.113.0/29, ports: [80, 443]}, www.example.com, idle.example.com, {host: api.example.com, shared: true}"
	_, err := w.Start(t.Context(), w.admin, engagement.ScopeFile{Scope: head + targets + ", 198.51.100.1]"})
	w.check(err)
	e, err := w.db.EngagementNamed(t.Context(), "a")
	w.check(err)
	shared := netip.MustParseAddr("203.0.113.1")

	r := w.begin(e)
	r.looksUp("idle.example.com", engagement.Allowed, shared)
	r.looksUp("www.example.com", engagement.Allowed, shared)
	r.requests("api.example.com", engagement.Allowed, shared)
	named, expired, unreachable := r.flow("203.0.113.1:80", engagement.Allowed), r.flow("203.0.113.2:80", engagement.Allowed), r.flow("203.0.113.3:80", engagement.Allowed)
	named.ServerName = "www.example.com"
	expired.NATAddress, expired.RouterReplies = netip.Addr{}, 1
	unreachable.RouterReplies = 1
	r.send(named, expired, unreachable, r.flow("198.51.100.1:22", engagement.Allowed))
	r.end()
	failed := w.begin(e)
	failed.send(failed.flow("203.0.113.4:80", engagement.Allowed))
	failed.end()
	w.exec(`UPDATE runs SET exit_code = 1 WHERE id = '` + failed.run + `'`)
	_, err = w.Amend(t.Context(), w.admin, "a", engagement.ScopeFile{Scope: head + targets + "]"})
	w.check(err)

	c, err := w.Coverage(t.Context(), w.admin, "a")
	w.check(err)
	var got strings.Builder
	for _, h := range append(c.Hosts, c.Former...) {
		fmt.Fprintf(&got, "%s %s %t %s|%s|%s\n", h.Host, h.State, h.Answered, h.Tested, h.CutShort, h.AddressOnly)
	}
	fmt.Fprintln(&got, c.Untried, c.Answered, c.Silent, c.Targets[0].TestedPorts, c.Targets[0].AllowedPorts, c.Hosts[0].Untried)
	const want = `203.0.113.2 cut_short false |80|
203.0.113.4 cut_short true |80|
idle.example.com address_only false ||80, 443
203.0.113.1 tested true 80||
203.0.113.3 tested false 80||
api.example.com tested true 443||
www.example.com tested true 80||443
198.51.100.1 tested true 22||
[203.0.113.0 203.0.113.5-203.0.113.7] 4 2 2 16 443
`
	if got.String() != want {
		t.Errorf("the coverage is\n%swant\n%s", &got, want)
	}
	wantWords(t, w.markdown("a"), "no target now", "`198.51.100.1`", "`203.0.113.0, 203.0.113.5-203.0.113.7`", "2 of 16 ports tested", "1 was reached only by its address",
		"nothing is known of open ports")
}

func TestEachCountIsTheSameEverywhere(t *testing.T) {
	w := newWitness(t)
	ctx, e := t.Context(), w.start("a")
	r := w.begin(e)
	r.looksUp("leak.example.net", engagement.Blocked)
	r.requests("api.example.net", engagement.Blocked, netip.Addr{})
	r.send(r.flow("203.0.113.9:80", engagement.Blocked))
	r.report(wire.Batch{Traffic: &wire.Traffic{Queries: []engagement.Query{{At: txn.Now(), Name: "own.example.com", Verdict: engagement.Blocked, Exclusion: true, Count: 1, Run: r.run}}}})
	r.end()
	if runs := w.texts(`SELECT run FROM queries WHERE exclusion`); runs[0] != "" {
		t.Errorf("the guard's own lookup is put on %s", runs[0])
	}

	run, err := w.Run(ctx, w.admin, r.run)
	w.check(err)
	var listed []engagement.BlockedAttempt
	for filter := (engagement.BlockedFilter{Paging: engagement.Paging{Limit: 2, Newest: true}}); len(listed) == 0 || filter.Cursor != ""; {
		page, err := w.Blocked(ctx, w.admin, "a", filter)
		if w.check(err); len(page.Items) == 0 {
			t.Fatal("a page of blocked attempts is empty")
		}
		listed, filter.Cursor = append(listed, page.Items...), page.Next
	}
	bundle, err := w.verify("a")
	w.check(err)
	if v := w.agree("a", engagement.InScope); v.AllBlocked() != 3 || bundle.Verdict.AllBlocked() != 3 || len(run.Blocked) != 3 || len(listed) != 3 || listed[2].Name != "leak.example.net" {
		t.Errorf("the verdict is %+v, and the bundle's %+v; the run has %+v, and the listing %+v", v, bundle.Verdict, run.Blocked, listed)
	}
	wantWords(t, w.markdown("a"), "1 lookup and 1 proxy request")

	var ids []string
	for _, title := range []string{"Stands", "Mended", "Mistaken"} {
		f, err := w.AddFinding(ctx, w.admin, "a", engagement.FindingRequest{Title: title, Severity: "high", Citations: []engagement.Citation{{Run: r.run}}})
		w.check(err)
		ids = append(ids, f.ID)
	}
	for i, status := range []engagement.FindingStatus{engagement.FindingFixed, engagement.FindingFalsePositive} {
		_, err := w.Triage(ctx, w.admin, ids[i+1], engagement.Triage{Status: status})
		w.check(err)
	}
	tree, err := w.Tree(ctx, w.admin, "a")
	if w.check(err); len(tree.Nodes()[0].Findings) != 1 {
		t.Errorf("the tree has the findings %+v", tree.Nodes()[0].Findings)
	}

	const gaps = 101
	w.check(w.db.Edit(ctx, txn.System, e.ID, func(tx *txn.Tx) error {
		v, err := tx.VM(ctx, r.vm)
		for i := 0; i < gaps && err == nil; i++ {
			v.ID = fmt.Sprint("vm-", i)
			if err = tx.AddVM(ctx, v); err == nil {
				err = tx.Record(ctx, "vm.lost", v.ID, txn.Fields{})
			}
		}
		return err
	}))
	w.exec(`UPDATE vms SET state = 'lost', ended = now() WHERE NOT sealed`)
	status, err := w.Status(ctx, w.admin, "a")
	w.check(err)
	bundle, err = w.verify("a")
	if w.check(err); len(status.Verdict.Gaps) != gaps || len(bundle.Verdict.Gaps) != gaps {
		t.Errorf("the status has %d gaps and the bundle %d, want %d", len(status.Verdict.Gaps), len(bundle.Verdict.Gaps), gaps)
	}
	wantWords(t, w.markdown("a"), "101 gaps")
}

func TestAReportIsOfOneMoment(t *testing.T) {
	w := newWitness(t)
	w.start("a")
	// Coverage is read after the counts, and before the findings.
	w.exec(`BEGIN; LOCK TABLE tried`)
	written := make(chan []byte)
	go func() {
		report, err := w.Report(t.Context(), w.admin, "a", engagement.ReportRequest{Format: "markdown"})
		if err != nil {
			t.Error(err)
		}
		written <- report
	}()
	for deadline := time.Now().Add(time.Minute); len(w.texts(`SELECT mode FROM pg_locks WHERE NOT granted`)) == 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the report never came to its coverage")
		}
	}
	_, err := w.AddFinding(t.Context(), w.admin, "a", engagement.FindingRequest{Title: "Latecomer", Severity: "high"})
	w.check(err)
	w.exec(`COMMIT`)
	if report := string(<-written); !strings.Contains(report, "**0 findings**") || strings.Contains(report, "Latecomer") {
		t.Errorf("a finding that came half way is in a part of the report:\n%s", report)
	}
	wantWords(t, w.markdown("a"), "**1 finding**", "Latecomer")
}

func TestWhoSaysWhatItCannotKnow(t *testing.T) {
	w := newWitness(t)
	r := w.begin(w.start("a"))
	w.exec(`UPDATE vms SET started = now() - interval '1 hour'`)
	r.send(r.flow("203.0.113.7:80", engagement.Allowed))
	want := func(ago time.Duration, address string, result engagement.WhoResult, why string) {
		t.Helper()
		answer, err := w.Who(t.Context(), w.admin, engagement.WhoRequest{At: time.Now().Add(-ago - time.Minute), Address: address})
		if w.check(err); answer.Answer != result || !strings.Contains(fmt.Sprint(answer), why) {
			t.Errorf("for %s, %v ago, the answer is %+v, want %s (%s)", address, ago, answer, result, why)
		}
	}
	want(0, "203.0.113.8", engagement.WhoNo, "")
	want(-time.Minute, "203.0.113.8", engagement.WhoUnknown, "has not ended; so far")
	want(-90*time.Second, "203.0.113.7", engagement.WhoYes, "")
	want(-time.Hour, "203.0.113.8", engagement.WhoUnknown, "has not come yet")

	_, err := w.dispatcher.Beat(t.Context(), "w1", wire.Beat{VMs: []wire.Holding{{VM: r.vm, Runs: []string{r.run}, Spooled: r.batch + 1}}})
	w.check(err)
	w.exec(`UPDATE workers SET last_seen = now() + interval '1 hour'`)
	want(0, "203.0.113.8", engagement.WhoUnknown, "has not been stored yet")
	want(0, "203.0.113.7", engagement.WhoYes, "")
	want(30*time.Minute, "203.0.113.8", engagement.WhoNo, "") // all of that time is stored
	w.exec(`UPDATE backlogs SET since = since - interval '1 minute'`)
	if status, err := w.Status(t.Context(), w.admin, "a"); err != nil || status.Verdict.Result != engagement.Incomplete {
		t.Errorf("a minute behind with the evidence, the verdict is %+v, %v", status.Verdict, err)
	}
	r.send()
	want(0, "203.0.113.8", engagement.WhoNo, "")
}

func TestAJobGoesOnInAFork(t *testing.T) {
	w := newWitness(t)
	e := w.start("a")
	parent := w.begin(e, "in the parent")
	parent.end()
	fork := w.begin(e, "in the fork")
	w.exec(fmt.Sprintf(`INSERT INTO snapshots (id, engagement_id, vm, state, actor, note, created, worker) VALUES ('snap-1', '%s', '%s', 'ready', '', '', now(), 'w1');
		UPDATE vms SET snapshot = 'snap-1' WHERE id = '%s'; UPDATE runs SET actor = 'ann' WHERE vm = '%[2]s'`, e.ID, parent.vm, fork.vm))
	fork.send(fork.flow("203.0.113.7:80", engagement.Allowed))
	answer, err := w.Who(t.Context(), w.admin, engagement.WhoRequest{At: time.Now(), Address: "203.0.113.7"})
	w.check(err)
	want := fmt.Sprintf("&{owner, ann [{%s [nmap in the fork]  owner true} {%s [nmap in the parent]  ann false}] 0}", fork.run, parent.run)
	if m := answer.Matches[0]; m.Run != fork.run || m.Actor != "owner, ann" || fmt.Sprint(m.Senders) != want {
		t.Errorf("the run is %s, and the senders are %v, want %s", m.Run, m.Senders, want)
	}
	if stored := must(w.db.Flows(t.Context(), e.ID, engagement.FlowFilter{}, netip.Prefix{})).Items[0].Actor; stored != "owner, ann" {
		t.Errorf("the flow that a bundle gets is by %q", stored)
	}
}

func TestTheLogTellsATokenFromAnAccount(t *testing.T) {
	w := newWitness(t)
	ctx := t.Context()
	w.start("a")
	token, err := w.CreateToken(ctx, w.admin, engagement.TokenRequest{Name: "ann", Role: engagement.Operator})
	w.check(err)
	account, err := w.CreateUser(ctx, w.admin, engagement.UserRequest{Name: "ann", Password: storedPassword, RoleChange: engagement.RoleChange{Role: engagement.Operator}})
	w.check(err)
	holder, err := w.Authenticate(ctx, token.Secret)
	w.check(err)
	for _, a := range []engagement.Actor{holder, {ID: account.ID, Name: account.Name, Role: account.Role}} {
		_, err := w.AddCleanup(ctx, a, "a", engagement.CleanupRequest{Target: "203.0.113.7", Change: "made an account"})
		w.check(err)
	}
	log, err := w.Events(ctx, w.admin, "a", engagement.EventFilter{Paging: engagement.Paging{Limit: 2, Newest: true}}, 0)
	if w.check(err); log.Items[0].ActorID != account.ID || log.Items[1].ActorID != token.ID || log.Items[0].Actor == log.Items[1].Actor {
		t.Errorf("the log ends with %+v", log.Items)
	}
	w.agree("a", engagement.InScope)
}
