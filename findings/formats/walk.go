package formats

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"engage/findings"
	"engage/findings/internal/frame"
)

// The functions here walk a file a record at a time. A record that cannot be
// read, or that the caller returns an error for, is skipped with a warning.

// A tagReader consumes the element or the tag at which the file stands.
type tagReader func(p *parser, outer []string) error

// element decodes a whole element.
func element[T any](take func(*T) error) tagReader {
	return func(p *parser, outer []string) error {
		raw, err := p.in.Element(outer...)
		if err != nil {
			return err
		}
		return decodeXML(raw, take)
	}
}

// attributes decodes only a tag, and leaves what the element holds to the walk.
func attributes[T any](take func(*T) error) tagReader {
	return func(p *parser, _ []string) error {
		name := p.in.NextTag()
		raw, err := p.in.Tag()
		if err != nil {
			return err
		}
		return decodeXML(append(raw, "</"+name+">"...), take)
	}
}

func decodeXML[T any](raw []byte, take func(*T) error) error {
	var v T
	if err := frame.DecodeXML(raw, &v); err != nil {
		return err
	}
	return take(&v)
}

// eachTag walks XML to its end, and gives each tag to its reader.
func (p *parser) eachTag(readers map[string]tagReader) error {
	root, ended := "", false
	for tag := p.in.NextTag(); tag != "" && p.err == nil; tag = p.in.NextTag() {
		if root == "" && tag[0] != '?' && tag[0] != '!' {
			root = tag
		}
		ended = tag == "/"+root
		at, read := p.in.Line(), readers[tag]
		if read == nil {
			p.in.Discard(1)
		} else if err := read(p, []string{"?xml", "/" + root}); err != nil {
			p.lose("line %d: skipped a <%s>: %v", at, tag, err)
		}
	}
	if !ended {
		p.lose("line %d: the report stops before its end: the scan was interrupted, or the file is cut off", p.in.Line())
	}
	return nil
}

// listEnd is what whatweb and old versions of masscan end a list with.
var listEnd = regexp.MustCompile(`^\{\s*(?:finished: 1\s*)?\}$`)

// trailingComma is what nikto can leave after its last item, and after their list.
var trailingComma = regexp.MustCompile(`(?:,\s*\],?|\],)\s*\}$`)

// eachRecord walks JSON objects, whether they stand on lines or in arrays.
func eachRecord[T any](p *parser, take func(*T) error) error {
	record := func(at int) error {
		raw, err := p.in.Record()
		if err != nil || listEnd.Match(raw) {
			return err
		}
		var v T
		if tail := max(0, len(raw)-32); trailingComma.Match(raw[tail:]) {
			raw = append(raw[:tail], trailingComma.ReplaceAll(raw[tail:], []byte("]}"))...)
		}
		if err := p.decodeJSON(raw, &v, at); err != nil {
			return err
		}
		return take(&v)
	}
	inArray, genuine := false, false
	for c := p.in.Peek(); c != 0 && p.err == nil; c = p.in.Peek() {
		at := p.in.Line()
		switch c {
		case '{':
			err := record(at)
			if err != nil {
				p.lose("line %d: skipped a record: %v", at, err)
			}
			genuine = genuine || err == nil || errors.Is(err, frame.ErrCut) || errors.Is(err, frame.ErrTooLarge)
			continue
		case ',', ']':
			p.in.Discard(1)
			inArray = inArray && c != ']'
			continue
		case '[':
			p.in.Discard(1)
			if next := p.in.Peek(); next == '{' || next == ']' {
				inArray = true
				continue
			}
		}
		p.in.SkipLine()
		if c == '[' { // as in "[INF] Templates loaded"
			p.warn("line %d: ignored a line of the scanner's log", at)
		} else {
			p.lose("line %d: skipped: it is not a JSON record", at)
		}
	}
	if inArray {
		p.lose("line %d: the list of records is cut off", p.in.Line())
	}
	if !genuine {
		return fmt.Errorf("%w: it looks like %s's JSON, but none of its records is one", findings.ErrNotReport, p.summary.Format)
	}
	return nil
}

// decodeJSON decodes a record. A value of the wrong type costs only that value.
func (p *parser) decodeJSON(raw []byte, v any, at int) error {
	err := json.Unmarshal(raw, v)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		p.lose("line %d: ignored %s: it should not be a JSON %s", at, wrong.Field, wrong.Value)
		return nil
	}
	return err
}

// A valueReader consumes the JSON value at which the file stands. Its error
// means that the file's structure cannot be followed any further.
type valueReader func(*parser) error

// value decodes a whole value.
func value[T any](take func(*T) error) valueReader {
	return func(p *parser) error {
		p.in.Peek()
		at := p.in.Line()
		raw, err := p.in.Value()
		if err != nil && !errors.Is(err, frame.ErrTooLarge) {
			return err
		}
		var v T
		if err == nil {
			err = p.decodeJSON(raw, &v, at)
		}
		if err == nil {
			err = take(&v)
		}
		if err != nil {
			p.lose("line %d: skipped a record: %v", at, err)
		}
		return p.err
	}
}

// text stores a string or a number.
func text(store func(string)) valueReader {
	return value(func(v *loose) error {
		store(v.String())
		return nil
	})
}

// members walks an object, and skips the values that have no reader.
type members map[string]valueReader

func (m members) read(p *parser) error {
	return p.in.Members(func(key string) error {
		if read := m[key]; read != nil {
			return read(p)
		}
		return p.in.Skip()
	})
}

// elements walks an array. Some scanners write a list of one object as that object.
func elements(read valueReader) valueReader {
	return func(p *parser) error {
		if p.in.Peek() == '{' {
			return read(p)
		}
		return p.in.Elements(func() error { return read(p) })
	}
}

// eachDocument walks JSON documents, of which several may have been appended to one file.
func (p *parser) eachDocument(read valueReader) error {
	for p.in.Peek() != 0 && p.err == nil {
		if err := read(p); err != nil {
			p.lose("line %d: stopped reading: %v", p.in.Line(), err)
			break
		}
	}
	return nil
}

var colour = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// uncoloured takes out the escapes with which a tool draws on a terminal.
func uncoloured(s string) string {
	if !strings.Contains(s, "\x1b") {
		return s
	}
	return colour.ReplaceAllString(s, "")
}

// eachLine walks text.
func (p *parser) eachLine(take func(line string) error) error {
	for p.in.More() && p.err == nil {
		at := p.in.Line()
		line, err := p.in.TextLine()
		if err == nil {
			err = take(uncoloured(line))
		}
		if err != nil {
			p.lose("line %d: skipped: %v", at, err)
		}
	}
	return nil
}

// splitHeader returns the names of a table's columns in lower case, and what
// parts them: a spreadsheet may have saved it with semicolons or tabs.
func splitHeader(line string) (columns []string, comma rune) {
	i := strings.IndexAny(line, ",;\t")
	if i < 0 {
		return nil, 0
	}
	columns, _ = splitRow(strings.ToLower(line), rune(line[i])) // what is no row has no columns
	return columns, rune(line[i])
}

const maxColumns = 256

func splitRow(line string, comma rune) ([]string, error) {
	if strings.Count(line, string(comma)) > 100_000 {
		return nil, frame.ErrTooLarge
	}
	r := csv.NewReader(strings.NewReader(line))
	r.Comma, r.LazyQuotes, r.TrimLeadingSpace = comma, true, comma != '\t'
	cells, err := r.Read()
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells[:min(len(cells), maxColumns)], err
}

// A row maps the names of columns, in lower case, to cells.
type row map[string]string

// eachRow walks a table. A header that comes again, where files were joined, is no row.
func (p *parser) eachRow(take func(row) error) error {
	header, _ := p.in.TextLine() // the format was told from it
	columns, comma := splitHeader(header)
	read := func() error {
		line, err := p.in.Row()
		if err != nil || line == header || strings.Trim(line, " \"\x1a"+string(comma)) == "" {
			return err
		}
		cells, err := splitRow(line, cmp.Or(comma, ','))
		if err != nil {
			return err
		}
		if len(cells) < len(columns)-2 { // a spreadsheet may drop empty cells at the end
			return fmt.Errorf("it has %d cells, and the header %d", len(cells), len(columns))
		}
		r := row{}
		for i, cell := range cells[:min(len(cells), len(columns))] {
			r[columns[i]] = cell
		}
		return take(r)
	}
	for p.in.More() && p.err == nil {
		at := p.in.Line()
		if err := read(); err != nil {
			p.lose("line %d: skipped a row: %v", at, err)
		}
	}
	return nil
}
