package main

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"engage/engagement/server"
)

// completeWebhooks adds what the environment says. Without a secret there, it
// uses the one in the server's folder, which it makes if need be.
func completeWebhooks(w *server.Webhooks, dir string) error {
	w.URLs, w.Secret = append(w.URLs, strings.Fields(os.Getenv("ENGAGE_WEBHOOKS"))...), strings.TrimSpace(os.Getenv("ENGAGE_WEBHOOK_SECRET"))
	if len(w.URLs) == 0 || w.Secret != "" {
		return nil
	}
	path := filepath.Join(dir, "webhook-secret")
	secret, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		key := make([]byte, 32)
		rand.Read(key)
		secret = []byte("whsec_" + base64.StdEncoding.EncodeToString(key))
		err = os.WriteFile(path, secret, 0o600)
	}
	w.Secret = strings.TrimSpace(string(secret))
	return err
}
