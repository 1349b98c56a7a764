package api

import (
	"bytes"
	"context"
	"io"

	"engage/attacktree"
	"engage/engagement"
)

func (r *router) tree() {
	s := r.server
	answer(r, route{pattern: "GET /engagements/{name}/tree", id: "get-tree", summary: "The attack tree: snapshots and branches, with their runs and findings"},
		func(ctx context.Context, a engagement.Actor, in *named) (engagement.Tree, error) {
			tree, err := s.Tree(ctx, a, in.Name)
			if err != nil {
				return engagement.Tree{}, err
			}
			return engagement.Tree{Version: 1, Nodes: append([]attacktree.Node{}, tree.Nodes()...)}, nil
		})
	download(r, route{pattern: "GET /engagements/{name}/tree/drawing", id: "draw-tree", summary: "The attack tree as text, DOT or SVG"}, binaryType,
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name   string `path:"name" maxLength:"200"`
			Format string `query:"format" enum:"text,dot,svg" default:"text"`
		}) (io.ReadCloser, error) {
			tree, err := s.Tree(ctx, a, in.Name)
			if err != nil {
				return nil, err
			}
			var drawing bytes.Buffer
			switch in.Format {
			case "dot":
				err = tree.WriteDOT(&drawing)
			case "svg":
				err = tree.WriteSVG(&drawing, nil)
			default:
				err = tree.WriteText(&drawing)
			}
			return io.NopCloser(&drawing), err
		})
	perform(r, route{pattern: "PATCH /nodes/{id}", id: "mark-node", summary: "Set the note or the outcome of a VM or a snapshot"},
		func(ctx context.Context, a engagement.Actor, in *identifiedWith[engagement.Mark]) error {
			return s.MarkNode(ctx, a, in.ID, in.Body)
		})
	answer(r, route{pattern: "POST /nodes/{id}/keep", id: "keep-node", summary: "Keep a node, and prune the other children of its parent"}, byID(s.Keep))
	answer(r, route{pattern: "POST /nodes/{id}/prune", id: "prune-node", summary: "Free a node and all below it, and keep their evidence"}, byID(s.Prune))
	download(r, route{pattern: "GET /runs/{id}/cast", id: "get-cast", summary: "A run's output as an asciicast"}, "application/x-asciicast", byID(s.Cast))
}
