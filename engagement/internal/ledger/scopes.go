package ledger

import (
	"crypto/sha256"
	"encoding/json"
	"sync"

	"engage/scope"
)

// Scopes keeps parsed scope files, and what revisions made of them, since a large
// one takes a second. The zero value is ready, and safe for concurrent use.
type Scopes struct {
	mu   sync.Mutex
	kept map[[sha256.Size]byte]*scope.Scope
}

const keptScopes = 256

// Clear forgets them all.
func (s *Scopes) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept = nil
}

// Get returns the scope that is kept under a name, or else derives and keeps it.
// The name must hold all that the scope depends on.
func (s *Scopes) Get(name string, derive func() (*scope.Scope, error)) (sc *scope.Scope, err error) {
	key := sha256.Sum256([]byte(name))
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
	sc, err := j.derived.Get(string(key), func() (*scope.Scope, error) {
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
