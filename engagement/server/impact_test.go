package server

import (
	"errors"
	"strings"
	"testing"

	"engage/engagement"
	"engage/scope"
)

func TestAnAgentsHarmfulCommandWaitsForAPerson(t *testing.T) {
	d, ctx := newDoor(t, engagement.Agent, engagement.VMRequest{}), t.Context()
	line := func(text string) engagement.ExecRequest {
		return engagement.ExecRequest{Command: engagement.Command{Argv: []string{"sh", "-c", text}}, Reason: "to see"}
	}
	asked := func(err error, words ...string) string {
		t.Helper()
		refusal, ok := errors.AsType[*engagement.Refusal](err)
		if !ok || refusal.Code != engagement.CodeNeedsApproval {
			t.Fatalf("got %v, want a request for approval", err)
		}
		a := must(d.Approval(ctx, owner, refusal.Approval, 0))
		for _, word := range words {
			if a.Kind != engagement.ForCommand || a.State != engagement.ApprovalPending || !strings.Contains(a.Summary, word) {
				t.Errorf("the request is %+v, want one that says %q", a, word)
			}
		}
		return a.ID
	}
	ranAs := func(want scope.Impact, a engagement.Actor, req engagement.ExecRequest) engagement.Run {
		t.Helper()
		run := must(d.Run(ctx, owner, must(d.Exec(ctx, a, d.vm, req)).ID))
		if run.Impact != want {
			t.Errorf("%v is %s, want %s", req.Argv, run.Impact, want)
		}
		return run
	}
	brute := line("nmap --script ssh-brute 203.0.113.7 | tee log")
	ranAs(scope.Ordinary, d.caller, line("nmap -sV -sC 203.0.113.7"))
	d.win()
	ranAs(scope.Intrusive, owner, brute)
	d.win()

	// Every way in asks, and the same thing is asked once.
	id := asked(failure(d.Exec(ctx, d.caller, d.vm, brute)), "intrusive", "nmap --script ssh-brute 203.0.113.7", "category brute")
	inFile := line("sh scan.sh")
	inFile.Files = []engagement.File{{Path: "scan.sh", Data: []byte(brute.Argv[2])}}
	for _, err := range []error{
		failure(d.Submit(ctx, d.caller, "e", engagement.RunRequest{ExecRequest: brute})),
		failure(d.Exec(ctx, d.caller, d.vm, inFile)),
		d.SendInput(ctx, d.caller, d.shell, engagement.Input{Data: []byte(brute.Argv[2] + "\r")}),
	} {
		if again := asked(err); again != id {
			t.Errorf("%s was asked beside %s", again, id)
		}
	}
	d.refusedAs(engagement.CodeForbidden, failure(d.Approve(ctx, d.caller, id, engagement.Answer{})))

	// A grant is for that actor and that call, and must last until the run's turn.
	must(d.Approve(ctx, owner, id, engagement.Answer{}))
	run := ranAs(scope.Intrusive, d.caller, inFile)
	if d.win(); must(d.Run(ctx, owner, run.ID)).State != engagement.RunStarting {
		t.Error("the approved run was not claimed")
	}
	other := d.holder(engagement.TokenRequest{Role: engagement.Agent})
	asked(failure(d.Submit(ctx, other, "e", engagement.RunRequest{ExecRequest: brute})))
	denied := asked(failure(d.Exec(ctx, d.caller, d.vm, line("nmap --script ssh-brute 203.0.113.8"))))
	must(d.Deny(ctx, owner, denied, engagement.Answer{Note: "not that one"}))
	if err := failure(d.Exec(ctx, d.caller, d.vm, line("nmap --script ssh-brute 203.0.113.8"))); err == nil || !strings.Contains(err.Error(), "not that one") {
		t.Errorf("after a denial: %v", err)
	}
	run = ranAs(scope.Intrusive, d.caller, inFile)
	must(d.Deny(ctx, owner, id, engagement.Answer{}))
	_, _ = d.tryClaim(d.nextJob(), "late") // what became of the run says how that went
	if got := must(d.Run(ctx, owner, run.ID)); got.State != engagement.RunCancelled {
		t.Errorf("with its grant revoked, the run is %s", got.State)
	}

	// The scope can allow more, but not on a critical target.
	lenient := "name: e\nauthorization: {reference: T-1}\ntargets: [203.0.113.0/24, {host: 203.0.113.9, critical: true}]\nagent_impact: intrusive"
	must(d.Amend(ctx, owner, "e", engagement.ScopeFile{Scope: lenient}))
	ranAs(scope.Intrusive, d.caller, brute)
	asked(failure(d.Exec(ctx, d.caller, d.vm, line("nmap --script ssh-brute 203.0.113.8/30"))), "the critical 203.0.113.9")
	asked(failure(d.Exec(ctx, d.caller, d.vm, line("sqlmap -u http://203.0.113.7/?id=1 --os-shell"))), "destructive", "--os-shell")
}
