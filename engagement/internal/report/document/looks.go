package document

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A Colour is six hexadecimal digits. report.css has the same ones.
type Colour string

// The colours of a page.
const (
	Ink    Colour = "1B2330"
	Grey   Colour = "586374"
	Rule   Colour = "D9DEE6"
	Wash   Colour = "F4F6F9"
	Accent Colour = "1F3A5F"
)

var tones = []struct {
	classes    string
	tone, tint Colour
}{
	{"critical violation draft", "9F1239", "FDE7EC"},
	{"high failing blocked outside_the_scope seen_again", "B93C0B", "FEECE2"},
	{"medium cut_short address_only incomplete pending not_verified", "8A5A00", "FDF2D3"},
	{"low confirmed new", "1D5BB5", "E5EEFC"},
	{"tested as_before fixed done in_scope", "17693F", "E3F4EA"},
	{"none", "6B7585", Wash},
}

// Tone returns the colour of the text and of the ground for a severity or a state among classes.
func Tone(classes string) (tone, tint Colour) {
	for _, t := range tones {
		for class := range strings.FieldsSeq(classes) {
			if slices.Contains(strings.Fields(t.classes), class) {
				return t.tone, t.tint
			}
		}
	}
	return "4A5565", "EAEDF2"
}

// Shares divides a page's width among a table's columns. Each first gets room
// for its longest word, and the rest goes to those with the longest lines.
func (b Block) Shares() []float64 {
	if b.Kind == Facts {
		return []float64{0.2, 0.8}
	}
	// In characters of a table's type.
	const page, padding, longestWord, longestLine = 100.0, 3.0, 23.0, 70.0
	least, most := make([]float64, len(b.Head)), make([]float64, len(b.Head))
	measure := func(column int, cell Line) {
		var text strings.Builder
		for _, s := range cell {
			if s.Look == Tag { // it is in capitals, and is not broken
				s.Text = strings.Repeat("x", len(s.Text)*9/8+1)
			}
			text.WriteString(s.Text)
		}
		for line := range strings.SplitSeq(text.String(), "\n") {
			most[column] = max(most[column], min(float64(utf8.RuneCountInString(line)), longestLine)+padding)
			for word := range strings.FieldsSeq(line) {
				least[column] = max(least[column], min(float64(utf8.RuneCountInString(word)), longestWord)+padding)
			}
		}
	}
	for column, name := range b.Head {
		measure(column, Plain(name+"."))
		for _, row := range b.Rows {
			measure(column, row[column])
		}
	}
	spare, wanted := max(page-sum(least), 0), sum(most)-sum(least)
	for i := range least {
		if wanted > 0 {
			least[i] += (most[i] - least[i]) * min(spare/wanted, 1)
		}
	}
	total := sum(least)
	for i := range least {
		least[i] /= total
	}
	return least
}

func sum(numbers []float64) (total float64) {
	for _, n := range numbers {
		total += n
	}
	return total
}
