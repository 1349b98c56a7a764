//go:build linux

package vm

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"time"

	"engage/vm/internal/wire"
)

const (
	maxSecret = 1 << 20
	maxRead   = 1 << 30
)

var secretPattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)

// WriteFile replaces a file in the guest, whole or not at all, and makes its folders.
// A relative name, here and below, starts at /engage.
func (m *Machine) WriteFile(ctx context.Context, name string, mode fs.FileMode, contents io.Reader) error {
	if contents == nil {
		contents = bytes.NewReader(nil)
	}
	_, err := m.ask(ctx, wire.Request{Op: wire.OpWrite, Path: name, Mode: uint32(mode.Perm())}, contents)
	return err
}

// Stat describes what a path leads to. Its Mode may also hold fs.ModeIrregular.
func (m *Machine) Stat(ctx context.Context, name string) (File, error) {
	reply, err := m.insist(ctx, wire.Request{Op: wire.OpStat, Path: name})
	if err != nil {
		return File{}, err
	}
	const year9999 = 253402300799 // JSON can hold no later time
	f := reply.File
	if f == nil || f.Size < 0 {
		return File{}, fmt.Errorf("%w: a malformed description of a file", wire.ErrProtocol)
	}
	mode := fs.FileMode(f.Mode)
	if mode.Type()&^fs.ModeDir != 0 {
		mode = mode.Perm() | fs.ModeIrregular
	}
	return File{path.Base(name), mode & (fs.ModePerm | fs.ModeType), f.Size, time.Unix(min(max(f.Modified, 0), year9999), 0).UTC()}, nil
}

// ReadAs copies a file of up to 1 GiB to w, if the user may read it. The user is as in a Command.
func (m *Machine) ReadAs(ctx context.Context, user, name string, w io.Writer) error {
	c, err := m.open(ctx, wire.Request{Op: wire.OpRead, Path: name, User: user})
	if err != nil {
		return err
	}
	defer c.close()
	n, err := io.Copy(w, io.LimitReader(&download{c, wire.Reader{R: c.in}}, maxRead+1))
	if n > maxRead {
		return fmt.Errorf("%w of 1 GiB", ErrTooLarge)
	}
	return err
}

// WriteAs writes a file as the user's shell would, after making its folders: in place and
// through links, so that it keeps its owner and mode. A failure can leave a part of it.
func (m *Machine) WriteAs(ctx context.Context, user, name string, contents io.Reader) error {
	_, err := m.ask(ctx, wire.Request{Op: wire.OpFill, Path: name, User: user}, contents)
	return err
}

// PutSecret writes a file in SecretsDir. From then on the VM, and its forks, can
// only be saved with a key.
func (m *Machine) PutSecret(ctx context.Context, name string, value []byte) error {
	if !secretPattern.MatchString(name) {
		return fmt.Errorf("%.80q cannot name a secret; use up to 128 letters, digits, dots, - and _", name)
	}
	if len(value) > maxSecret {
		return fmt.Errorf("the secret %s is larger than %d KiB", name, maxSecret>>10)
	}
	if err := m.await(ctx); err != nil {
		return err
	}
	defer m.yield()
	ctx, cancel := m.untilPause(ctx)
	defer cancel()
	if err := m.update(func(r *record) { r.HeldSecret = true }); err != nil {
		return err
	}
	return m.WriteFile(ctx, path.Join(SecretsDir, name), 0o400, bytes.NewReader(value))
}

// CopyIn unpacks a tar archive of files, folders and links into a folder of the
// guest, which it makes if need be. No entry can lead out of that folder, and each
// file is replaced whole or not at all.
func (m *Machine) CopyIn(ctx context.Context, dir string, archive io.Reader) error {
	_, err := m.ask(ctx, wire.Request{Op: wire.OpUntar, Path: dir}, archive)
	return err
}
