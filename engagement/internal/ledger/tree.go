package ledger

import (
	"crypto/sha256"
	"errors"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// A Tree is the right edge of a Merkle tree: the roots of its complete
// subtrees, largest first. That is all that adding a leaf or taking the root
// needs. The zero Tree is empty.
type Tree struct {
	size int64
	edge []tlog.Hash
}

// ResumeTree returns the tree whose Size and Edge these are.
func ResumeTree(size int64, edge []byte) (*Tree, error) {
	if size < 0 || len(edge) != bits.OnesCount64(uint64(size))*tlog.HashSize {
		return nil, errors.New("the stored head of the log is damaged")
	}
	t := &Tree{size: size}
	for hash := range slices.Chunk(edge, tlog.HashSize) {
		t.edge = append(t.edge, tlog.Hash(hash))
	}
	return t, nil
}

// Add appends a leaf.
func (t *Tree) Add(hash tlog.Hash) {
	for n := t.size; n&1 == 1; n >>= 1 {
		last := len(t.edge) - 1
		hash, t.edge = tlog.NodeHash(t.edge[last], hash), t.edge[:last]
	}
	t.size, t.edge = t.size+1, append(t.edge, hash)
}

// Size returns the number of leaves.
func (t *Tree) Size() int64 { return t.size }

// Edge returns what, with its size, resumes the tree.
func (t *Tree) Edge() []byte {
	edge := []byte{}
	for _, hash := range t.edge {
		edge = append(edge, hash[:]...)
	}
	return edge
}

// Root returns the tree's hash, as RFC 6962 defines it.
func (t *Tree) Root() tlog.Hash {
	if t.size == 0 {
		return sha256.Sum256(nil)
	}
	root := t.edge[len(t.edge)-1]
	for _, left := range slices.Backward(t.edge[:len(t.edge)-1]) {
		root = tlog.NodeHash(left, root)
	}
	return root
}
