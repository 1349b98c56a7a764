// Package ocitest makes container images for tests, and serves them as a registry does.
package ocitest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

// An Entry is a file of a layer.
type Entry struct {
	tar.Header
	Text string
}

// File returns a plain file.
func File(name, text string) Entry {
	return Entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644}, text}
}

// Folder returns a folder.
func Folder(name string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}}
}

// Symlink returns a symbolic link.
func Symlink(name, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}}
}

// Link returns a hard link.
func Link(name, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}}
}

// With returns the entry with another mode and owner.
func (e Entry) With(mode int64, owner int) Entry {
	e.Mode, e.Uid, e.Gid = mode, owner, owner
	return e
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Tar returns an archive of the entries.
func Tar(t testing.TB, entries ...Entry) []byte {
	t.Helper()
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, e := range entries {
		e.Size = int64(len(e.Text))
		check(t, archive.WriteHeader(&e.Header))
		_, err := io.WriteString(archive, e.Text)
		check(t, err)
	}
	check(t, archive.Close())
	return packed.Bytes()
}

// Busybox returns a layer with this host's static busybox as its only program, and no distribution.
func Busybox(t testing.TB) []byte {
	t.Helper()
	program, err := os.ReadFile("/bin/busybox")
	if err != nil {
		t.Fatalf("install busybox-static: %v", err)
	}
	names, err := exec.Command("/bin/busybox", "--list").Output()
	check(t, err)
	entries := []Entry{File("bin/busybox", string(program)).With(0o755, 0)}
	for name := range strings.FieldsSeq(string(names)) {
		if name != "busybox" {
			entries = append(entries, Symlink("bin/"+name, "busybox"))
		}
	}
	return Tar(t, entries...)
}

// Gzip returns data packed.
func Gzip(t testing.TB, data []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	_, err := w.Write(data)
	check(t, err)
	check(t, w.Close())
	return packed.Bytes()
}

// An Image is a container image.
type Image struct {
	// Layers are plain tar archives.
	Layers [][]byte
	// Config holds such keys as Env and Entrypoint.
	Config map[string]any
	// Architecture is amd64 by default.
	Architecture string
}

type object = map[string]any

func encode(t testing.TB, v any) []byte {
	data, err := json.Marshal(v)
	check(t, err)
	return data
}

// Digest returns the name of some bytes.
func Digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// ConfigFile returns the image's configuration, for layers that have these digests unpacked.
func (i Image) ConfigFile(t testing.TB, digests ...string) []byte {
	if i.Architecture == "" {
		i.Architecture = "amd64"
	}
	return encode(t, object{"os": "linux", "architecture": i.Architecture, "config": i.Config, "rootfs": object{"type": "layers", "diff_ids": digests}})
}

func (i Image) config(t testing.TB) []byte {
	var digests []string
	for _, layer := range i.Layers {
		digests = append(digests, Digest(layer))
	}
	return i.ConfigFile(t, digests...)
}

// Saved returns the files of the image's archive, as `docker save` wrote them before version 25.
func (i Image) Saved(t testing.TB, tags ...string) []Entry {
	config := i.config(t)
	entries := []Entry{File(Digest(config)[len("sha256:"):]+".json", string(config))}
	var layers []string
	for n, layer := range i.Layers {
		layers = append(layers, fmt.Sprint(n, "/layer.tar"))
		entries = append(entries, File(layers[n], string(layer)))
	}
	return append(entries, File("manifest.json", string(encode(t, []object{{"Config": entries[0].Name, "RepoTags": tags, "Layers": layers}}))))
}

const indexType = "application/vnd.oci.image.index.v1+json"

// Layout writes the image as an OCI layout, beside one for another platform, and returns the folder.
func (i Image) Layout(t testing.TB) string {
	dir := t.TempDir()
	check(t, os.MkdirAll(filepath.Join(dir, "blobs", "sha256"), 0o755))
	add := func(kind string, data []byte) object {
		check(t, os.WriteFile(BlobPath(dir, Digest(data)), data, 0o644))
		return object{"mediaType": kind, "digest": Digest(data), "size": len(data)}
	}
	var manifests []object
	for architecture, image := range map[string]Image{"arm64": {Architecture: "arm64"}, "amd64": i} {
		layers := []object{}
		for _, layer := range image.Layers {
			layers = append(layers, add("application/vnd.oci.image.layer.v1.tar+gzip", Gzip(t, layer)))
		}
		const kind = "application/vnd.oci.image.manifest.v1+json"
		manifest := add(kind, encode(t, object{"schemaVersion": 2, "mediaType": kind, "layers": layers, "config": add("application/vnd.oci.image.config.v1+json", image.config(t))}))
		manifest["platform"] = object{"os": "linux", "architecture": architecture}
		manifests = append(manifests, manifest)
	}
	top := add(indexType, encode(t, object{"schemaVersion": 2, "mediaType": indexType, "manifests": manifests}))
	check(t, os.WriteFile(filepath.Join(dir, "index.json"), encode(t, object{"schemaVersion": 2, "manifests": []object{top}}), 0o644))
	check(t, os.WriteFile(filepath.Join(dir, "oci-layout"), []byte(`{"imageLayoutVersion":"1.0.0"}`), 0o644))
	return dir
}

// BlobPath returns where a layout keeps a blob.
func BlobPath(layout, digest string) string {
	return filepath.Join(layout, "blobs", strings.Replace(digest, ":", "/", 1))
}

// Registry serves a layout's image under every name, with the tag 1.
func Registry(t testing.TB, layout string) http.Handler {
	var index struct{ Manifests []struct{ Digest string } }
	data, err := os.ReadFile(filepath.Join(layout, "index.json"))
	check(t, err)
	check(t, json.Unmarshal(data, &index))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v2/" {
			return
		}
		digest := path.Base(r.URL.Path)
		if digest == "1" {
			digest = index.Manifests[0].Digest
		}
		data, err := os.ReadFile(BlobPath(layout, digest))
		if err != nil {
			http.Error(w, `{"errors":[{"code":"MANIFEST_UNKNOWN","message":"manifest unknown"}]}`, http.StatusNotFound)
			return
		}
		var document struct{ MediaType string }
		if json.Unmarshal(data, &document) == nil {
			w.Header().Set("Content-Type", document.MediaType)
		}
		_, _ = w.Write(data) // the client reports what it lacks
	})
}
