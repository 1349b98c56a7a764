package control

import (
	"context"
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"hash"

	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// resumeHash returns the SHA-256 whose state was saved, or a new one.
func resumeHash(state []byte) (hash.Hash, error) {
	h := sha256.New()
	if state == nil {
		return h, nil
	}
	return h, h.(encoding.BinaryUnmarshaler).UnmarshalBinary(state)
}

// ExtendHash adds data to a saved hash. Output is hashed as it comes, so that
// the end of a long run does not hold the engagement's lock to read it all.
func ExtendHash(state *[]byte, data []byte) error {
	h, err := resumeHash(*state)
	if err != nil {
		return err
	}
	h.Write(data)
	*state, err = h.(encoding.BinaryMarshaler).MarshalBinary()
	return err
}

// runAttachments returns the attachments for a run's output and artifacts.
func runAttachments(r *store.Run) (attached []ledger.Attachment, err error) {
	for _, stream := range []struct {
		name  string
		size  int64
		state []byte
	}{{ledger.Stdout, r.StdoutBytes, r.StdoutHash}, {ledger.Stderr, r.StderrBytes, r.StderrHash}} {
		h, err := resumeHash(stream.state)
		if err != nil {
			return nil, err
		}
		if stream.size > 0 {
			attached = append(attached, ledger.Attachment{Type: stream.name, Size: stream.size, SHA256: hex.EncodeToString(h.Sum(nil))})
		}
	}
	for i, a := range r.Artifacts {
		attached = append(attached, txn.Attach(a.Name, wire.Blob{ID: wire.ArtifactBlob(r.ID, i), Size: a.Size, SHA256: a.SHA256}))
	}
	return attached, nil
}

// attachOnce adds a tester's file to an entry's attachments, unless an earlier entry
// has it: a wordlist that a hundred runs use is in the bundle once.
func attachOnce(ctx context.Context, tx *txn.Tx, attached []ledger.Attachment, name string, blob wire.Blob) ([]ledger.Attachment, error) {
	first, err := tx.NoteLogged(ctx, tx.Engagement.ID, blob)
	if first {
		attached = append(attached, txn.Attach(name, blob))
	}
	return attached, err
}
