package main

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// atEverySplit checks a filter with its input cut in two at each byte.
func atEverySplit(t *testing.T, filter func(io.Writer) io.Writer, cases map[string]string) {
	for input, want := range cases {
		for i := range len(input) {
			var got strings.Builder
			w := filter(&got)
			_, _ = io.WriteString(w, input[:i])
			_, _ = io.WriteString(w, input[i:])
			if got.String() != want {
				t.Errorf("%q cut at %d gives %q, want %q", input, i, got.String(), want)
			}
		}
	}
}

func TestOutputStaysTextOnATerminal(t *testing.T) {
	atEverySplit(t, func(w io.Writer) io.Writer { return &textWriter{w: w} }, map[string]string{
		"größe\t日本\n":              "größe\t日本\n",
		"HTTP/1.1 200\r\nA: b\r\n": "HTTP/1.1 200\nA: b\n",
		"open\rclosed\n":           `open\rclosed` + "\n",
		"\x1b[2J\u202e\x9b\n":      `\x1b[2J\u202e\x9b` + "\n",
	})
}

func TestAShellCanOnlyDraw(t *testing.T) {
	atEverySplit(t, func(w io.Writer) io.Writer { return &screenFilter{w: w} }, map[string]string{
		"\x1b[1;31mred £\x1b[0m\r\n":     "\x1b[1;31mred £\x1b[0m\r\n",
		"a\x1b]52;c;aGk=\x07b":           "ab",
		"a\x1b]0;title\x1b\\b":           "ab",
		"a\x1bP$q\"p\x1b\\b":             "ab",
		"a\x1b\x00\x1b\x7f]2;title\x07b": "ab",
		"a\u009d52;b":                    "a52;b",
		"a\x1b]never ends\nb":            "ab",
	})
}

func TestAGuestsArchiveStaysInItsFolder(t *testing.T) {
	for _, header := range []tar.Header{
		{Name: "../outside", Typeflag: tar.TypeReg},
		{Name: "a/../../outside", Typeflag: tar.TypeDir},
		{Name: "link", Linkname: "..", Typeflag: tar.TypeSymlink},
	} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		if w.WriteHeader(&header) != nil || w.Close() != nil {
			t.Fatal("cannot write the archive")
		}
		parent := t.TempDir()
		dir, _ := os.MkdirTemp(parent, "")
		err := unpack(&archive, dir)
		if _, statErr := os.Stat(filepath.Join(parent, "outside")); err == nil || statErr == nil {
			t.Errorf("%s was unpacked: %v", header.Name, err)
		}
	}
}
