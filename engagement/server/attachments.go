package server

import (
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"hash"

	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
)

// attach has an entry vouch for a blob, which then follows it in every bundle.
func attach(name string, blob wire.Blob) ledger.Attachment {
	return ledger.Attachment{Type: ledger.File, ID: blob.ID, Name: name, Size: blob.Size, SHA256: blob.SHA256}
}

// resumeHash returns the SHA-256 whose state was saved, or a new one.
func resumeHash(state []byte) (hash.Hash, error) {
	h := sha256.New()
	if state == nil {
		return h, nil
	}
	return h, h.(encoding.BinaryUnmarshaler).UnmarshalBinary(state)
}

// extendHash adds data to a saved hash. Output is hashed as it comes, so that
// the end of a long run does not hold the engagement's lock to read it all.
func extendHash(state *[]byte, data []byte) error {
	h, err := resumeHash(*state)
	if err != nil {
		return err
	}
	h.Write(data)
	*state, err = h.(encoding.BinaryMarshaler).MarshalBinary()
	return err
}

// results returns the attachments for a run's output and artifacts.
func results(r *store.Run) (attached []ledger.Attachment, err error) {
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
		attached = append(attached, attach(a.Name, wire.Blob{ID: wire.ArtifactBlob(r.ID, i), Size: a.Size, SHA256: a.SHA256}))
	}
	return attached, nil
}
