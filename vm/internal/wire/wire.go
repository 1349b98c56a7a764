// Package wire is the protocol between a host and the agent in a guest.
//
// The host opens one TCP connection for each request. Both sides send frames:
// a kind byte, a big-endian 32-bit length, and that many bytes.
//
//	host:  Ask [Data... End]        the data only for write, fill, untar and stdin
//	guest: [Data|Stderr...] Answer  the data only for attach, read and tar
//
// Ask holds a Request and Answer a Reply, as JSON. Both state the version, and
// each side refuses any but its own. After the answer to a dial, the connection
// carries the raw bytes of the new one.
//
// Root in a guest can replace the agent, so the host believes no length, count
// or text in an answer until it has bounded it.
package wire

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
)

// A Kind says what a frame holds.
type Kind byte

// The kinds of frames.
const (
	Ask    Kind = 'Q'
	Answer Kind = 'A'
	Data   Kind = 'D'
	Stderr Kind = 'E'
	End    Kind = 'Z'
)

const (
	// MaxFrame bounds every frame but a request.
	MaxFrame = 64 << 10
	// MaxRequest bounds a request, and so a command's arguments and environment.
	MaxRequest = 4 << 20
	// MaxOldRequest is the bound of an agent that states no Level. It hangs up on more.
	MaxOldRequest = 1 << 20

	headerSize = 5
)

// Write sends one frame.
func Write(w io.Writer, kind Kind, payload []byte) error {
	frame := make([]byte, 1, headerSize+len(payload))
	frame[0] = byte(kind)
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(payload)))
	_, err := w.Write(append(frame, payload...))
	return err
}

// WriteJSON sends v as one frame.
func WriteJSON(w io.Writer, kind Kind, v any) error {
	payload, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return Write(w, kind, payload)
}

// Read receives one frame of at most limit bytes. Only End may be empty, so a
// peer cannot keep a reader busy without using up a budget of bytes.
func Read(r io.Reader, limit int) (Kind, []byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, unexpected(err)
	}
	kind, size := Kind(header[0]), binary.BigEndian.Uint32(header[1:])
	if int64(size) > int64(limit) || (size == 0) != (kind == End) {
		return 0, nil, fmt.Errorf("%w: a frame of kind %#x and %d bytes", ErrProtocol, header[0], size)
	}
	payload := make([]byte, size)
	_, err := io.ReadFull(r, payload)
	return kind, payload, unexpected(err)
}

// unexpected keeps a dropped connection from passing for the end of the data.
func unexpected(err error) error {
	if err == io.EOF { //nolint:errorlint // io.ReadFull returns it bare
		return io.ErrUnexpectedEOF
	}
	return err
}

// A Writer sends what is written to it as frames of one kind.
type Writer struct {
	W    io.Writer
	Kind Kind
}

func (w Writer) Write(p []byte) (int, error) {
	for sent := 0; sent < len(p); sent += MaxFrame {
		if err := Write(w.W, w.Kind, p[sent:min(sent+MaxFrame, len(p))]); err != nil {
			return sent, err
		}
	}
	return len(p), nil
}

// A Reader yields the contents of Data frames, and ends at any other frame.
type Reader struct {
	R io.Reader
	// Kind and Last are the frame that ended the data.
	Kind Kind
	Last []byte

	rest []byte
	err  error
}

func (r *Reader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 && r.err == nil {
		kind, payload, err := Read(r.R, MaxFrame)
		switch {
		case err != nil:
			r.err = err
		case kind == Data:
			r.rest = payload
		default:
			r.Kind, r.Last, r.err = kind, payload, io.EOF
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, r.err
}
