package frame

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"
)

// NextTag moves to the next tag and returns its name without consuming it:
// "host" for <host>, "/host" for </host>. It returns "" at the end of the file.
// Outside CDATA only a tag holds a literal "<", so this finds its way out of any damage.
func (r *Reader) NextTag() string { return r.nextTag(false) }

func (r *Reader) nextTag(keepText bool) string {
	for {
		c, ok := r.peek()
		if !ok {
			return ""
		}
		if c == '<' {
			if r.at("<!--") {
				r.skipComment()
				continue
			}
			if r.at("<![CDATA[") {
				r.characterData(keepText)
				continue
			}
			if name := r.tagName(); name != "" {
				return name
			}
		}
		if r.next(); keepText {
			r.keep(c)
		}
	}
}

func (r *Reader) tagName() string {
	b, _ := r.in.Peek(32) // enough for any name that matters
	end := 1
	for end < len(b) && b[end] > ' ' && b[end] != '>' && b[end] != '<' && (b[end] != '/' || end == 1) {
		end++
	}
	return string(b[1:end])
}

// skipComment also stops at a declaration, where a run was appended to one
// that had died inside a comment.
func (r *Reader) skipComment() {
	for !r.at("-->") && !r.at("<?xml ") {
		if _, ok := r.next(); !ok {
			return
		}
	}
}

// characterData consumes a CDATA section up to its closing mark.
func (r *Reader) characterData(keep bool) {
	for !r.at("]]>") {
		c, ok := r.next()
		if !ok {
			return
		}
		if keep {
			r.keep(c)
		}
	}
}

// Tag consumes the tag that NextTag found. The bytes last until the next call.
func (r *Reader) Tag() ([]byte, error) {
	r.begin()
	if !r.tag() {
		return nil, ErrCut
	}
	return r.finish()
}

// tag adds one tag to the record, and reports whether it was whole.
func (r *Reader) tag() bool {
	c, _ := r.next()
	r.keep(c)
	var quote byte
	for gaps, previous := 0, c; ; {
		c, ok := r.peek()
		if !ok || c == '<' {
			return false
		}
		r.next()
		r.keep(c)
		if quote == 0 && (c == '=' || c <= ' ' && previous > ' ') {
			if gaps++; gaps > 2*maxAttributes {
				r.items = maxItems + 1
			}
		}
		switch previous = c; {
		case quote == 0 && c == '>':
			return true
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == c:
			quote = 0
		}
	}
}

// Element consumes the element that NextTag found. It is cut off if the file
// ends first, or if one of the outer tags, which cannot be inside it, begins.
// The bytes last until the next call.
func (r *Reader) Element(outer ...string) ([]byte, error) {
	name := r.tagName()
	tag, err := r.Tag()
	if err != nil || bytes.HasSuffix(tag, []byte("/>")) {
		return tag, err
	}
	for depth := 1; ; {
		inner := r.nextTag(true)
		if inner == "" || slices.Contains(outer, inner) {
			return nil, ErrCut
		}
		if inner[0] != '/' {
			r.items++
		}
		r.tag()
		switch {
		case inner == name && !bytes.HasSuffix(r.record, []byte("/>")):
			depth++
		case inner == "/"+name:
			if depth--; depth == 0 {
				return r.finish()
			}
		}
	}
}

// DecodeXML decodes an element into v. Bytes that XML forbids and
// scanners write all the same become text, as in \x01. No entity is ever
// defined, so none can be expanded or fetched.
func DecodeXML(element []byte, v any) error {
	d := xml.NewDecoder(bytes.NewReader(spellForbidden(element)))
	d.Strict = false // a bare "&" in a banner is text
	return d.Decode(v)
}

var reference = regexp.MustCompile(`^&#(?:x([0-9a-fA-F]{1,8})|([0-9]{1,9}));`)

func spellForbidden(b []byte) []byte {
	var out []byte
	done := 0
	for i := 0; i < len(b); {
		r, size := utf8.DecodeRune(b[i:])
		invalid := r == utf8.RuneError && size == 1
		if invalid {
			r = rune(b[i])
		}
		if r == '&' {
			if m := reference.FindSubmatch(b[i:min(i+16, len(b))]); m != nil {
				hex, _ := strconv.ParseInt(string(m[1]), 16, 32) // one of the two is empty, and gives 0
				decimal, _ := strconv.ParseInt(string(m[2]), 10, 32)
				r, size = rune(hex+decimal), len(m[0])
			}
		}
		if invalid || r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xfffe || r == 0xffff || !utf8.ValidRune(r) {
			out = fmt.Appendf(append(out, b[done:i]...), `\x%02x`, r)
			done = i + size
		}
		i += size
	}
	if done == 0 {
		return b
	}
	return append(out, b[done:]...)
}
