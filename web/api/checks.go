package api

import (
	"net/http"
)

func (r *router) checks() {
	s := r.server
	answer(r, route{pattern: "PUT /findings/{id}/check", id: "set-check", summary: "Give a finding the check that a retest runs", limit: largeBody}, byIDWith(s.SetCheck))
	answer(r, route{pattern: "DELETE /findings/{id}/check", id: "remove-check", summary: "Take a person's check off a finding"}, byID(s.RemoveCheck))
	answer(r, route{pattern: "POST /engagements/{name}/checks", id: "run-checks", summary: "Begin a retest: queue the findings' checks", status: http.StatusAccepted}, byNameWith(s.StartRetest))
	list(r, route{pattern: "GET /engagements/{name}/checks", id: "list-checks", summary: "List the retests that ran checks, with their verdicts"}, s.Retests)
	answer(r, route{pattern: "GET /checks/{id}", id: "get-checks", summary: "A retest, with what its checks have shown so far"}, byID(s.RetestInfo))
	answer(r, route{pattern: "POST /runs/{id}/rerun", id: "rerun", summary: "Queue a run's command again, with its files", status: http.StatusAccepted}, byIDWith(s.Rerun))
}
