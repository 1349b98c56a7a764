package secrets

import (
	"bytes"
	"io"
)

// maxWord is the length up to which a value may also be a word or a number of a report's own.
const maxWord = 16

// A Word is a short text that redaction covered, and where. A password such as
// "port" or "8080" covers what a scanner's report is made of.
type Word struct {
	At   int64  `json:"at"`
	Text []byte `json:"text"`
}

// Words are in the order of their text.
type Words []Word

// A WordReader redacts a text, and notes the words that it covers.
type WordReader struct {
	// Words is whole at the text's end. It has at most one more than the limit.
	Words Words

	limit    int
	redacted io.Reader
	original bytes.Buffer
	at       int64
	run      []byte // the start of what lies under the last asterisks
}

// WordReader is Reader for a text that is to be parsed as it was written.
func (r *Redactor) WordReader(src io.Reader, limit int) *WordReader {
	w := &WordReader{limit: limit}
	w.redacted = r.Reader(io.TeeReader(src, &w.original))
	return w
}

func (w *WordReader) Read(p []byte) (int, error) {
	n, err := w.redacted.Read(p)
	for i, c := range w.original.Next(n) {
		if p[i] != '*' {
			w.endRun()
		} else if len(w.run) <= maxWord {
			w.run = append(w.run, c)
		}
		w.at++
	}
	if err != nil {
		w.endRun()
	}
	return n, err
}

func (w *WordReader) endRun() {
	if len(w.run) > 0 && len(w.run) <= maxWord && len(bytes.Trim(w.run, "*")) > 0 && len(w.Words) <= w.limit {
		w.Words = append(w.Words, Word{w.at - int64(len(w.run)), w.run})
	}
	w.run = nil
}

// Restore puts the words back into the redacted text.
func (words Words) Restore(redacted io.Reader) io.Reader {
	return &restorer{src: redacted, words: words}
}

type restorer struct {
	src   io.Reader
	words Words
	at    int64
}

func (r *restorer) Read(p []byte) (int, error) {
	n, err := r.src.Read(p)
	from, to := r.at, r.at+int64(n)
	for ; len(r.words) > 0 && r.words[0].At < to; r.words = r.words[1:] {
		w := r.words[0]
		if done := max(from-w.At, 0); done < int64(len(w.Text)) {
			copy(p[max(w.At-from, 0):n], w.Text[done:])
		}
		if w.At+int64(len(w.Text)) > to {
			break
		}
	}
	r.at = to
	return n, err
}
