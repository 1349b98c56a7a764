package cells

import (
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"strings"

	"engage/scope"
)

// maxTitleRows is how far down the first header may be.
const maxTitleRows = 200

func readText(text string, score func([]string) int) ([]Row, *scope.Problem) {
	separator, best := rune(0), 0
	for _, candidate := range ",;\t|" {
		c := newCSV(text[:min(len(text), 1<<18)], candidate, true)
		for range maxTitleRows {
			cells, err := c.Read()
			if err != nil {
				break // and shows again below
			}
			if n := score(cells); len(cells) > 1 && n > best {
				separator, best = candidate, n
			}
		}
	}
	if best == 0 {
		return readLines(text)
	}
	if strings.HasPrefix(text, "sep=") { // Excel's hint
		text = text[strings.IndexByte(text+"\n", '\n'):]
	}
	// Lazy reading would let one open quote swallow the rows below it.
	rows, problem, bare := readCSV(newCSV(text, separator, false))
	if bare {
		rows, problem = readEachLine(text, separator)
	}
	return rows, problem
}

func newCSV(text string, separator rune, lazy bool) *csv.Reader {
	c := csv.NewReader(strings.NewReader(spaceAfterQuote.Replace(text)))
	c.Comma, c.FieldsPerRecord, c.LazyQuotes, c.TrimLeadingSpace = separator, -1, lazy, separator != '\t'
	return c
}

var spaceAfterQuote = strings.NewReplacer("\" \n", "\"\n", "\" ,", "\",", "\" ;", "\";")

const unclosedQuote = "the row has a quote that is not closed, or text after a closing one"

// readCSV reports whether it stopped at a quote inside a cell, as in 19" rack.
func readCSV(c *csv.Reader) (rows []Row, problem *scope.Problem, bareQuote bool) {
	for b := (budget{}); problem == nil; {
		cells, err := c.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if parse, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, refusal(parse.StartLine, unclosedQuote, "save the file again as CSV"), errors.Is(err, csv.ErrBareQuote)
		}
		line, _ := c.FieldPos(0)
		problem = b.add(&rows, line, cells)
	}
	return rows, problem, false
}

// readEachLine reads a table that was typed, so that no cell spans lines.
func readEachLine(text string, separator rune) (rows []Row, problem *scope.Problem) {
	var b budget
	for i, line := range strings.Split(text, "\n") {
		cells, _ := newCSV(line+"\n", separator, true).Read() // lazily, only an empty line fails
		if strings.Contains(strings.Join(cells, ""), "\n") {
			return nil, refusal(i+1, unclosedQuote, "save the file again as CSV")
		}
		if problem = b.add(&rows, i+1, cells); problem != nil {
			break
		}
	}
	return rows, problem
}

var onlySeparators = regexp.MustCompile(`^[\s,;|"]*$`)

func readLines(text string) (rows []Row, problem *scope.Problem) {
	b, n := budget{}, 0
	for line := range strings.Lines(text) {
		if n++; onlySeparators.MatchString(line) || n == 1 && strings.HasPrefix(line, "sep=") {
			continue
		}
		if problem = b.add(&rows, n, []string{line}); problem != nil {
			break
		}
	}
	return rows, problem
}
