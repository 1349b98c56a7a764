package server

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"engage/attacktree"
	"engage/engagement"
	"engage/engagement/health"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/engagement/stoplink"
	"engage/findings"
	"engage/findings/library"
	"engage/test/lab"
)

var storeDatabase = flag.String("store-database", "", "keep what TestFillDatabase makes as testdata/databases/`VERSION`")

// forYears is a time to live, in seconds, that outlasts the project.
const forYears = 1e9

// TestFillDatabase makes the next stored database, which must leave no table empty.
func TestFillDatabase(t *testing.T) {
	c := Config{Postgres: lab.Postgres(t), EvidenceKeyFile: filepath.Join(t.TempDir(), "key"), SecretKey: storedSecretKey}
	w, ctx := openWitness(t, c), t.Context()
	var kept keptOutside
	w.fillDone(stage{w.Server, t})
	w.begin(w.start("purged")).end()
	must(w.Purge(ctx, owner, "purged", "retention"))
	w.fillLive(stage{w.Server, t}, &kept)
	w.fillAccounts(&kept)
	digest, packed := packedImage("tool", 1)
	w.check(w.PublishImage(ctx, owner, digest, bytes.NewReader(packed)))
	for _, table := range w.texts(`SELECT tablename FROM pg_tables WHERE schemaname = 'public'`) {
		if w.exec(`SELECT FROM `+table) == 0 {
			t.Errorf("%s is empty; have this test fill it, and TestStoredDatabasesOpen read it", table)
		}
	}
	if *storeDatabase == "" || t.Failed() {
		return
	}

	kept.EvidenceKey = string(must(os.ReadFile(c.EvidenceKeyFile)))
	kept.Checkpoint = must(w.Checkpoint(ctx, owner, "done")).Note
	kept.Answers = w.answers()
	dump := must(exec.CommandContext(ctx, "pg_dump", "--inserts", "--no-owner", "--no-privileges", c.Postgres).Output())
	dump = regexp.MustCompile(`(?m)^\\(un)?restrict \w+\n`).ReplaceAll(dump, nil) // commands for psql
	dir := filepath.Join("testdata/databases", *storeDatabase)
	w.check(os.Mkdir(dir, 0o755)) // fails for one that exists
	w.check(errors.Join(
		os.WriteFile(filepath.Join(dir, "dump.sql"), dump, 0o644),
		os.WriteFile(filepath.Join(dir, "kept.json"), append(must(json.MarshalIndent(kept, "", "\t")), '\n'), 0o644)))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fillDone makes an engagement that has been tested, triaged and closed.
func (w *witness) fillDone(s stage) {
	const name = "done"
	ctx, e := w.t.Context(), w.start(name)
	amended := strings.Replace(witnessedScope(name).Scope, "exclude:", "  - {host: 198.51.100.4, approval: true}\nexclude:", 1)
	must(w.Amend(ctx, owner, name, engagement.ScopeFile{Scope: amended, Reason: "one more host"}))
	asked := must(w.RequestApproval(ctx, owner, name, engagement.ApprovalRequest{Target: "198.51.100.4", Reason: "it is next"}))
	must(w.Approve(ctx, owner, asked.ID, engagement.Answer{Note: "go ahead"}))

	r, report := w.begin(e, "-sV", "203.0.113.7"), []byte(s.fixture("scripts.xml"))
	named := r.flow("192.0.2.5:443", engagement.Allowed)
	named.Name = "app.example.com"
	r.report(wire.Batch{Traffic: &wire.Traffic{
		Queries:  []engagement.Query{{At: txn.Now(), Name: named.Name, Type: "A", Verdict: engagement.Allowed, Revision: r.revision, Count: 1, Answers: []netip.Addr{named.Address}}},
		Requests: []engagement.Request{{At: txn.Now(), Name: "api.example.com", Port: 443, Method: "GET", Verdict: engagement.Blocked, Revision: r.revision, Count: 1}},
	}})
	r.send(named, r.flow("198.51.100.4:22", engagement.Allowed), r.flow("[2001:db8:5::1]:80", engagement.Allowed), r.flow("203.0.113.9:80", engagement.Blocked))
	// A batch that claims to be large is folded, and the next stays fresh.
	w.exec(`UPDATE unfolded SET first_n = first_n - 100000`)
	w.check(w.db.FoldFlows(ctx))
	r.send(r.flow("203.0.113.7:443", engagement.Allowed), engagement.Flow{First: txn.Now(), Last: txn.Now(), Summary: true, Verdict: engagement.Throttled, Packets: 1000})
	r.report(
		wire.Batch{Output: &wire.Output{Run: r.run, Stream: engagement.Stdout, Data: []byte("443/tcp open\n")}},
		wire.Batch{Output: &wire.Output{Run: r.run, Stream: engagement.Stderr, Data: []byte("a warning\n")}},
		wire.Batch{Part: &wire.ArtifactPart{Run: r.run, Data: report}})
	r.probed(e, "203.0.113.20:443", health.Refused, 0)
	must(w.CreateStopLink(ctx, owner, name, stoplink.Request{Name: "SOC"}))
	r.end(engagement.Artifact{Name: "scan.xml", Size: int64(len(report)), SHA256: fmt.Sprintf("%x", sha256.Sum256(report))})

	s.importText(name, nucleiLine("weak-cipher", "high", "203.0.113.7"))
	f := must(w.AddFinding(ctx, owner, name, engagement.FindingRequest{
		Title: "Default password", Severity: findings.High, Target: "203.0.113.7:443/tcp", Citations: []engagement.Citation{{Run: r.run, Artifact: "scan.xml"}},
	}))
	must(w.Triage(ctx, owner, f.ID, engagement.Triage{Status: engagement.FindingConfirmed, Severity: findings.Critical, Note: "It gives an admin's rights."}))
	must(w.LoadLibrary(ctx, owner, []library.File{{Name: "password.md", Text: "---\ntitle: Default password\n---\n## Impact\nAnyone can **log in**.\n"}}))
	must(w.EditFinding(ctx, owner, f.ID, engagement.FindingEdit{Writeup: "password", CVSSVector: new(criticalVector), AddTargets: []string{"https://203.0.113.7/?as=admin"}}))
	must(w.Attach(ctx, owner, f.ID, engagement.AttachmentRequest{Name: "login.png", Caption: "Signed in"}, bytes.NewReader(screenshot(40))))
	cleanup := must(w.AddCleanup(ctx, owner, name, engagement.CleanupRequest{Target: "203.0.113.7", Change: "Made an account", Undo: "Remove it", Run: r.run}))
	must(w.FinishCleanup(ctx, owner, cleanup.ID, "It is gone."))
	must(w.StartRetest(ctx, owner, name, engagement.CheckOrder{Findings: []string{f.ID}}))
	must(w.EditReport(ctx, owner, name, engagement.ReportEdit{Summary: new("One password opens everything.")}))
	must(w.IssueReport(ctx, owner, name, engagement.IssueRequest{}))
	must(w.CloseEngagement(ctx, owner, name, "the test is over"))
}

// fillLive makes an engagement whose VM has a secret and a snapshot, and is in the middle of a run.
func (w *witness) fillLive(s stage, kept *keptOutside) {
	const name = "live"
	ctx := w.t.Context()
	w.start(name)
	must(w.SetSecret(ctx, owner, name, "API_KEY", engagement.SecretRequest{Value: []byte(storedSecret), TTLSeconds: forYears}))
	p := s.puppet("keeper", 1)
	w.check(bus.Handle(p.conn, wire.TakeSnapshot, func(context.Context, wire.SnapshotOrder) (wire.SnapshotMade, error) {
		return wire.SnapshotMade{Bytes: 1 << 20, HeldSecret: true}, nil
	}))
	must(w.CreateVMs(ctx, owner, name, engagement.VMRequest{Secrets: []string{"API_KEY"}, Labels: map[string]string{"path": "web"}}))
	job, _ := p.win()
	r := &testimony{witness: w, worker: "keeper", vm: job.VM, revision: 1}
	r.report(wire.Batch{Applied: &wire.RulesApplied{Revision: 1, Began: txn.Now()}},
		wire.Batch{VMStarted: &wire.VMStarted{Platform: engagement.Platform{Backend: "qemu", Isolation: engagement.Emulated}, Expires: txn.Now().Add(txn.Seconds(forYears))}})
	must(w.SecretsFor(ctx, "keeper", wire.SecretsQuery{Job: job, Issue: true}))
	snap := must(w.Snapshot(ctx, owner, job.VM, engagement.SnapshotRequest{Note: "signed in", WithSecrets: true}))
	maker{puppet: p}.store(snap.ID)
	w.check(w.MarkNode(ctx, owner, snap.ID, engagement.Mark{Note: new("start from here"), Outcome: attacktree.Kept}))

	r.run = must(w.Exec(ctx, owner, job.VM, engagement.ExecRequest{
		Command: engagement.Command{Argv: []string{"sh", "probe.sh"}, Env: map[string]string{"PORT": "80"}},
		Files:   []engagement.File{{Path: "probe.sh", Data: []byte("nc -z 203.0.113.7 $PORT\n")}},
	})).ID
	p.win()
	r.report(wire.Batch{RunStarted: &wire.RunStarted{Run: r.run}}, wire.Batch{Output: &wire.Output{Run: r.run, Stream: engagement.Stdout, Data: []byte("before the upgrade, ")}})
	w.check(w.db.NoteBacklogs(ctx, []string{r.vm}, []int64{r.batch + 1}, txn.Now())) // the next batch clears it
	r.send(r.flow("203.0.113.7:80", engagement.Allowed))
	kept.WorkerPassword = must(w.EnrolWorker(ctx, owner, "keeper")).Password
}

func (w *witness) fillAccounts(kept *keptOutside) {
	ctx := w.t.Context()
	kept.Token = must(w.CreateToken(ctx, owner, engagement.TokenRequest{Role: engagement.Agent, Engagement: "live", TTLSeconds: forYears, Budget: engagement.Budget{Runs: 7}})).Secret
	must(w.CreateUser(ctx, owner, engagement.UserRequest{Name: "tester", Password: storedPassword, RoleChange: engagement.RoleChange{Role: engagement.Operator, Engagement: "done"}}))
	kept.Session = must(w.SignInByPassword(ctx, "tester", Proof{Password: storedPassword}, witnessedSource)).Secret
	if _, err := w.SignInByPassword(ctx, "tester", Proof{Password: "a wrong guess"}, witnessedSource); err == nil {
		w.t.Error("a wrong password was taken")
	}
	_, _, err := w.Once(ctx, []byte("key"), []byte("request"), func(context.Context) ([]byte, error) { return []byte("first"), nil })
	w.check(errors.Join(err, w.db.AddWebhook(ctx, "webhook")))
	must(w.Checkpoint(ctx, owner, "live"))
	// These would be over within a day.
	w.exec(`UPDATE sessions SET expires = '2100-01-01'; UPDATE requests SET created = '2100-01-01'`)
}
