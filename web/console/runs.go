package console

import (
	"io"
	"net/url"

	"engage/engagement"
	"engage/internal/prose"
)

// keptVMs lists the VMs in which a run can be started.
func (r *request) keptVMs() (engagement.Page[engagement.VM], error) {
	return r.server.VMs(r.ctx, r.actor, r.name(), engagement.VMFilter{Paging: engagement.Paging{Limit: 100, Newest: true}})
}

func runsPage(r *request) (view, error) {
	v := view{}
	var err error
	if v["Runs"], err = r.server.Runs(r.ctx, r.actor, r.name(), engagement.RunFilter{Paging: r.newest(), VM: r.text("vm"), Active: r.flag("active"), Text: r.text("text")}); err != nil {
		return nil, err
	}
	if v["Plan"], err = r.plan(); err != nil {
		return nil, err
	}
	v["VMs"], err = r.keptVMs()
	return v, err
}

func startRun(r *request) (outcome, error) {
	req := engagement.RunRequest{Machine: engagement.Machine{Toolkit: r.text("toolkit")}}
	req.Reason, req.TimeoutSeconds, req.Secrets = r.text("reason"), r.seconds("timeout"), r.words("secrets")
	if r.flag("command") { // the server refuses an empty one
		req.Argv = engagement.InBash(r.text("command"))
	}
	var run engagement.Run
	err := r.problem
	switch {
	case err != nil:
	case !r.flag("vm"):
		run, err = r.server.Submit(r.ctx, r.actor, r.name(), req)
	case req.Toolkit != "":
		err = engagement.Refuse(engagement.CodeInvalid, "a VM that exists keeps its toolkit; choose a fresh VM, or no toolkit")
	default:
		run, err = r.server.Exec(r.ctx, r.actor, r.text("vm"), req.ExecRequest)
	}
	return outcome{To: "/runs/" + run.ID}, err
}

func runPage(r *request) (view, error) {
	run, err := r.server.Run(r.ctx, r.actor, r.id())
	if err != nil {
		return nil, err
	}
	found, err := r.server.Findings(r.ctx, r.actor, run.Engagement, engagement.FindingFilter{
		Paging: engagement.Paging{Limit: 10}, Run: run.ID, BySeverity: true, Status: engagement.StandingStatuses(), Drafts: engagement.NoDrafts,
	})
	if err != nil {
		return nil, err
	}
	return view{"Run": run, "Findings": found}, r.enter(run.Engagement)
}

func cancelRun(r *request) (outcome, error) {
	run, err := r.server.Cancel(r.ctx, r.actor, r.id())
	if !run.State.Final() {
		return outcome{Title: run.ID + " is told to end, and its worker has not yet said that it has", Warning: true}, err
	}
	return outcome{}, err
}

func artifactFile(r *request) (string, io.Reader, error) {
	artifact, body, err := r.server.Artifact(r.ctx, r.actor, r.id(), r.QueryParam("name"))
	return artifact.Name, body, err
}

func vmsPage(r *request) (view, error) {
	vms, err := r.server.VMs(r.ctx, r.actor, r.name(), engagement.VMFilter{Paging: r.newest(), All: r.flag("all"), Text: r.text("text")})
	return view{"VMs": vms}, err
}

// createVMs makes fresh VMs, or forks of a snapshot.
func createVMs(r *request) (outcome, error) {
	req := engagement.VMRequest{
		Machine: engagement.Machine{Toolkit: r.text("toolkit"), Snapshot: r.text("snapshot")},
		Name:    r.text("vm_name"), Count: r.number("count", 100), TTLSeconds: r.seconds("ttl"), Reason: r.text("reason"), Shared: r.flag("shared"), Secrets: r.words("secrets"),
	}
	if r.problem != nil {
		return outcome{}, r.problem
	}
	vms, err := r.server.CreateVMs(r.ctx, r.actor, r.name(), req)
	if req.Snapshot != "" {
		return outcome{Title: "Forked " + req.Snapshot + " into " + prose.Count(len(vms), "VM")}, err
	}
	return outcome{Title: "Starting " + prose.Count(len(vms), "VM")}, err
}

func extendVM(r *request) (outcome, error) {
	ttl := r.seconds("ttl")
	if ttl == 0 {
		r.misread("ttl", "a time such as 30m or 8h")
		return outcome{}, r.problem
	}
	vm, err := r.server.ExtendVM(r.ctx, r.actor, r.id(), engagement.Extension{TTLSeconds: ttl})
	return outcome{Title: vm.ID + " lives until " + stamp(vm.Expires)}, err
}

func removeVM(r *request) (outcome, error) {
	vm, err := r.server.RemoveVM(r.ctx, r.actor, r.id())
	if !vm.State.Final() {
		return outcome{Title: vm.ID + " is told to end, and its worker has not yet said that it has", Warning: true}, err
	}
	return outcome{Title: vm.ID + " has ended"}, err
}

func snapshotVM(r *request) (outcome, error) {
	snap, err := r.server.Snapshot(r.ctx, r.actor, r.id(), engagement.SnapshotRequest{Note: r.text("note"), WithRunning: r.flag("with_running")})
	return outcome{To: pathOf(snap.Engagement) + "/tree?node=" + url.QueryEscape(snap.ID)}, err
}
