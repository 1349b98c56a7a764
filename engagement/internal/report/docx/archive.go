package docx

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/beevik/etree"
	"golang.org/x/net/html/charset"
)

const (
	maxFiles    = 2000
	maxUnpacked = 100 << 20
	maxXML      = 8 << 20 // of the parts that are parsed

	typesPart = "[Content_Types].xml"
	wordSpace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
	relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	typeStart = "application/vnd.openxmlformats-officedocument.wordprocessingml."
)

var errNotWord = errors.New("it is no Word document; save it as .docx")

// An archive is the files of a .docx. Those that nobody parses are written back as they came.
type archive struct {
	names   []string
	files   map[string][]byte
	parsed  map[string]*etree.Document
	xmlSize int
}

func unpack(file []byte) (*archive, error) {
	if bytes.HasPrefix(file, []byte("\xd0\xcf\x11\xe0")) {
		return nil, errors.New("it is an old .doc, or has a password; save it as .docx without one")
	}
	if !bytes.HasPrefix(file, []byte("PK")) {
		return nil, errNotWord
	}
	z, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, fmt.Errorf("it is damaged or cut short: %w", err)
	}
	a, room := &archive{files: map[string][]byte{}, parsed: map[string]*etree.Document{}}, uint64(maxUnpacked)
	for _, f := range z.File {
		if len(z.File) > maxFiles || f.UncompressedSize64 > room { // the reader holds a file to its size
			return nil, fmt.Errorf("it unpacks to more than %d MiB or %d files", maxUnpacked>>20, maxFiles)
		}
		room -= f.UncompressedSize64
		if f.FileInfo().IsDir() {
			continue
		}
		data, err := read(f)
		if err != nil {
			return nil, fmt.Errorf("its part %.80q is damaged: %w", f.Name, err)
		}
		a.put(f.Name, data)
	}
	if a.files[typesPart] == nil || a.files["_rels/.rels"] == nil {
		return nil, errNotWord
	}
	return a, nil
}

func read(f *zip.File) ([]byte, error) {
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

func (a *archive) put(name string, data []byte) {
	if _, ok := a.files[name]; !ok {
		a.names = append(a.names, name)
	}
	a.files[name] = data
}

// root parses a part. Changes to it are written back.
func (a *archive) root(name string) (*etree.Element, error) {
	if doc, ok := a.parsed[name]; ok {
		return doc.Root(), nil
	}
	if a.xmlSize += len(a.files[name]); a.xmlSize > maxXML {
		return nil, fmt.Errorf("its text and styles hold more than %d MiB", maxXML>>20)
	}
	doc := etree.NewDocument()
	doc.ReadSettings.CharsetReader = charset.NewReaderLabel
	if err := doc.ReadFromBytes(a.files[name]); err != nil {
		return nil, fmt.Errorf("its part %.80q is damaged: %w", name, err)
	}
	if doc.Root() == nil {
		return nil, fmt.Errorf("its part %.80q is missing or empty", name)
	}
	root := doc.Root()
	doc = etree.NewDocument()
	doc.CreateProcInst("xml", `version="1.0" encoding="UTF-8" standalone="yes"`)
	doc.AddChild(root)
	a.parsed[name] = doc
	return root, nil
}

// relationsOf returns the list of what a part refers to, or the package itself if part is "".
func (a *archive) relationsOf(part string) (*etree.Element, error) {
	folder, file := path.Split(part)
	name := folder + "_rels/" + file + ".rels"
	if a.files[name] == nil {
		a.put(name, []byte(relationList("")))
	}
	return a.root(name)
}

func relationList(entries string) string {
	return `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">` + entries + `</Relationships>`
}

// related returns the parts of some kinds that a part refers to.
func related(list *etree.Element, part string, kinds ...string) (parts []string) {
	for _, r := range list.ChildElements() {
		if !slices.Contains(kinds, path.Base(r.SelectAttrValue("Type", ""))) {
			continue
		}
		target, absolute := strings.CutPrefix(r.SelectAttrValue("Target", ""), "/")
		if !absolute {
			target = path.Join(path.Dir(part), target)
		}
		parts = append(parts, target)
	}
	return parts
}

func (a *archive) pack(made time.Time) ([]byte, error) {
	size := 0
	for name, doc := range a.parsed {
		var err error
		if a.files[name], err = doc.WriteToBytes(); err != nil {
			return nil, err
		}
	}
	for _, data := range a.files {
		size += len(data) + 200
	}
	out := bytes.NewBuffer(make([]byte, 0, size))
	z := zip.NewWriter(out)
	for _, name := range a.names {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: made}
		if ext := path.Ext(name); ext == ".png" || ext == ".jpeg" {
			header.Method = zip.Store
		}
		w, err := z.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := w.Write(a.files[name]); err != nil {
			return nil, err
		}
	}
	err := z.Close()
	return out.Bytes(), err
}

func element(tag string, attributes ...string) *etree.Element {
	e := etree.NewElement(tag)
	for pair := range slices.Chunk(attributes, 2) {
		e.CreateAttr(pair[0], pair[1])
	}
	return e
}
