package api

import (
	"context"
	"net/http"

	"engage/engagement"
)

func (r *router) vms() {
	s := r.server
	answer(r, route{pattern: "POST /engagements/{name}/vms", id: "create-vms", summary: "Queue VMs that stay: fresh ones, or forks of a snapshot", status: http.StatusAccepted},
		func(ctx context.Context, a engagement.Actor, in *namedWith[engagement.VMRequest]) (engagement.Page[engagement.VM], error) {
			vms, err := s.CreateVMs(ctx, a, in.Name, in.Body)
			return engagement.Page[engagement.VM]{Items: vms}, err
		})
	answer(r, route{pattern: "GET /engagements/{name}/vms", id: "list-vms", summary: "List an engagement's VMs"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			engagement.VMFilter
		}) (engagement.Page[engagement.VM], error) {
			return s.VMs(ctx, a, in.Name, in.VMFilter)
		})
	answer(r, route{pattern: "GET /vms/{id}", id: "get-vm", summary: "A VM"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			ID   string  `path:"id" maxLength:"64"`
			Wait float64 `query:"wait" minimum:"0" maximum:"60" doc:"Seconds to wait for it to start."`
		}) (engagement.VM, error) {
			return s.VM(ctx, a, in.ID, seconds(in.Wait))
		})
	answer(r, route{pattern: "DELETE /vms/{id}", id: "remove-vm", summary: "End a VM, and keep its record"}, byID(s.RemoveVM))
	answer(r, route{pattern: "POST /vms/{id}/extend", id: "extend-vm", summary: "Give a VM a new time to live"}, byIDWith(s.ExtendVM))

	answer(r, route{pattern: "POST /vms/{id}/snapshots", id: "snapshot", summary: "Save a VM's memory, processes and disk", status: http.StatusCreated}, byIDWith(s.Snapshot))
	list(r, route{pattern: "GET /engagements/{name}/snapshots", id: "list-snapshots", summary: "List an engagement's snapshots"}, s.Snapshots)
	answer(r, route{pattern: "GET /snapshots/{id}", id: "get-snapshot", summary: "A snapshot"}, byID(s.SnapshotInfo))
	perform(r, route{pattern: "DELETE /snapshots/{id}", id: "destroy-snapshot", summary: "Free a snapshot that no living branch needs"},
		func(ctx context.Context, a engagement.Actor, in *identified) error {
			return s.DestroySnapshot(ctx, a, in.ID)
		})
}
