package server

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/dispatch"
	"engage/engagement/internal/wire"
	"engage/findings/library"
	"engage/test/lab"
)

// Each folder of testdata/databases holds a database that some release made.
// Every later release must open it, so never change or remove one. After a
// release has added a migration, or changed what it stores, make another:
//
//	go test ./engagement/server -run TestFillDatabase -store-database VERSION
//
// That writes dump.sql, by pg_dump, and kept.json.

// keptOutside is kept.json: what an installation and its users hold beside the
// database, and what its server answered. The keys are for this test alone.
type keptOutside struct {
	EvidenceKey    string         `json:"evidence_key"`
	Token          string         `json:"token"`
	Session        string         `json:"session"`
	WorkerPassword string         `json:"worker_password"`
	Checkpoint     string         `json:"checkpoint"`
	Answers        map[string]any `json:"answers"`
}

const (
	storedPassword = "correct horse battery"
	storedSecret   = "tok_9f8e7d6c5b4a39281706"
)

var storedSecretKey = sha256.Sum256([]byte("for the stored databases"))

func TestStoredDatabasesOpen(t *testing.T) {
	dirs, err := filepath.Glob("testdata/databases/*")
	if err != nil || len(dirs) == 0 {
		t.Fatalf("there is no stored database: %v", err)
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			w, kept := restore(t, dir)
			w.resumeLive()
			for question, answer := range w.answers() {
				if old, asked := kept.Answers[question]; asked {
					if lost := lacks(answer, old); lost != "" {
						t.Errorf("%s%s", question, lost)
					}
					delete(kept.Answers, question)
				}
			}
			for question := range kept.Answers {
				t.Errorf("%s has no answer any more", question)
			}
			w.credentialsHold(kept)
			w.workGoesOn()

			w.agree("done", engagement.InScope)
			w.agree("live", engagement.InScope)
			if report, err := w.verify("done", kept.Checkpoint); err != nil || report.Pinned == 0 || report.Flows == 0 {
				t.Errorf("against the old checkpoint the bundle shows %+v, %v", report, err)
			}
			if report, err := w.verify("purged"); err != nil || report.Purge == nil {
				t.Errorf("after a purge the bundle shows %+v, %v", report, err)
			}
			for _, format := range []string{"html", "markdown"} {
				if report, err := w.Report(t.Context(), owner, "done", engagement.ReportRequest{Format: format}); err != nil || !bytes.Contains(report, []byte("Default password")) {
					t.Errorf("the report in %s lacks a finding: %v", format, err)
				}
			}
			const known = "Plugin ID,CVE,Risk,Host,Protocol,Port,Name\n10079,,Medium,192.0.2.7,tcp,21,Anonymous FTP\n1,CVE-2099-0002,High,192.0.2.7,tcp,445,Flaw\n"
			if result, err := w.Import(t.Context(), owner, "done", "known.csv", strings.NewReader(known)); err != nil || result.Findings != 2 || result.NewFindings != 0 {
				t.Errorf("another tool's word for two stored findings gave %+v, %v", result, err)
			}
		})
	}
}

// restore starts a server on a stored database.
func restore(t *testing.T, dir string) (*witness, keptOutside) {
	var kept keptOutside
	dump, dumpErr := os.ReadFile(filepath.Join(dir, "dump.sql"))
	doc, keptErr := os.ReadFile(filepath.Join(dir, "kept.json"))
	if err := errors.Join(dumpErr, keptErr, json.Unmarshal(doc, &kept)); err != nil {
		t.Fatal(err)
	}
	c := Config{Postgres: lab.Postgres(t), EvidenceKeyFile: filepath.Join(t.TempDir(), "key"), SecretKey: storedSecretKey}
	conn, err := pgx.Connect(t.Context(), c.Postgres)
	if err != nil {
		t.Fatal(err)
	}
	_, err = conn.Exec(t.Context(), string(dump))
	if err := errors.Join(err, conn.Close(t.Context()), os.WriteFile(c.EvidenceKeyFile, []byte(kept.EvidenceKey), 0o600)); err != nil {
		t.Fatal(err)
	}
	return openWitness(t, c), kept
}

// answers reads all that the server has, and returns it as decoded JSON.
func (w *witness) answers() (decoded map[string]any) {
	ctx, all, answers := w.t.Context(), engagement.Paging{Limit: 5000}, map[string]any{}
	note := func(question ...string) func(any, error) {
		return func(answer any, err error) {
			if r, ok := answer.(io.Reader); ok && err == nil {
				hash := sha256.New()
				_, err = io.Copy(hash, r)
				answer = hash.Sum(nil)
			}
			if answers[strings.Join(question, " ")] = answer; err != nil {
				w.t.Fatalf("%s: %v", question, err)
			}
		}
	}
	note("engagements")(w.Engagements(ctx, owner, all))
	note("tokens")(w.Tokens(ctx, owner, "", engagement.TextFilter{Paging: all}))
	note("users")(w.Users(ctx, owner, engagement.TextFilter{Paging: all}))
	note("workers")(w.Workers(ctx, owner))
	note("approvals")(w.Approvals(ctx, owner, "", engagement.ApprovalFilter{Paging: all, All: true}))
	note("log")(w.Events(ctx, owner, "", engagement.EventFilter{Paging: all}, 0))
	note("status purged")(w.Status(ctx, owner, "purged"))
	note("log purged")(w.Events(ctx, owner, "purged", engagement.EventFilter{Paging: all}, 0))
	note("secrets live")(w.Secrets(ctx, owner, "live", engagement.TextFilter{Paging: all}))
	note("snapshots live")(w.Snapshots(ctx, owner, "live", all))

	const name = "done"
	note("status")(w.Status(ctx, owner, name))
	note("log", name)(w.Events(ctx, owner, name, engagement.EventFilter{Paging: all, Traffic: true}, 0))
	note("revisions")(w.Revisions(ctx, owner, name, all))
	note("first scope")(w.ScopeFile(ctx, owner, name, 1))
	note("last scope")(w.ScopeFile(ctx, owner, name, 0))
	note("requests")(w.Requests(ctx, owner, name, engagement.RequestFilter{Paging: all}))
	note("queries")(w.Queries(ctx, owner, name, engagement.QueryFilter{Paging: all}))
	note("timeline")(w.Timeline(ctx, owner, name, engagement.TimelineRequest{}))
	note("hosts")(w.Hosts(ctx, owner, name, engagement.AssetFilter{Paging: all}))
	note("services")(w.Services(ctx, owner, name, engagement.AssetFilter{Paging: all}))
	note("clean-ups")(w.Cleanups(ctx, owner, name, engagement.CleanupFilter{Paging: all}))
	coverage, err := w.Coverage(ctx, owner, name)
	note("coverage")(coverage.Hosts, err)
	flows, err := w.Flows(ctx, owner, name, engagement.FlowFilter{Paging: all})
	note("flows")(flows, err)
	who, err := w.Who(ctx, owner, engagement.WhoRequest{At: flows.Items[0].First, Address: witnessedSource.String()})
	note("who")(who.Matches, err)
	found, err := w.AllFindings(ctx, owner, name, engagement.FindingFilter{})
	w.check(err)
	for _, f := range found {
		note("finding", f.ID)(w.Finding(ctx, owner, f.ID))
		for _, a := range f.Attachments {
			_, file, err := w.AttachmentFile(ctx, owner, a.ID)
			note("attachment", a.ID)(file, err)
		}
	}
	writeups, err := w.Library(ctx, owner)
	note("library")(slices.DeleteFunc(writeups, func(w library.Writeup) bool { return w.Shipped }), err)
	sources, err := w.Sources(ctx, owner, name, engagement.TextFilter{Paging: all})
	note("sources")(sources, err)
	for _, source := range sources.Items {
		note("source", source.ID)(w.SourceFile(ctx, owner, source.ID))
	}

	for _, name := range []string{"done", "live"} {
		note("vms", name)(w.VMs(ctx, owner, name, engagement.VMFilter{Paging: all, All: true}))
		tree, err := w.Tree(ctx, owner, name)
		w.check(err)
		note("tree", name)(tree.Nodes(), nil)
		runs, err := w.runsOf(name)
		w.check(err)
		for _, r := range runs {
			note("run", r.ID)(w.Output(ctx, owner, r.ID, 0, 0))
			for _, a := range r.Artifacts {
				_, file, err := w.Artifact(ctx, owner, r.ID, a.Name)
				note("artifact", r.ID, a.Name)(file, err)
			}
		}
	}
	doc, err := json.Marshal(answers)
	w.check(errors.Join(err, json.Unmarshal(doc, &decoded)))
	return decoded
}

// lacks says where an answer differs from an old one, or nothing. It may have gained fields.
func lacks(got, old any) string {
	switch old := old.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key, value := range old {
			// These two are about the time of asking.
			if lost := lacks(fields[key], value); lost != "" && key != "window" && key != "online" {
				return "." + key + lost
			}
		}
		return ""
	case []any:
		items, _ := got.([]any)
		if len(items) != len(old) {
			return fmt.Sprintf(" has %d items, and had %d", len(items), len(old))
		}
		for i := range old {
			if lost := lacks(items[i], old[i]); lost != "" {
				return fmt.Sprintf("[%d]%s", i, lost)
			}
		}
		return ""
	}
	if got != old {
		return fmt.Sprintf(" is %v, and was %v", got, old)
	}
	return ""
}

func (w *witness) credentialsHold(kept keptOutside) {
	ctx := w.t.Context()
	if a, err := w.Authenticate(ctx, kept.Token); err != nil || len(a.Roles) != 1 || a.Budget.Runs != 7 {
		w.t.Errorf("the token is of %+v, %v", a, err)
	}
	if a, err := w.AuthenticateSession(ctx, kept.Session); err != nil || a.Name != "tester" || len(a.Roles) != 1 {
		w.t.Errorf("the session is of %+v, %v", a, err)
	}
	if _, err := w.SignInByPassword(ctx, "tester", Proof{Password: storedPassword}, witnessedSource); err != nil {
		w.t.Errorf("signing in: %v", err)
	}
	if !dispatch.Admit(ctx, w.db, "keeper", kept.WorkerPassword) {
		w.t.Error("the worker's password is refused")
	}
	again := func(context.Context) ([]byte, error) { return []byte("again"), nil }
	if answer, _, err := w.Once(ctx, []byte("key"), []byte("request"), again); err != nil || string(answer) != "first" {
		w.t.Errorf("a repeated request gets %q, %v", answer, err)
	}
}

// resumeLive undoes the pause with which a server meets work that nobody has watched.
func (w *witness) resumeLive() {
	if state := must(w.Status(w.t.Context(), owner, "live")).State; state != engagement.Paused {
		w.t.Errorf("the engagement that had work is %s", state)
	}
	must(w.Resume(w.t.Context(), owner, "live", ""))
}

// workGoesOn has the worker finish the run that was going on when the database was stored.
func (w *witness) workGoesOn() {
	ctx := w.t.Context()
	runs, err := w.runsOf("live")
	w.check(err)
	job := wire.Job{VM: runs[0].VM, Run: runs[0].ID}
	if orders, err := w.dispatcher.Beat(ctx, "keeper", wire.Beat{Tick: 1000, VMs: holding(job)}); err != nil || len(orders.Grants) != 1 || len(orders.EndVMs)+len(orders.EndRuns) > 0 {
		w.t.Errorf("the worker is told %+v, %v", orders, err)
	}
	given, err := w.SecretsFor(ctx, "keeper", wire.SecretsQuery{Job: wire.Job{VM: job.VM}})
	if err != nil || !slices.ContainsFunc(given.Values, func(v []byte) bool { return string(v) == storedSecret }) {
		w.t.Errorf("the secret is not among %q: %v", given.Values, err)
	}
	v, err := w.db.VM(ctx, job.VM)
	w.check(err)
	r := &testimony{witness: w, worker: "keeper", vm: job.VM, run: job.Run, batch: v.Batch, counters: v.Counters}
	r.report(wire.Batch{Output: &wire.Output{Run: r.run, Stream: engagement.Stdout, Offset: runs[0].StdoutBytes, Data: []byte("and after")}})
	r.end()
}

func (w *witness) runsOf(name string) ([]engagement.Run, error) {
	page, err := w.Runs(w.t.Context(), owner, name, engagement.RunFilter{})
	return page.Items, err
}
