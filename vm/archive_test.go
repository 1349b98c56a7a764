//go:build linux

package vm

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tinySnapshot(t *testing.T) (dir string, m manifest) {
	dir = t.TempDir()
	for _, name := range clearFiles {
		check(t, os.WriteFile(filepath.Join(dir, name), slices.Concat(make([]byte, 8192), []byte(name), make([]byte, 9000)), 0o600))
	}
	m.Size = Size{192, 1, 64}
	check(t, m.measure(dir, clearFiles))
	return dir, m
}

func unpacked(t *testing.T, stream []byte) (string, error) {
	dir := t.TempDir()
	_, err := unpack(t.Context(), bytes.NewReader(stream), dir, "")
	return dir, err
}

func TestArchiveSurvivesOrIsRefused(t *testing.T) {
	from, m := tinySnapshot(t)
	var buffer bytes.Buffer
	check(t, pack(&buffer, from, "", m, t.Context().Err))
	stream := buffer.Bytes()
	dir, err := unpacked(t, stream)
	check(t, errors.Join(err, m.verify(dir)))

	for i := range stream {
		if _, err := unpacked(t, stream[:i]); !errors.Is(err, ErrDamaged) {
			t.Errorf("cut at byte %d: %v", i, err)
		}
		changed := slices.Clone(stream)
		changed[i] ^= 1
		// Some bits of a zstd frame's header do not bear on its contents.
		if dir, err := unpacked(t, changed); err == nil && m.verify(dir) != nil {
			t.Errorf("a change at byte %d went unnoticed", i)
		}
	}
	if _, err := unpacked(t, bytes.Replace(stream, []byte(" 1\n"), []byte(" 3\n"), 1)); !errors.Is(err, ErrIncompatible) {
		t.Errorf("a newer format: %v", err)
	}
}

func TestForgedArchives(t *testing.T) {
	for name, row := range map[string]struct {
		change func(*manifest)
		chunks []chunkHeader
	}{
		"a path":              {change: func(m *manifest) { m.Files[0].Name = "../escaped" }},
		"a file too many":     {change: func(m *manifest) { m.Files = append(m.Files, entry{manifestFile, 1, 0}) }},
		"a file of 1 PiB":     {change: func(m *manifest) { m.Files[0].Size = 1 << 50 }},
		"no memory":           {change: func(m *manifest) { m.Size.MemoryMiB = 0 }},
		"a chunk beyond":      {chunks: []chunkHeader{{1<<63 - 1, 1}}},
		"a chunk before":      {chunks: []chunkHeader{{-1, 1}}},
		"a chunk that recurs": {chunks: []chunkHeader{{0, 1}, {0, 1}}},
	} {
		_, m := tinySnapshot(t)
		if row.change != nil {
			row.change(&m)
		}
		description, err := json.Marshal(m)
		check(t, err)
		body, _ := binary.Append(nil, binary.BigEndian, chunkHeader{0, uint32(len(description))})
		body = append(body, description...)
		for _, h := range row.chunks {
			body, _ = binary.Append(body, binary.BigEndian, h)
			body = append(body, 1)
		}
		z, err := zstd.NewWriter(nil)
		check(t, err)
		// Each is refused for what it is, and not later for ending early.
		_, err = unpacked(t, z.EncodeAll(body, []byte(archiveName+archiveVersion)))
		if !errors.Is(err, ErrDamaged) || errors.Is(err, io.EOF) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOnlyDifferencesAreArchived(t *testing.T) {
	base, from := t.TempDir(), t.TempDir()
	noise := make([]byte, 3<<20)
	rand.Read(noise)
	changed := slices.Clone(noise)
	changed[5]++
	clear(changed[1<<20:][:4096]) // what the guest has zeroed must not come back
	for name, contents := range map[string][2][]byte{
		"state":  {noise[:9000], noise[:5001]},
		"memory": {noise, changed},
		"disk":   {noise[:100], slices.Concat(noise[:100], make([]byte, 2<<20), []byte("more"))},
	} {
		check(t, errors.Join(os.WriteFile(filepath.Join(base, name), contents[0], 0o600), os.WriteFile(filepath.Join(from, name), contents[1], 0o600)))
	}
	check(t, os.Truncate(filepath.Join(from, "memory"), 2<<20))
	check(t, os.Truncate(filepath.Join(from, "memory"), 2<<20+4096)) // a hole over the template's data
	m := manifest{SnapshotInfo: SnapshotInfo{Size: Size{192, 1, 64}}}
	check(t, m.measure(from, clearFiles))
	var stream bytes.Buffer
	check(t, pack(&stream, from, base, m, t.Context().Err))
	if stream.Len() > 10_000 {
		t.Errorf("two pages and five bytes take %d bytes", stream.Len())
	}
	to := t.TempDir()
	_, err := unpack(t.Context(), bytes.NewReader(stream.Bytes()), to, base)
	check(t, err)
	for _, name := range clearFiles {
		want, _ := os.ReadFile(filepath.Join(from, name))
		if got, err := os.ReadFile(filepath.Join(to, name)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s has changed on its way: %v", name, err)
		}
	}
	for _, wrong := range []string{"", from} {
		if _, err := unpack(t.Context(), bytes.NewReader(stream.Bytes()), t.TempDir(), wrong); !errors.Is(err, ErrDamaged) {
			t.Errorf("with the template %q: %v", wrong, err)
		}
	}
}
