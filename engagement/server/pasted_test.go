package server

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
)

func TestPastedSecretsAreNotStored(t *testing.T) {
	const long, short = "tok_9f8e7d6c5b4a39281706", "hunter2"
	w, ctx := newWitness(t), t.Context()
	e := w.start("acme")
	// The last two are also words of nmap's format.
	for key, value := range map[string]string{"LONG": long, "SHORT": short, "open": "open", "PORT": "8443"} {
		_, err := w.SetSecret(ctx, owner, "acme", key, engagement.SecretRequest{Value: []byte(value)})
		w.check(err)
	}
	run := w.begin(e, "--reopen", "--header", "Cookie: id=unknown-to-the-vault")
	for _, argument := range []string{short, "-p" + short, "root:" + short + "@host", "cm9vdDpodW50ZXIy"} {
		_, err := w.Submit(ctx, owner, "acme", engagement.RunRequest{ExecRequest: engagement.ExecRequest{Command: engagement.Command{Argv: []string{"echo", argument}}}})
		if err == nil || !strings.Contains(err.Error(), "holds a secret's value") {
			t.Errorf("a command with %q gives %v", argument, err)
		}
	}

	pasted := "signed in with " + long + " and " + short + "."
	f, err := w.AddFinding(ctx, owner, "acme", engagement.FindingRequest{Title: pasted, Severity: "high", Description: pasted, Evidence: pasted, Target: "http://203.0.113.7/?k=" + long})
	if w.check(err); f.Evidence != "signed in with ************************ and *******." {
		t.Errorf("the evidence is %q", f.Evidence)
	}
	_, err = w.Triage(ctx, owner, f.ID, engagement.Triage{Note: pasted})
	w.check(err)
	must(w.EditFinding(ctx, owner, f.ID, engagement.FindingEdit{Impact: &pasted, Note: pasted, AddTargets: []string{"http://203.0.113.7/?again=" + long}}))
	must(w.Attach(ctx, owner, f.ID, engagement.AttachmentRequest{Name: pasted, Caption: pasted}, strings.NewReader(pasted)))
	c, err := w.AddCleanup(ctx, owner, "acme", engagement.CleanupRequest{Target: pasted, Change: pasted, Undo: pasted})
	w.check(err)
	_, err = w.FinishCleanup(ctx, owner, c.ID, pasted)
	w.check(err)
	w.check(w.MarkNode(ctx, owner, run.vm, engagement.Mark{Note: new(pasted)}))
	_, err = w.Import(ctx, owner, "acme", "scan.xml", strings.NewReader(`<?xml version="1.0"?><nmaprun scanner="nmap" args="nmap `+long+`">
<host><status state="up" reason="syn-ack"/><address addr="203.0.113.7" addrtype="ipv4"/><ports><port protocol="tcp" portid="8443">
<state state="open"/><service name="http"/><script id="http-title" output="`+pasted+`"/></port></ports></host>
<runstats><finished exit="success"/></runstats></nmaprun>`))
	w.check(err)
	services, err := w.AllServices(ctx, owner, "acme", "")
	if w.check(err); len(services) != 1 || services[0].Port != 8443 || services[0].Scripts[0].Output != f.Evidence {
		t.Errorf("the import gave %+v", services)
	}

	oplog, err := w.Export(ctx, owner, "acme", "oplog", engagement.FindingFilter{})
	w.check(err)
	report, err := w.Report(ctx, owner, "acme", engagement.ReportRequest{})
	w.check(err)
	for format, file := range map[string][]byte{"oplog": oplog, "report": report} {
		if strings.Contains(string(file), "unknown-to-the-vault") || !strings.Contains(string(file), "Cookie: id=[masked]") {
			t.Errorf("the %s does not mask a command's cookie", format)
		}
	}

	w.start("idle")
	_, err = w.SetSecret(ctx, owner, "idle", "LONG", engagement.SecretRequest{Value: []byte(long)})
	w.check(err)
	amended := witnessedScope("idle")
	amended.Scope, amended.Reason = strings.Replace(amended.Scope, "113.9", "113.10", 1), long
	_, err = w.Amend(ctx, owner, "idle", amended)
	w.check(err)
	_, err = w.Pause(ctx, owner, "idle", long)
	w.check(err)

	rows, _ := w.sql.Query(ctx, `SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	w.check(err)
	for _, table := range tables {
		var dump string
		w.check(w.sql.QueryRow(ctx, `SELECT coalesce(string_agg(t::text, ''), '') FROM `+table+` t`).Scan(&dump))
		for _, value := range []string{long, short} {
			if strings.Contains(dump, value) || strings.Contains(dump, hex.EncodeToString([]byte(value))) {
				t.Errorf("the table %s holds %s", table, value)
			}
		}
	}
}

func TestASnapshotsNoteIsRedactedInTheLog(t *testing.T) {
	const value = "tok_9f8e7d6c5b4a39281706"
	d, ctx := newDoor(t, engagement.Operator, engagement.VMRequest{}), t.Context()
	must(d.SetSecret(ctx, owner, "e", "TOKEN", engagement.SecretRequest{Value: []byte(value)}))
	must(d.Snapshot(ctx, d.caller, d.vm, engagement.SnapshotRequest{Note: "signed in with " + value}))
	var log string
	d.ok(d.sql.QueryRow(ctx, `SELECT string_agg(e::text, '') FROM events e`).Scan(&log))
	holds := func(text string) bool {
		return strings.Contains(log, text) || strings.Contains(log, hex.EncodeToString([]byte(text)))
	}
	if holds(value) || !holds("signed in with ****") {
		t.Errorf("the log holds the value, or not the note: %s", log)
	}
	if purge := must(d.Purge(ctx, owner, "e", "it leaked "+value)); !strings.HasPrefix(purge.Reason, "it leaked ****") || strings.Contains(purge.Reason, value) {
		t.Errorf("the purge's reason is %q", purge.Reason)
	}
}
