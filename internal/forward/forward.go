// Package forward joins the connections of a local port to ones that are made elsewhere.
package forward

import (
	"context"
	"io"
	"net"
)

// Serve hands each connection to handle, and closes it after. When ctx ends it
// closes the listener and them all, and returns nil.
func Serve(ctx context.Context, l net.Listener, handle func(net.Conn)) error {
	defer context.AfterFunc(ctx, func() { l.Close() })()
	for {
		conn, err := l.Accept()
		if ctx.Err() != nil {
			return nil // it was asked to end
		} else if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			handle(conn)
		}()
	}
}

// Port joins each connection to one from dial, until ctx ends. If dial fails, the connection is closed.
func Port(ctx context.Context, l net.Listener, dial func(context.Context) (io.ReadWriteCloser, error)) error {
	return Serve(ctx, l, func(near net.Conn) {
		if far, err := dial(ctx); err == nil {
			Join(near, far)
		}
	})
}

// Join copies both ways until far has no more to say, and closes it.
func Join(near io.ReadWriter, far io.ReadWriteCloser) {
	defer far.Close()
	go func() {
		_, err := io.Copy(far, near)
		if half, ok := far.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			far.Close()
		}
	}()
	_, _ = io.Copy(near, far) // the caller closes near, which is all that it can be told
}
