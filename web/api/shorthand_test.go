package api_test

import (
	"fmt"
	"testing"

	"engage/engagement"
	"engage/engagement/server"
)

func TestNamesAndPrefixesStandForIDs(t *testing.T) {
	s, ctx := newStack(t, server.Config{}), t.Context()
	ours, theirs := s.open(t), s.open(t)
	agent := s.client(s.token(t, ours, engagement.Agent).Secret)
	named := func(in, name string, count int) ([]engagement.VM, error) {
		return s.owner.CreateVMs(ctx, in, engagement.VMRequest{Name: name, Count: count, Shared: true})
	}
	box, other := must(named(ours, "box", 1))[0], must(named(theirs, "box", 1))[0]

	// What the caller cannot see makes nothing ambiguous, and is not given away.
	if got := must(agent.VM(ctx, "box", 0)); got.ID != box.ID || got.Name != "box" {
		t.Errorf("box is %+v", got)
	}
	refused(t, errOf(agent.VM(ctx, other.ID[:14], 0)), engagement.CodeNotFound, other.ID[:14]+`"`)
	refused(t, errOf(s.owner.RemoveVM(ctx, "box")), engagement.CodeInvalid, fmt.Sprintf("box could be any of %s in %s, %s in %s", box.ID, ours, other.ID, theirs))

	run := must(agent.Exec(ctx, "box", command("true").ExecRequest))
	if got := must(agent.Run(ctx, run.ID[:6])); got.ID != run.ID || got.VM != box.ID {
		t.Errorf("%s is %+v", run.ID[:6], got)
	}
	for _, vm := range []string{"box", box.ID[:12]} {
		if got := must(s.owner.Runs(ctx, ours, engagement.RunFilter{VM: vm})).Items; len(got) != 1 {
			t.Errorf("%s has the runs %v", vm, got)
		}
	}
	change := must(agent.AddCleanup(ctx, ours, engagement.CleanupRequest{Target: "203.0.113.7", Change: "a user", Run: run.ID[:6]}))
	if done := must(agent.FinishCleanup(ctx, change.ID[:8], "")); done.ID != change.ID || done.Run != run.ID {
		t.Errorf("the clean-up is %+v", done)
	}
	must(agent.Compare(ctx, run.ID[:6], ours))
	var found [2]string
	for i := range found {
		found[i] = must(s.owner.AddFinding(ctx, ours, engagement.FindingRequest{Title: newName(), Severity: "low", Target: "203.0.113.7"})).ID
	}
	if must(s.owner.MergeFindings(ctx, found[0][:12], found[1][:12])); must(agent.Finding(ctx, found[1][:12])).MergedInto != found[0] {
		t.Error("the findings were not merged")
	}
	draft := must(agent.AddFinding(ctx, ours, engagement.FindingRequest{Title: newName(), Severity: "low", Target: "203.0.113.7"})).ID
	refused(t, errOf(s.client(s.token(t, ours, engagement.Viewer).Secret).Finding(ctx, draft[:12])), engagement.CodeNotFound, draft[:12]+`"`)
	for _, path := range []string{"attachments/att-a/file", "sources/src-a/file", "approvals/apr-a", "snapshots/snap-a", "runs/other-a"} {
		if resp := s.request(t, ownerToken, "GET /"+path, ""); resp.StatusCode != 404 {
			t.Errorf("%s: %s", path, text(resp))
		}
	}

	// Of 33 IDs, two begin alike.
	first := map[string]bool{}
	for i, v := range must(named(ours, "fork", 33)) {
		if v.Name != fmt.Sprint("fork-", i+1) {
			t.Errorf("VM %d is named %s", i+1, v.Name)
		}
		if first[v.ID[:4]] {
			refused(t, errOf(agent.RemoveVM(ctx, v.ID[:4])), engagement.CodeInvalid, "give more of the ID")
		}
		first[v.ID[:4]] = true
	}

	refused(t, errOf(named(ours, "box", 1)), engagement.CodeExists, box.ID)
	for _, name := range []string{"vm-a", "snap-shot", "c", "Box", "a b"} {
		refused(t, errOf(named(ours, name, 1)), engagement.CodeInvalid, "cannot name a VM")
	}
	must(agent.RemoveVM(ctx, "box"))
	if got := must(agent.VM(ctx, "box", 0)); got.ID != box.ID || !got.State.Final() {
		t.Errorf("once removed, box is %+v", got)
	}
	if again := must(named(ours, "box", 1))[0]; must(agent.VM(ctx, "box", 0)).ID != again.ID {
		t.Error("the name stays with the VM that has ended")
	}
}
