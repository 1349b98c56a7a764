package proxy

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"engage/egress/internal/exchange"
)

// wantsWebSocket is the one upgrade that passes. After any other, such as h2c,
// the guest could send requests that nobody has judged.
func (f *flight) wantsWebSocket() bool {
	return strings.EqualFold(f.in.Header.Get("Upgrade"), "websocket") && httpguts.HeaderValuesContainsToken(f.in.Header["Connection"], "upgrade")
}

// splice joins the guest to a server that has agreed to a WebSocket.
func (f *flight) splice(resp *http.Response, far io.ReadWriteCloser) error {
	head := *resp
	if head.Body = nil; f.conceal {
		if resp.Header.Get("Sec-Websocket-Extensions") != "" {
			return errors.New("its WebSocket has an extension in which the proxy cannot look for secrets")
		}
		head.Status, head.Header = "", redactHeader(f.terms.Conceal, resp.Header)
	}
	near, buffered, err := http.NewResponseController(f.w).Hijack()
	if err != nil {
		return err
	}
	f.record.Verdict, f.record.Status = exchange.Allowed, resp.StatusCode
	nothing, _ := f.noteAnswer(&head, http.NoBody)
	_, _ = io.Copy(io.Discard, nothing) // its end reports the request
	end := func() { near.Close(); far.Close() }
	defer context.AfterFunc(f.out.Context(), end)()
	var ways sync.WaitGroup
	if head.Write(near) == nil {
		ways.Go(func() { _, _ = io.Copy(far, buffered); end() })
		if f.conceal {
			_ = f.concealMessages(near, bufio.NewReader(far)) // the guest sees the socket end
		} else {
			_, _ = io.Copy(near, far)
		}
	}
	end()
	ways.Wait()
	return nil
}

// maxMessage bounds a WebSocket's message that has to be searched for secrets.
const maxMessage = 16 << 20

// concealMessages passes on a server's messages (RFC 6455, 5.2), each redacted as a whole and in one frame.
func (f *flight) concealMessages(near io.Writer, far *bufio.Reader) error {
	const final, control, continuation = 0x80, 0x08, 0
	message, kind := buffer{flight: f}, byte(0)
	for {
		first, size, err := readFrameHead(far)
		if err != nil {
			return err
		}
		into, opcode := &message, first&0x0f
		switch {
		case opcode&control != 0: // it may come between the frames of a message
			into = &buffer{flight: f}
		case opcode == continuation:
			opcode = kind
		default:
			kind = opcode
		}
		if size > uint64(maxMessage-len(into.data)) {
			return errors.New("a message is too large")
		}
		if _, err := io.CopyN(into, far, int64(size)); err != nil {
			return err
		}
		if first&final == 0 && into == &message {
			continue
		}
		if _, err := near.Write(append(frameHead(final|opcode, len(into.data)), f.terms.Conceal.Text(string(into.data))...)); err != nil {
			return err
		}
		into.release()
	}
}

// The lengths that stand for one in two bytes, and in eight.
const twoBytes, eightBytes = 126, 127

func readFrameHead(r io.Reader) (first byte, size uint64, err error) {
	var head [2]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return 0, 0, err
	}
	const reserved, masked = 0x70, 0x80
	var long [8]byte
	switch size = uint64(head[1]); {
	case head[0]&reserved != 0 || head[1]&masked != 0:
		return 0, 0, errors.New("a frame is compressed or masked")
	case size == twoBytes:
		_, err = io.ReadFull(r, long[6:])
	case size == eightBytes:
		_, err = io.ReadFull(r, long[:])
	default:
		return head[0], size, nil
	}
	return head[0], binary.BigEndian.Uint64(long[:]), err
}

func frameHead(first byte, size int) []byte {
	switch {
	case size < twoBytes:
		return []byte{first, byte(size)}
	case size < 1<<16:
		return binary.BigEndian.AppendUint16([]byte{first, twoBytes}, uint16(size))
	}
	return binary.BigEndian.AppendUint64([]byte{first, eightBytes}, uint64(size))
}
