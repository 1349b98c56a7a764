package ledger

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/tlog"
)

// A Tree is the right edge of a Merkle tree: the roots of its complete
// subtrees, largest first. That is all that adding a leaf or taking the root needs.
type Tree struct{ edge *compact.Range }

var ranges = compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}

// NewTree returns an empty tree.
func NewTree() *Tree { return &Tree{ranges.NewEmptyRange(0)} }

// ResumeTree returns the tree whose Size and Edge these are.
func ResumeTree(size int64, edge []byte) (*Tree, error) {
	r, err := ranges.NewRange(0, uint64(size), slices.Collect(slices.Chunk(edge, tlog.HashSize)))
	if err != nil || size < 0 || len(edge)%tlog.HashSize != 0 {
		return nil, errors.New("the stored head of the log is damaged")
	}
	return &Tree{r}, nil
}

// Add appends a leaf. That fails only for an edge that ResumeTree refuses.
func (t *Tree) Add(hash tlog.Hash) { _ = t.edge.Append(hash[:], nil) }

// Size returns the number of leaves.
func (t *Tree) Size() int64 { return int64(t.edge.End()) }

// Edge returns what, with its size, resumes the tree.
func (t *Tree) Edge() []byte { return bytes.Join(t.edge.Hashes(), nil) }

// Root returns the tree's hash, as RFC 6962 defines it.
func (t *Tree) Root() tlog.Hash {
	if t.Size() == 0 {
		return sha256.Sum256(nil)
	}
	root, _ := t.edge.GetRootHash(nil) // the range begins at 0
	return tlog.Hash(root)
}
