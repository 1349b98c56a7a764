package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// A buffer holds a body in memory, within the guest's share.
type buffer struct {
	flight *flight
	data   []byte
}

func (b *buffer) Write(p []byte) (int, error) {
	if b.flight.buffered += int64(len(p)); b.flight.p.buffered.Add(int64(len(p))) > maxBuffered {
		return 0, busy("large bodies under way")
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// release empties the buffer, and gives its share back.
func (b *buffer) release() {
	b.flight.buffered -= int64(len(b.data))
	b.flight.p.buffered.Add(-int64(len(b.data)))
	b.data = nil
}

// readBody reads all of the request's body, which is then sent from memory.
func (f *flight) readBody(most int, why string) ([]byte, error) {
	buffer := buffer{flight: f}
	_, err := io.Copy(&buffer, io.LimitReader(f.in.Body, int64(most)+1))
	body := buffer.data
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return nil, refusal
	} else if err != nil {
		return nil, refuse("protocol", "the request's body ended early")
	}
	if len(body) > most {
		return nil, &Refusal{Code: "body", Reason: fmt.Sprintf("%s may hold %d MiB", why, most>>20), status: http.StatusRequestEntityTooLarge}
	}
	setBody(f.out, body)
	return body, nil
}

func setBody(r *http.Request, body []byte) {
	r.Body, r.ContentLength, r.TransferEncoding = http.NoBody, int64(len(body)), nil
	if len(body) > 0 {
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		r.Body, _ = r.GetBody()
	}
}
