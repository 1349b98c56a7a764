//go:build linux

package vmtest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"engage/vm"
	"engage/vm/internal/sparse"
)

func testSnapshotChecks(r *rig) {
	g := r.fresh()
	g.sh("echo kept >file; sync; echo too >/run/file")
	s, err := g.Snapshot(r.ctx, vm.SnapshotSpec{ID: "saved"})
	r.ok(err)
	_, err = g.Snapshot(r.ctx, vm.SnapshotSpec{ID: "saved"})
	r.refused("an ID that is taken", err, fs.ErrExist)
	r.ok(g.Destroy(r.ctx))
	if used := s.Info().Bytes; used < 16<<20 || used > int64(small.MemoryMiB+small.DiskMiB)<<20 {
		r.Errorf("the snapshot reports %d bytes", used)
	}
	dir := filepath.Join(r.config.Dir, "snapshots", "saved")
	for _, path := range append(files(dir), dir) {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o077 != 0 {
			r.Errorf("others can reach %s: %v", path, err)
		}
	}

	r.equal("a fork", r.fork(s).sh("echo 1 >/proc/sys/vm/drop_caches; cat file /run/file"), "kept\ntoo")

	ns := r.network()
	for _, name := range []string{"state", "memory", "disk"} {
		flip := func() {
			f, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR, 0)
			r.ok(err)
			b := []byte{0}
			_, err = f.ReadAt(b, 100)
			r.ok(err)
			_, err = f.WriteAt([]byte{b[0] ^ 1}, 100)
			r.ok(errors.Join(err, f.Close()))
		}
		flip()
		_, err = r.restore(ns, vm.Spec{From: s})
		r.refused("a changed bit in "+name, err, vm.ErrDamaged)
		flip()
	}
	manifest := read("%s/manifest.json", dir)
	for field, reason := range map[string]string{`"name":"`: "saved by", `"format":"`: "format", `"cpu":"`: "CPU"} {
		r.ok(os.WriteFile(dir+"/manifest.json", []byte(strings.Replace(manifest, field, field+"other ", 1)), 0o600))
		foreign, err := r.host.Snapshot("saved")
		r.ok(err)
		_, err = r.restore(ns, vm.Spec{From: foreign})
		if !errors.Is(err, vm.ErrIncompatible) || !strings.Contains(err.Error(), reason) {
			r.Errorf("a snapshot with another %s: %v", field, err)
		}
	}
}

func testTravel(r *rig) {
	g := r.fresh()
	g.sh("echo kept >file; sync; echo too >/run/file")
	s := g.snapshot()
	r.ok(g.Destroy(r.ctx))
	info := s.Info()
	r.equal("what the snapshot needs", s.Compatibility(), r.host.Compatibility())
	template := r.host.NamedTemplate(info.Template)
	if template == nil {
		r.Fatalf("the snapshot names the template %q", info.Template)
	}
	// One of the first release names no template, and so goes whole.
	var difference, whole bytes.Buffer
	r.ok(r.host.Pack(r.ctx, &difference, s, vm.Transfer{Template: template}, r.ctx.Err))
	r.ok(r.host.Pack(r.ctx, &whole, s, vm.Transfer{}, r.ctx.Err))
	r.Logf("of %d KiB, it packs to %d KiB, and what differs from its template to %d KiB", info.Bytes>>10, whole.Len()>>10, difference.Len()>>10)
	if difference.Len() > whole.Len()/4 {
		r.Error("the template is not left out")
	}
	r.ok(r.host.RemoveSnapshot(info.ID))

	_, err := r.host.Receive(r.ctx, bytes.NewReader(whole.Bytes()), "another", info.Bytes, vm.Transfer{})
	r.refused("a snapshot under another's ID", err, vm.ErrDamaged)
	_, err = r.host.Receive(r.ctx, bytes.NewReader(difference.Bytes()[:difference.Len()-1]), info.ID, info.Bytes, vm.Transfer{Template: template})
	r.refused("one that is cut short", err, vm.ErrDamaged)
	r.equal("what those have left", files(filepath.Join(r.config.Dir, "snapshots")), "[]")
	for packed, transfer := range map[*bytes.Buffer]vm.Transfer{&difference: {Template: template}, &whole: {}} {
		s, err := r.host.Receive(r.ctx, packed, info.ID, info.Bytes, transfer)
		r.ok(err)
		g := r.fork(s)
		r.equal("a fork", g.sh("echo 1 >/proc/sys/vm/drop_caches; cat file /run/file"), "kept\ntoo")
		r.ok(errors.Join(g.Destroy(r.ctx), r.host.RemoveSnapshot(info.ID)))
	}
}

// holders returns the files below dir that hold text.
func (r *rig) holders(dir, text string) (paths []string) {
	for _, path := range files(dir) {
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		f, err := os.Open(path)
		r.ok(err)
		r.ok(errors.Join(sparse.Walk(f, func(_ int64, data []byte) error {
			if bytes.Contains(data, []byte(text)) {
				paths = append(paths, path)
			}
			return nil
		}), f.Close()))
	}
	return paths
}

func testSecrets(r *rig) {
	g, secret, key := r.fresh(), rand.Text(), noise(vm.KeySize)
	r.ok(g.PutSecret(r.ctx, "TOKEN", []byte(secret)))
	if g.PutSecret(r.ctx, "../TOKEN", nil) == nil {
		r.Error("a secret's name chose a path")
	}
	_, err := g.Snapshot(r.ctx, vm.SnapshotSpec{ID: "secret"})
	r.refused("a snapshot in the clear", err, vm.ErrHeldSecret)
	s, err := g.Snapshot(r.ctx, vm.SnapshotSpec{ID: "secret", Key: key})
	r.ok(errors.Join(err, g.Destroy(r.ctx)))
	r.equal("marks", []bool{s.Info().Encrypted, s.Info().HeldSecret}, "[true true]")
	r.equal("files in the clear, at rest", files(r.config.Volatile), "[]")

	g, err = r.restore(r.network(), vm.Spec{From: s, Key: key})
	r.ok(err)
	r.equal("the secret in a fork", g.sh("cat /run/secrets/TOKEN; sync"), secret)
	for _, wrong := range [][]byte{nil, make([]byte, vm.KeySize)} {
		if _, err := r.restore(r.network(), vm.Spec{From: s, Key: wrong}); err == nil || !strings.Contains(err.Error(), "key") {
			r.Errorf("a fork with the key %x: %v", wrong, err)
		}
	}
	_, err = g.Snapshot(r.ctx, vm.SnapshotSpec{ID: "clear"})
	r.refused("a fork's snapshot in the clear", err, vm.ErrHeldSecret)
	r.equal("files on disk with the secret", r.holders(r.config.Dir, secret), "[]")
	if len(r.holders(r.config.Volatile, secret)) == 0 {
		r.Error("the search does not find the secret even where it is")
	}
	r.ok(g.Destroy(r.ctx))
	r.equal("files in the clear, after the last fork", files(r.config.Volatile), "[]")
}

func testSetup(r *rig) {
	// A cache of its own, with the shared one's images.
	cache := r.TempDir()
	r.ok(os.Symlink(filepath.Join(r.config.Cache, "images"), filepath.Join(cache, "images")))
	r.close()
	r.config.Cache = cache
	r.open()

	image := *r.config.Image
	image.Setup = []string{"echo one >/opt/made", "echo two >>/opt/made"}
	size := vm.Size{MemoryMiB: 192, CPUs: 2, DiskMiB: 128}
	made := make(chan *vm.Snapshot, 2)
	for range cap(made) {
		go func() {
			s, err := r.host.Template(r.ctx, &image, size)
			if made <- s; err != nil {
				r.Error(err)
			}
		}()
	}
	first, second := <-made, <-made
	if first == nil || second == nil {
		r.FailNow()
	}
	r.equal("a template asked for twice at once", first.Info().Created, second.Info().Created)
	g := r.fork(first)
	r.equal("set-up, CPUs and disk", g.sh("cat /opt/made; nproc; cat /sys/block/vdb/size"), "one\ntwo\n2\n262144")
	r.ok(g.Destroy(r.ctx))

	// A damaged template is made again, which shows here by its set-up failing.
	states, _ := filepath.Glob(filepath.Join(cache, "templates", "*", "state"))
	r.equal("templates", len(states), 1)
	r.ok(os.Truncate(states[0], 1))
	image.Setup = []string{"echo no such mirror >&2; false; true"}
	if _, err := r.host.Template(r.ctx, &image, size); err == nil || !strings.Contains(err.Error(), "no such mirror") {
		r.Errorf("a set-up command that fails: %v", err)
	}
	left, _ := filepath.Glob(filepath.Join(cache, "templates", "*-*"))
	r.equal("templates after the failure", left, "[]")
}
