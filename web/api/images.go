package api

import (
	"context"
	"io"

	"github.com/danielgtaylor/huma/v2"

	"engage/engagement"
)

// A packedImage holds the request's body unread.
type packedImage struct {
	Digest string `query:"digest" required:"true" pattern:"^sha256:[0-9a-f]{64}$" doc:"What the image must hash to."`
	body   io.Reader
}

func (p *packedImage) Resolve(c huma.Context) []error {
	p.body = c.BodyReader()
	return nil
}

func (r *router) images() {
	s := r.server
	answer(r, route{pattern: "GET /images", id: "list-images", summary: "List the toolkits that are published, or that online workers have"},
		func(ctx context.Context, a engagement.Actor, _ *struct{}) (engagement.Page[engagement.Image], error) {
			return onePage(s.Images(ctx, a))
		})
	receive(r, route{pattern: "PUT /images", id: "publish-image", summary: "Send a packed toolkit image to every worker"}, binaryType,
		func(ctx context.Context, a engagement.Actor, in *packedImage) error {
			return s.PublishImage(ctx, a, in.Digest, in.body)
		})
	perform(r, route{pattern: "DELETE /images/{toolkit}", id: "withdraw-image", summary: "Have the workers use their own recipes for a toolkit again"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Toolkit string `path:"toolkit" maxLength:"64"`
		}) error {
			return s.WithdrawImage(ctx, a, in.Toolkit)
		})
}
