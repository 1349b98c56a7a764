//go:build linux

package vm

import (
	"slices"
	"testing"
)

func TestLastWordsNameTheFault(t *testing.T) {
	console := []string{"[ 1.0] booted", "[ 2.0] Oops: int3: 0000", "[ 2.1] RIP: 0010:f+0x1", "[ 2.2] RAX: 0", "a", "b", "c", "d"}
	if got, want := lastWords(console), slices.Concat(console[1:3], console[4:]); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := lastWords(console[:2]); !slices.Equal(got, console[:2]) {
		t.Errorf("of two lines, got %q", got)
	}
}
