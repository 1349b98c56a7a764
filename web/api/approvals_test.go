package api_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"engage/engagement"
	"engage/engagement/server"
	"engage/web/client"
)

var gated = engagement.ApprovalRequest{Target: "203.0.113.4", Reason: "a test"}

func (s *stack) checkOpen(t *testing.T, name string, open bool, revision int) {
	t.Helper()
	d, status := must(s.owner.Explain(t.Context(), name, "203.0.113.4:22")), must(s.owner.Status(t.Context(), name))
	if d.Allowed != open || status.Revision != revision {
		t.Fatalf("at revision %d the gated target is %v; want open %v at revision %d", status.Revision, d, open, revision)
	}
}

func (s *stack) checkState(t *testing.T, id string, want engagement.ApprovalState) {
	t.Helper()
	if a := must(s.owner.Approval(t.Context(), id, 0)); a.State != want {
		t.Fatalf("the approval is %s (%s), want %s", a.State, a.Note, want)
	}
}

func (s *stack) kinds(t *testing.T, name, prefix string) (kinds []string) {
	for _, e := range must(s.owner.Events(t.Context(), name, engagement.EventFilter{})).Items {
		if kind, ok := strings.CutPrefix(e.Kind, prefix); ok {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func TestApprovals(t *testing.T) {
	t.Parallel()
	s := newStack(t, server.Config{})
	ctx := t.Context()
	type setting struct {
		name  string
		agent *client.Client
	}
	open := func(t *testing.T) setting {
		name := s.open(t)
		return setting{name, s.client(s.token(t, name, engagement.Agent).Secret)}
	}
	grant := func(e setting) string {
		return must(s.owner.Approve(ctx, must(e.agent.RequestApproval(ctx, e.name, gated)).ID, engagement.Answer{})).ID
	}
	age := func(t *testing.T, id string) {
		s.db.SQL(t, `UPDATE approvals SET expires = now() WHERE id = '`+id+`'`)
	}

	t.Run("a grant and its expiry each make a revision", func(t *testing.T) {
		e := open(t)
		asked := must(e.agent.RequestApproval(ctx, e.name, gated))
		if again := must(e.agent.RequestApproval(ctx, e.name, engagement.ApprovalRequest{Target: "203.0.113.4:22/tcp", Reason: "again"})); again.ID != asked.ID {
			t.Errorf("asking twice made %s and %s", asked.ID, again.ID)
		}
		s.checkOpen(t, e.name, false, 1)
		granted := must(s.owner.Approve(ctx, asked.ID, engagement.Answer{TTLSeconds: 600}))
		if granted.Expires.Sub(*granted.Decided).Seconds() != 600 || !granted.Own {
			t.Errorf("the grant is %+v", granted)
		}
		s.checkOpen(t, e.name, true, 2)
		age(t, asked.ID)
		eventually(t, func() bool { return must(e.agent.Approval(ctx, asked.ID, 0)).State == engagement.ApprovalExpired })
		s.checkOpen(t, e.name, false, 3)
		if kinds := s.kinds(t, e.name, "approval."); !slices.Equal(kinds, []string{"requested", "granted", "expired"}) {
			t.Errorf("the log has %v", kinds)
		}
	})

	t.Run("no answer means no", func(t *testing.T) {
		e := open(t)
		id := must(e.agent.RequestApproval(ctx, e.name, gated)).ID
		age(t, id)
		refused(t, errOf(s.owner.Approve(ctx, id, engagement.Answer{})), engagement.CodeConflict, "unanswered")
		s.checkOpen(t, e.name, false, 1)
	})

	t.Run("a denial holds for a while", func(t *testing.T) {
		e := open(t)
		id := must(e.agent.RequestApproval(ctx, e.name, gated)).ID
		must(s.owner.Deny(ctx, id, engagement.Answer{Note: "not today"}))
		refused(t, errOf(s.owner.Approve(ctx, id, engagement.Answer{})), engagement.CodeConflict, "denied")
		err := errOf(e.agent.RequestApproval(ctx, e.name, gated))
		refused(t, err, engagement.CodeNeedsApproval, "not today")
		if r, _ := errors.AsType[*engagement.Refusal](err); r.RetryAfterSeconds < 500 || r.Approval != id {
			t.Errorf("the refusal is %+v", r)
		}
		s.checkOpen(t, e.name, false, 1)
	})

	t.Run("a grant ends early", func(t *testing.T) {
		for how, end := range map[string]func(e setting, id string){
			"by an operator": func(_ setting, id string) { must(s.owner.Deny(ctx, id, engagement.Answer{})) },
			"by who asked":   func(e setting, id string) { must(e.agent.Deny(ctx, id, engagement.Answer{})) },
			"by a stop":      func(e setting, _ string) { must(e.agent.Stop(ctx, e.name, "")) },
			"by other ports": func(e setting, _ string) {
				must(s.owner.Amend(ctx, e.name, scopeFile(e.name, strings.Replace(targets, "22", "22, 23", 1))))
			},
			"by leaving it out": func(e setting, _ string) {
				must(s.owner.Amend(ctx, e.name, scopeFile(e.name, "\ntargets: [203.0.113.7]")))
			},
		} {
			t.Run(how, func(t *testing.T) {
				e := open(t)
				id := grant(e)
				end(e, id)
				s.checkState(t, id, engagement.ApprovalRevoked)
				s.checkOpen(t, e.name, false, 3)
			})
		}
	})

	t.Run("a grant outlasts another amendment", func(t *testing.T) {
		e := open(t)
		grant(e)
		must(s.owner.Amend(ctx, e.name, scopeFile(e.name, targets+"exclude: [203.0.113.9]")))
		s.checkOpen(t, e.name, true, 3)
	})

	t.Run("what no person could grant is refused", func(t *testing.T) {
		e, other := open(t), open(t)
		vm := must(other.agent.CreateVMs(ctx, other.name, engagement.VMRequest{}))[0].ID
		for words, req := range map[string]engagement.ApprovalRequest{
			"only an amendment":   {Target: "198.51.100.7"},
			"no approval applies": {Target: "203.0.113.4:80"},
			"one target or":       {},
			"lasts between":       {Target: "203.0.113.4", TTLSeconds: 1},
			"guest agent's":       {Listener: &engagement.Listener{VM: vm, Protocol: "tcp", Port: 1024}},
		} {
			req.Reason = "a test"
			refused(t, errOf(e.agent.RequestApproval(ctx, e.name, req)), engagement.CodeInvalid, words)
		}
		listener := engagement.ApprovalRequest{Listener: &engagement.Listener{VM: vm, Protocol: "tcp", Port: 8080}, Reason: "a test"}
		refused(t, errOf(e.agent.RequestApproval(ctx, e.name, listener)), engagement.CodeNotFound, "has no VM")
	})

	t.Run("a port has one listener on a worker, which ends with its VM", func(t *testing.T) {
		e := open(t)
		var ids []string
		vms := must(e.agent.CreateVMs(ctx, e.name, engagement.VMRequest{Count: 2}))
		for _, vm := range vms {
			s.db.SQL(t, `UPDATE vms SET state = 'running', worker = 'absent' WHERE id = '`+vm.ID+`'`)
			ids = append(ids, must(e.agent.RequestApproval(ctx, e.name, engagement.ApprovalRequest{
				Listener: &engagement.Listener{VM: vm.ID, Protocol: "tcp", Port: 8080}, Reason: "a test",
			})).ID)
		}
		must(s.owner.Approve(ctx, ids[0], engagement.Answer{}))
		refused(t, errOf(s.owner.Approve(ctx, ids[1], engagement.Answer{})), engagement.CodeConflict, "another port")
		s.db.SQL(t, `UPDATE vms SET state = 'ended', ended = now() WHERE id = '`+vms[0].ID+`'`)
		must(s.owner.Approve(ctx, ids[1], engagement.Answer{}))
		s.checkState(t, ids[0], engagement.ApprovalRevoked)
	})

	t.Run("a list of targets narrows a VM", func(t *testing.T) {
		e := open(t)
		narrowed := func(targets ...string) error {
			return errOf(e.agent.CreateVMs(ctx, e.name, engagement.VMRequest{Machine: engagement.Machine{Targets: targets}}))
		}
		refused(t, narrowed("203.0.113.4"), engagement.CodeNeedsApproval, "203.0.113.4")
		refused(t, narrowed("203.0.113.7\"]\nexclude: []"), engagement.CodeInvalid, "targets: ")
		if err := narrowed("203.0.113.4:80", "203.0.113.16/28"); err != nil {
			t.Fatal(err)
		}
		grant(e)
		if err := narrowed("203.0.113.4"); err != nil {
			t.Fatal(err)
		}
	})
}

func TestSecondPerson(t *testing.T) {
	t.Parallel()
	s := newStack(t, server.Config{SecondPerson: true})
	ctx := t.Context()
	issue := func(by *client.Client, role engagement.Role) *client.Client {
		return by.As(must(by.CreateToken(ctx, engagement.TokenRequest{Role: role})).Secret)
	}
	first, second := issue(s.owner, engagement.Admin), issue(s.owner, engagement.Operator)
	minted := issue(first, engagement.Admin)
	mintedTwice := issue(minted, engagement.Operator)
	awaited := func(err error) string {
		t.Helper()
		refused(t, err, engagement.CodeNeedsApproval, "second person")
		r, _ := errors.AsType[*engagement.Refusal](err)
		return r.Approval
	}
	onlyBySecond := func(id string) {
		t.Helper()
		for _, c := range []*client.Client{first, minted, mintedTwice, s.owner} {
			refused(t, errOf(c.Approve(ctx, id, engagement.Answer{})), engagement.CodeForbidden, "second person")
		}
		if a := must(second.Approve(ctx, id, engagement.Answer{})); a.Own {
			t.Errorf("%s is marked as its asker's own", id)
		}
	}

	file := scopeFile("pair", targets)
	refused(t, errOf(s.owner.Start(ctx, file)), engagement.CodeForbidden, "the owner could be anyone")
	id := awaited(errOf(first.Start(ctx, file)))
	if shown := must(second.Approval(ctx, id, 0)); shown.Scope != file.Scope {
		t.Errorf("the second person is shown %q", shown.Scope)
	}
	onlyBySecond(id)
	awaited(errOf(first.Start(ctx, scopeFile("pair", targets+"  - 198.51.100.7"))))
	must(first.Start(ctx, file))
	s.checkState(t, id, engagement.ApprovalUsed)

	file = scopeFile("pair", targets+"exclude: [203.0.113.9]")
	onlyBySecond(awaited(errOf(mintedTwice.Amend(ctx, "pair", file))))
	must(mintedTwice.Amend(ctx, "pair", file))
	awaited(errOf(mintedTwice.Amend(ctx, "pair", file)))
	s.checkOpen(t, "pair", false, 2)

	onlyBySecond(must(issue(first, engagement.Agent).RequestApproval(ctx, "pair", gated)).ID)
	s.checkOpen(t, "pair", true, 3)
}

func TestBudgets(t *testing.T) {
	t.Parallel()
	s := newStack(t, server.Config{})
	ctx := t.Context()
	names := []string{s.open(t), s.open(t)}
	holder := func(b engagement.Budget) *client.Client {
		return s.client(must(s.owner.CreateToken(ctx, engagement.TokenRequest{Role: engagement.Agent, Budget: b})).Secret)
	}
	run := func(c *client.Client, name string, timeout float64) error {
		req := command("true")
		req.TimeoutSeconds = timeout
		return errOf(c.Submit(ctx, name, req))
	}
	vm := func(c *client.Client, name string) error {
		return errOf(c.CreateVMs(ctx, name, engagement.VMRequest{TTLSeconds: 100}))
	}
	for _, test := range []struct {
		budget engagement.Budget
		use    func(*client.Client, string) error
	}{
		{engagement.Budget{Runs: 3}, func(c *client.Client, name string) error { return run(c, name, 0) }},
		{engagement.Budget{VMs: 3}, vm},
		{engagement.Budget{VMSeconds: 399}, vm},
		{engagement.Budget{VMSeconds: 360 + 360 + 60}, func(c *client.Client, name string) error { return run(c, name, 60) }},
	} {
		t.Run(fmt.Sprintf("%+v holds against a retry loop in two engagements", test.budget), func(t *testing.T) {
			c, errs := holder(test.budget), make([]error, 12)
			var loops sync.WaitGroup
			for i := range errs {
				loops.Go(func() { errs[i] = test.use(c, names[i%2]) })
			}
			loops.Wait()
			errs = slices.DeleteFunc(errs, func(err error) bool { return engagement.CodeOf(err) == engagement.CodeBudget })
			if len(errs) != 3 || errors.Join(errs...) != nil {
				t.Errorf("all but these met the budget, and 3 should have passed: %v", errs)
			}
		})
	}

	t.Run("VM time is set aside before it is used", func(t *testing.T) {
		c := holder(engagement.Budget{VMSeconds: 150})
		refused(t, run(c, names[0], 0), engagement.CodeBudget, "shorter timeout")
		refused(t, errOf(c.CreateVMs(ctx, names[0], engagement.VMRequest{Count: 2, TTLSeconds: 100})), engagement.CodeBudget, "200 s")
		own := must(c.CreateVMs(ctx, names[0], engagement.VMRequest{TTLSeconds: 100}))[0].ID
		others := must(s.owner.CreateVMs(ctx, names[0], engagement.VMRequest{TTLSeconds: 100, Shared: true}))[0].ID
		s.db.SQL(t, `UPDATE vms SET state = 'running', worker = 'absent', started = now() WHERE id IN ('`+own+`', '`+others+`')`)
		refused(t, errOf(c.ExtendVM(ctx, own, engagement.Extension{TTLSeconds: 151})), engagement.CodeBudget, "50 s are left")
		refused(t, errOf(c.ExtendVM(ctx, others, engagement.Extension{TTLSeconds: 101})), engagement.CodeForbidden, "its own")
	})
}
