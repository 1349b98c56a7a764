package console

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"engage/engagement"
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

	host := owner.get("/engagements/large/hosts/203.0.113.7")
	checkPage(t, host)
	for _, words := range []string{"weak cipher 7<", "449/tcp", "cut short", "/runs/run-4", "/shelf"} {
		host.expect(t, http.StatusOK, words)
	}
	if strings.Contains(host.body, "weak cipher 8<") {
		t.Error("a host's page shows another's finding")
	}
	var listed []engagement.HostCoverage
	for page := (engagement.Page[engagement.HostCoverage]{Next: "0"}); page.Next != ""; listed = append(listed, page.Items...) {
		page = must(s.Tried(t.Context(), s.owner, "large", "", engagement.Paging{Cursor: page.Next, Limit: 30}))
	}
	if !slices.Equal(listed, c.Hosts) {
		t.Errorf("the pages list %d hosts, and the coverage %d, or others", len(listed), len(c.Hosts))
	}
	if n := strings.Count(owner.get("/engagements/large/coverage/tried?host=203.0.113.8/30").body, "/hosts/203.0.113."); n != 4 {
		t.Errorf("a /30 has %d hosts", n)
	}
}
