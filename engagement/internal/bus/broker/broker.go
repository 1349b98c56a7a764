// Package broker runs a NATS server inside engage's own.
package broker

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	nats "github.com/nats-io/nats-server/v2/server"

	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
)

// Config describes a broker.
type Config struct {
	// Listen is HOST:PORT. Port 0 picks a free one.
	Listen string
	// Dir is JetStream's folder.
	Dir string
	TLS *tls.Config
	// Admit reports whether this is a worker's password.
	Admit func(ctx context.Context, worker, password string) bool
	Log   *slog.Logger
}

// A Broker is a running NATS server.
type Broker struct {
	config Config
	server *nats.Server
	// password is the engage server's own, and never leaves this process.
	password string
}

// serverUser is no valid name for a worker.
const serverUser = "_server"

// Start returns once the broker accepts connections.
func Start(c Config) (*Broker, error) {
	host, portText, err := net.SplitHostPort(c.Listen)
	if err != nil {
		return nil, fmt.Errorf("the address for NATS must be HOST:PORT: %w", err)
	}
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, fmt.Errorf("the port for NATS must be a number: %w", err)
	}
	if port == 0 {
		port = nats.RANDOM_PORT
	}
	b := &Broker{config: c, password: rand.Text()}
	b.server, err = nats.NewServer(&nats.Options{
		Host: host, Port: port,
		JetStream: true, StoreDir: c.Dir,
		SyncAlways: true, // only snapshots go to its disk, and one that is called stored must be
		TLSConfig:  c.TLS, TLSTimeout: 10, AuthTimeout: 10,
		CustomClientAuthentication: b,
		NoSigs:                     true,
	})
	if err != nil {
		return nil, err
	}
	fatal := make(chan error, 1)
	b.server.SetLogger(logger{c.Log.With("part", "nats"), fatal}, false, false)
	b.server.Start()
	for range 300 {
		select {
		case err = <-fatal:
			b.Close()
			return nil, fmt.Errorf("cannot start NATS: %w", err)
		default:
		}
		if b.server.ReadyForConnections(100 * time.Millisecond) {
			return b, nil
		}
	}
	b.Close()
	return nil, errors.New("NATS did not start in 30 s")
}

// Check authenticates a client, and confines a worker to its own subjects.
func (b *Broker) Check(client nats.ClientAuthentication) bool {
	user, password := client.GetOpts().Username, client.GetOpts().Password
	if user == serverUser {
		client.RegisterUser(&nats.User{Username: user})
		return subtle.ConstantTimeCompare([]byte(password), []byte(b.password)) == 1
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if !wire.ValidWorker(user) || !b.config.Admit(ctx, user, password) {
		return false
	}
	publish, subscribe := wire.Permissions(user)
	client.RegisterUser(&nats.User{Username: user, Permissions: &nats.Permissions{
		Publish:   &nats.SubjectPermission{Allow: publish},
		Subscribe: &nats.SubjectPermission{Allow: subscribe},
		Response:  &nats.ResponsePermission{MaxMsgs: 1, Expires: 10 * time.Minute},
	}})
	return true
}

// Addr is where workers connect.
func (b *Broker) Addr() string { return b.server.Addr().String() }

// Options returns how the engage server reaches its own broker.
func (b *Broker) Options() bus.Options {
	return bus.Options{InProcess: b.server, User: serverUser, Password: b.password, Log: b.config.Log}
}

// Disconnect drops a worker's connections, so that it must authenticate again.
func (b *Broker) Disconnect(worker string) {
	list, err := b.server.Connz(&nats.ConnzOptions{User: worker, Username: true})
	if err != nil {
		return
	}
	for _, conn := range list.Conns {
		_ = b.server.DisconnectClientByID(conn.Cid) // it may have gone already
	}
}

// Close stops the broker.
func (b *Broker) Close() {
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

// A logger passes on what NATS thinks worth a warning.
type logger struct {
	log   *slog.Logger
	fatal chan<- error
}

func (logger) Noticef(string, ...any)              {}
func (logger) Debugf(string, ...any)               {}
func (logger) Tracef(string, ...any)               {}
func (l logger) Warnf(format string, args ...any)  { l.log.Warn(fmt.Sprintf(format, args...)) }
func (l logger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

func (l logger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
		l.Errorf(format, args...)
	}
}
