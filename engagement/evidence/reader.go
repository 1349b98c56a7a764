package evidence

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"

	"engage/engagement/internal/ledger"
)

const opening = `{"bundle":`

// A reader reads a bundle a line at a time.
type reader struct {
	lines  *lines
	number int64
	// text is the last line, with its newline.
	text []byte
}

func newReader(r io.Reader) (*reader, error) {
	in := bufio.NewReaderSize(r, 128<<10)
	start, err := in.Peek(len(opening))
	if bytes.HasPrefix(start, []byte("\x1f\x8b")) {
		var plain *gzip.Reader
		if plain, err = gzip.NewReader(in); err != nil {
			return nil, unreadable(err)
		}
		in = bufio.NewReaderSize(plain, 128<<10)
		start, err = in.Peek(len(opening))
	}
	if string(start) == opening {
		return &reader{lines: &lines{in: in, cores: runtime.GOMAXPROCS(0)}}, nil
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, unreadable(err)
	}
	return nil, notBundle(start)
}

// notBundle names what a file is instead.
func notBundle(start []byte) error {
	has := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	switch {
	case len(start) == 0:
		return errors.New("it is empty; export the bundle again")
	case has("engage/v"):
		return errors.New("it is a checkpoint, not a bundle; give it to --checkpoint")
	case has("PK"), has("\x1f\x8b"):
		return errors.New("it is an archive; unpack it, and check the bundle inside")
	case has("\xef\xbb\xbf"), has("\xff\xfe"), has("\xfe\xff"):
		return errors.New("it has been saved as text, by an editor or by a shell's >; check the file that `engage evidence export -o FILE` wrote")
	}
	return errors.New("it does not begin as an evidence bundle does; `engage evidence export` writes one")
}

func unreadable(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errors.New("the bundle is cut short; copy or export it again")
	}
	return fmt.Errorf("the bundle cannot be read to its end: %w", err)
}

// damaged is the error for a bundle that is not what was signed.
func (r *reader) damaged(format string, args ...any) error {
	return fmt.Errorf("the bundle has been changed: line %d: %s", r.number, fmt.Sprintf(format, args...))
}

// read takes the next line.
func (r *reader) read() (line, error) {
	l, err := r.lines.next()
	r.number, r.text = r.number+1, l.text
	switch {
	case errors.Is(err, errLong):
		return l, r.damaged("it is longer than %d MiB", maxLine>>20)
	case err != nil:
		return l, unreadable(err)
	case bytes.HasSuffix(l.text, []byte("\r\n")):
		return l, r.damaged("it ends in CR LF, so the file was copied as text; check the file as it was exported")
	}
	return l, nil
}

func (r *reader) next() (ledger.Line, error) {
	l, err := r.read()
	if err == nil && !l.decoded {
		err = r.damaged("it is not a line of a bundle")
	}
	return l.Line, err
}

// is reports whether the last line is exactly l. A line that is not hashed as
// it stands has one spelling, so that it cannot show another tool more than this.
func (r *reader) is(l ledger.Line) bool {
	text, err := l.Append(nil)
	return err == nil && bytes.Equal(text, r.text)
}

func (r *reader) header() (*ledger.Header, error) {
	l, err := r.read()
	if err != nil {
		return nil, err
	}
	// A later version may change all but this.
	var first struct {
		Bundle struct {
			Version int `json:"version"`
		} `json:"bundle"`
	}
	if json.Unmarshal(r.text, &first) == nil && first.Bundle.Version > ledger.Version {
		return nil, fmt.Errorf("the bundle has version %d, and this engage reads version %d; upgrade engage", first.Bundle.Version, ledger.Version)
	}
	if !l.decoded || l.Bundle == nil || l.Bundle.Version != ledger.Version || !r.is(ledger.Line{Bundle: l.Bundle}) {
		return nil, r.damaged("it is not a bundle's header")
	}
	return l.Bundle, nil
}

// end fails unless nothing is left. Only then is gzip's own checksum read.
func (r *reader) end() error {
	r.number++
	if l, err := r.lines.next(); len(l.text) > 0 {
		return r.damaged("it is beyond what the checkpoint covers")
	} else if !errors.Is(err, io.EOF) {
		return unreadable(err)
	}
	return nil
}

// records passes on each record of an attachment. They are proven only once it has returned nil.
func (r *reader) records(a ledger.Attachment, take func(ledger.Line) error) error {
	digest := ledger.NewDigest()
	for digest.Size() < a.Size {
		l, err := r.next()
		if err != nil {
			return err
		}
		if !l.IsRecord() {
			return r.damaged("a record is missing before it")
		}
		_, _ = digest.Write(r.text) // a hash takes all
		if err := take(l); err != nil {
			return err
		}
	}
	if digest.Size() != a.Size || digest.SHA256() != a.SHA256 {
		return r.damaged("the records that end here are not those that were logged")
	}
	return nil
}

// file copies an attachment, and reports whether the bundle has all of it.
func (r *reader) file(a ledger.Attachment, w io.Writer) (whole bool, err error) {
	digest := ledger.NewDigest()
	for digest.Size() < a.Size {
		l, err := r.next()
		switch {
		case err != nil:
			return false, err
		case l.Absent && r.is(ledger.Line{Absent: true}):
			return false, nil
		case int64(len(l.Piece)) != min(a.Size-digest.Size(), ledger.PieceSize) || !r.is(ledger.Line{Piece: l.Piece}):
			return false, r.damaged("it is not the next piece of a file")
		}
		if _, err := io.MultiWriter(digest, w).Write(l.Piece); err != nil {
			return false, err
		}
	}
	if digest.SHA256() != a.SHA256 {
		return false, r.damaged("the file that ends here is not the one that was logged")
	}
	return true, nil
}
