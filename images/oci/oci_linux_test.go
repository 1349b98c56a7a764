package oci

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"engage/images"
	made "engage/images/oci/ocitest"
)

func write(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "image.tar")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// unpack returns the path of the disk. The workspace has 64 MiB of room.
func unpack(t *testing.T, s Source) (string, images.Container, error) {
	t.Helper()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	dir := t.TempDir()
	disk, err := os.Create(filepath.Join(dir, "disk"))
	if err != nil {
		t.Fatal(err)
	}
	defer disk.Close()
	container, err := s.Unpack(t.Context(), images.Workspace{Disk: disk, Dir: dir, Room: func() int64 { return 64 << 20 }})
	return disk.Name(), container, err
}

// debugfs reads a disk with e2fsprogs, which shares no code with what wrote it.
func debugfs(t *testing.T, disk, request string) string {
	t.Helper()
	out, err := exec.Command("/sbin/debugfs", "-R", request, disk).Output()
	if err != nil {
		t.Fatalf("debugfs %s: %v", request, err)
	}
	return string(out)
}

// listing returns "NAME MODE UID" for what a folder holds, and the inodes by name.
func listing(t *testing.T, disk, folder string) (lines []string, inodes map[string]string) {
	inodes = map[string]string{}
	for line := range strings.Lines(debugfs(t, disk, "ls -p "+folder)) {
		if f := strings.Split(line, "/"); len(f) > 5 && strings.Trim(f[5], ".") != "" {
			lines, inodes[f[5]] = append(lines, f[5]+" "+f[2]+" "+f[3]), f[1]
		}
	}
	slices.Sort(lines)
	return lines, inodes
}

func layered(t *testing.T) made.Image {
	capable := made.File("bin/ping", "ping").With(0o755, 0)
	capable.PAXRecords = map[string]string{
		"SCHILY.xattr.security.capability":    "\x01\x00\x00\x02\x00\x20" + strings.Repeat("\x00", 14),
		"SCHILY.xattr.trusted.overlay.opaque": "y",
	}
	return made.Image{
		Config: map[string]any{"Env": []string{"A=1"}, "User": "1000", "WorkingDir": "/work/here", "Entrypoint": []string{"tool"}, "Cmd": []string{"-h"}},
		Layers: [][]byte{
			made.Tar(t, made.Folder("./"), capable, made.File("./bin/su", "su").With(0o4755, 0), made.Link("bin/also", "./bin/su"),
				made.File("a/gone", ""), made.File("a/kept", "old").With(0o600, 100_000), made.Link("a/twin", "a/kept"), made.File("a/was-a-folder/x", ""),
				made.File("opaque/old", ""), made.File("opaque/sub/old", ""), made.File("proc", "in the way"), made.Symlink("etc/hosts", "/nowhere"),
				made.Symlink("up", "../../../.."), made.Symlink("abs", "/a")),
			made.Tar(t, made.File("a/.wh.gone", ""), made.File("a/kept", "new"), made.File("a/was-a-folder", ""), made.Folder("a").With(0o750, 7),
				made.File("opaque/sub/new", ""), made.File("opaque/.wh..wh..opq", ""), made.File("a/own", ""), made.File("a/.wh.own", ""),
				made.File("up/a/through-up", ""), made.File("abs/through-abs", ""), made.File("a/名前", "")),
		},
	}
}

func TestLayersMakeOneDisk(t *testing.T) {
	disk, container, err := unpack(t, Source{Location: layered(t).Layout(t)})
	if err != nil {
		t.Fatal(err)
	}
	// The writer leaves one bitmap's padding clear, which matters only to a disk that is written.
	out, _ := exec.Command("/sbin/e2fsck", "-fn", disk).CombinedOutput()
	if report := strings.Replace(string(out), "Padding at end of inode bitmap is not set. Fix? no", "", 1); strings.Contains(report, "? no") || !strings.Contains(report, "Pass 5") {
		t.Errorf("e2fsck: %s", out)
	}
	for folder, want := range map[string][]string{
		"/a":          {"kept 100644 0", "own 100644 0", "through-abs 100644 0", "through-up 100644 0", "twin 100600 100000", "was-a-folder 100644 0", "名前 100644 0"},
		"/bin":        {"also 104755 0", "ping 100755 0", "su 104755 0"},
		"/opaque":     {"sub 040755 0"},
		"/opaque/sub": {"new 100644 0"},
		"/etc":        {"hosts 100644 0"},
		"/work":       {"here 040755 0"},
	} {
		if got, _ := listing(t, disk, folder); !slices.Equal(got, want) {
			t.Errorf("%s holds %q, want %q", folder, got, want)
		}
	}
	if top, _ := listing(t, disk, "/"); !slices.Contains(top, "a 040750 7") || !slices.Contains(top, "proc 040755 0") || !slices.Contains(top, "up 120777 0") {
		t.Errorf("the root holds %q", top)
	}
	if _, inodes := listing(t, disk, "/bin"); inodes["su"] != inodes["also"] {
		t.Errorf("a hard link has become a copy: %v", inodes)
	}
	if kept, twin := debugfs(t, disk, "cat /a/kept"), debugfs(t, disk, "cat /a/twin"); kept != "new" || twin != "old" {
		t.Errorf("a replaced file holds %q and its former link %q", kept, twin)
	}
	if got := debugfs(t, disk, "ea_list /bin/ping"); !strings.Contains(got, "security.capability (20) = 01 00 00 02 00 20") || strings.Contains(got, "overlay") {
		t.Errorf("the attributes are %s", got)
	}
	container.ID, container.Layers = "", nil
	if diff := cmp.Diff(images.Container{Env: []string{"A=1"}, User: "1000", Dir: "/work/here", Entrypoint: []string{"tool"}, Cmd: []string{"-h"}}, container); diff != "" {
		t.Error(diff)
	}
}

func TestEverySourceGivesTheSameDisk(t *testing.T) {
	image := layered(t)
	layout := image.Layout(t)
	registry := httptest.NewServer(made.Registry(t, layout))
	defer registry.Close()
	reference := registry.Listener.Addr().String() + "/team/tool:1"
	saved := made.Tar(t, image.Saved(t, "library/tool:1.2")...)
	var packedLayout bytes.Buffer
	archive := tar.NewWriter(&packedLayout)
	if err := archive.AddFS(os.DirFS(layout)); err != nil || archive.Close() != nil {
		t.Fatal(err)
	}
	encoder, _ := zstd.NewWriter(nil)
	pipe, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	go func() {
		defer w.Close()
		_, _ = w.Write(saved) // the reader would fail
	}()

	var first string
	for location, tags := range map[string][]string{
		layout: nil, write(t, packedLayout.Bytes()): nil, reference: {reference},
		write(t, saved): {"tool:1.2"}, write(t, made.Gzip(t, saved)): {"tool:1.2"}, write(t, encoder.EncodeAll(saved, nil)): {"tool:1.2"},
		fmt.Sprint("/proc/self/fd/", pipe.Fd()): {"tool:1.2"},
	} {
		disk, container, err := unpack(t, Source{Location: location})
		if err != nil || !slices.Equal(container.Tags, tags) {
			t.Fatalf("%s: tags %q, error %v", location, container.Tags, err)
		}
		data, _ := os.ReadFile(disk)
		if got := made.Digest(data) + container.ID; first == "" {
			first = got
		} else if got != first {
			t.Errorf("%s gives %s, and another source %s", location, got, first)
		}
	}
}

func TestATagPicksOneOfSeveral(t *testing.T) {
	one, two := made.Image{Config: map[string]any{"User": "one"}}.Saved(t)[0], made.Image{Config: map[string]any{"User": "two"}}.Saved(t)[0]
	path := write(t, made.Tar(t, one, two, made.File("manifest.json", fmt.Sprintf(`[{"Config":%q,"RepoTags":["a:1"]},{"Config":%q,"RepoTags":["b:latest"]}]`, one.Name, two.Name))))
	if _, _, err := unpack(t, Source{Location: path}); err == nil || !strings.Contains(err.Error(), `pick one of ["a:1" "b:latest"] with --tag`) {
		t.Errorf("with no tag: %v", err)
	}
	if _, container, err := unpack(t, Source{Location: path, Tags: []string{"b", "c:2"}}); err != nil || container.User != "two" || !slices.Equal(container.Tags, []string{"b:latest", "c:2"}) {
		t.Errorf("with a tag: %+v, %v", container, err)
	}
}

func TestBadImagesAreRefused(t *testing.T) {
	save := func(i made.Image) string { return write(t, made.Tar(t, i.Saved(t)...)) }
	layer := func(entries ...made.Entry) string { return save(made.Image{Layers: [][]byte{made.Tar(t, entries...)}}) }
	good := made.Image{Layers: [][]byte{made.Tar(t, made.File("a", strings.Repeat("a", 5000)))}}
	changed := func(n int, change func(string) string) string {
		entries := good.Saved(t)
		entries[n].Text = change(entries[n].Text)
		return write(t, made.Tar(t, entries...))
	}
	var endless bytes.Buffer
	if err := tar.NewWriter(&endless).WriteHeader(&tar.Header{Name: "big", Size: 1 << 40}); err != nil {
		t.Fatal(err)
	}
	blob := func(layout string) string { return made.BlobPath(layout, made.Digest(made.Gzip(t, good.Layers[0]))) }
	linked, swapped := good.Layout(t), good.Layout(t)
	outside := write(t, made.Gzip(t, good.Layers[0]))
	if os.Remove(blob(linked)) != nil || os.Symlink(outside, blob(linked)) != nil || os.WriteFile(blob(swapped), made.Gzip(t, made.Tar(t)), 0o644) != nil {
		t.Fatal("cannot change the layouts")
	}
	registry := httptest.NewServer(made.Registry(t, swapped))
	defer registry.Close()
	repository := registry.Listener.Addr().String() + "/tool"
	attributes := made.File("a", "")
	attributes.PAXRecords = map[string]string{"SCHILY.xattr.user.a": strings.Repeat("a", 9000)}

	for _, c := range []struct{ location, want string }{
		{"./missing", "no such file"},
		{"missing.tar", "no such file"},
		{"Not A Name", "neither a file nor a registry's reference"},
		{repository + ":2", "manifest unknown"},
		{repository + ":1", "does not match expected size"},
		{t.TempDir(), "neither an OCI layout nor"},
		{write(t, nil), "neither an OCI layout nor"},
		{write(t, []byte("FROM scratch\n")), "neither an OCI layout nor"},
		{write(t, good.Layers[0]), "neither an OCI layout nor"}, // as from docker export
		{write(t, made.Tar(t, good.Saved(t)...)[:3000]), "damaged or cut short"},
		{write(t, made.Gzip(t, make([]byte, 33<<20))), "an import needs twice its size"},
		{linked, "escapes"},
		{swapped, "layer 1: it is damaged or has been changed"},
		{changed(0, func(s string) string { return s + " " }), "does not have its hash"},
		{changed(1, func(s string) string { return s[:2000] }), "layer 1: it is cut short"},
		{changed(1, func(s string) string { return strings.Replace(s, "aaa", "bbb", 1) }), "layer 1: it is damaged or has been changed"},
		{changed(2, func(string) string { return "[" }), "reading manifest.json"},
		{changed(2, func(s string) string { return s + strings.Repeat(" ", maxDocument) }), "longer than the limit of 4.0 MiB"},
		{changed(2, func(s string) string { return strings.Replace(s, "0/layer.tar", "../image.tar", 1) }), "the archive lacks"},
		{changed(2, func(s string) string { return strings.Replace(s, `"0/layer.tar"`, "", 1) }), "lists 0 layers, and its configuration 1"},
		{save(made.Image{Architecture: "arm64"}), `for "linux/arm64"`},
		{save(made.Image{Layers: make([][]byte, maxLayers+1)}), "the limit is 256"},
		{save(made.Image{Config: map[string]any{"Env": []string{"A"}}}), "not KEY=VALUE"},
		{save(made.Image{Config: map[string]any{"Cmd": []string{strings.Repeat("a", maxSettings)}}}), "exceed 32 KiB"},
		{save(made.Image{Layers: [][]byte{bytes.Repeat([]byte("text"), 200)}}), "no tar archive"},
		{save(made.Image{Layers: [][]byte{endless.Bytes()}}), "unpacks to more than 32 MiB"},
		{layer(made.File("a/../../b", "")), "leads out of the image"},
		{layer(made.Link("a", "../b")), "leads out of the image"},
		{layer(made.Link("a", outside)), "a file that the image lacks"},
		{layer(made.Folder("d"), made.Link("d/a", "d")), "hard link to a folder"},
		{layer(made.Symlink("a", "b"), made.Symlink("b", "a"), made.File("a/c", "")), "loop of links"},
		{layer(made.File(strings.Repeat("a", 256), "")), "longer than 255 bytes"},
		{layer(made.File(strings.Repeat("a/", 300)+"b", "")), "more than 256 deep"},
		{layer(made.File("a", "").With(0, 1<<32)), "out of range"},
		{layer(attributes), "could not fit xattr"},
	} {
		if _, _, err := unpack(t, Source{Location: c.location}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got: %v", c.want, err)
		}
	}
}

func TestTooManyFilesAreRefused(t *testing.T) {
	files := newTree(nil, sizeLimit())
	files.entries.left = 3
	if err := files.apply(bytes.NewReader(made.Tar(t, made.Folder("a/b/c/d")))); err == nil || !strings.Contains(err.Error(), "limit of 1,000,000 files") {
		t.Errorf("got %v", err)
	}
}

type answering struct{}

func (answering) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: io.NopCloser(nil)}, nil
}

func TestPlainHTTPIsForLoopbackAlone(t *testing.T) {
	for url, want := range map[string]bool{"http://127.0.0.1:5000": true, "http://[::1]": true, "https://10.0.0.1": true, "http://10.0.0.1": false, "http://a.local": false} {
		resp, err := secured{answering{}}.RoundTrip(httptest.NewRequest(http.MethodGet, url, nil))
		if err == nil {
			resp.Body.Close()
		}
		if (err == nil) != want {
			t.Errorf("%s: %v", url, err)
		}
	}
}
