package vault

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/accounts"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// Limits on the different values that one VM's output is searched for.
const (
	maxValues     = 500
	maxValueBytes = 600 << 10
)

// SecretsFor answers a worker about a VM that it has claimed, and no other.
func (s *Vault) SecretsFor(ctx context.Context, worker string, q wire.SecretsQuery) (reply wire.Secrets, err error) {
	v, err := s.db.VM(ctx, q.VM)
	if errors.Is(err, pg.ErrNotFound) || err == nil && (v.Worker != worker || v.Nonce == "" || v.State.Final()) {
		return reply, engagement.Refuse(engagement.CodeNotFound, "worker %s does not hold the VM %s", worker, q.VM)
	} else if err != nil {
		return reply, err
	}
	if q.Issue {
		// A worker asks again when a minter is slow, which must not mint again.
		_, err, _ := s.issuing.Do(q.VM+" "+q.Run, func() (any, error) { return nil, s.issue(ctx, v, q.Run) })
		if err != nil {
			return reply, err
		}
	}
	err = s.db.Edit(ctx, txn.Worker(worker), v.EngagementID, func(tx *txn.Tx) (err error) {
		reply, err = s.gatherSecrets(ctx, tx, q)
		return err
	})
	return reply, err
}

// KnownTo returns the keys and values that the worker of a run has.
func (s *Vault) KnownTo(ctx context.Context, run string) (known wire.Secrets, err error) {
	r, err := s.db.Run(ctx, run)
	if err != nil {
		return known, err
	}
	err = s.db.Edit(ctx, txn.System, r.EngagementID, func(tx *txn.Tx) (err error) {
		known, err = s.gatherSecrets(ctx, tx, wire.SecretsQuery{Job: wire.Job{VM: r.VM}})
		return err
	})
	return known, err
}

// issue gives a VM the secrets that a run of it names, or else the VM itself.
func (s *Vault) issue(ctx context.Context, v *store.VM, runID string) error {
	keys, actor := v.Secrets, v.Actor
	if runID != "" {
		r, err := s.db.Run(ctx, runID)
		if errors.Is(err, pg.ErrNotFound) || err == nil && (r.VM != v.ID || r.Nonce == "" || r.State.Final()) {
			return engagement.Refuse(engagement.CodeNotFound, "%s has no claimed run %s", v.ID, runID)
		} else if err != nil {
			return err
		}
		keys, actor = r.Secrets, r.Actor
	}
	all, err := s.db.AllSecrets(ctx, v.EngagementID)
	if err != nil {
		return err
	}
	issued, err := s.db.IssuedTo(ctx, v.ID)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if slices.ContainsFunc(issued, func(i *accounts.Issued) bool { return i.VM == v.ID && i.Run == runID && i.Key == key }) {
			continue
		}
		secret, err := usableSecret(all, key)
		if err != nil {
			return err
		}
		// Outside the engagement's lock, so that a slow minter cannot hold up a stop.
		value, err := s.valueOf(ctx, secret, "ENGAGE_ENGAGEMENT="+v.Engagement, "ENGAGE_SECRET="+key, "ENGAGE_VM="+v.ID, "ENGAGE_RUN="+runID, "ENGAGE_ACTOR="+actor)
		if err != nil {
			return err
		}
		row := &accounts.Issued{EngagementID: v.EngagementID, VM: v.ID, Run: runID, Key: key, Secret: secret.N, Brokered: len(secret.Hosts) > 0}
		row.Sealed = s.secretKey.Seal(issuedLabel(row), value)
		err = s.db.Edit(ctx, txn.Worker(v.Worker), v.EngagementID, func(tx *txn.Tx) error {
			if added, err := tx.AddIssued(ctx, row); err != nil || !added {
				return err
			}
			// Taken back, if the engagement has been closed or the VM would have too many.
			if _, err := s.gatherSecrets(ctx, tx, wire.SecretsQuery{Job: wire.Job{VM: v.ID}}); err != nil {
				return err
			}
			return tx.Record(ctx, "secret.issued", key, txn.Fields{"vm": v.ID, "run": runID, "brokered": row.Brokered, "minter": secret.Minter})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func issuedLabel(i *accounts.Issued) string {
	return fmt.Sprintln("issued", i.VM, i.Run, i.Key, i.Secret, i.Brokered)
}

func (s *Vault) valueOf(ctx context.Context, secret *accounts.Secret, env ...string) ([]byte, error) {
	if secret.Minter == "" {
		return s.Unseal(secretLabel(secret), secret.Sealed)
	}
	value, err := secrets.Mint(ctx, s.minterDir, secret.Minter, env...)
	if err == nil {
		err = checkValue(value, len(secret.Hosts) > 0)
	}
	if err != nil {
		return nil, engagement.Refuse(engagement.CodeConflict, "the secret %s could not be minted: %v", secret.Key, err)
	}
	return value, nil
}

func (s *Vault) gatherSecrets(ctx context.Context, tx *txn.Tx, q wire.SecretsQuery) (reply wire.Secrets, err error) {
	if tx.Engagement.State.Final() {
		return reply, txn.NotOpen(tx.Engagement)
	}
	if reply.Keyring, err = s.keyring(ctx, tx); err != nil {
		return reply, err
	}
	all, err := tx.AllSecrets(ctx, tx.Engagement.ID)
	if err != nil {
		return reply, err
	}
	issued, err := tx.IssuedTo(ctx, q.VM)
	if err != nil {
		return reply, err
	}

	size := 0
	place := func(label string, sealed []byte) int {
		value, failure := s.Unseal(label, sealed)
		err = cmp.Or(err, failure)
		if i := slices.IndexFunc(reply.Values, func(v []byte) bool { return bytes.Equal(v, value) }); i >= 0 {
			return i
		}
		reply.Values, size = append(reply.Values, value), size+len(value)
		return len(reply.Values) - 1
	}
	reply.Files = map[string]int{}
	given, minted := map[string]bool{}, map[int64]*int{}
	for _, i := range issued {
		at := place(issuedLabel(i), i.Sealed)
		if !i.Brokered && !slices.Contains(reply.Given, at) {
			reply.Given = append(reply.Given, at)
		}
		switch {
		case i.VM != q.VM: // an ancestor's is only redacted
		case i.Brokered:
			given[i.Key], minted[i.Secret] = true, &at
		case q.Issue && i.Run == q.Run:
			reply.Files[i.Key] = at
		}
	}
	for _, s := range all {
		value := minted[s.N]
		if s.Sealed != nil {
			value = new(place(secretLabel(s), s.Sealed))
		}
		if len(s.Hosts) > 0 {
			reply.Brokered = append(reply.Brokered, wire.Brokered{Key: s.Key, Hosts: s.Hosts, Header: s.Header, Expires: s.Expires, Given: given[s.Key], Value: value})
		}
	}
	if len(reply.Values) > maxValues || size > maxValueBytes {
		return wire.Secrets{}, engagement.Refuse(engagement.CodeTooLarge, "a VM and its ancestors may have %d secret values, of %d KiB in all; use a fresh one", maxValues, maxValueBytes>>10)
	}
	return reply, err
}
