package server

import (
	"bytes"
	"crypto/rand"
	"slices"
	"testing"

	"engage/engagement"
	"engage/engagement/internal/wire"
)

func TestAShellCanBeLeftAndEnteredAgain(t *testing.T) {
	d, ctx := newDoor(t, engagement.Operator, engagement.VMRequest{}), t.Context()
	d.amend("limits: {run_timeout: 1m}")
	open := func(a engagement.Actor, req engagement.ShellRequest) (engagement.Shell, error) {
		d.stay()
		req.Terminal = doorScreen
		return d.OpenShell(ctx, a, d.vm, req)
	}
	for i := range int64(5) {
		d.report(d.vm, wire.Batch{Number: 3 + i, Output: &wire.Output{Run: d.shell, Stream: engagement.Stdout, Offset: i * 10_000, Data: bytes.Repeat([]byte("x"), 10_000)}})
	}
	d.ok(d.LeaveShell(ctx, d.caller, d.shell))
	if back := must(open(d.caller, engagement.ShellRequest{})); !back.Resumed || back.Run.ID != d.shell || back.After != 3 {
		t.Errorf("coming back gives %+v", back)
	}
	var kinds []string
	for _, e := range must(d.Events(ctx, owner, "e", engagement.EventFilter{Paging: engagement.Paging{Newest: true, Limit: 2}}, 0)).Items {
		kinds = append(kinds, e.Kind+" "+e.Subject)
	}
	if want := []string{"shell.entered " + d.shell, "shell.left " + d.shell}; !slices.Equal(kinds, want) {
		t.Errorf("the log ends with %q", kinds)
	}

	second := must(open(d.caller, engagement.ShellRequest{New: true}))
	claimed := must(d.tryClaim(wire.Job{VM: d.vm, Run: second.Run.ID}, rand.Text()))
	if second.Resumed || !second.Run.Shell || claimed.Run.TimeoutSeconds < 365*86400 {
		t.Errorf("a second shell is %+v, and its worker is told %+v", second, claimed.Run)
	}
	if got := must(open(d.caller, engagement.ShellRequest{})).Run.ID; got != second.Run.ID {
		t.Errorf("%s is not the latest", got)
	}
	if got := must(open(d.caller, engagement.ShellRequest{Run: d.shell[:12]})).Run.ID; got != d.shell {
		t.Errorf("%s is not the one that was named", got)
	}
	if must(open(d.caller, engagement.ShellRequest{Argv: []string{"python"}})).Resumed {
		t.Error("another command led into bash")
	}

	colleague := d.holder(engagement.TokenRequest{Role: engagement.Operator})
	d.refusedAs(engagement.CodeForbidden, failure(open(colleague, engagement.ShellRequest{Run: d.shell})))
	d.refusedAs(engagement.CodeForbidden, d.LeaveShell(ctx, colleague, d.shell))
	if must(open(colleague, engagement.ShellRequest{})).Resumed {
		t.Error("a colleague was led into another's shell")
	}
	d.refusedAs(engagement.CodeNotFound, failure(open(d.caller, engagement.ShellRequest{Run: must(d.Exec(ctx, d.caller, d.vm, doorCommand)).ID})))
}
