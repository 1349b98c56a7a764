// Package depot keeps copies of snapshots beyond their workers.
//
// A copy is up to three parcels: the toolkit's image and the template, which are
// stored once for all snapshots that need them, and what the snapshot has changed.
// Workers send and fetch them through a server, a part at a time.
//
// Each parcel has a random key, which lies sealed in Postgres and nowhere else. A
// part is sealed with it as package secrets says, under the parcel's ID and its own
// number. So the store can neither read, change nor reorder parts, and what it may
// keep of a parcel that has ended opens for nobody.
package depot

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"engage/engagement/internal/bus"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/upkeep"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/vault"
	"engage/engagement/internal/wire"
)

// Config says where copies are kept.
type Config struct {
	// S3, if it has a URL, is used in place of JetStream.
	S3 S3
	// Limit is the bytes that the store may hold.
	Limit int64
	// OneMachine says that the first worker shares the server's disk, so that a copy
	// would outlive nothing. None is made until there is a second, or it is drained.
	OneMachine bool
}

// A Store keeps the parts of parcels.
type Store interface {
	Put(ctx context.Context, parcel string, part int, data []byte) error
	// Get fails with fs.ErrNotExist for a part that is not there.
	Get(ctx context.Context, parcel string, part int) ([]byte, error)
	// Remove removes all of a parcel, if there is any.
	Remove(ctx context.Context, parcel string) error
	List(ctx context.Context) (parcels []string, err error)
}

// A Depot takes copies from workers and gives them to others.
type Depot struct {
	db     *txn.DB
	vault  *vault.Vault
	key    secrets.Key
	Store  Store
	config Config
}

// New returns a depot that seals its parcels' keys with key. It does not reach the store yet.
func New(db *txn.DB, conn *bus.Conn, v *vault.Vault, key secrets.Key, c Config) (_ *Depot, err error) {
	// The folder keeps apart installations that share a bucket. No worker knows it,
	// so none can have NATS write there by naming it as the subject for a reply.
	mac := hmac.New(sha256.New, key[:])
	mac.Write([]byte("the snapshot store's folder"))
	folder := fmt.Sprintf("%x", mac.Sum(nil)[:12])
	d := &Depot{db: db, vault: v, key: key, Store: conn.Parcels(folder), config: c}
	if c.S3.URL != "" {
		d.Store, err = openBucket(c.S3, folder)
	}
	return d, err
}

// Room returns the bytes that the store holds, and may hold.
func (d *Depot) Room(ctx context.Context) (used, limit int64, err error) {
	used, err = d.db.Parcels().Bytes(ctx)
	return used, d.config.Limit, err
}

func nameOf(kind wire.ParcelKind, of string) string { return string(kind) + " " + of }

func describe(p *upkeep.Parcel) wire.Parcel {
	kind, of, _ := strings.Cut(p.Name, " ")
	return wire.Parcel{ID: p.ID, Kind: wire.ParcelKind(kind), Of: of, Parts: p.Parts}
}

func keyLabel(parcel string) string { return "key of " + parcel }

func partLabel(parcel string, part int) string { return fmt.Sprintf("part %d of %s", part, parcel) }

func (d *Depot) keyOf(p *upkeep.Parcel) (key secrets.Key, err error) {
	raw, err := d.key.Open(keyLabel(p.ID), p.Sealed)
	if err != nil {
		return key, errors.Join(errors.New("this server's secret key is not the one that sealed the copy's"), err)
	}
	copy(key[:], raw)
	return key, nil
}

// newCopy returns a copy with no parcels yet.
func (d *Depot) newCopy(ctx context.Context, tx *txn.Tx, snap *store.Snapshot) (c wire.Copy, err error) {
	if c.Bytes = snap.Bytes; snap.HeldSecret {
		c.Key, err = vault.SnapshotKey(ctx, d.vault, tx)
	}
	return c, err
}
