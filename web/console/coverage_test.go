package console

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"engage/internal/prose"
)

// seed fills the one engagement, and waits until the server has folded the
// flows, as one that had received them would have.
func (s *stack) seed(t testing.TB, batches, findings string) {
	s.db.SQL(t, strings.NewReplacer(":batches", batches, ":findings", findings).Replace(string(must(os.ReadFile("testdata/large.sql")))))
	for s.db.SQL(t, `SELECT count(*) >= 20 FROM flow_batches WHERE NOT folded`) == "t" {
		time.Sleep(200 * time.Millisecond)
	}
}

// Of 45 batches, 40 are folded in two goes, and 5 stay fresh.
func TestCoverageCountsFoldedAndFreshFlows(t *testing.T) {
	t.Parallel()
	s := newStack(t, Config{})
	s.open(t, "large")
	s.seed(t, "45", "60")
	if folded := s.db.SQL(t, `SELECT count(*) FROM flow_batches WHERE folded`); folded != "40" {
		t.Fatalf("%s batches are folded", folded)
	}
	// What befalls a run after its flows were folded still counts.
	s.db.SQL(t, `UPDATE runs SET conditions = '{throttled}' WHERE id = 'run-1'`)
	want := s.db.SQL(t, `SELECT count(DISTINCT port) FILTER (WHERE run <> 'run-1'), count(DISTINCT port) FROM flows WHERE address = '203.0.113.7'`)
	c, got := must(s.Coverage(t.Context(), s.owner, "large")), ""
	for _, h := range c.Hosts {
		if h.Host == "203.0.113.7" {
			got = prose.Number(h.TestedPorts) + "|" + prose.Number(h.TestedPorts+h.CutShortPorts)
		}
	}
	if got != want || c.CutShort != 63 || c.Blocked != 1 || c.Untouched != 192 {
		t.Errorf("tested and tried ports are %s, want %s; the counts are %+v", got, want, c.CoverageCounts)
	}
	owner := s.holder(t, ownerToken)
	owner.get("/engagements/large/coverage").expect(t, http.StatusOK, `<i class="blocked" title="203.0.113.4">`)
	owner.get("/engagements/large/findings").expect(t, http.StatusOK, "Next page")
	checkPage(t, owner.get("/engagements/large/flows"))
}
