package guest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"engage/engagement"
	"engage/engagement/internal/wire"
)

const (
	maxTunnels = 1000
	// tunnelIdle is how long a tunnel lives that no server asks about.
	tunnelIdle = 3 * time.Minute
	// readWait is how long a read waits for the guest before it returns empty.
	readWait = 20 * time.Second
)

// Tunnels are a worker's open byte streams to and from guests.
type Tunnels struct {
	mu   sync.Mutex
	open map[string]*tunnel
}

// A duplex is a tunnel's end at the guest.
type duplex struct {
	io.Reader
	io.Writer
	closeWrite func() error
}

type tunnel struct {
	duplex
	pieces chan []byte
	// err is why pieces was closed.
	err   error
	idle  *time.Timer
	close context.CancelFunc
}

// connect returns the guest's end of a tunnel, which lasts as long as ctx.
func (g *Guest) connect(ctx context.Context, order wire.TunnelOrder) (duplex, error) {
	if order.Kind == wire.Dial {
		dial, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		conn, err := g.Dial(dial, order.Target)
		if err != nil {
			return duplex{}, err
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		return duplex{conn, conn, conn.(interface{ CloseWrite() error }).CloseWrite}, nil
	}

	fromServer, toGuest := io.Pipe()
	fromGuest, toServer := io.Pipe()
	finish := func(err error) {
		fromServer.CloseWithError(err)
		toServer.CloseWithError(err)
	}
	context.AfterFunc(ctx, func() { finish(context.Cause(ctx)) })
	go func() { finish(g.transfer(ctx, order, fromServer, toServer)) }()
	return duplex{fromGuest, toGuest, toGuest.Close}, nil
}

func (g *Guest) transfer(ctx context.Context, order wire.TunnelOrder, in io.Reader, out io.Writer) error {
	switch order.Kind {
	case wire.ReadFile:
		return g.readFile(ctx, order.User, order.Target, out)
	case wire.WriteFile:
		return g.WriteAs(ctx, order.User, order.Target, in)
	case wire.Stat:
		return g.stat(ctx, order.Target, out)
	case wire.CopyOut:
		return g.copyOut(ctx, order.Target, out)
	case wire.CopyIn:
		if err := g.CopyIn(ctx, order.Target, in); err != nil {
			return err
		}
		_, err := io.Copy(io.Discard, in) // the archive's padding
		return err
	}
	return fmt.Errorf("this worker has no tunnel of the kind %s; upgrade it", order.Kind)
}

// Open returns the ID of a new tunnel, which lasts at most as long as ctx.
func (ts *Tunnels) Open(ctx context.Context, g *Guest, order wire.TunnelOrder) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	end, err := g.connect(ctx, order)
	if err != nil {
		cancel()
		return "", err
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if len(ts.open) >= maxTunnels {
		cancel()
		return "", &engagement.Refusal{Code: engagement.CodeBusy, Detail: "the worker has too many connections and copies open", RetryAfterSeconds: 5}
	}
	if ts.open == nil {
		ts.open = map[string]*tunnel{}
	}
	id, t := rand.Text(), &tunnel{duplex: end, pieces: make(chan []byte, 8), idle: time.AfterFunc(tunnelIdle, cancel), close: cancel}
	ts.open[id] = t
	context.AfterFunc(ctx, func() {
		t.idle.Stop()
		ts.mu.Lock()
		defer ts.mu.Unlock()
		delete(ts.open, id)
	})
	go t.pump(ctx)
	return id, nil
}

// pump reads ahead of the server, by a few pieces at most.
func (t *tunnel) pump(ctx context.Context) {
	defer close(t.pieces)
	for t.err == nil {
		piece := make([]byte, wire.PartSize/8)
		var n int
		n, t.err = t.Read(piece)
		select {
		case t.pieces <- piece[:n]:
		case <-ctx.Done():
			t.err = context.Cause(ctx)
		}
	}
}

func (ts *Tunnels) find(id string) (*tunnel, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.open[id]
	if t == nil {
		return nil, engagement.Refuse(engagement.CodeConflict, "the connection to the guest has ended")
	}
	t.idle.Reset(tunnelIdle)
	return t, nil
}

// Write passes a piece, or the end of the stream, to the guest.
func (ts *Tunnels) Write(_ context.Context, d wire.TunnelData) (wire.None, error) {
	t, err := ts.find(d.Tunnel)
	if err != nil {
		return wire.None{}, err
	}
	if d.End {
		return wire.None{}, t.closeWrite()
	}
	_, err = t.Write(d.Data)
	return wire.None{}, err
}

// Read waits for one piece, and adds those that are there already.
func (ts *Tunnels) Read(ctx context.Context, id string) (d wire.TunnelData, err error) {
	t, err := ts.find(id)
	if err != nil {
		return d, err
	}
	ctx, cancel := context.WithTimeout(ctx, readWait)
	defer cancel()
	for more := true; more; more = len(t.pieces) > 0 && len(d.Data) < wire.PartSize {
		select {
		case piece, ok := <-t.pieces:
			if !ok && errors.Is(t.err, io.EOF) {
				return wire.TunnelData{End: true}, nil
			} else if !ok {
				return d, t.err
			}
			d.Data = append(d.Data, piece...)
		case <-ctx.Done():
			return d, nil
		}
	}
	return d, nil
}

// Close ends a tunnel, if it is still open.
func (ts *Tunnels) Close(_ context.Context, id string) (wire.None, error) {
	if t, err := ts.find(id); err == nil {
		t.close()
	}
	return wire.None{}, nil
}
