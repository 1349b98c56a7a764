package client

import (
	"context"
	"io"
	"net/http"

	"engage/attacktree"
	"engage/engagement"
)

// Tree returns an engagement's attack tree.
func (c *Client) Tree(ctx context.Context, name string) (*attacktree.Tree, error) {
	tree, err := get[engagement.Tree](ctx, c, at("/engagements/%s/tree", name), nil)
	if err != nil {
		return nil, err
	}
	return attacktree.New(tree.Nodes)
}

// MarkNode sets the note or the outcome of a VM or a snapshot. It frees nothing.
func (c *Client) MarkNode(ctx context.Context, id string, m engagement.Mark) error {
	return c.do(ctx, http.MethodPatch, at("/nodes/%s", id), m)
}

// Keep marks a node as kept, and prunes the other children of its parent.
func (c *Client) Keep(ctx context.Context, id string) (attacktree.Plan, error) {
	return post[attacktree.Plan](ctx, c, at("/nodes/%s/keep", id), nil)
}

// Prune frees a node and all below it. Their runs, findings and flows stay.
func (c *Client) Prune(ctx context.Context, id string) (attacktree.Plan, error) {
	return post[attacktree.Plan](ctx, c, at("/nodes/%s/prune", id), nil)
}

// Cast returns a run's output as an asciicast, version 2.
func (c *Client) Cast(ctx context.Context, run string) (io.ReadCloser, error) {
	return c.download(ctx, at("/runs/%s/cast", run), nil)
}
