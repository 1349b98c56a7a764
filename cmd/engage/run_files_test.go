package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestFileTakesFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	err := os.CopyFS(".", fstest.MapFS{
		"kit/probe.sh": {Data: []byte("true"), Mode: 0o755}, "kit/lists/a b.txt": {}, "empty": {Mode: os.ModeDir},
		"large/a": {Data: make([]byte, 9<<20)}, "large/b": {Data: make([]byte, 9<<20)}, "linked/a": {},
	})
	if err != nil {
		t.Fatal(err)
	}
	for spec, want := range map[string]string{"kit": "kit", "kit/": "kit", "kit/lists/..": "kit", "kit:/opt/k": "/opt/k", "kit:/opt/": "/opt/kit"} {
		files, err := readRunFiles([]string{spec})
		if err != nil || len(files) != 2 || !slices.Equal([]string{files[0].Path, files[1].Path}, []string{want + "/lists/a b.txt", want + "/probe.sh"}) ||
			files[0].Executable || !files[1].Executable {
			t.Errorf("%s gives %+v, %v", spec, files, err)
		}
	}
	if err := os.Symlink("../kit/probe.sh", filepath.Join("linked", "b")); err != nil {
		t.Fatal(err)
	}
	for spec, want := range map[string]string{"empty": "holds no file", "large": "16 MiB", "linked": "is a link", "absent": "absent"} {
		if _, err := readRunFiles([]string{spec}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", spec, err)
		}
	}
}
