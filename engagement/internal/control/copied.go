package control

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/txn"
	"engage/internal/safe"
)

// Limits on what the record keeps of the files that are copied into VMs. Nothing is refused for them.
const (
	maxCopiedNames = 1000
	maxLoggedBytes = 1 << 30 // in an engagement
	// A file of this size is always searched for secrets, since its hash could be guessed.
	smallFile = 4 << 10
)

// A copiedFile is a file that went into a guest.
type copiedFile struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	// Redacted means that it held a secret's value. Size and hash are then of what is kept.
	Redacted bool `json:"redacted,omitempty"`
	Kept     bool `json:"kept"`

	data []byte
}

// A copied is what went into a guest in one copy.
type copied struct {
	files    []copiedFile
	unlisted int
	// held is the bytes of those that are to be kept.
	held int64
}

// readCopied lists the files of a copy as it passes, and reads to its end. An archive that
// is damaged lists those before the damage: it is for the guest to refuse it.
func readCopied(contents io.Reader, to engagement.Copy, known *secrets.Redactor) (c copied) {
	defer func() { _, _ = io.Copy(io.Discard, contents) }()
	if to.File {
		c.add(to.Path, contents, known)
		return c
	}
	for archive := tar.NewReader(contents); ; {
		switch h, err := archive.Next(); {
		case err != nil:
			return c
		case h.Typeflag != tar.TypeReg:
		case len(c.files) == maxCopiedNames:
			c.unlisted++
		default:
			c.add(path.Join(to.Path, h.Name), archive, known)
		}
	}
}

// add lists a file, unless it breaks off.
func (c *copied) add(name string, contents io.Reader, known *secrets.Redactor) {
	room := max(maxFileBytes-c.held, smallFile)
	data, err := io.ReadAll(io.LimitReader(contents, room+1))
	if err != nil {
		return
	}
	f := copiedFile{Path: safe.Shorten(safe.Line(known.Words(name)), 1000), Kept: int64(len(data)) <= room}
	if f.Kept && !known.Empty() {
		redacted, _ := io.ReadAll(known.Reader(bytes.NewReader(data))) // memory does not fail
		data, f.Redacted = redacted, !bytes.Equal(redacted, data)
	}
	hash := sha256.New()
	if f.Size, err = io.Copy(hash, io.MultiReader(bytes.NewReader(data), contents)); err != nil {
		return
	}
	if f.SHA256 = fmt.Sprintf("%x", hash.Sum(nil)); f.Kept {
		f.data, c.held = data, c.held+f.Size
	}
	c.files = append(c.files, f)
}

// keep stores the files for which the engagement has room, and returns the attachments that vouch for them.
func (c copied) keep(ctx context.Context, tx *txn.Tx) (attached []ledger.Attachment, err error) {
	used, err := tx.LoggedBytes(ctx, tx.Engagement.ID)
	if err != nil {
		return nil, err
	}
	for i := range c.files {
		f := &c.files[i]
		if f.Kept = f.Kept && used+f.Size <= maxLoggedBytes; !f.Kept {
			continue
		}
		blob, err := tx.AddBlob(ctx, tx.Engagement.ID, f.data)
		if err != nil {
			return nil, fmt.Errorf("keeping %s: %w", f.Path, err)
		}
		if attached, err = attachOnce(ctx, tx, attached, f.Path, blob); err != nil {
			return nil, err
		}
		used += f.Size
	}
	return attached, nil
}

func secretsOfVM(ctx context.Context, db *txn.DB, vmID string) (*secrets.Redactor, error) {
	v, err := db.VM(ctx, vmID)
	if err != nil {
		return nil, fmt.Errorf("reading the VM %s: %w", vmID, err)
	}
	return db.KnownSecrets(ctx, db.Queries, v.EngagementID)
}
