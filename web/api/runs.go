package api

import (
	"context"
	"net/http"

	"engage/engagement"
)

func (r *router) runs() {
	s := r.server
	answer(r, route{pattern: "POST /engagements/{name}/runs", id: "run", summary: "Queue a command in a VM of its own", status: http.StatusAccepted, limit: largeBody}, byNameWith(s.Submit))
	answer(r, route{pattern: "POST /vms/{id}/runs", id: "exec", summary: "Queue a command in a VM that stays", status: http.StatusAccepted, limit: largeBody}, byIDWith(s.Exec))
	answer(r, route{pattern: "GET /engagements/{name}/runs", id: "list-runs", summary: "List an engagement's runs"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			engagement.RunFilter
		}) (engagement.Page[engagement.Run], error) {
			return s.Runs(ctx, a, in.Name, in.RunFilter)
		})
	answer(r, route{pattern: "GET /runs/{id}", id: "get-run", summary: "A run, with what the scope has refused it so far"}, byID(s.Run))
	answer(r, route{pattern: "GET /runs/{id}/output", id: "get-output", summary: "Read a run's output from a chunk on, waiting for more"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			ID    string  `path:"id" maxLength:"64"`
			After int     `query:"after" minimum:"0" maximum:"1000000000" doc:"The number of the last chunk that the caller has."`
			Wait  float64 `query:"wait" minimum:"0" maximum:"60" doc:"Seconds to wait for output, or for the run's state to change."`
		}) (engagement.Output, error) {
			return s.Output(ctx, a, in.ID, in.After, seconds(in.Wait))
		})
	perform(r, route{pattern: "POST /runs/{id}/input", id: "send-input", summary: "Send standard input, a terminal's size or a signal to one's own run"},
		func(ctx context.Context, a engagement.Actor, in *identifiedWith[engagement.Input]) error {
			return s.SendInput(ctx, a, in.ID, in.Body)
		})
	answer(r, route{pattern: "GET /runs/{id}/input", id: "list-input", summary: "What was typed or piped to a run"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			ID string `path:"id" maxLength:"64"`
			engagement.Paging
		}) (engagement.Page[engagement.SentInput], error) {
			return s.SentInput(ctx, a, in.ID, in.Paging)
		})
	answer(r, route{pattern: "POST /vms/{id}/shells", id: "open-shell", summary: "Enter one's own shell in a VM, or start one that lasts as long as the VM"}, byIDWith(s.OpenShell))
	perform(r, route{pattern: "POST /runs/{id}/leave", id: "leave-shell", summary: "Record that one has left a shell, which goes on"},
		func(ctx context.Context, a engagement.Actor, in *identified) error {
			return s.LeaveShell(ctx, a, in.ID)
		})
	answer(r, route{pattern: "POST /runs/{id}/cancel", id: "cancel", summary: "End a run", restraint: true}, byID(s.Cancel))
}
