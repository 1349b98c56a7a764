package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestKeysAreMadeOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "server", "key")
	for _, fresh := range []string{"first\n", "second\n"} {
		if got, err := readOrMakeKey(path, fresh); got != "first" || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file is %v: %v", info, err)
	}
	for saved, want := range map[string]string{"\ufeffedited\r\n": "edited", "\n": "", "": ""} {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := readOrMakeKey(path, "third"); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}
