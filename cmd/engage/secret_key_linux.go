package main

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// secretKey returns the key in a file, or else the one in the server's folder,
// which it makes if need be. A file that was named is never made: a typing
// mistake must not put new secrets under a key that nobody backs up.
func secretKey(path, dir string) (key [32]byte, err error) {
	if path == "" {
		path = filepath.Join(dir, "secret-key")
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			rand.Read(key[:])
			return key, cmp.Or(os.MkdirAll(dir, 0o700), writeKey(path, key[:]))
		}
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return key, fmt.Errorf("--secret-key: %w", err)
	}
	raw, err := hex.DecodeString(strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")))
	if err != nil || len(raw) != len(key) {
		return key, fmt.Errorf("%s does not hold 64 hexadecimal digits; make a key with `openssl rand -hex 32`", path)
	}
	return [32]byte(raw), nil
}

// writeKey leaves the whole key on the disk, or no file.
func writeKey(path string, key []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), "key")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = fmt.Fprintf(f, "%x\n", key)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Link(f.Name(), path)
}
