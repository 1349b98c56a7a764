package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// A door is a running VM with a shell in it and a snapshot of it, on a worker
// that does whatever it is asked.
type door struct {
	*puppet
	sql *pgx.Conn
	// caller made the VM, the shell and the snapshot.
	caller          engagement.Actor
	vm, shell, snap string
	// ran is a command that was cancelled before it began.
	ran string
}

const doorScope = "name: e\nauthorization: {reference: T-1}\ntargets: [203.0.113.0/24]\n"

func (s stage) holder(req engagement.TokenRequest) engagement.Actor {
	s.t.Helper()
	return must(s.Authenticate(s.t.Context(), must(s.CreateToken(s.t.Context(), owner, req)).Secret))
}

func answerWith[Request, Reply any](p *puppet, m wire.Method[Request, Reply], reply func() Reply) {
	p.ok(bus.Handle(p.conn, m, func(context.Context, Request) (Reply, error) { return reply(), nil }))
}

func newDoor(t *testing.T, role engagement.Role, vm engagement.VMRequest) *door {
	s, ctx := newStage(t), t.Context()
	s.begin("e", "")
	d := &door{puppet: s.puppet("one", 100), caller: s.holder(engagement.TokenRequest{Role: role, Budget: engagement.Budget{Runs: 100}})}
	d.sql = must(pgx.Connect(ctx, s.config.Postgres))
	t.Cleanup(func() { d.sql.Close(context.Background()) })
	answerWith(d.puppet, wire.SendInput, func() wire.None { return wire.None{} })
	answerWith(d.puppet, wire.ExtendVM, func() time.Time { return time.Now().Add(time.Hour) })
	answerWith(d.puppet, wire.TakeSnapshot, func() wire.SnapshotMade { return wire.SnapshotMade{} })
	answerWith(d.puppet, wire.OpenTunnel, func() string { return "tunnel" })
	answerWith(d.puppet, wire.WriteTunnel, func() wire.None { return wire.None{} })
	answerWith(d.puppet, wire.ReadTunnel, func() wire.TunnelData { return wire.TunnelData{Data: []byte("{}"), End: true} })

	d.vm = must(s.CreateVMs(ctx, d.caller, "e", vm))[0].ID
	d.win()
	d.report(d.vm, wire.Batch{Number: 1, VMStarted: &wire.VMStarted{Expires: time.Now().Add(time.Hour)}})
	d.shell = must(s.OpenShell(ctx, d.caller, d.vm, engagement.ShellRequest{Terminal: doorScreen})).Run.ID
	d.win()
	d.report(d.vm, wire.Batch{Number: 2, RunStarted: &wire.RunStarted{Run: d.shell}})
	d.snap = must(s.Snapshot(ctx, d.caller, d.vm, engagement.SnapshotRequest{})).ID
	d.ran = must(s.Exec(ctx, d.caller, d.vm, doorCommand)).ID
	must(s.Cancel(ctx, d.caller, d.ran))
	return d
}

func (d *door) amend(more string) {
	d.t.Helper()
	amended := make(chan error)
	go func() {
		_, err := d.Amend(d.t.Context(), owner, "e", engagement.ScopeFile{Scope: doorScope + more})
		amended <- err
	}()
	for {
		select {
		case err := <-amended:
			d.ok(err)
			return
		case <-time.After(20 * time.Millisecond):
			d.stay()
		}
	}
}

// stay says that the worker is there, with the VM, and has applied all that it was told.
func (d *door) stay() {
	e := must(d.db.EngagementNamed(d.t.Context(), "e"))
	d.say(wire.Beat{VMs: []wire.Holding{{VM: d.vm, Runs: []string{d.shell}}}, Applied: []wire.Applied{{Engagement: e.ID, Epoch: e.Epoch}}})
}

func failure[T any](_ T, err error) error { return err }

var doorScreen = engagement.Terminal{Rows: 24, Columns: 80}

var doorCommand = engagement.ExecRequest{Command: engagement.Command{Argv: []string{"true"}}}

// waysIn has every way into a VM, with the method of control.Control that it takes and the entry that it leaves.
var waysIn = []struct {
	method, entry string
	try           func(context.Context, *door, engagement.Actor) error
}{
	{"Submit", "run.queued", func(ctx context.Context, d *door, a engagement.Actor) error {
		return failure(d.Submit(ctx, a, "e", engagement.RunRequest{ExecRequest: doorCommand, Machine: engagement.Machine{Snapshot: d.snap}}))
	}},
	{"Rerun", "run.queued", func(ctx context.Context, d *door, a engagement.Actor) error {
		return failure(d.Rerun(ctx, a, d.ran, engagement.RerunRequest{}))
	}},
	{"CreateVMs", "vm.queued", func(ctx context.Context, d *door, a engagement.Actor) error {
		return failure(d.CreateVMs(ctx, a, "e", engagement.VMRequest{Machine: engagement.Machine{Snapshot: d.snap}}))
	}},
	{"Exec", "run.queued", func(ctx context.Context, d *door, a engagement.Actor) error {
		return failure(d.Exec(ctx, a, d.vm, doorCommand))
	}},
	{"OpenShell", "run.queued", func(ctx context.Context, d *door, a engagement.Actor) error {
		return failure(d.OpenShell(ctx, a, d.vm, engagement.ShellRequest{Terminal: doorScreen, New: true}))
	}},
	{"OpenShell", "shell.entered", func(ctx context.Context, d *door, a engagement.Actor) error {
		return failure(d.OpenShell(ctx, a, d.vm, engagement.ShellRequest{Terminal: doorScreen, Run: d.shell}))
	}},
	{"SendInput", "run.input", func(ctx context.Context, d *door, a engagement.Actor) error {
		return d.SendInput(ctx, a, d.shell, engagement.Input{Data: []byte("id\r")})
	}},
	{"Dial", "vm.dial", func(ctx context.Context, d *door, a engagement.Actor) error {
		return failure(d.Dial(ctx, a, d.vm, "203.0.113.7:80"))
	}},
	{"CopyIn", "vm.copied_in", func(ctx context.Context, d *door, a engagement.Actor) error {
		return d.CopyIn(ctx, a, d.vm, engagement.Copy{Path: "/tmp"}, strings.NewReader(""))
	}},
	{"Stat", "vm." + string(wire.Stat), func(ctx context.Context, d *door, a engagement.Actor) error {
		return failure(d.Stat(ctx, a, d.vm, "/run/secrets"))
	}},
	{"SendInput", "run.signalled", func(ctx context.Context, d *door, a engagement.Actor) error {
		return d.SendInput(ctx, a, d.shell, engagement.Input{Signal: 15})
	}},
	{"CopyOut", "vm." + string(wire.CopyOut), func(ctx context.Context, d *door, a engagement.Actor) error {
		return failure(d.CopyOut(ctx, a, d.vm, engagement.Copy{Path: "/run/secrets"}))
	}},
	{"Snapshot", "snapshot.made", func(ctx context.Context, d *door, a engagement.Actor) error {
		return failure(d.Snapshot(ctx, a, d.vm, engagement.SnapshotRequest{}))
	}},
	{"ExtendVM", "vm.extended", func(ctx context.Context, d *door, a engagement.Actor) error {
		return failure(d.ExtendVM(ctx, a, d.vm, engagement.Extension{TTLSeconds: 60, Shorten: true}))
	}},
	{"RunPlan", "run.queued", func(ctx context.Context, d *door, a engagement.Actor) error {
		return failure(d.RunPlan(ctx, a, "e"))
	}},
}

func TestEveryWayInIsInTheTable(t *testing.T) {
	known := []string{
		"Run", "Runs", "Output", "SentInput", "VM", "VMs", "SnapshotInfo", "Snapshots", "Tree", "MarkNode", "LeaveShell", "Usage", // they reach no VM
		"Cancel", "RemoveVM", "DestroySnapshot", "Keep", "Prune", // they only end things
		"AdmitBatch", "QueueBatch", // the planner's way in, for RunPlan, a start and each later stage
		"AdmitClaim", // see TestAClaimPassesTheGate
	}
	for _, way := range waysIn {
		known = append(known, way.method)
	}
	for method := range reflect.TypeOf(Server{}.Control).Methods() {
		if !slices.Contains(known, method.Name) {
			t.Errorf("%s is new: pass it through the gate and add it to waysIn, or list it here if it reaches no VM", method.Name)
		}
	}
}

// closedWindow opens in two days.
func closedWindow() string {
	return "window: {start: " + time.Now().UTC().Add(48*time.Hour).Format(time.DateOnly) + ", timezone: UTC}\n"
}

func TestEveryWayInPassesTheGate(t *testing.T) {
	const plan = "plan: [{name: a, run: 'true'}]\n"
	d, ctx := newDoor(t, engagement.Operator, engagement.VMRequest{}), t.Context()
	d.amend(plan)
	for _, way := range waysIn {
		d.stay()
		if err := way.try(ctx, d, d.caller); err != nil {
			t.Fatalf("%s refuses a caller in good standing: %v", way.method, err)
		}
		last := must(d.Events(ctx, owner, "e", engagement.EventFilter{Paging: engagement.Paging{Newest: true, Limit: 1}}, 0)).Items[0]
		if last.Kind != way.entry || !strings.Contains(last.Actor, d.caller.Name) {
			t.Errorf("%s left the entry %s by %s", way.method, last.Kind, last.Actor)
		}
	}
	refused := func(caller string, a engagement.Actor, want engagement.Code, except ...string) {
		t.Helper()
		for _, way := range waysIn {
			d.stay()
			if err := way.try(ctx, d, a); engagement.CodeOf(err) != want && !slices.Contains(except, way.method) {
				t.Errorf("%s gives %s %v, want the code %s", way.method, caller, err, want)
			}
		}
	}
	setRuns := func(runs int) {
		d.ok(failure(d.sql.Exec(ctx, `UPDATE tokens SET budget = $2 WHERE id = $1`, d.caller.ID, engagement.Budget{Runs: runs})))
	}

	refused("a viewer", d.holder(engagement.TokenRequest{Role: engagement.Viewer}), engagement.CodeForbidden)
	refused("an agent, in a person's VM,", d.holder(engagement.TokenRequest{Role: engagement.Agent}), engagement.CodeForbidden)
	// From here on the caller is as it was authenticated, and only the database knows better.
	setRuns(1)
	refused("a caller over its budget", d.caller, engagement.CodeBudget)
	setRuns(100)
	d.amend(plan + closedWindow())
	refused("a caller outside the window", d.caller, engagement.CodeOutsideWindow, "RunPlan") // which waits for it
	d.amend(plan)
	d.ok(d.RevokeToken(ctx, owner, d.caller.ID))
	refused("a revoked caller", d.caller, engagement.CodeUnauthenticated)
}

func TestAClaimPassesTheGate(t *testing.T) {
	d, ctx := newDoor(t, engagement.Agent, engagement.VMRequest{}), t.Context()
	queue := func(timeout float64) wire.Job {
		req := doorCommand
		req.TimeoutSeconds = timeout
		return wire.Job{VM: d.vm, Run: must(d.Exec(ctx, d.caller, d.vm, req)).ID}
	}
	lose := func(job wire.Job, state engagement.RunState, words string) {
		t.Helper()
		if _, err := d.tryClaim(job, rand.Text()); err == nil {
			t.Fatal("the worker won the job")
		}
		if run := d.wantState(job.Run, state); !strings.Contains(run.StateReason, words) {
			t.Errorf("it ended because %q", run.StateReason)
		}
	}
	long, short := queue(600), queue(10)
	d.amend(closedWindow())
	lose(long, engagement.RunQueued, "")
	d.amend("limits: {run_timeout: 1m}")
	lose(long, engagement.RunCancelled, "run_timeout")
	d.ok(failure(d.sql.Exec(ctx, `UPDATE tokens SET expires = now() WHERE id = $1`, d.caller.ID)))
	lose(short, engagement.RunCancelled, "expired")
}

func TestAForkPaysForWhatGoesOnInIt(t *testing.T) {
	d, ctx := newDoor(t, engagement.Agent, engagement.VMRequest{}), t.Context()
	d.ok(failure(d.sql.Exec(ctx, `UPDATE snapshots SET running = $1`, []string{d.shell})))
	frugal := d.holder(engagement.TokenRequest{Role: engagement.Agent, Budget: engagement.Budget{Runs: 2}})
	fork := func(count int) error {
		d.stay()
		return failure(d.CreateVMs(ctx, frugal, "e", engagement.VMRequest{Machine: engagement.Machine{Snapshot: d.snap}, Count: count}))
	}
	if err := fork(3); engagement.CodeOf(err) != engagement.CodeBudget {
		t.Errorf("three continuations on a budget of two runs give %v", err)
	}
	d.ok(fork(2))
}

func TestAForkStaysWithinItsParent(t *testing.T) {
	d, ctx := newDoor(t, engagement.Operator, engagement.VMRequest{Machine: engagement.Machine{Targets: []string{"203.0.113.0/28"}}, Shared: true}), t.Context()
	agent := d.holder(engagement.TokenRequest{Role: engagement.Agent})
	fork := func(targets ...string) ([]engagement.VM, error) {
		d.stay()
		return d.CreateVMs(ctx, agent, "e", engagement.VMRequest{Machine: engagement.Machine{Snapshot: d.snap, Targets: targets}})
	}
	if got, want := must(fork())[0].Scope, must(d.VM(ctx, owner, d.vm, 0)).Scope; got != want || want == "" {
		t.Errorf("the fork has the scope %q, and its parent %q", got, want)
	}
	if got := must(fork("203.0.113.7:443"))[0].Scope; !strings.Contains(got, "203.0.113.7:443") {
		t.Errorf("narrowed further, it has %q", got)
	}
	if _, err := fork("203.0.113.7", "203.0.113.99"); engagement.CodeOf(err) != engagement.CodeForbidden || !strings.Contains(err.Error(), "203.0.113.99") {
		t.Errorf("a wider fork gives %v", err)
	}
}

func TestOnlyAPersonRenewsAVMWithoutEnd(t *testing.T) {
	d, ctx := newDoor(t, engagement.Agent, engagement.VMRequest{TTLSeconds: 3600}), t.Context()
	d.amend("limits: {vm_ttl: 2h}")
	d.ok(failure(d.sql.Exec(ctx, `UPDATE vms SET started = $1`, txn.Now().Add(-50*time.Minute))))
	d.ok(failure(d.ExtendVM(ctx, d.caller, d.vm, engagement.Extension{TTLSeconds: 3600})))
	if _, err := d.ExtendVM(ctx, d.caller, d.vm, engagement.Extension{TTLSeconds: 7200}); engagement.CodeOf(err) != engagement.CodePolicy {
		t.Errorf("past vm_ttl in all, an agent gets %v", err)
	}
	d.ok(failure(d.ExtendVM(ctx, owner, d.vm, engagement.Extension{TTLSeconds: 7200})))
}

func TestInputIsOnRecordForOperatorsAlone(t *testing.T) {
	d, ctx := newDoor(t, engagement.Agent, engagement.VMRequest{}), t.Context()
	for range 2 {
		d.ok(d.SendInput(ctx, d.caller, d.shell, engagement.Input{Data: []byte("hunter2\r")}))
	}
	if sent := must(d.SentInput(ctx, owner, d.shell, engagement.Paging{})).Items; len(sent) != 2 || string(sent[1].Data) != "hunter2\r" {
		t.Errorf("an operator sees %+v", sent)
	}
	viewer := d.holder(engagement.TokenRequest{Role: engagement.Viewer})
	if _, err := d.SentInput(ctx, viewer, d.shell, engagement.Paging{}); engagement.CodeOf(err) != engagement.CodeForbidden {
		t.Errorf("a viewer gets %v", err)
	}
	var seen []string
	for _, e := range must(d.Events(ctx, viewer, "e", engagement.EventFilter{}, 0)).Items {
		if e.Kind == "run.input" {
			seen = append(seen, string(must(json.Marshal(e.Data))))
		}
	}
	// Were the two alike, a guess could be checked against them.
	if len(seen) != 2 || seen[0] == seen[1] {
		t.Errorf("of the same input twice, a viewer sees %q", seen)
	}
}

func TestAnAmendmentUndoesNoOther(t *testing.T) {
	s, ctx := newStage(t), t.Context()
	s.begin("e", "")
	must(s.Amend(ctx, owner, "e", engagement.ScopeFile{Scope: doorScope + "exclude: [203.0.113.9]", Against: 1}))
	_, err := s.Amend(ctx, owner, "e", engagement.ScopeFile{Scope: doorScope + "objective: more", Against: 1})
	if engagement.CodeOf(err) != engagement.CodeConflict || !strings.Contains(err.Error(), "203.0.113.9") {
		t.Errorf("the second of two amendments to one revision gives %v", err)
	}
}

func TestADenialHoldsForAStart(t *testing.T) {
	s, ctx := openStage(t, Config{SecondPerson: true}), t.Context()
	asker, second := s.holder(engagement.TokenRequest{Role: engagement.Operator}), s.holder(engagement.TokenRequest{Role: engagement.Operator})
	s.refusedAs(engagement.CodeNeedsApproval, failure(s.Start(ctx, asker, engagement.ScopeFile{Scope: doorScope})))
	asked := must(s.Approvals(ctx, second, "", engagement.ApprovalFilter{})).Items[0]
	must(s.Deny(ctx, second, asked.ID, engagement.Answer{Note: "not signed yet"}))
	if _, err := s.Start(ctx, asker, engagement.ScopeFile{Scope: doorScope}); err == nil || !strings.Contains(err.Error(), "not signed yet") {
		t.Errorf("asked again at once, it gives %v", err)
	}
}
