package images

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFetchPinnedURL(t *testing.T) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	must(zip.Write([]byte("words")))
	must(0, zip.Close())

	mux := http.NewServeMux()
	mux.HandleFunc("/tool", func(w http.ResponseWriter, _ *http.Request) { must(w.Write([]byte("tool"))) })
	mux.Handle("/latest", http.RedirectHandler("/tool", http.StatusFound))
	mux.HandleFunc("/words.gz", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		must(w.Write(packed.Bytes()))
	})
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		must(w.Write([]byte("tool")))
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	gone := httptest.NewServer(nil)
	gone.Close()

	for _, c := range []struct{ server, path, contents, failure string }{
		{server.URL, "/tool", "tool", ""},
		{server.URL, "/latest", "tool", ""},
		{server.URL, "/words.gz", packed.String(), ""},
		{server.URL, "/tool", "another tool", "has SHA-256 " + hashBytes([]byte("tool")) + ", but the recipe pins"},
		{server.URL, "/cut", "tool", "unexpected EOF"},
		{server.URL, "/absent", "tool", "status 404"},
		{gone.URL, "/tool", "tool", "fetching " + gone.URL + "/tool"},
	} {
		f := File{
			URL:    strings.Replace(c.server, "//", "//user:hunter2@", 1) + c.path + "?token=hunter2",
			SHA256: hashBytes([]byte(c.contents)),
		}
		dst := filepath.Join(t.TempDir(), "file")
		err := f.fetch(t.Context(), dst)
		if c.failure == "" {
			if got, _ := os.ReadFile(dst); err != nil || string(got) != c.contents {
				t.Errorf("%s: got %q, %v", c.path, got, err)
			}
			continue
		}
		wantError(t, err, c.failure)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the message gives away a credential: %v", err)
		}
	}
}

func TestLocalFile(t *testing.T) {
	dir := t.TempDir()
	f := File{Path: write(t, filepath.Join(dir, "tool"), "one")}
	f.SHA256 = must(f.pin())
	if f.SHA256 != hashBytes([]byte("one")) {
		t.Errorf("pinned %s", f.SHA256)
	}

	// The cache key is taken before the copy, and must describe it.
	write(t, f.Path, "two")
	wantError(t, f.fetch(t.Context(), filepath.Join(dir, "copy")), "but the recipe pins")

	huge := write(t, filepath.Join(dir, "huge"), "")
	must(0, os.Truncate(huge, maxFileSize+1))
	for want, f := range map[string]File{
		"but the recipe pins": f,
		"not a plain file":    {Path: dir},
		"limit of 2 GiB":      {Path: huge},
		"absent":              {Path: filepath.Join(dir, "absent")},
	} {
		_, err := f.pin()
		wantError(t, err, want)
	}
}

func TestPlacedFilesStayInTheTree(t *testing.T) {
	dir := t.TempDir()
	tree := filepath.Join(dir, "tree")
	outside := write(t, filepath.Join(dir, "host", "file"), "the host's")
	write(t, filepath.Join(tree, "usr", "bin", "old"), "old")
	for link, target := range map[string]string{"bin": "usr/bin", "absolute": filepath.Dir(outside), "up": "../host", "alternative": outside} {
		must(0, os.Symlink(target, filepath.Join(tree, link)))
	}
	root := must(os.OpenRoot(tree))
	defer root.Close()
	place := func(to string) error {
		return File{Path: "tool", To: to, Executable: true}.place(root, write(t, filepath.Join(dir, "fetched"), "new"))
	}

	for to, lands := range map[string]string{"/bin/old": "usr/bin/old", "/opt/a/b": "opt/a/b", "/alternative": "alternative"} {
		if err := place(to); err != nil {
			t.Fatalf("%s: %v", to, err)
		}
		if mode := must(root.Lstat(lands)).Mode(); mode != 0o755 || string(must(root.ReadFile(lands))) != "new" {
			t.Errorf("%s did not land at %s as a program: %v", to, lands, mode)
		}
	}
	wantError(t, place("/usr/bin"), "as in /usr/bin/tool")
	wantError(t, place("/absolute/file"), "escapes")
	wantError(t, place("/up/file"), "escapes")
	if got := string(must(os.ReadFile(outside))); got != "the host's" {
		t.Errorf("a file outside the tree now holds %q", got)
	}
}
