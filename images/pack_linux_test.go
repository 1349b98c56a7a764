package images

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// packed returns a small image, packed, with its digest.
func packed(t *testing.T) (data []byte, digest string) {
	cache := t.TempDir()
	s := storeIn(cache)
	if err := s.create(); err != nil {
		t.Fatal(err)
	}
	put := func(path, text string) {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	file := func(text string) blob {
		b := blob{hashBytes([]byte(text)), int64(len(text))}
		put(s.path(b), text)
		return b
	}
	m := encode(manifest{Version: manifestVersion, Name: "tool", Kernel: file("kernel"), Initramfs: file("agent"), RootDisk: file("root"), PackageList: file("")})
	put(s.manifestPath(hashBytes(m)), string(m))
	var out bytes.Buffer
	if err := Pack(cache, digestPrefix+hashBytes(m), &out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), digestPrefix + hashBytes(m)
}

func TestAPackedImageArrivesWholeOrNotAtAll(t *testing.T) {
	data, digest := packed(t)
	decoder, _ := zstd.NewReader(nil)
	encoder, _ := zstd.NewWriter(nil)
	plain, err := decoder.DecodeAll(data, nil)
	if err != nil {
		t.Fatal(err)
	}
	bad := [][]byte{nil, plain, data[:len(data)-1], encoder.EncodeAll(append(bytes.Clone(plain), 0), nil)}
	for i := range plain {
		changed := bytes.Clone(plain)
		changed[i] ^= 1
		bad = append(bad, encoder.EncodeAll(changed, nil), encoder.EncodeAll(plain[:i], nil))
	}
	cache := t.TempDir()
	for i, data := range bad {
		if _, err := Receive(t.Context(), cache, digest, bytes.NewReader(data)); err == nil {
			t.Fatalf("damaged image %d was taken", i)
		}
	}
	if kept, _ := filepath.Glob(filepath.Join(storeIn(cache).dir, "*", "*")); len(kept) > 0 {
		t.Errorf("damaged images have left %q", kept)
	}

	image, err := Receive(t.Context(), cache, digest, bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	if root, _ := os.ReadFile(image.RootDisk); image.Digest != digest || image.Name != "tool" || string(root) != "root" {
		t.Errorf("received %+v, with the root disk %q", image, root)
	}
}

func TestAnImportReplacesOnlyAnImport(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"own": "version: 1\nname: own\n", "broken": "{", "earlier": "version: 1\nname: earlier\nimported: " + strings.Repeat("a", 64)} {
		if err := os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for name, allowed := range map[string]bool{"new": true, "earlier": true, "own": false, "broken": false, Default: false, "../x": false} {
		if err := checkImportName(filepath.Join(dir, name+".yaml"), name); (err == nil) != allowed {
			t.Errorf("%s: %v", name, err)
		}
	}
}
