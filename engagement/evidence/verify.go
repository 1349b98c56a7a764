package evidence

import (
	"bytes"
	"fmt"
	"io"
	"net/netip"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"engage/engagement"
	"engage/engagement/internal/ledger"
)

// Options hold what the checker knows from elsewhere than the bundle.
type Options struct {
	// Keys are public keys, or their fingerprints. One of them must have signed
	// the bundle. Without any, the bundle's own key is taken on trust.
	Keys []string
	// Checkpoints were handed out earlier. The log must still begin with all
	// that each of them covers.
	Checkpoints []string
}

// A Report says what a bundle that is intact shows.
type Report struct {
	// Engagement is the ID. Name is empty after a purge.
	Engagement string           `json:"engagement"`
	Name       string           `json:"name,omitempty"`
	State      engagement.State `json:"state"`
	// Verdict is never "in scope" while a VM was alive, since its record was not yet whole.
	Verdict engagement.Verdict `json:"verdict"`

	Signed time.Time              `json:"signed"`
	Signer engagement.EvidenceKey `json:"signer"`
	// SignerChecked is false if no key was given: anybody could have made the bundle.
	SignerChecked bool `json:"signer_checked"`
	// Pinned is how many of the entries an earlier checkpoint covers.
	Pinned int64 `json:"pinned"`

	Entries  int64 `json:"entries"`
	Runs     int64 `json:"runs"`
	Flows    int64 `json:"flows"`
	Queries  int64 `json:"queries"`
	Requests int64 `json:"requests"`
	Files    int64 `json:"files"`
	// Scopes has a revision for each change of the scope file. The verdict is
	// worth only as much as these files are what the client authorised.
	Scopes []engagement.Revision `json:"scopes"`
	// Resolvers are the first hundred DNS servers that workers asked. No scope names them.
	Resolvers []netip.AddrPort  `json:"resolvers,omitempty"`
	Purge     *engagement.Purge `json:"purge,omitempty"`
}

// Verify reads a bundle once, and judges all of its traffic again. It returns
// an error if the bundle is not what was signed, or does not fit the options.
// It uses every core. Its memory grows with those, the scope files, the gaps and
// the VMs that were never sealed, and not with the traffic.
func Verify(bundle io.Reader, o Options) (*Report, error) {
	r, err := newReader(bundle)
	if err != nil {
		return nil, err
	}
	header, err := r.header()
	if err != nil {
		return nil, err
	}
	own, kept, err := o.open(header)
	if err != nil {
		return nil, err
	}
	a := newAudit(r, Report{
		Engagement: own.Log, State: engagement.Open, Entries: own.Size, Signed: own.At, SignerChecked: len(o.Keys) > 0,
		Signer: engagement.EvidenceKey{Key: header.Key, Fingerprint: ledger.Fingerprint(header.Key)},
	})

	tree := ledger.NewTree()
	for tree.Size() < own.Size {
		l, err := r.next()
		switch {
		case err != nil:
			return nil, err
		case l.Entry != nil:
			tree.Add(tlog.RecordHash(bytes.TrimSuffix(r.text, []byte("\n"))))
			if err := a.entry(*l.Entry); err != nil {
				return nil, err
			}
		case len(l.Erased) == tlog.HashSize && r.is(ledger.Line{Erased: l.Erased}):
			tree.Add(tlog.Hash(l.Erased))
			a.erased++
		default:
			return nil, r.damaged("it should be entry %d of the log", tree.Size()+1)
		}
		for ; len(kept) > 0 && kept[0].Size == tree.Size(); kept = kept[1:] {
			if kept[0].Root != tree.Root() {
				return nil, fmt.Errorf("the log has been changed since the checkpoint of %s: entries %d to %d are not those that it covers",
					kept[0].At.Format(time.RFC3339), min(a.Pinned+1, tree.Size()), tree.Size())
			}
			a.Pinned = tree.Size()
		}
	}
	if tree.Root() != own.Root {
		return nil, fmt.Errorf("the bundle has been changed: entries %d to %d are not those that were signed", min(a.Pinned+1, own.Size), own.Size)
	}
	if err := r.end(); err != nil {
		return nil, err
	}
	return a.conclude()
}
