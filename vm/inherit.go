//go:build linux

package vm

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"sync/atomic"
	"time"

	"engage/vm/internal/wire"
)

// An inheritance is the label of what a fork's guest says that it has from its
// original. A guest that lies only goes without its files or its pace.
type inheritance struct{ label atomic.Pointer[string] }

// covers reports whether it is the first thing to be given, and is there already.
func (i *inheritance) covers(label string) bool {
	had := i.label.Swap(nil)
	return had != nil && *had == label
}

func labelOf(given any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(given) // what cannot be encoded cannot be sent either
	return hex.EncodeToString(hash.Sum(nil))
}

// WriteFiles writes files into a folder, by their names, in one request. That is
// spared for a fork which has these very files from its original, untouched.
func (m *Machine) WriteFiles(ctx context.Context, dir string, files map[string][]byte) error {
	label := labelOf([]any{dir, files})
	if m.hasFiles.covers(label) {
		return nil
	}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for name, data := range files {
		// A writer's first error is also that of its Close.
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data)), ModTime: time.Now().Truncate(time.Second)})
		_, _ = archive.Write(data)
	}
	if err := archive.Close(); err != nil {
		return err
	}
	_, err := m.ask(ctx, wire.Request{Op: wire.OpUntar, Path: dir, Label: label}, &packed)
	return err
}
