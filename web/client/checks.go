package client

import (
	"context"
	"net/http"

	"engage/engagement"
)

// SetCheck gives a finding the check that a retest runs for it. Nothing is sent.
func (c *Client) SetCheck(ctx context.Context, id string, req engagement.CheckRequest) (engagement.FindingDetail, error) {
	return call[engagement.FindingDetail](ctx, c, http.MethodPut, at("/findings/%s/check", id), nil, req)
}

// RemoveCheck takes a person's check off a finding.
func (c *Client) RemoveCheck(ctx context.Context, id string) (engagement.FindingDetail, error) {
	return call[engagement.FindingDetail](ctx, c, http.MethodDelete, at("/findings/%s/check", id), nil, nil)
}

// StartRetest queues the findings' checks. RetestInfo tells what they show.
func (c *Client) StartRetest(ctx context.Context, name string, order engagement.CheckOrder) (engagement.Retest, error) {
	return post[engagement.Retest](ctx, c, at("/engagements/%s/checks", name), order)
}

// RetestInfo returns a retest, with what its checks have shown so far.
func (c *Client) RetestInfo(ctx context.Context, id string) (engagement.Retest, error) {
	return get[engagement.Retest](ctx, c, at("/checks/%s", id), nil)
}

// Retests lists the retests that ran checks.
func (c *Client) Retests(ctx context.Context, name string, p engagement.Paging) (engagement.Page[engagement.Retest], error) {
	return get[engagement.Page[engagement.Retest]](ctx, c, at("/engagements/%s/checks", name), query{}.with(p))
}

// Rerun queues a run's command again, with its files.
func (c *Client) Rerun(ctx context.Context, id string, req engagement.RerunRequest) (engagement.Run, error) {
	return post[engagement.Run](ctx, c, at("/runs/%s/rerun", id), req)
}
