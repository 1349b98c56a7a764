package vault

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"engage/engagement"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/store/accounts"
	"engage/engagement/internal/txn"
	"engage/scope"
)

// Limits on an engagement's secrets, which reach a worker in one message.
const (
	maxSecrets       = 100
	maxSecretsBytes  = 256 << 10
	defaultSecretTTL = 30 * 24 * time.Hour
)

// A key becomes the name of a file in the guest.
var secretKey = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)

// SetSecret stores a secret, in place of any with that key. Nothing reads its value back.
func (s *Vault) SetSecret(ctx context.Context, a engagement.Actor, name, key string, req engagement.SecretRequest) (engagement.Secret, error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return engagement.Secret{}, err
	}
	if err := s.checkSource(a, key, req); err != nil {
		return engagement.Secret{}, err
	}
	row := &accounts.Secret{EngagementID: e.ID}
	err = s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) error {
		if tx.Engagement.State.Final() {
			return txn.NotOpen(tx.Engagement)
		}
		sc, err := tx.Scope(ctx)
		if err != nil {
			return err
		}
		row.Secret = engagement.Secret{Key: key, Minter: req.Minter, Actor: a.Name, Created: tx.Now}
		row.Expires = tx.Now.Add(cmp.Or(txn.Seconds(req.TTLSeconds), defaultSecretTTL)).Truncate(time.Microsecond)
		if row.Hosts, row.Header, err = binding(sc, req); err != nil {
			return err
		}
		if req.Minter == "" {
			row.Sealed = s.secretKey.Seal(secretLabel(row), req.Value)
		}
		// This also fails if the engagement's other secrets are under another server's key.
		if _, err := s.keyring(ctx, tx); err != nil {
			return err
		}
		if err := tx.FreeSecret(ctx, e.ID, key); err != nil {
			return err
		}
		if err := roomFor(ctx, tx, row); err != nil {
			return err
		}
		if err := tx.AddSecret(ctx, row); err != nil {
			return err
		}
		return secretsChanged(ctx, tx, "secret.set", key, row.Secret)
	})
	return row.Secret, err
}

// secretLabel binds a value to its terms, so that a change to the row cannot
// send it to another host, or turn a brokered secret into a file.
func secretLabel(s *accounts.Secret) string {
	return strings.Join(append([]string{"secret", s.EngagementID, s.Key, s.Header}, s.Hosts...), " ")
}

func (s *Vault) checkSource(a engagement.Actor, key string, req engagement.SecretRequest) error {
	switch {
	case !secretKey.MatchString(key):
		return txn.Invalid("%.80q cannot name a secret; use up to 128 letters, digits and . _ -", key)
	case req.TTLSeconds < 0:
		return txn.Invalid("a secret's time to live cannot be negative")
	case req.Minter == "":
		return checkValue(req.Value, len(req.Hosts) > 0)
	case len(req.Value) > 0:
		return txn.Invalid("give a value or a minter, not both")
	}
	// The minters are the whole server's: one may hold another client's credentials.
	if err := txn.Needs(a, engagement.Operator); err != nil {
		return err
	}
	if _, err := secrets.FindMinter(s.minterDir, req.Minter); err != nil {
		return txn.Invalid("%v", err)
	}
	return nil
}

func checkValue(value []byte, brokered bool) error {
	switch {
	case len(bytes.TrimSpace(value)) < secrets.MinBytes:
		return txn.Invalid("the value is empty or under %d bytes, too short to be told from ordinary output", secrets.MinBytes)
	case len(value) > secrets.MaxBytes:
		return engagement.Refuse(engagement.CodeTooLarge, "a secret may hold %d KiB", secrets.MaxBytes>>10)
	case brokered && !httpguts.ValidHeaderFieldValue(string(value)):
		return txn.Invalid("a brokered secret goes into a header, so it must be one line of text")
	}
	return nil
}

// binding returns the hosts and the header of a brokered secret, in normal form.
func binding(sc *scope.Scope, req engagement.SecretRequest) (hosts []string, header string, err error) {
	if len(req.Hosts) == 0 {
		if req.Header != "" {
			return nil, "", txn.Invalid("a header is for a brokered secret; name the hosts that may get it")
		}
		return nil, "", nil
	}
	header = http.CanonicalHeaderKey(cmp.Or(req.Header, "Authorization"))
	if !httpguts.ValidHeaderFieldName(header) || slices.Contains([]string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade"}, header) {
		return nil, "", txn.Invalid("%q cannot be a secret's header; give only a name, such as X-Api-Key", req.Header)
	}
	for _, host := range req.Hosts {
		name, ok := scope.NormalName(host)
		if !ok || strings.Contains(name, "*") {
			return nil, "", txn.Invalid("%.80q is not the exact name of a host, such as api.example.com", host)
		}
		if d := sc.Lookup(name); !d.Proxy && d.Code != scope.CodeNeedsApproval {
			return nil, "", txn.Invalid("%s is not behind the proxy, which alone can put a secret in; make it a service, or a target with shared: true", name)
		}
		hosts = append(hosts, name)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), header, nil
}

func roomFor(ctx context.Context, tx *txn.Tx, row *accounts.Secret) error {
	others, err := tx.AllSecrets(ctx, tx.Engagement.ID)
	size := len(row.Sealed)
	for _, other := range others {
		size += len(other.Sealed)
	}
	if len(others) >= maxSecrets || size > maxSecretsBytes {
		return engagement.Refuse(engagement.CodeTooLarge, "an engagement may have %d secrets, of %d KiB in all; remove some", maxSecrets, maxSecretsBytes>>10)
	}
	return err
}

// secretsChanged records a change, and has the workers that may send ask again at once.
func secretsChanged(ctx context.Context, tx *txn.Tx, kind, key string, data any) error {
	grants, err := tx.Grants(ctx, tx.Engagement.ID)
	if err != nil {
		return err
	}
	for _, g := range grants {
		tx.Nudge(g.Worker)
	}
	return tx.Record(ctx, kind, key, data)
}

// Secrets lists an engagement's secrets, without their values.
func (s *Vault) Secrets(ctx context.Context, a engagement.Actor, name string, f engagement.TextFilter) (engagement.Page[engagement.Secret], error) {
	return txn.List(ctx, s.db, a, name, s.db.Secrets, f)
}

// RemoveSecret removes a secret. The proxy stops using it; a guest that has it as a file keeps that.
func (s *Vault) RemoveSecret(ctx context.Context, a engagement.Actor, name, key string) error {
	e, err := s.db.EngagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return err
	}
	return s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) error {
		all, err := tx.AllSecrets(ctx, e.ID)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(all, func(s *accounts.Secret) bool { return s.Key == key }) {
			return engagement.Refuse(engagement.CodeNotFound, "%s has no secret %.130q", name, key)
		}
		if err := tx.FreeSecret(ctx, e.ID, key); err != nil {
			return err
		}
		return secretsChanged(ctx, tx, "secret.removed", key, nil)
	})
}

// keyring returns the engagement's keys, and makes them if it has none.
func (s *Vault) keyring(ctx context.Context, tx *txn.Tx) (ring secrets.Keyring, err error) {
	row, err := tx.Keyring(ctx, tx.Engagement.ID)
	if err != nil {
		return ring, err
	}
	label := "keyring " + tx.Engagement.ID
	if row.Sealed != nil {
		data, err := s.Unseal(label, row.Sealed)
		if err != nil {
			return ring, err
		}
		return ring, json.Unmarshal(data, &ring)
	}
	if ring, err = secrets.NewKeyring(tx.Engagement.ID); err != nil {
		return ring, err
	}
	data, err := json.Marshal(ring)
	if err != nil {
		return ring, err
	}
	return ring, tx.AddKeyring(ctx, tx.Engagement.ID, s.secretKey.Seal(label, data))
}

// SnapshotKey returns the key with which workers keep the engagement's snapshots that held a secret.
func SnapshotKey(ctx context.Context, s *Vault, tx *txn.Tx) (*secrets.Key, error) {
	ring, err := s.keyring(ctx, tx)
	return &ring.Snapshots, err
}

// Seal encrypts data with the server's key, bound to a label.
func (s *Vault) Seal(label string, data []byte) []byte { return s.secretKey.Seal(label, data) }

// Unseal undoes Seal.
func (s *Vault) Unseal(label string, sealed []byte) ([]byte, error) {
	data, err := s.secretKey.Open(label, sealed)
	if err != nil {
		return nil, engagement.Refuse(engagement.CodeConflict, "the server cannot read the engagement's secrets: %v; every server needs the same secret key", err)
	}
	return data, nil
}

// usableSecret finds a secret that has not expired.
func usableSecret(all []*accounts.Secret, key string) (*accounts.Secret, error) {
	i := slices.IndexFunc(all, func(s *accounts.Secret) bool { return s.Key == key })
	switch {
	case i < 0:
		return nil, engagement.Refuse(engagement.CodeNotFound, "there is no secret %.130q; an operator can set one", key)
	case !all[i].Expires.After(txn.Now()) || all[i].Minter == "" && all[i].Sealed == nil:
		return nil, engagement.Refuse(engagement.CodeConflict, "the secret %s expired at %s; set it again", key, all[i].Expires.UTC().Format(time.RFC3339))
	}
	return all[i], nil
}

// CheckSecrets refuses work that names a secret it cannot have, or that holds a
// secret's value: a request is stored as it is, and goes into the log.
func (s *Vault) CheckSecrets(ctx context.Context, tx *txn.Tx, keys []string, texts ...string) error {
	all, err := tx.AllSecrets(ctx, tx.Engagement.ID)
	if err != nil {
		return err
	}
	for i, key := range keys {
		if _, err := usableSecret(all, key); err != nil {
			return err
		}
		if slices.Contains(keys[:i], key) {
			return txn.Invalid("the secret %s is named twice", key)
		}
	}
	known, err := Known(s)(ctx, tx.Queries, tx.Engagement.ID)
	if err != nil {
		return err
	}
	for _, text := range texts {
		// A key may be the same word as a value, such as "password".
		for _, key := range keys {
			text = strings.ReplaceAll(text, "/run/secrets/"+key, "")
		}
		if known.Words(text) != text {
			return engagement.Refuse(engagement.CodeInvalid, "the request holds a secret's value, and would be stored in the clear; name its key among the secrets, and read /run/secrets/KEY").About("secrets")
		}
	}
	return nil
}

// TextsOf returns all that a caller wrote in a request.
func TextsOf(req engagement.ExecRequest) []string {
	texts := append([]string{req.Reason, req.Dir, req.User}, req.Argv...)
	for _, pairs := range []map[string]string{req.Env, req.Labels} {
		for key, value := range pairs {
			texts = append(texts, key, value)
		}
	}
	for _, f := range req.Files {
		texts = append(texts, f.Path, string(f.Data))
	}
	return texts
}
