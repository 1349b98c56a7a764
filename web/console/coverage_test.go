package console

import (
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/server/servertest"
	"engage/internal/prose"
)

// probe returns one of the flows of 100 runs, sent 1,000 a second. As nmap does, they take 64 hosts at a time, and their ports out of order.
func probe(i int) engagement.Flow {
	at, host := time.Date(2027, 1, 11, 8, 0, 0, 0, time.UTC).Add(time.Duration(i)*time.Millisecond), i/250_000*64+i%64
	f := engagement.Flow{
		First: at, Last: at, Protocol: "tcp", Address: netip.AddrFrom4([4]byte{203, 0, 113, byte(host)}), Port: 1 + i%250_000/64*1709%3907, Origin: "guest",
		GuestAddress: netip.MustParseAddr("240.0.0.2"), GuestPort: 40000 + i%7, NATAddress: netip.MustParseAddr("192.0.2.200"), NATPort: 40000 + i%7,
		Verdict: engagement.Allowed, Code: "target", Line: 4, Revision: 1, Packets: 1, Bytes: 44, ReplyPackets: 1, ReplyBytes: 40,
		VM: "vm-" + strconv.Itoa(i/10_000), Run: "run-" + strconv.Itoa(i/10_000), Actor: "owner",
	}
	if host == 4 {
		f.Verdict, f.Code, f.ReplyPackets = engagement.Blocked, "needs_approval", 0
	}
	return f
}

// seed fills the one engagement, and waits until the server has folded what it will of the flows.
func (s *stack) seed(t testing.TB, batches, findings int) {
	s.db.SQL(t, strings.NewReplacer(":batches", strconv.Itoa(batches), ":findings", strconv.Itoa(findings)).Replace(string(must(os.ReadFile("testdata/large.sql")))))
	store := func(from, to int) {
		servertest.StoreFlows(t, s.db.URL(), s.db.SQL(t, `SELECT id FROM engagements`), int64(100+from), to-from, func(batch int) (flows []engagement.Flow) {
			for i := range 1000 {
				flows = append(flows, probe(1000*(from+batch)+i))
			}
			return flows
		})
		for s.db.SQL(t, `SELECT count(*) >= 20 FROM unfolded`) == "t" {
			time.Sleep(100 * time.Millisecond)
		}
	}
	store(0, 25) // which ends within a run, so that the next fold adds to its rows
	store(25, batches-5)
	store(batches-5, batches)
}

func TestCoverageCountsFoldedAndFreshFlows(t *testing.T) {
	t.Parallel()
	s := newStack(t, Config{})
	s.open(t, "large")
	s.seed(t, 50, 60)
	if fresh := s.db.SQL(t, `SELECT count(*) FROM unfolded`); fresh != "5" {
		t.Fatalf("%s batches are fresh", fresh)
	}
	// What befalls a run after its flows were folded still counts.
	s.db.SQL(t, `UPDATE runs SET conditions = '{throttled}' WHERE id = 'run-1'`)
	tested, tried := map[int]bool{}, map[int]bool{}
	for i := 7; i < 50_000; i += 64 {
		if tried[probe(i).Port] = true; probe(i).Run != "run-1" {
			tested[probe(i).Port] = true
		}
	}
	want := prose.Number(len(tested)) + "|" + prose.Number(len(tried))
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
