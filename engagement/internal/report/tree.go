package report

import (
	"html/template"
	"slices"
	"strings"

	"engage/attacktree"
	"engage/engagement/internal/report/document"
	"engage/findings"
)

// A tree beyond these is given as text: drawn, it would not fit a page.
const maxDrawnNodes, maxDrawnDepth = 12, 3

func (c *composer) tree() error {
	nodes := c.Tree.Nodes()
	if len(nodes) == 0 {
		return nil
	}
	// The tree names no finding that the report has dismissed or left out.
	listed := map[string]bool{}
	for _, f := range c.Findings {
		listed[f.ID] = f.Status.Stands()
	}
	for i := range nodes {
		nodes[i].Findings = slices.DeleteFunc(slices.Clone(nodes[i].Findings), func(f attacktree.Finding) bool { return !listed[f.ID] })
	}
	tree, err := attacktree.New(nodes)
	if err != nil {
		return err
	}
	c.paragraph("Each VM that was kept, forked or found something, with what ran in it. A snapshot is a saved state from which other branches went on.")
	var written, drawn strings.Builder
	if err := tree.WriteText(&written); err != nil {
		return err
	}
	b := block{Kind: document.Pre, Class: "tree", Pre: findings.Clean(written.String())}
	if len(nodes) <= maxDrawnNodes && depth(nodes) <= maxDrawnDepth {
		if err := tree.WriteSVG(&drawn, nil); err != nil {
			return err
		}
		b.Kind, b.SVG = document.Drawing, template.HTML(drawn.String()) // WriteSVG escapes its text.
	}
	c.add(b)
	return nil
}

func depth(parentsFirst []attacktree.Node) (deepest int) {
	depths := map[string]int{}
	for _, n := range parentsFirst {
		depths[n.ID] = depths[n.Parent] + 1
		deepest = max(deepest, depths[n.ID])
	}
	return deepest
}
