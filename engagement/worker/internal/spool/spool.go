// Package spool keeps a VM's evidence on disk until the server has it.
//
// A spool is a folder with one file for each batch, named by its number and
// holding its JSON. A file appears by a rename. The newest file stays even
// when it is confirmed, so that numbering goes on after a restart; sending it
// again does no harm.
//
// Files are synced only when the server cannot be reached, since otherwise they
// live for milliseconds. A power cut can so lose the last of them, and the VM
// with them: the server sees the missing numbers or the missing seal as a gap.
package spool

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/wait"
)

// A Budget is the bytes of evidence that wait in all of a worker's spools, and how many may.
type Budget struct {
	Used  atomic.Int64
	Limit int64
}

// Filling reports whether what is left must be kept for flows.
func (b *Budget) Filling() bool { return b.Used.Load() > b.Limit/2 }

// A Spool is one VM's unconfirmed batches. It is safe for concurrent use.
type Spool struct {
	dir    string
	Budget *Budget
	// Added has a value when a batch was added since it was last read.
	Added chan struct{}

	mu      sync.Mutex
	last    int64
	kept    int64 // a confirmed batch that is still on disk, or 0
	pending []file
}

type file struct{ number, size int64 }

// New returns a spool that is not open yet, and of which anything may be to come.
func New(dir string, budget *Budget) *Spool {
	return &Spool{dir: dir, Budget: budget, Added: make(chan struct{}, 1), last: math.MaxInt64}
}

// Open makes the folder, or takes over what it holds.
func (s *Spool) Open() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.dir) // sorted, and the names have one length
	if err != nil {
		return err
	}
	s.last = 0
	for _, entry := range entries {
		path := filepath.Join(s.dir, entry.Name())
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		number, err := strconv.ParseInt(entry.Name(), 10, 64)
		s.last = max(s.last, number)
		if err != nil || !json.Valid(data) { // torn by a crash
			if err := os.Remove(path); err != nil {
				return err
			}
			continue
		}
		s.pending = append(s.pending, file{number, int64(len(data))})
		s.Budget.Used.Add(int64(len(data)))
	}
	return nil
}

func (s *Spool) path(number int64) string { return filepath.Join(s.dir, fmt.Sprintf("%016d", number)) }

// Append numbers the batches and stores them: all, or none.
func (s *Spool) Append(batches ...wire.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var added []file
	for i, b := range batches {
		b.Number = s.last + int64(i) + 1
		if b.At.IsZero() {
			b.At = time.Now()
		}
		b.At = b.At.UTC().Truncate(time.Microsecond)
		size, err := s.write(b)
		if err != nil {
			for _, f := range added {
				err = errors.Join(err, os.Remove(s.path(f.number)))
			}
			return err
		}
		added = append(added, file{b.Number, size})
	}
	for _, f := range added {
		s.last, s.pending = f.number, append(s.pending, f)
		s.Budget.Used.Add(f.size)
	}
	wait.Signal(s.Added)
	return nil
}

func (s *Spool) write(b wire.Batch) (size int64, err error) {
	data, err := json.Marshal(b)
	if err != nil {
		return 0, err
	}
	next := filepath.Join(s.dir, "next")
	if err := os.WriteFile(next, data, 0o600); err != nil {
		return 0, err
	}
	return int64(len(data)), os.Rename(next, s.path(b.Number))
}

// Last returns the number of the newest batch.
func (s *Spool) Last() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

// Pending returns the oldest unconfirmed batches: as many as fit the limit,
// and at least one if there is any.
func (s *Spool) Pending(limit int64) (batches []json.RawMessage, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.pending {
		if limit -= f.size; limit < 0 && len(batches) > 0 {
			break
		}
		data, err := os.ReadFile(s.path(f.number))
		if err != nil {
			return nil, err
		}
		batches = append(batches, data)
	}
	return batches, nil
}

// Confirm drops the batches up to this number.
func (s *Spool) Confirm(number int64) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.pending) > 0 && s.pending[0].number <= number {
		if s.kept != 0 {
			err = errors.Join(err, os.Remove(s.path(s.kept)))
		}
		s.Budget.Used.Add(-s.pending[0].size)
		s.kept, s.pending = s.pending[0].number, s.pending[1:]
	}
	return err
}

// Sync makes what is pending survive a power cut.
func (s *Spool) Sync() error {
	dir, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(int(dir.Fd()))
}

// Abandon stops counting the pending batches, and leaves their files.
func (s *Spool) Abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.pending {
		s.Budget.Used.Add(-f.size)
	}
	s.pending = nil
}
