package main

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"engage/engagement/server"
	"engage/internal/disk"
)

// secretKey returns the key in a file, or else the one in the server's folder,
// which it makes for a new server. A file that was named is never made: a typing
// mistake must not put new secrets under a key that nobody backs up.
func secretKey(path, dir string) (key [32]byte, err error) {
	var text string
	if path == "" {
		path = filepath.Join(dir, "secret-key")
		_, missing := os.Stat(path)
		if _, err := os.Stat(filepath.Join(dir, evidenceKeyFile)); err == nil && errors.Is(missing, fs.ErrNotExist) {
			return key, fmt.Errorf("%s is missing, and no other key opens the secrets that it sealed; copy it from a backup or another server, "+
				"or give them up with `(umask 077; openssl rand -hex 32 >%[1]s)`", path)
		}
		text, err = readOrMakeKey(path, hex.EncodeToString(randomKey())+"\n")
	} else {
		text, err = readKey(path)
	}
	if err != nil {
		return key, fmt.Errorf("--secret-key: %w", err)
	}
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != len(key) {
		return key, fmt.Errorf("%s does not hold 64 hexadecimal digits; make a key with `openssl rand -hex 32`", path)
	}
	return [32]byte(raw), nil
}

// completeWebhooks adds what the environment says. Without a secret there, it
// uses the one in the server's folder, which it makes if need be.
func completeWebhooks(w *server.Webhooks, dir string) (err error) {
	w.URLs, w.Secret = append(w.URLs, strings.Fields(os.Getenv("ENGAGE_WEBHOOKS"))...), strings.TrimSpace(os.Getenv("ENGAGE_WEBHOOK_SECRET"))
	if len(w.URLs) > 0 && w.Secret == "" {
		w.Secret, err = readOrMakeKey(filepath.Join(dir, "webhook-secret"), "whsec_"+base64.StdEncoding.EncodeToString(randomKey()))
	}
	return err
}

func randomKey() []byte {
	key := make([]byte, 32)
	rand.Read(key)
	return key
}

// readKey returns a file's text, without the space around it.
func readKey(path string) (string, error) {
	text, err := readText(path)
	if text = strings.TrimSpace(text); err == nil && text == "" {
		err = fmt.Errorf("%s is empty; put back what it held, or remove it", path)
	}
	return text, err
}

// readOrMakeKey is readKey, but first puts fresh in a file that is missing. It
// leaves the whole key on the disk or no file, and never replaces one.
func readOrMakeKey(path, fresh string) (string, error) {
	if _, err := disk.ReadOrCreate(path, []byte(fresh)); err != nil {
		return "", err
	}
	return readKey(path)
}
