package pdf

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/go-text/typesetting/font"
	"github.com/go-text/typesetting/fontscan"
	"github.com/go-text/typesetting/language"
	"golang.org/x/image/font/gofont/gobold"
	"golang.org/x/image/font/gofont/goitalic"
	"golang.org/x/image/font/gofont/gomono"
	"golang.org/x/image/font/gofont/gomonobold"
	"golang.org/x/image/font/gofont/goregular"
)

// A cut is one of the built-in fonts, which have Latin, Greek and Cyrillic.
type cut int

const (
	regular cut = iota
	bold
	italic
	mono
	monoBold
)

var builtInFiles = [][]byte{goregular.TTF, gobold.TTF, goitalic.TTF, gomono.TTF, gomonobold.TTF}

var builtIn = sync.OnceValues(func() (fonts []*font.Font, err error) {
	for _, file := range builtInFiles {
		face, err := font.ParseTTF(bytes.NewReader(file))
		if err != nil {
			return nil, fmt.Errorf("reading a built-in font: %w", err)
		}
		fonts = append(fonts, face.Font)
	}
	return fonts, nil
})

// fonts finds a face for each character: the built-in one, or else one of the machine's.
type fonts struct {
	faces  []*font.Face
	cut    cut
	system *fontscan.FontMap
	// others has nil for a character that no font can draw.
	others map[rune]*font.Face
}

func newFonts() (*fonts, error) {
	parsed, err := builtIn()
	f := &fonts{others: map[rune]*font.Face{}}
	for _, one := range parsed {
		f.faces = append(f.faces, font.NewFace(one))
	}
	return f, err
}

// ResolveFace is what the shaper asks.
func (f *fonts) ResolveFace(r rune) *font.Face {
	if face := f.find(r); face != nil {
		return face
	}
	return f.faces[f.cut]
}

func (f *fonts) find(r rune) *font.Face {
	if r < unicode.MaxASCII {
		return f.faces[f.cut]
	}
	if _, ok := f.faces[f.cut].NominalGlyph(r); ok {
		return f.faces[f.cut]
	}
	face, known := f.others[r]
	if !known {
		face = f.installed(r)
		f.others[r] = face
	}
	return face
}

func (f *fonts) installed(r rune) *font.Face {
	if f.system == nil {
		f.system = fontscan.NewFontMap(log.New(io.Discard, "", 0))
		// The index is made once in a process, and wants a folder to be written to.
		if folder, err := os.MkdirTemp("", "engage-fonts-"); err == nil {
			defer os.RemoveAll(folder)
			_ = f.system.UseSystemFonts(folder) // a machine may have none, which spell shows
		}
		f.system.SetQuery(fontscan.Query{Families: []string{"Noto Sans", fontscan.SansSerif}})
	}
	f.system.SetScript(language.LookupScript(r))
	face := f.system.ResolveFace(r)
	if face == nil {
		return nil
	}
	id, has := face.NominalGlyph(r)
	if _, drawn := face.GlyphDataOutline(id); !has || !drawn {
		return nil
	}
	return face
}

// spell writes out the characters that no font has, as in \u4e2d, where a reader would show empty boxes.
func (f *fonts) spell(s string) (runes []rune) {
	for _, r := range s {
		if unicode.In(r, unicode.Join_Control, unicode.Variation_Selector) || f.find(r) != nil {
			runes = append(runes, r)
		} else {
			runes = append(runes, []rune(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))...)
		}
	}
	return runes
}
