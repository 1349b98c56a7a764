package server

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// keptByPurge says of each table that a purge does not touch why it need not.
var keptByPurge = map[string]string{
	"engagements":      "the name and the state stay",
	"logs":             "a size",
	"log_heads":        "hashes",
	"workers":          "of no engagement",
	"users":            "of no engagement",
	"sessions":         "of no engagement; a link names one",
	"sign_in_attempts": "of no engagement",
	"webhooks":         "of no engagement",
	"deliveries":       "a position in the log",
	"requests":         "answers that only their caller can decrypt, for a day",
	"watch":            "of no engagement",
	"images":           "of no engagement",
	"image_parts":      "of no engagement",
	"parcels":          "toolkits and templates; closing has ended those of snapshots",
	"library":          "of no engagement",
	"schema_versions":  "of no engagement",
}

// A purge finds its tables in the catalogue: those with an engagement_id, and
// those that refer to one. Any other table must be accounted for here.
func TestPurgeKnowsEveryTable(t *testing.T) {
	w := newWitness(t)
	w.start("a")
	purge, err := w.Purge(t.Context(), w.admin, "a", "")
	w.check(err)
	for _, table := range w.texts(`SELECT tablename FROM pg_tables WHERE schemaname = 'public'`) {
		if _, erased := purge.Erased[table]; !erased && keptByPurge[table] == "" {
			t.Errorf("a purge neither erases %s nor is known to keep it; give it an engagement_id, or list it in keptByPurge", table)
		}
	}
}

// mentions lists the tables in which any row holds one of the words, as text or as bytes.
func (w *witness) mentions(words ...string) (tables []string) {
	for _, table := range w.texts(`SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1`) {
		if w.exec(`SELECT FROM "`+table+`" t, unnest($1::text[]) w WHERE strpos(t::text, w) > 0 OR strpos(t::text, encode(convert_to(w, 'UTF8'), 'hex')) > 0`, words) > 0 {
			tables = append(tables, table)
		}
	}
	return tables
}

func TestPurge(t *testing.T) {
	w := newWitness(t)
	// A start that nobody seconded has left its scope outside any engagement.
	strict := openWitness(t, Config{Postgres: w.config.Postgres, EvidenceKeyFile: w.config.EvidenceKeyFile, SecondPerson: true})
	person := engagement.Actor{ID: "person", Name: "person", Person: "person", Role: engagement.Operator}
	if _, err := strict.Start(t.Context(), person, witnessedScope("client")); engagement.CodeOf(err) != engagement.CodeNeedsApproval {
		t.Fatalf("without a second person, the start gives %v", err)
	}
	ctx, r := t.Context(), w.fullRun("client")
	e, err := w.db.EngagementNamed(ctx, "client")
	w.check(err)
	_, err = w.Pause(ctx, w.admin, "client", "Example Corp rang")
	w.check(err)
	kept, err := w.Checkpoint(ctx, w.admin, "client")
	w.check(err)
	data := []string{"Example Corp", "203.0.113.", "example.com", "loot", "open ", r.run, r.vm}
	if found := w.mentions(data...); len(found) < 8 {
		t.Fatalf("the search is blind: it finds the data only in %v", found)
	}

	source := fmt.Sprintf("%x", sha256.Sum256([]byte(witnessedScope("client").Scope)))
	if _, err := w.db.Scopes.Get(source, func() (*scope.Scope, error) { return nil, io.EOF }); err != nil {
		t.Fatal("the scope was never in the cache")
	}

	operator := engagement.Actor{Name: "operator", Role: engagement.Operator}
	if _, err := w.Purge(ctx, operator, "client", ""); engagement.CodeOf(err) != engagement.CodeForbidden {
		t.Errorf("an operator's purge gives %v", err)
	}
	purge, err := w.Purge(ctx, w.admin, "client", "retention")
	w.check(err)
	if found := w.mentions(data...); len(found) > 0 || purge.Erased["flow_batches"] != 1 {
		t.Errorf("after the purge %+v the data is still in %v", purge, found)
	}
	if sc, _ := w.db.Scopes.Get(source, func() (*scope.Scope, error) { return nil, io.EOF }); sc != nil {
		t.Error("a scope is still in the cache")
	}

	status, err := w.Status(ctx, w.admin, "client")
	if err != nil || status.State != engagement.Purged || status.Verdict.Result != engagement.InScope {
		t.Errorf("the status is %+v, %v", status, err)
	}
	events, err := w.Events(ctx, w.admin, "client", engagement.EventFilter{Traffic: true}, 0)
	if err != nil || len(events.Items) != 1 || events.Items[0].Actor != w.admin.Name {
		t.Errorf("the log lists %+v, %v", events, err)
	}
	report, err := w.verify("client", kept.Note)
	if err != nil || report.Pinned != kept.Entries || report.Verdict.Result != engagement.Incomplete || report.Purge.Reason != "retention" {
		t.Errorf("the bundle shows %+v, %v", report, err)
	}
	who, err := w.Who(ctx, w.admin, engagement.WhoRequest{At: txn.Now(), Address: "203.0.113.9"})
	if err != nil || len(who.Matches) > 0 || len(who.Gaps) != 1 || !strings.Contains(who.Gaps[0].Reason, "purged") {
		t.Errorf("who says %+v, %v", who, err)
	}

	if _, err := w.Resume(ctx, w.admin, "client", ""); engagement.CodeOf(err) != engagement.CodeClosed {
		t.Errorf("resuming gives %v", err)
	}
	if _, err := w.Explain(ctx, w.admin, "client", "203.0.113.7:80/tcp"); engagement.CodeOf(err) != engagement.CodeClosed {
		t.Errorf("explaining gives %v", err)
	}
	if err := w.db.Edit(ctx, w.admin, e.ID, func(tx *txn.Tx) error { return tx.Record(ctx, "late", "", nil) }); engagement.CodeOf(err) != engagement.CodeClosed {
		t.Errorf("a late write gives %v", err)
	}

	w.fullRun("other")
	other, err := w.db.EngagementNamed(ctx, "other")
	w.check(err)
	if again, err := w.Purge(ctx, w.admin, "client", ""); err != nil || !again.At.Equal(purge.At) {
		t.Errorf("purging again gives %+v, %v", again, err)
	}
	w.agree("other", engagement.InScope)
	orders, err := w.dispatcher.Beat(ctx, "w1", wire.Beat{Orphans: []string{e.ID, other.ID, "eng-unknown"}})
	if err != nil || !slices.Equal(orders.Purged, []string{e.ID}) {
		t.Errorf("a worker is told to erase %v, %v", orders.Purged, err)
	}
}
