package seal

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"testing"
)

var key = bytes.Repeat([]byte{7}, KeySize)

func sealed(t *testing.T, data []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := NewWriter(&out, key)
	if err != nil {
		t.Fatal(err)
	}
	for piece := range slices.Chunk(data, 50_001) {
		if _, err := w.Write(piece); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func open(stream, key []byte) ([]byte, error) {
	r, err := NewReader(bytes.NewReader(stream), key)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func TestRoundTrip(t *testing.T) {
	for _, size := range []int{0, 1, chunkSize - 1, chunkSize, chunkSize + 1, 3 * chunkSize} {
		data := bytes.Repeat([]byte("0123456789a"), size/11+1)[:size]
		stream := sealed(t, data)
		if got, err := open(stream, key); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
		}
		if bytes.Contains(stream, []byte("0123456789")) || bytes.Equal(stream, sealed(t, data)) {
			t.Errorf("%d bytes are in the clear, or sealed the same way twice", size)
		}
	}
}

// Snapshots at rest must open in later releases.
func TestStoredStream(t *testing.T) {
	stream, _ := hex.DecodeString("01000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1facd189b6f945c095b3a1210f48a01ed68f1cc779b047")
	if got, err := open(stream, key); string(got) != "engage" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEveryChangeIsRefused(t *testing.T) {
	short := sealed(t, []byte("a secret"))
	for i := range short {
		changed := slices.Clone(short)
		changed[i] ^= 2
		for _, stream := range [][]byte{changed, short[:i]} {
			if got, err := open(stream, key); err == nil || len(got) > 0 {
				t.Errorf("a change at byte %d gave %q, %v", i, got, err)
			}
		}
	}
	const header, chunk = 1 + saltSize, chunkSize + 16
	long := sealed(t, make([]byte, 2*chunkSize))
	for name, stream := range map[string][]byte{
		"cut between chunks": long[:header+chunk],
		"without its last":   long[:header+2*chunk],
		"chunks swapped":     slices.Concat(long[:header], long[header+chunk:header+2*chunk], long[header:header+chunk], long[header+2*chunk:]),
		"longer":             append(slices.Clone(long), 0),
	} {
		if _, err := open(stream, key); !errors.Is(err, ErrRefused) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := NewReader(bytes.NewReader(long), make([]byte, KeySize)); !errors.Is(err, ErrRefused) {
		t.Errorf("another key: %v", err)
	}
}
