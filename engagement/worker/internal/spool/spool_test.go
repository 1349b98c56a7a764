package spool

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"engage/engagement/internal/wire"
)

func pendingNumbers(t rapid.TB, s *Spool, limit int64) (numbers []int64) {
	batches, err := s.Pending(limit)
	if err != nil {
		t.Fatal(err)
	}
	for _, raw := range batches {
		var b wire.Batch
		if err := json.Unmarshal(raw, &b); err != nil {
			t.Fatal(err)
		}
		numbers = append(numbers, b.Number)
	}
	return numbers
}

func open(t *testing.T, dir string) *Spool {
	s := New(dir, new(Budget))
	if err := s.Open(); err != nil {
		t.Fatal(err)
	}
	return s
}

// Across any restarts, no number is used twice and nothing unconfirmed goes missing.
func TestRestarts(t *testing.T) {
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, _ := os.MkdirTemp(base, "")
		var (
			s               *Spool
			total           *atomic.Int64
			last, confirmed int64
		)
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		restart := func(*rapid.T) {
			s = New(dir, new(Budget))
			total = &s.Budget.Used
			check(s.Open())
		}
		restart(t)
		t.Repeat(map[string]func(*rapid.T){
			"restart": restart,
			"append": func(t *rapid.T) {
				n := rapid.IntRange(1, 3).Draw(t, "batches")
				check(s.Append(make([]wire.Batch, n)...))
				last += int64(n)
			},
			"confirm": func(t *rapid.T) {
				confirmed = rapid.Int64Range(confirmed, last).Draw(t, "up to")
				check(s.Confirm(confirmed))
				if (confirmed == last) != (total.Load() == 0) {
					t.Fatalf("with %d of %d confirmed, %d bytes are counted", confirmed, last, total.Load())
				}
			},
			"": func(t *rapid.T) {
				pending := slices.DeleteFunc(pendingNumbers(t, s, 1<<20), func(n int64) bool { return n <= confirmed })
				if s.Last() != last || int64(len(pending)) != last-confirmed || !slices.IsSorted(pending) {
					t.Fatalf("with %d of %d confirmed, the last is %d and %v are pending", confirmed, last, s.Last(), pending)
				}
			},
		})
	})
}

func TestTornFileLeavesAGap(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	if err := s.Append(make([]wire.Batch, 3)...); err != nil {
		t.Fatal(err)
	}
	if os.Truncate(s.path(3), 5) != nil || os.WriteFile(filepath.Join(dir, "next"), []byte("{"), 0o600) != nil {
		t.Fatal("cannot tear the files")
	}
	s = open(t, dir)
	if err := s.Append(wire.Batch{}); err != nil {
		t.Fatal(err)
	}
	if got := pendingNumbers(t, s, 1<<20); !slices.Equal(got, []int64{1, 2, 4}) {
		t.Errorf("%v are pending, want a gap at 3", got)
	}
	if got := pendingNumbers(t, s, 1); !slices.Equal(got, []int64{1}) {
		t.Errorf("under a tiny limit %v are given, want just the first", got)
	}
}
