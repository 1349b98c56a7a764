package ledger

import (
	"crypto/sha256"
	"encoding/json"
	"sync"

	"engage/scope"
)

// Scopes keeps what revisions came to for VMs, since a large scope takes a
// second to compile. The zero value is ready, and safe for concurrent use.
type Scopes struct {
	mu   sync.Mutex
	kept map[[sha256.Size]byte]*scope.Scope
}

const keptScopes = 64

// Clear forgets them all.
func (s *Scopes) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept = nil
}

func (s *Scopes) get(key [sha256.Size]byte, derive func() (*scope.Scope, error)) (sc *scope.Scope, err error) {
	s.mu.Lock()
	sc = s.kept[key]
	s.mu.Unlock()
	if sc != nil {
		return sc, nil
	}
	if sc, err = derive(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept == nil || len(s.kept) >= keptScopes {
		s.kept = map[[sha256.Size]byte]*scope.Scope{}
	}
	s.kept[key] = sc
	return sc, nil
}

// scopeOf returns what a revision allowed a VM.
func (j *Judge) scopeOf(m *machine, number int) (*scope.Scope, error) {
	if m.number == number {
		return m.scope, nil
	}
	doc := j.revisions[number-1].doc
	key, err := json.Marshal([]any{doc, m.narrower})
	if err != nil {
		return nil, err
	}
	sc, err := j.derived.get(sha256.Sum256(key), func() (*scope.Scope, error) {
		file, err := j.parse(number)
		if err != nil {
			return nil, err
		}
		return doc.Scope(file, m.narrower)
	})
	if err == nil {
		m.scope, m.number, m.hosts = sc, number, nil
	}
	return sc, err
}
