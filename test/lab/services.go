package lab

import (
	"crypto/ed25519"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

// Serve handles each TCP connection to address on a goroutine of its own, and
// closes it afterwards.
func (n *Namespace) Serve(t T, address string, handle func(net.Conn)) {
	t.Helper()
	l := n.Listen(t, address)
	var open sync.Map
	var handlers sync.WaitGroup
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			open.Store(conn, nil)
			handlers.Go(func() {
				defer open.Delete(conn)
				defer conn.Close()
				handle(conn)
			})
		}
	}()
	t.Cleanup(func() {
		l.Close()
		<-stopped
		for conn := range open.Range {
			// A reset leaves no socket behind to keep the namespace alive.
			_ = conn.(*net.TCPConn).SetLinger(0)
			conn.(*net.TCPConn).Close()
		}
		handlers.Wait()
	})
}

// Echo serves TCP connections that send back what they receive.
func (n *Namespace) Echo(t T, address string) {
	t.Helper()
	n.Serve(t, address, func(c net.Conn) { _, _ = io.Copy(c, c) })
}

// Sink serves TCP connections that swallow an upload of any size.
func (n *Namespace) Sink(t T, address string) {
	t.Helper()
	n.Serve(t, address, func(c net.Conn) { _, _ = io.Copy(io.Discard, c) })
}

// Source serves TCP connections that send zeros without end.
func (n *Namespace) Source(t T, address string) {
	t.Helper()
	zeros := make([]byte, 64<<10)
	n.Serve(t, address, func(c net.Conn) {
		for {
			if _, err := c.Write(zeros); err != nil {
				return
			}
		}
	})
}

// EchoUDP sends each datagram back, from the address that it was sent to.
func (n *Namespace) EchoUDP(t T, address string) {
	t.Helper()
	conn := n.ListenUDP(t, address)
	raw, err := conn.SyscallConn()
	check(t, "reach a socket", err)
	check(t, "reach a socket", raw.Control(func(fd uintptr) {
		if err = unix.SetsockoptInt(int(fd), unix.SOL_IPV6, unix.IPV6_RECVPKTINFO, 1); err != nil {
			err = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_PKTINFO, 1)
		}
	}))
	check(t, "ask for datagrams' destinations", err)
	go func() {
		data, destination := make([]byte, 64<<10), make([]byte, 128)
		for {
			size, destinationSize, _, from, err := conn.ReadMsgUDPAddrPort(data, destination)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err == nil {
				_, _, _ = conn.WriteMsgUDPAddrPort(data[:size], destination[:destinationSize], from)
			}
		}
	}()
}

// HTTP serves handler, or a small page that names the host if it is nil.
func (h *Host) HTTP(t T, address string, handler http.Handler) {
	t.Helper()
	h.serveHTTP(t, h.Listen(t, address), handler)
}

func (h *Host) serveHTTP(t T, l net.Listener, handler http.Handler) {
	if handler == nil {
		handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			// A scanner that does not know the name goes on to try every probe it has.
			w.Header().Set("Server", "nginx/1.22.1")
			_, _ = io.WriteString(w, "<!doctype html><title>"+h.Name+"</title>\n")
		})
	}
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0), // scanners break handshakes by trade
	}
	go func() { _ = server.Serve(l) }()
	t.Cleanup(func() { server.Close() })
}

// SSH serves the SSH handshake, and lets nobody in.
func (n *Namespace) SSH(t T, address string) {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	check(t, "make a host key", err)
	signer, err := ssh.NewSignerFromKey(key)
	check(t, "make a host key", err)
	config := &ssh.ServerConfig{
		PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
			return nil, errors.New("the lab has no accounts")
		},
	}
	config.AddHostKey(signer)
	n.Serve(t, address, func(c net.Conn) { _, _, _, _ = ssh.NewServerConn(&onlySSH2{Conn: c}, config) })
}

// onlySSH2 hangs up on a client of version 1, as OpenSSH does. Left alone, Go's
// server keeps it waiting.
type onlySSH2 struct {
	net.Conn
	greeting []byte
}

func (c *onlySSH2) Read(p []byte) (int, error) {
	const version1 = "SSH-1.5"
	n, err := c.Conn.Read(p)
	if c.greeting = append(c.greeting, p[:min(n, len(version1)-len(c.greeting))]...); string(c.greeting) == version1 {
		return 0, io.EOF
	}
	return n, err
}
