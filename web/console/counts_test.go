package console

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"engage/engagement"
)

func TestPagesAgreeWithTheRecord(t *testing.T) {
	t.Parallel()
	s := newStack(t, Config{})
	ids, owner := s.open(t, "a"), s.holder(t, ownerToken)

	t.Run("a refused lookup is a blocked attempt", func(t *testing.T) {
		owner.get("/engagements/a").expect(t, http.StatusOK, "No VM has tried to leave the scope")
		s.db.SQL(t, `INSERT INTO queries (n, engagement_id, vm, batch, run, at, name, type, verdict, line, reason, revision, result, exclusion, count)
			SELECT 1, engagement_id, vm, 1, id, now(), '<i>.example.net', 'A', 'blocked', 0, 'no target', 1, 'REFUSED', false, 1 FROM runs`)
		owner.get("/engagements/a").expect(t, http.StatusOK, "0 packets, 1 lookup")
		for _, path := range []string{"/engagements/a", "/engagements/a/blocked"} {
			owner.get(path).expect(t, http.StatusOK, "&lt;i&gt;.example.net/dns")
		}
	})

	t.Run("a run's page has the findings that stand", func(t *testing.T) {
		cited := []engagement.Citation{{Run: ids["runs"]}}
		f := must(s.AddFinding(t.Context(), s.owner, "a", engagement.FindingRequest{Title: "Mended since", Severity: "high", Citations: cited}))
		owner.get("/runs/"+ids["runs"]).expect(t, http.StatusOK, f.Title)
		must(s.Triage(t.Context(), s.owner, f.ID, engagement.Triage{Status: engagement.FindingFixed}))
		if strings.Contains(owner.get("/runs/"+ids["runs"]).body, f.Title) {
			t.Error("the page still has the finding that was fixed")
		}
	})

	t.Run("who", func(t *testing.T) {
		const ask = "/who?address=203.0.113.7&at="
		owner.get(ask+"2020-01-11").expect(t, http.StatusOK, "to 2020-01-12 00:00:00")
		owner.get(ask+time.Now().AddDate(0, 0, 2).Format(time.DateOnly)).expect(t, http.StatusOK, "Not known: that time has not come yet")
	})
}
