package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"engage/engagement"
)

// EvidenceKey returns the public key that checks the server's checkpoints and bundles.
func (c *Client) EvidenceKey(ctx context.Context) (engagement.EvidenceKey, error) {
	return get[engagement.EvidenceKey](ctx, c, "/evidence/key", nil)
}

// Checkpoint returns a signed checkpoint of an engagement's log as it is now.
func (c *Client) Checkpoint(ctx context.Context, name string) (engagement.Checkpoint, error) {
	return get[engagement.Checkpoint](ctx, c, at("/engagements/%s/evidence/checkpoint", name), nil)
}

// Bundle opens all of an engagement's evidence so far, which package evidence checks.
func (c *Client) Bundle(ctx context.Context, name string) (io.ReadCloser, error) {
	return c.download(ctx, at("/engagements/%s/evidence/bundle", name), nil)
}

// Timeline counts an engagement's packets by their fate over time.
func (c *Client) Timeline(ctx context.Context, name string, req engagement.TimelineRequest) (engagement.Timeline, error) {
	return get[engagement.Timeline](ctx, c, at("/engagements/%s/timeline", name), query{"since": req.Since, "until": req.Until, "buckets": req.Buckets})
}

// Who says which runs sent to or from an address at about some time.
func (c *Client) Who(ctx context.Context, req engagement.WhoRequest) (engagement.WhoAnswer, error) {
	return get[engagement.WhoAnswer](ctx, c, "/who", query{"at": req.At, "within": req.WithinSeconds, "address": req.Address, "port": req.Port})
}

// WhoLog says which run was behind each line of somebody else's access or firewall log.
func (c *Client) WhoLog(ctx context.Context, req engagement.WhoLogRequest, log io.Reader) (answer engagement.WhoLogAnswer, err error) {
	q := query{"zone": req.Zone, "host": req.Host, "seen_as": req.SeenAs, "within": req.WithinSeconds}
	resp, err := c.send(ctx, http.MethodPost, "/who", q, http.Header{"Content-Type": {"application/octet-stream"}}, log)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&answer)
	return answer, err
}

// Purge closes an engagement and erases its data, for good.
func (c *Client) Purge(ctx context.Context, name, reason string) (engagement.Purge, error) {
	return post[engagement.Purge](ctx, c, at("/engagements/%s/purge", name), map[string]string{"reason": reason})
}
