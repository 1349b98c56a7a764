package client

import (
	"context"
	"io"
	"net/http"

	"engage/engagement"
)

// Images lists the toolkits that are published, or that online workers have.
func (c *Client) Images(ctx context.Context) ([]engagement.Image, error) {
	return items(get[engagement.Page[engagement.Image]](ctx, c, "/images", nil))
}

// PublishImage sends a packed image to the server, from which every worker fetches it.
func (c *Client) PublishImage(ctx context.Context, digest string, packed io.Reader) error {
	header := http.Header{"Content-Type": {"application/octet-stream"}, "Expect": {"100-continue"}}
	resp, err := c.send(ctx, http.MethodPut, "/images", query{"digest": digest}, header, packed)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// WithdrawImage has the workers use their own recipes for a toolkit again.
func (c *Client) WithdrawImage(ctx context.Context, toolkit string) error {
	return c.do(ctx, http.MethodDelete, at("/images/%s", toolkit), nil)
}
