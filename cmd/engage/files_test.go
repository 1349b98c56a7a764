package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestSave(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	expect := func(want string) {
		t.Helper()
		got, err := os.ReadFile(file)
		target, _ := os.Readlink(link)
		if entries, _ := os.ReadDir(dir); err != nil || string(got) != want || target != file || len(entries) != 2 {
			t.Fatalf("the file holds %q (%v), want %q; the link leads to %q; the folder holds %v", got, err, want, target, entries)
		}
	}
	if err := os.Symlink(file, link); err != nil {
		t.Fatal(err)
	}
	if size, err := save(file, strings.NewReader("first")); size != 5 || err != nil {
		t.Fatalf("saved %d bytes: %v", size, err)
	}
	expect("first")

	broken := errors.New("the download broke")
	if _, err := save(file, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Fatalf("a broken download gave %v", err)
	}
	expect("first")

	// With standard output sent to a file, /dev/stdout is such a link.
	if size, err := save(link, strings.NewReader("new")); size != 3 || err != nil {
		t.Fatalf("saved %d bytes through a link: %v", size, err)
	}
	expect("new")

	if err := replace(link, func(io.Writer) error { return nil }); err == nil {
		t.Error("a link was replaced")
	}
	expect("new")
}
