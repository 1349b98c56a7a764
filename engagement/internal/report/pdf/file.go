package pdf

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf16"

	"github.com/klauspost/compress/zlib"
)

// A file is the objects of a PDF, as they are written. Text enters it only in hexadecimal.
type file struct {
	bytes.Buffer
	offsets []int
	packer  *zlib.Writer
}

// A ref is an object's number.
type ref int

func (r ref) String() string { return fmt.Sprintf("%d 0 R", int(r)) }

func newFile() *file {
	f := &file{packer: zlib.NewWriter(nil)}
	f.WriteString("%PDF-1.7\n%\xe2\xe3\xcf\xd3\n")
	return f
}

// reserve numbers an object that others refer to before it is set.
func (f *file) reserve() ref {
	f.offsets = append(f.offsets, 0)
	return ref(len(f.offsets))
}

func (f *file) set(r ref, format string, args ...any) {
	f.offsets[r-1] = f.Len()
	fmt.Fprintf(f, "%d 0 obj\n", int(r))
	fmt.Fprintf(f, format, args...)
	f.WriteString("\nendobj\n")
}

func (f *file) add(format string, args ...any) ref {
	r := f.reserve()
	f.set(r, format, args...)
	return r
}

// packed adds a stream that is compressed already, as its entries say.
func (f *file) packed(entries string, data []byte) ref {
	return f.add("<<%s/Length %d>>\nstream\n%s\nendstream", entries, len(data), data)
}

func (f *file) stream(entries string, data []byte) ref {
	var out bytes.Buffer
	f.packer.Reset(&out)
	_, _ = f.packer.Write(data) // a Buffer does not fail
	_ = f.packer.Close()
	return f.packed(entries+"/Filter/FlateDecode", out.Bytes())
}

func (f *file) finish(root, info ref) []byte {
	start := f.Len()
	fmt.Fprintf(f, "xref\n0 %d\n0000000000 65535 f \n", len(f.offsets)+1)
	for _, offset := range f.offsets {
		fmt.Fprintf(f, "%010d 00000 n \n", offset)
	}
	fmt.Fprintf(f, "trailer\n<</Size %d/Root %s/Info %s>>\nstartxref\n%d\n%%%%EOF\n", len(f.offsets)+1, root, info, start)
	return f.Bytes()
}

func hex16(s string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(s)) {
		fmt.Fprintf(&b, "%04x", unit)
	}
	return b.String()
}

func literal(s string) string { return "<feff" + hex16(s) + ">" }
