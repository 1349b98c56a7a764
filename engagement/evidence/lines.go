package evidence

import (
	"bufio"
	"encoding/json"
	"errors"

	"engage/engagement/internal/ledger"
)

const (
	maxLine = 16 << 20
	// chunkSize is about how much one core is given at a time.
	chunkSize = 64 << 10
)

var errLong = errors.New("a line is too long")

// lines gives a bundle's lines in order. Decoding them is most of the work of
// verifying, so it reads a little ahead and has every core decode.
type lines struct {
	in    *bufio.Reader
	cores int
	// ahead has been read and not yet given, and holds so many bytes.
	ahead []*chunk
	bytes int
	// err has ended the reading, in the line rest.
	err  error
	rest []byte
}

type line struct {
	// text ends with its newline.
	text []byte
	ledger.Line
	decoded bool
}

// A chunk is some lines, which are decoded once done is closed.
type chunk struct {
	lines []line
	done  chan struct{}
}

// next returns a line. With an error, it is what there was of one.
func (ls *lines) next() (line, error) {
	for ls.err == nil && ls.bytes < 4*chunkSize*ls.cores {
		ls.readChunk()
	}
	if len(ls.ahead) == 0 {
		return line{text: ls.rest}, ls.err
	}
	c := ls.ahead[0]
	<-c.done
	l := c.lines[0]
	if c.lines, ls.bytes = c.lines[1:], ls.bytes-len(l.text); len(c.lines) == 0 {
		ls.ahead[0], ls.ahead = nil, ls.ahead[1:]
	}
	return l, nil
}

func (ls *lines) readChunk() {
	c, text := &chunk{done: make(chan struct{})}, make([]byte, 0, chunkSize+chunkSize/8)
	for len(text) < chunkSize {
		start := len(text)
		if text, ls.err = ls.appendLine(text); ls.err != nil {
			ls.rest = text[start:]
			break
		}
		c.lines, ls.bytes = append(c.lines, line{text: text[start:]}), ls.bytes+len(text)-start
	}
	if len(c.lines) == 0 {
		return
	}
	ls.ahead = append(ls.ahead, c)
	go func(lines []line) {
		defer close(c.done)
		for i := range lines {
			lines[i].decoded = json.Unmarshal(lines[i].text, &lines[i].Line) == nil
		}
	}(c.lines)
}

func (ls *lines) appendLine(text []byte) ([]byte, error) {
	for start := len(text); ; {
		part, err := ls.in.ReadSlice('\n')
		if text = append(text, part...); len(text)-start > maxLine {
			return text, errLong
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return text, err
		}
	}
}
