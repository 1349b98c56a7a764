package api_test

import (
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/engagement/server"
	"engage/scope"
	"engage/test/lab"
	"engage/web/client"
)

// work has c queue a run and a VM that stays, and ask for an approval. The
// function that it returns counts how many of the three have not ended.
func (s *stack) work(t *testing.T, c *client.Client, name string) (left func() int) {
	ctx := t.Context()
	run := must(c.Submit(ctx, name, command("true")))
	vm := must(c.CreateVMs(ctx, name, engagement.VMRequest{}))[0]
	approval := must(c.RequestApproval(ctx, name, engagement.ApprovalRequest{Target: "203.0.113.4", Reason: "a test"}))
	return func() int {
		return len(slices.DeleteFunc([]bool{
			must(s.owner.Run(ctx, run.ID)).State.Final(), must(s.owner.VM(ctx, vm.ID, 0)).State.Final(), must(s.owner.Approval(ctx, approval.ID, 0)).State.Final(),
		}, func(ended bool) bool { return ended }))
	}
}

func TestWorkEndsWithItsCredential(t *testing.T) {
	s, ctx := newStack(t, server.Config{}), t.Context()
	name := s.open(t)
	others := s.work(t, s.client(s.token(t, name, engagement.Agent).Secret), name)

	t.Run("a revoked token, with those that it made", func(t *testing.T) {
		admin := s.token(t, "", engagement.Admin)
		c := s.client(admin.Secret)
		made := c.As(must(c.CreateToken(ctx, engagement.TokenRequest{Engagement: name, Role: engagement.Agent})).Secret)
		own, second := s.work(t, c, name), s.work(t, made, name)
		if err := s.owner.RevokeToken(ctx, admin.ID); err != nil || own()+second() > 0 {
			t.Errorf("%d of its own and %d of its token's go on: %v", own(), second(), err)
		}
		refused(t, errOf(made.Me(ctx)), engagement.CodeUnauthenticated, "revoked")
	})
	t.Run("an expired token", func(t *testing.T) {
		token := s.token(t, name, engagement.Agent)
		left := s.work(t, s.client(token.Secret), name)
		s.db.SQL(t, "UPDATE tokens SET expires = now() WHERE id = '"+token.ID+"'")
		eventually(t, func() bool { return left() == 0 })
	})
	if others() != 3 {
		t.Error("another token's work has ended")
	}
}

func TestEndingAGrantShutsItsTarget(t *testing.T) {
	s, ctx := newStack(t, server.Config{}), t.Context()
	name := s.open(t)
	var grants []string
	for range 2 {
		asked := must(s.client(s.token(t, name, engagement.Agent).Secret).RequestApproval(ctx, name, engagement.ApprovalRequest{Target: "203.0.113.4", Reason: "a test"}))
		grants = append(grants, must(s.owner.Approve(ctx, asked.ID, engagement.Answer{})).ID)
	}
	kim := must(s.owner.CreateToken(ctx, engagement.TokenRequest{Name: "kim", Engagement: name, Role: engagement.Operator}))
	must(s.client(kim.Secret).Deny(ctx, grants[0], engagement.Answer{Note: "the client called"}))
	if d := must(s.owner.Explain(ctx, name, "203.0.113.4:22")); d.Allowed {
		t.Errorf("the target is still %v", d)
	}
	for _, id := range grants {
		if a := must(s.owner.Approval(ctx, id, 0)); a.State != engagement.ApprovalRevoked || a.DecidedBy != "owner" || !strings.Contains(a.EndedBy, "kim") {
			t.Errorf("a grant is %+v", a)
		}
	}
}

func TestTheAnswerFollowsTheState(t *testing.T) {
	s, ctx := newStack(t, server.Config{}), t.Context()
	name := s.open(t)
	answer := func(destination string, want scope.Code) {
		t.Helper()
		if d := must(s.owner.Explain(ctx, name, destination)); d.Code != want || d.Allowed != (want == scope.CodeTarget) {
			t.Errorf("%s is %v (%s), want %s", destination, d, d.Code, want)
		}
	}
	must(s.owner.Pause(ctx, name, ""))
	answer("203.0.113.7:80", "paused")
	answer("198.51.100.7:80", scope.CodeNotInScope) // a resume would not open it
	must(s.owner.Stop(ctx, name, ""))
	answer("203.0.113.7:80", "stopped")
	must(s.owner.Resume(ctx, name, ""))
	answer("203.0.113.7:80", scope.CodeTarget)
	must(s.owner.Amend(ctx, name, scopeFile(name, targets+"window: {timezone: UTC, start: 2099-01-01 00:00, end: 2099-01-02 00:00}")))
	answer("203.0.113.7:80", "outside_window")
	must(s.owner.Close(ctx, name, ""))
	answer("203.0.113.7:80", "closed")
}

func TestRecoveryEndsInPaused(t *testing.T) {
	s, ctx := newStack(t, server.Config{}), t.Context()
	busy, idle := s.open(t), s.open(t)
	run := must(s.owner.Submit(ctx, busy, command("true")))
	state := func(s *stack, name string) engagement.State { return must(s.owner.Status(ctx, name)).State }

	if serve(t, s.db, server.Config{}); state(s, busy) != engagement.Open {
		t.Error("one more server paused an engagement")
	}

	t.Run("a database that pg_restore made", func(t *testing.T) {
		copied := lab.NewCluster(t)
		s.db.CopyTo(t, copied)
		restored := serve(t, copied, server.Config{})
		if got := must(restored.owner.Run(ctx, run.ID)); got.State != engagement.RunLost || state(restored, busy) != engagement.Paused || state(restored, idle) != engagement.Paused {
			t.Errorf("the queued run is %s, and the engagements are %s and %s", got.State, state(restored, busy), state(restored, idle))
		}
	})

	t.Run("an hour with no server", func(t *testing.T) {
		eventually(t, func() bool {
			s.db.SQL(t, "UPDATE watch SET seen = now() - interval '1 hour', writer = txid_current()")
			return state(s, busy) == engagement.Paused
		})
		if got := must(s.owner.Run(ctx, run.ID)); got.State != engagement.RunQueued || state(s, idle) != engagement.Open {
			t.Errorf("the run is %s, and the engagement with no work %s", got.State, state(s, idle))
		}
	})
}
