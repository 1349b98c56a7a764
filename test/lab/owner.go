package lab

import (
	"fmt"
	"os"
	"sync"
	"testing"
)

// T is the part of [testing.TB] that the lab needs. Whatever a function of this
// package makes for a T lasts until that T's cleanup.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Owner is a [T] for code that is not a test, such as the demo or a TestMain.
// The zero value is ready to use.
type Owner struct {
	mu       sync.Mutex
	cleanups []func()
}

// Helper does nothing.
func (*Owner) Helper() {}

// Fatalf prints the failure, cleans up and ends the program.
func (o *Owner) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	o.Close()
	os.Exit(1)
}

// Cleanup registers f to be called by Close.
func (o *Owner) Cleanup(f func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cleanups = append(o.cleanups, f)
}

// Close calls the registered functions, the last first.
func (o *Owner) Close() {
	for f := o.pop(); f != nil; f = o.pop() {
		f()
	}
}

func (o *Owner) pop() func() {
	o.mu.Lock()
	defer o.mu.Unlock()
	last := len(o.cleanups) - 1
	if last < 0 {
		return nil
	}
	f := o.cleanups[last]
	o.cleanups = o.cleanups[:last]
	return f
}

// NeedRoot fails a test that lacks root, so that a green run always means that
// it ran. Under -short it skips the test, and says so.
func NeedRoot(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs root, so -short leaves it out; `make test` runs it")
	}
	if os.Geteuid() != 0 {
		t.Fatal("this test needs root: run `sudo make test`, or `make test-quick` to leave it out")
	}
}

// Long reports whether tests of hundreds of cycles should run in full.
func Long() bool { return os.Getenv("ENGAGE_TEST_LONG") == "1" }

// NeedLong skips a test that takes too long for every change.
func NeedLong(t interface{ Skip(...any) }) {
	if !Long() {
		t.Skip("NOT RUN: it is slow; `make test-long` runs it")
	}
}

// TempDir returns a new folder that unprivileged accounts, such as Postgres's
// and a VMM's, can traverse. Its path is short enough to hold Unix sockets.
// Go's own test folders are neither.
func TempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "lab")
	check(t, "make a folder", err)
	t.Cleanup(func() { check(t, "remove the folder", os.RemoveAll(dir)) })
	check(t, "open the folder to others", os.Chmod(dir, 0o711))
	return dir
}

func check(t T, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("lab: %s: %v", what, err)
	}
}
