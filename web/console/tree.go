package console

import (
	"context"
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strings"

	"engage/attacktree"
	"engage/engagement"
	"engage/findings"
)

// shownOfNode bounds the runs and the findings that are listed beside the tree.
const shownOfNode = 30

func treePage(r *request) (view, error) {
	tree, err := r.server.Tree(r.ctx, r.actor, r.name())
	if err != nil {
		return nil, err
	}
	link := func(n attacktree.Node) string { return "?node=" + url.QueryEscape(n.ID) }
	var drawing strings.Builder
	if err := tree.WriteSVG(&drawing, link); err != nil {
		return nil, err
	}
	nodes, svg := tree.Nodes(), drawing.String()
	v := view{"Nodes": len(nodes)}
	if i := slices.IndexFunc(nodes, func(n attacktree.Node) bool { return n.ID == r.text("node") }); i >= 0 {
		describeNode(v, tree, nodes[i])
		if nodes[i].Kind == attacktree.Snapshot {
			if v["Snapshot"], err = r.server.SnapshotInfo(r.ctx, r.actor, nodes[i].ID); err != nil {
				return nil, err
			}
		}
		anchor := `<a href="` + link(nodes[i]) + `"`
		svg = strings.Replace(svg, anchor, anchor+` aria-current="true"`, 1)
	} else if r.flag("node") {
		v["Problem"] = fmt.Sprintf("%.80q is not in the tree", r.text("node"))
	}
	v["Drawing"] = template.HTML(svg) // WriteSVG escapes all text
	return v, nil
}

// describeNode adds a node, with what keeping and pruning it would free.
func describeNode(v view, tree *attacktree.Tree, n attacktree.Node) {
	slices.SortStableFunc(n.Findings, func(a, b attacktree.Finding) int {
		return findings.Severity(b.Severity).Rank() - findings.Severity(a.Severity).Rank()
	})
	v["Node"], v["NodeRuns"], v["NodeFindings"] = n, n.Runs[max(0, len(n.Runs)-shownOfNode):], n.Findings[:min(len(n.Findings), shownOfNode)]
	if plan, err := tree.Keep(n.ID); err == nil {
		v["Keeping"] = plan
	}
	if plan, err := tree.Prune(n.ID); err == nil {
		v["Pruning"] = plan
	}
}

func noteNode(r *request) (outcome, error) {
	return outcome{}, r.server.MarkNode(r.ctx, r.actor, r.id(), engagement.Mark{Note: new(r.text("note"))})
}

func cutTree(done string, cut func(context.Context, engagement.Actor, string) (attacktree.Plan, error)) action {
	return func(r *request) (outcome, error) {
		plan, err := cut(r.ctx, r.actor, r.id())
		out := outcome{Title: done + " " + r.id()}
		for _, n := range plan.Free {
			out.Lines = append(out.Lines, "Freed "+n.ID+".")
		}
		return out, err
	}
}
