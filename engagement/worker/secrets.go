package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"sync"
	"sync/atomic"

	"engage/egress"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/wire"
	"engage/vm"
)

// A vault is what a box knows of its engagement's secrets. It is only ever in
// memory: the next worker asks the server again.
type vault struct {
	// redact knows every value, and conceal those that the guest must never see.
	redact, conceal secrets.Redactor
	// keyring is nil until the server has answered.
	keyring  atomic.Pointer[secrets.Keyring]
	brokered atomic.Pointer[[]egress.Secret]
	// fetching keeps an older answer from overtaking a newer one.
	fetching sync.Mutex
	// changes is the grant's count as of the last answer. It belongs to the box's own goroutine.
	changes int64
}

// askSecrets has every value redacted before anything can be done with it.
func (b *box) askSecrets(ctx context.Context, q wire.SecretsQuery) (wire.Secrets, error) {
	reply, err := ask(ctx, b.w, wire.FetchSecrets, q)
	if err != nil || len(reply.Values) == 0 {
		return reply, err
	}
	b.vault.redact.Add(reply.Values...)
	return reply, b.save(func(r *record) { r.Redacted = true })
}

// refreshSecrets brings the vault up to date.
func (b *box) refreshSecrets(ctx context.Context) error {
	v := &b.vault
	v.fetching.Lock()
	defer v.fetching.Unlock()
	reply, err := b.askSecrets(ctx, wire.SecretsQuery{Job: wire.Job{VM: b.id}})
	if err != nil {
		return fmt.Errorf("cannot get the engagement's secrets: %w", err)
	}
	var brokered []egress.Secret
	for _, s := range reply.Brokered {
		secret := egress.Secret{Key: s.Key, Placeholder: secrets.Placeholder(s.Key), Header: s.Header, Hosts: s.Hosts, Expires: s.Expires}
		if s.Value != nil {
			if v.conceal.Add(reply.Values[*s.Value]); s.Given {
				secret.Value = string(reply.Values[*s.Value])
			}
		}
		brokered = append(brokered, secret)
	}
	v.brokered.Store(&brokered)
	v.keyring.Store(&reply.Keyring)
	return nil
}

// keys returns the engagement's keyring.
func (b *box) keys(ctx context.Context) (*secrets.Keyring, error) {
	if b.vault.keyring.Load() == nil {
		if err := b.refreshSecrets(ctx); err != nil {
			return nil, err
		}
	}
	return b.vault.keyring.Load(), nil
}

// redactor returns what must see all that comes from the guest. After a restart
// it waits for the server, and if that no longer has the values nothing may be kept.
func (b *box) redactor(ctx context.Context) (_ *secrets.Redactor, err error) {
	b.mu.Lock()
	needed := b.record.Redacted
	b.mu.Unlock()
	if needed && b.vault.redact.Empty() {
		if err = b.refreshSecrets(ctx); err == nil && b.vault.redact.Empty() {
			err = errors.New("the secrets that the guest may hold are no longer known")
		}
	}
	return &b.vault.redact, err
}

// giveSecrets gives the guest the secrets that a run names, or with no run the VM.
func (b *box) giveSecrets(ctx context.Context, run string, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	issued, err := b.askSecrets(ctx, wire.SecretsQuery{Job: wire.Job{VM: b.id, Run: run}, Issue: true})
	if err == nil {
		err = b.refreshSecrets(ctx)
	}
	for _, key := range keys {
		if err != nil {
			break
		}
		if at, file := issued.Files[key]; file {
			err = b.machine.PutSecret(ctx, key, issued.Values[at])
		} else {
			err = b.machine.WriteFile(ctx, path.Join(vm.SecretsDir, key), 0o400, bytes.NewReader([]byte(secrets.Placeholder(key))))
		}
	}
	return err
}

// snapshotKey returns the key of the engagement's encrypted snapshots, if it is needed.
func (b *box) snapshotKey(ctx context.Context, needed bool) ([]byte, error) {
	if !needed {
		return nil, nil
	}
	keys, err := b.keys(ctx)
	if err != nil {
		return nil, err
	}
	return keys.Snapshots[:], nil
}
