package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"engage/internal/disk"
	"engage/internal/sleep"
)

// ownerTokenLife counts from when the token's file was written. Half way through
// it the file gets the next token, so that whoever can read it is never without.
const ownerTokenLife = 30 * 24 * time.Hour

// An ownerToken is the file that holds the owner's token.
type ownerToken struct {
	path    string
	accept  func(token string, expires time.Time)
	written time.Time
}

// load has the token in the file accepted, and first makes one if there is none.
func (o *ownerToken) load() error {
	info, err := os.Stat(o.path)
	if errors.Is(err, fs.ErrNotExist) {
		return o.renew()
	} else if err != nil {
		return err
	}
	token, err := readKey(o.path)
	if err != nil {
		return err
	}
	o.written = info.ModTime()
	o.accept(token, o.written.Add(ownerTokenLife))
	return nil
}

func (o *ownerToken) renew() error {
	// Without the monotonic reading, which stands still while a laptop sleeps.
	token, now := "engage_owner_"+rand.Text(), time.Now().Round(0)
	o.accept(token, now.Add(ownerTokenLife))
	o.written = now
	if err := disk.Replace(o.path, 0o600, disk.Bytes([]byte(token))); err != nil {
		return fmt.Errorf("writing the owner's token: %w", err)
	}
	return nil
}

// keepFresh renews the token whenever that is due, the first time before it returns.
func (o *ownerToken) keepFresh(ctx context.Context, log *slog.Logger) {
	check := func() {
		if time.Since(o.written) < ownerTokenLife/2 {
			return
		}
		if err := o.renew(); err != nil {
			log.Error("the owner's token will expire; replace its file, and restart the server", "error", err)
		}
	}
	check()
	go func() {
		for sleep.For(ctx, time.Second) == nil {
			check()
		}
	}()
}
