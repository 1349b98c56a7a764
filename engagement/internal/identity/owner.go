package identity

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"engage/engagement/internal/txn"
)

// ownerTokens are accepted as an admin's bearer token. There are two while
// callers move from one to the next.
type ownerTokens struct {
	mu   sync.Mutex
	list []ownerToken
}

type ownerToken struct {
	hash    []byte
	expires time.Time // zero if it lasts as long as the process
}

// AcceptOwnerToken makes a token the owner's until it expires. Earlier ones keep their own time.
func (s *Accounts) AcceptOwnerToken(secret string, expires time.Time) {
	s.owners.mu.Lock()
	defer s.owners.mu.Unlock()
	s.owners.list = append(s.owners.list, ownerToken{HashSecret(secret), expires})
}

// find compares hashes, so the time that it takes tells nothing of a token.
func (o *ownerTokens) find(hash []byte) (found, expired bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	i := slices.IndexFunc(o.list, func(t ownerToken) bool { return bytes.Equal(t.hash, hash) })
	if i < 0 {
		return false, false
	}
	expires := o.list[i].expires
	return true, !expires.IsZero() && !expires.After(txn.Now())
}

// newest returns the hash of the token that was accepted last.
func (o *ownerTokens) newest() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.list) == 0 {
		return HashSecret("")
	}
	return o.list[len(o.list)-1].hash
}
