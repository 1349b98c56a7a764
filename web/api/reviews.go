package api

import (
	"context"

	"engage/engagement"
)

func (r *router) reviews() {
	s := r.server
	answer(r, route{pattern: "POST /reviews", id: "review-scope", summary: "Judge a scope file as a start or an amendment would, and change nothing", limit: largeBody}, byBody(s.ReviewScope))
	answer(r, route{pattern: "POST /reviews/sources", id: "scope-sources", summary: "Say from which addresses a scope's targets would be reached, and send nothing", limit: largeBody},
		byBody(func(ctx context.Context, a engagement.Actor, file engagement.ScopeFile) (engagement.Page[engagement.Sender], error) {
			return onePage(s.ScopeSources(ctx, a, file))
		}))
	answer(r, route{pattern: "GET /engagements/{name}/review", id: "review-revision", summary: "Summarise a revision, and how it differs from the one before"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name     string `path:"name" maxLength:"200"`
			Revision int    `query:"revision" minimum:"0" doc:"The one in force by default."`
		}) (engagement.Review, error) {
			return s.ReviewRevision(ctx, a, in.Name, in.Revision)
		})
}
