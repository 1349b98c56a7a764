// Package seal encrypts a stream with a key, by the STREAM construction.
//
// A stream is a version byte, 1, a random 32-byte salt, and chunks. HKDF-SHA256 of
// the key and the salt gives an AES-256-GCM key for this stream alone. Every chunk
// holds 64 KiB but the last, which holds less, and may hold nothing. A chunk's nonce
// is its number, as 11 big-endian bytes, and then 1 for the last chunk or else 0: so
// chunks cannot be moved, and a stream that was cut short is noticed.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// KeySize is the length of a key.
const KeySize = 32

const (
	version   = 1
	saltSize  = 32
	chunkSize = 64 << 10
)

// ErrRefused is all that can be known about a chunk that does not open.
var ErrRefused = errors.New("the key is wrong, or the data has changed")

type stream struct {
	aead   cipher.AEAD
	number uint64
}

func newStream(key, salt []byte) (stream, error) {
	if len(key) != KeySize {
		return stream{}, fmt.Errorf("it needs a key of %d bytes", KeySize)
	}
	derived, err := hkdf.Key(sha256.New, key, salt, "engage sealed stream 1", KeySize)
	if err != nil {
		return stream{}, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return stream{}, err
	}
	aead, err := cipher.NewGCM(block)
	return stream{aead: aead}, err
}

func (s *stream) nonce(last bool) []byte {
	nonce := make([]byte, 12)
	binary.BigEndian.PutUint64(nonce[3:], s.number)
	if s.number++; last {
		nonce[11] = 1
	}
	return nonce
}

type writer struct {
	stream
	w   io.Writer
	buf []byte
}

// NewWriter encrypts to w. The stream is whole only after Close.
func NewWriter(w io.Writer, key []byte) (io.WriteCloser, error) {
	header := make([]byte, 1+saltSize)
	header[0] = version
	rand.Read(header[1:])
	s, err := newStream(key, header[1:])
	if err != nil {
		return nil, err
	}
	_, err = w.Write(header)
	return &writer{s, w, make([]byte, 0, chunkSize+s.aead.Overhead())}, err
}

func (w *writer) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		n := min(len(p)-written, chunkSize-len(w.buf))
		w.buf = append(w.buf, p[written:written+n]...)
		if written += n; len(w.buf) == chunkSize {
			err = w.flush(false)
		}
	}
	return written, err
}

func (w *writer) Close() error { return w.flush(true) }

func (w *writer) flush(last bool) error {
	_, err := w.w.Write(w.aead.Seal(w.buf[:0], w.nonce(last), w.buf, nil))
	w.buf = w.buf[:0]
	return err
}

type reader struct {
	stream
	r         io.Reader
	buf, rest []byte
	err       error
}

// NewReader decrypts r. It opens the first chunk, so a wrong key fails at once.
func NewReader(r io.Reader, key []byte) (io.Reader, error) {
	header := make([]byte, 1+saltSize)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, errors.Join(ErrRefused, err)
	}
	if header[0] != version {
		return nil, fmt.Errorf("it is encrypted in format %d, and this engage reads format %d", header[0], version)
	}
	s, err := newStream(key, header[1:])
	if err != nil {
		return nil, err
	}
	opened := &reader{stream: s, r: r, buf: make([]byte, chunkSize+s.aead.Overhead())}
	if opened.next(); opened.err != nil && !errors.Is(opened.err, io.EOF) {
		return nil, opened.err
	}
	return opened, nil
}

func (r *reader) next() {
	n, err := io.ReadFull(r.r, r.buf)
	last := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
	if err != nil && !last {
		r.err = err
	} else if r.rest, err = r.aead.Open(r.buf[:0], r.nonce(last), r.buf[:n], nil); err != nil {
		r.err = ErrRefused
	} else if last {
		r.err = io.EOF
	}
}

func (r *reader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 && r.err == nil {
		r.next()
	}
	if len(r.rest) == 0 {
		return 0, r.err
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
