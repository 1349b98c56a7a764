package guest

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"engage/egress"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/wire"
	"engage/vm"
)

// Secrets are what a worker knows of a VM's secrets. They are only ever in
// memory: the next worker asks the server again.
type Secrets struct {
	Server *bus.Conn
	VM     string
	// Remember records that there are values to redact, and Remembered says whether that was done.
	Remember   func() error
	Remembered bool
	// Redact knows every value, and Conceal those that the guest must never see.
	Redact, Conceal secrets.Redactor

	keyring  atomic.Pointer[secrets.Keyring] // nil until the server has answered
	brokered atomic.Pointer[[]egress.Secret]
	// fetching keeps an older answer from overtaking a newer one.
	fetching sync.Mutex
}

// ask has every value redacted before anything can be done with it.
func (s *Secrets) ask(ctx context.Context, q wire.SecretsQuery) (wire.Secrets, error) {
	reply, err := bus.Insist(ctx, s.Server, wire.FetchSecrets, q)
	if err != nil || len(reply.Values) == 0 {
		return reply, err
	}
	for _, at := range reply.Given {
		s.Redact.AddGiven(reply.Values[at])
	}
	s.Redact.Add(reply.Values...)
	return reply, s.Remember()
}

// Refresh brings the secrets up to date.
func (s *Secrets) Refresh(ctx context.Context) error {
	s.fetching.Lock()
	defer s.fetching.Unlock()
	reply, err := s.ask(ctx, wire.SecretsQuery{Job: wire.Job{VM: s.VM}})
	if err != nil {
		return fmt.Errorf("cannot get the engagement's secrets: %w", err)
	}
	var brokered []egress.Secret
	for _, b := range reply.Brokered {
		secret := egress.Secret{Key: b.Key, Placeholder: secrets.Placeholder(b.Key), Header: b.Header, Hosts: b.Hosts, Expires: b.Expires}
		if b.Value != nil {
			if s.Conceal.Add(reply.Values[*b.Value]); b.Given {
				secret.Value = string(reply.Values[*b.Value])
			}
		}
		brokered = append(brokered, secret)
	}
	s.brokered.Store(&brokered)
	s.keyring.Store(&reply.Keyring)
	return nil
}

// Keys returns the engagement's keyring.
func (s *Secrets) Keys(ctx context.Context) (*secrets.Keyring, error) {
	if s.keyring.Load() == nil {
		if err := s.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	return s.keyring.Load(), nil
}

// Brokered returns the secrets that the proxy adds to requests.
func (s *Secrets) Brokered() []egress.Secret { return *s.brokered.Load() }

// Redactor returns what must see all that comes from the guest. After a restart
// it waits for the server, and if that no longer has the values nothing may be kept.
func (s *Secrets) Redactor(ctx context.Context) (_ *secrets.Redactor, err error) {
	if s.Remembered && s.Redact.Empty() {
		if err = s.Refresh(ctx); err == nil && s.Redact.Empty() {
			err = errors.New("the secrets that the guest may hold are no longer known")
		}
	}
	return &s.Redact, err
}

// GiveSecrets gives the guest the secrets that a run names, or with no run the VM.
func (g *Guest) GiveSecrets(ctx context.Context, run string, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	issued, err := g.Secrets.ask(ctx, wire.SecretsQuery{Job: wire.Job{VM: g.Secrets.VM, Run: run}, Issue: true})
	if err != nil {
		return err
	}
	if err := g.Secrets.Refresh(ctx); err != nil {
		return err
	}
	for _, key := range keys {
		if at, file := issued.Files[key]; file {
			err = g.PutSecret(ctx, key, issued.Values[at])
		} else {
			err = g.WriteFile(ctx, path.Join(vm.SecretsDir, key), 0o400, strings.NewReader(secrets.Placeholder(key)))
		}
		if err != nil {
			return fmt.Errorf("give the guest the secret %s: %w", key, err)
		}
	}
	return nil
}

// SnapshotKey returns the key of the engagement's encrypted snapshots, if it is needed.
func (s *Secrets) SnapshotKey(ctx context.Context, needed bool) ([]byte, error) {
	if !needed {
		return nil, nil
	}
	keys, err := s.Keys(ctx)
	if err != nil {
		return nil, err
	}
	return keys.Snapshots[:], nil
}
