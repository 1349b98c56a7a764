package disk

import (
	"context"
	"errors"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func TestLockHasOneHolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	held, err := Lock(t.Context(), path, 0)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Lock(t.Context(), path, 0); !errors.Is(err, syscall.EWOULDBLOCK) {
		t.Errorf("without patience: %v", err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	if _, err := Lock(brief, path, Forever); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("until the context ends: %v", err)
	}
	time.AfterFunc(30*time.Millisecond, func() { held.Close() })
	next, err := Lock(t.Context(), path, Forever)
	if err != nil {
		t.Fatalf("once it is free: %v", err)
	}
	next.Close()
}
