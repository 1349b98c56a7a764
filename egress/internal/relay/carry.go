package relay

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"engage/egress/internal/exchange"
)

// An end is one of a connection's two sockets, or the TLS inside it.
type end struct {
	net.Conn
	in io.Reader
}

func (e end) Read(b []byte) (int, error) { return e.in.Read(b) }

// CloseWrite passes on the other end's last word.
func (e end) CloseWrite() error { return e.Conn.(interface{ CloseWrite() error }).CloseWrite() }

// pieceSize is the most that is read at once, and ahead the most that the kernel holds
// on the way to a target. That much can still leave after its command has been killed.
const pieceSize, ahead = 16 << 10, 64 << 10

func (r *Relay) carry(guest, target net.Conn, to netip.AddrPort) {
	abort := func() { reset(guest); reset(target) }
	defer guest.Close()
	defer target.Close()
	defer context.AfterFunc(r.ctx, abort)()
	_ = errors.Join(guest.(*net.TCPConn).SetReadBuffer(ahead), target.(*net.TCPConn).SetWriteBuffer(ahead)) // the next read meets the same error

	near, far := end{guest, guest}, end{target, target}
	talk := r.config.Listener.Begin(exchange.ByRelay, to, "", false)
	if r.config.Authority != nil && beginsWithTLS(&near, &far) {
		name, err := r.endTLS(&near, &far, to.Addr())
		inside := r.config.Listener.Begin(exchange.ByRelay, to, name, true)
		switch {
		case err == nil:
			talk = inside
		case !errors.Is(err, errUnreadable):
			inside.Abandon(time.Now(), err.Error())
			abort()
			return
		}
	}
	splice(near, far, talk, abort)
}

// beginsWithTLS waits until either end speaks or closes, and reports whether it was the guest with a handshake.
func beginsWithTLS(near, far *end) bool {
	var (
		readers [2]*bufio.Reader
		waits   sync.WaitGroup
	)
	ends := []*end{near, far}
	setDeadlines := func(t time.Time) {
		_ = errors.Join(near.SetReadDeadline(t), far.SetReadDeadline(t)) // the next read meets the same error
	}
	for i, e := range ends {
		readers[i] = bufio.NewReader(e.Conn)
		e.in = readers[i]
		waits.Go(func() {
			// A reset is reported only once.
			if _, err := readers[i].Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
				e.in = failed{err}
			}
			setDeadlines(time.Now())
		})
	}
	waits.Wait()
	setDeadlines(time.Time{})
	first, _ := readers[0].Peek(readers[0].Buffered())
	return readers[1].Buffered() == 0 && exchange.BeginsTLS(first)
}

type failed struct{ err error }

func (f failed) Read([]byte) (int, error) { return 0, f.err }

// splice copies both ways, until both have ended or one has failed.
func splice(near, far end, talk *exchange.Conversation, abort func()) {
	var (
		mu   sync.Mutex // guards talk
		ways sync.WaitGroup
		out  []byte
	)
	lengthy := time.AfterFunc(math.MaxInt64, func() {
		mu.Lock()
		defer mu.Unlock()
		talk.Tick(time.Now())
	})
	defer lengthy.Stop()
	pass := func(to, from end, read func(b []byte, err error) []byte) {
		buf := make([]byte, pieceSize)
		for {
			n, err := from.Read(buf)
			mu.Lock()
			piece := read(buf[:n], err)
			mu.Unlock()
			if len(piece) > 0 {
				if _, err := to.Write(piece); err != nil {
					return // the other way reads why, after what was said before it
				}
			}
			if errors.Is(err, io.EOF) {
				_ = to.CloseWrite() // likewise
				return
			} else if err != nil {
				abort()
				return
			}
		}
	}
	ways.Go(func() {
		pass(far, near, func(b []byte, _ error) []byte {
			out = talk.Identify(time.Now(), b, out[:0])
			return out
		})
	})
	pass(near, far, func(b []byte, err error) []byte {
		if talk.Received(time.Now(), b); errors.Is(err, io.EOF) {
			talk.Closed(time.Now())
		} else if due := talk.Due(); !due.IsZero() {
			lengthy.Reset(time.Until(due))
		}
		return b
	})
	ways.Wait()
	mu.Lock()
	defer mu.Unlock()
	talk.End(time.Now())
}
