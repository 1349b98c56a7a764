package delivery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/record"
	"engage/engagement/internal/txn"
)

// CheckKeyKept refuses to go on without the file of the key that has signed for
// the database's engagements. A new key would make their clients' copy useless.
func CheckKeyKept(ctx context.Context, q store.Queries, path string) error {
	if _, err := os.Stat(path); path == "" || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	page, err := q.Engagements(ctx, true, nil, engagement.Paging{Limit: 1})
	if err != nil || len(page.Items) == 0 {
		return err
	}
	return fmt.Errorf("the database has engagements, but their evidence key is missing; copy %s from a backup or another server, "+
		"or if it is lost run `engage evidence new-key %[1]s`", path)
}

// OpenSigner reads the key in a file, and first makes one if there is none.
// Without a file the key lasts as long as the process.
func OpenSigner(path string) (*ledger.Signer, error) {
	fresh, err := ledger.NewKey()
	if err != nil {
		return nil, err
	}
	if path == "" {
		return ledger.NewSigner(fresh)
	}
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = publishOnce(path, fresh+"\n"); err == nil {
			key, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the evidence key: %w", err)
	}
	signer, err := ledger.NewSigner(strings.TrimSpace(string(key)))
	if err != nil {
		return nil, fmt.Errorf("the evidence key %s: %w; restore the file from a backup, or move it away and run `engage evidence new-key`", path, err)
	}
	return signer, nil
}

// publishOnce makes a private file appear whole, unless another server was first.
func publishOnce(path, text string) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".key-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Link(f.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// EvidenceKey returns the public key that checks this server's checkpoints.
func (s *Delivery) EvidenceKey() engagement.EvidenceKey {
	return engagement.EvidenceKey{Key: s.signer.Public(), Fingerprint: ledger.Fingerprint(s.signer.Public())}
}

// Checkpoint signs an engagement's log as it is now.
func (s *Delivery) Checkpoint(ctx context.Context, a engagement.Actor, name string) (engagement.Checkpoint, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (engagement.Checkpoint, error) { return s.checkpoint(ctx, e) })
}

func (s *Delivery) checkpoint(ctx context.Context, e *store.Engagement) (c engagement.Checkpoint, err error) {
	c.At = txn.Now().Truncate(time.Second)
	tree, err := s.db.Tree(ctx, e.ID)
	if errors.Is(err, record.ErrLogDamaged) {
		return c, engagement.Refuse(engagement.CodeConflict, "%s: %v; the server will not sign it, so restore the database from a backup", e.Name, err)
	} else if err != nil {
		return c, err
	}
	c.Entries = tree.Size()
	c.Note, err = s.signer.Sign(ledger.Checkpoint{Log: e.ID, Size: tree.Size(), Root: tree.Root(), At: c.At})
	return c, err
}
