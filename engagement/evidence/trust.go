package evidence

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"engage/engagement/internal/ledger"
)

// NewKey returns a new private key for a server to sign with.
func NewKey() (string, error) { return ledger.NewKey() }

// PublicKey returns the key that checks what a server's private key has signed.
func PublicKey(private string) (string, error) {
	signer, err := ledger.NewSigner(strings.TrimSpace(private))
	if err != nil {
		return "", err
	}
	return signer.Public(), nil
}

// open checks who signed a bundle. It returns the bundle's checkpoint, and
// those that were kept elsewhere, smallest first.
func (o Options) open(h *ledger.Header) (own ledger.Checkpoint, kept []ledger.Checkpoint, err error) {
	signer, err := note.NewVerifier(h.Key)
	if err != nil {
		return own, nil, errors.New("the bundle has been changed: its key is no key")
	}
	if own, err = ledger.OpenCheckpoint([]byte(h.Checkpoint), signer); err != nil {
		return own, nil, fmt.Errorf("the bundle has been changed: its checkpoint: %w", err)
	}
	keys, trusted := []note.Verifier{signer}, len(o.Keys) == 0
	for _, text := range slices.Compact(slices.Sorted(slices.Values(o.Keys))) {
		text = strings.TrimSpace(text)
		key, err := note.NewVerifier(text)
		switch {
		case text == h.Key || text == ledger.Fingerprint(h.Key):
			trusted = true
		case err == nil:
			keys = append(keys, key)
		case strings.HasPrefix(text, "PRIVATE+"):
			return own, nil, errors.New("that is the server's private key, which must stay secret; give what `engage evidence key` prints")
		case !strings.HasPrefix(text, "SHA256:"):
			return own, nil, errors.New("the key is not one that `engage evidence key` prints, nor a fingerprint")
		}
	}
	if !trusted {
		return own, nil, fmt.Errorf("the bundle is signed by another key, whose fingerprint is %s", ledger.Fingerprint(h.Key))
	}

	for i, text := range o.Checkpoints {
		c, err := ledger.OpenCheckpoint([]byte(strings.TrimSpace(text)+"\n"), keys...)
		switch {
		case errors.Is(err, ledger.ErrOtherSigner):
			return own, nil, fmt.Errorf("checkpoint %d is not signed by the bundle's key; if the server's key has changed, give the old one too", i+1)
		case err != nil:
			return own, nil, fmt.Errorf("checkpoint %d: %w", i+1, err)
		case c.Log != own.Log:
			return own, nil, fmt.Errorf("checkpoint %d is of the engagement %s, and the bundle of %s", i+1, c.Log, own.Log)
		case c.Size > own.Size:
			return own, nil, fmt.Errorf("checkpoint %d covers %d entries and the bundle only %d: the bundle is older, or the log has been cut back", i+1, c.Size, own.Size)
		}
		kept = append(kept, c)
	}
	slices.SortFunc(kept, func(a, b ledger.Checkpoint) int { return cmp.Compare(a.Size, b.Size) })
	return own, kept, nil
}
