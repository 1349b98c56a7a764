package engagement

import "engage/attacktree"

// A Mark is a tester's word on a node of the attack tree. What is absent stays as it is.
type Mark struct {
	Note    *string            `json:"note,omitempty" maxLength:"2000"`
	Outcome attacktree.Outcome `json:"outcome,omitempty" enum:"open,kept,dead_end"`
}

// A Tree is an engagement's attack tree as a flat list, each node after its parent.
type Tree struct {
	Version int               `json:"version"`
	Nodes   []attacktree.Node `json:"nodes"`
}
