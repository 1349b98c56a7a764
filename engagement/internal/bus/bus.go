// Package bus carries the wire messages over NATS.
package bus

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/internal/sleep"
)

// Options say how to reach NATS.
type Options struct {
	// URL may list a cluster's servers, with commas between them.
	URL            string
	User, Password string
	// CredentialsFile is a NATS .creds file, for a cluster in operator mode.
	CredentialsFile string
	TLS             *tls.Config
	InProcess       nats.InProcessConnProvider
	// Worker is the name of the worker that connects; empty for a server.
	Worker string
	Log    *slog.Logger
}

// A Conn is a connection that keeps trying to come back.
type Conn struct {
	nc     *nats.Conn
	js     jetstream.JetStream
	worker string
	log    *slog.Logger

	// life ends when the connection is closed, and with it every handler.
	life context.Context
	end  context.CancelFunc

	// calls holds the IDs of the calls that a worker has in hand.
	calls sync.Map
	// handovers has a place for each message of evidence that is on its way.
	handovers chan struct{}

	mu       sync.Mutex
	handlers sync.WaitGroup // added to under mu, while life lasts
}

// Connect returns at once, even if NATS cannot be reached yet.
func Connect(o Options) (*Conn, error) {
	options := []nats.Option{
		nats.Name(strings.TrimSpace("engage " + o.Worker)),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(500 * time.Millisecond),
		nats.PingInterval(5 * time.Second),
		// A request that waited out a broken link would arrive stale.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			o.Log.Warn("NATS reported an error", "error", err)
		}),
	}
	if o.Worker != "" {
		options = append(options, nats.CustomInboxPrefix(wire.Inbox(o.Worker)))
	}
	if o.User != "" {
		options = append(options, nats.UserInfo(o.User, o.Password))
	}
	if o.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(o.CredentialsFile))
	}
	if o.TLS != nil {
		options = append(options, nats.Secure(o.TLS))
	}
	if o.InProcess != nil {
		options = append(options, nats.InProcessServer(o.InProcess))
	}
	nc, err := nats.Connect(o.URL, options...)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS: %w", err)
	}
	c := &Conn{nc: nc, worker: o.Worker, log: o.Log, handovers: make(chan struct{}, maxHandovers)}
	c.life, c.end = context.WithCancel(context.Background())
	if c.js, err = jetstream.New(nc); err == nil && o.Worker != "" {
		err = Handle(c, wire.Working, c.working)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Check returns why NATS cannot be reached, if it cannot.
func (c *Conn) Check() error {
	if c.nc.IsConnected() {
		return nil
	}
	return errors.Join(errors.New("not connected to NATS"), c.nc.LastError())
}

// Close cancels the handlers, waits for them, and disconnects.
func (c *Conn) Close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.handlers.Wait()
	c.nc.Close()
}

// An answer is the envelope of every reply.
type answer[T any] struct {
	Reply   T                   `json:"reply"`
	Refusal *engagement.Refusal `json:"refusal,omitempty"`
}

// Ask makes a worker's request of a server.
func Ask[Request, Reply any](ctx context.Context, c *Conn, m wire.Method[Request, Reply], req Request) (Reply, error) {
	return request[Reply](ctx, c, wire.Up(c.worker)+"."+string(m), nil, req)
}

// maxHandovers bounds what a server that has fallen behind holds of one worker. The rest waits in its spools.
const maxHandovers = 4

// HandOver has a server store some evidence. Its patience counts from when it is this message's turn.
func (c *Conn) HandOver(ctx context.Context, evidence wire.Evidence, patience time.Duration) (wire.Receipt, error) {
	select {
	case c.handovers <- struct{}{}:
		defer func() { <-c.handovers }()
	case <-ctx.Done():
		return wire.Receipt{}, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return Ask(ctx, c, wire.StoreEvidence, evidence)
}

// Insist repeats Ask until it is answered, or refused for good.
func Insist[Request, Reply any](ctx context.Context, c *Conn, m wire.Method[Request, Reply], req Request) (Reply, error) {
	for {
		attempt, cancel := context.WithTimeout(ctx, 10*time.Second)
		reply, err := Ask(attempt, c, m, req)
		cancel()
		if code := engagement.CodeOf(err); err == nil || code != "" && code != engagement.CodeUnavailable {
			return reply, err
		}
		if cause := sleep.For(ctx, 500*time.Millisecond); cause != nil {
			return reply, fmt.Errorf("the server did not answer the request %q (%w); gave up: %w", m, err, cause)
		}
	}
}

// Fetch reads a blob from the server, and checks it.
func (c *Conn) Fetch(ctx context.Context, engagementID string, blob wire.Blob) ([]byte, error) {
	var data bytes.Buffer
	for part := 0; int64(data.Len()) < blob.Size; part++ {
		piece, err := Insist(ctx, c, wire.FetchPart, wire.PartRef{Engagement: engagementID, Blob: blob.ID, Part: part})
		if err != nil {
			return nil, err
		}
		data.Write(piece)
	}
	if sum := sha256.Sum256(data.Bytes()); hex.EncodeToString(sum[:]) != blob.SHA256 {
		return nil, fmt.Errorf("%s does not have its hash", blob.ID)
	}
	return data.Bytes(), nil
}

// FetchRun reads what an order only names: a long command, and the contents of its files.
func (c *Conn) FetchRun(ctx context.Context, engagementID string, order wire.RunOrder) (command engagement.Command, files [][]byte, err error) {
	for _, f := range order.Files {
		data, err := c.Fetch(ctx, engagementID, f.Blob)
		if err != nil {
			return command, nil, err
		}
		files = append(files, data)
	}
	if order.Long == nil {
		return order.Command, files, nil
	}
	long, err := c.Fetch(ctx, engagementID, *order.Long)
	if err == nil {
		err = json.Unmarshal(long, &command)
	}
	return command, files, err
}

func request[Reply any](ctx context.Context, c *Conn, subject string, header nats.Header, req any) (Reply, error) {
	var a answer[Reply]
	data, err := json.Marshal(req)
	if err != nil {
		return a.Reply, err
	}
	msg, err := c.nc.RequestMsgWithContext(ctx, &nats.Msg{Subject: subject, Header: header, Data: data})
	if err != nil {
		return a.Reply, err
	}
	if err := json.Unmarshal(msg.Data, &a); err != nil {
		return a.Reply, fmt.Errorf("bad reply on %s: %w", subject, err)
	}
	if a.Refusal != nil {
		return a.Reply, a.Refusal
	}
	return a.Reply, nil
}

// Serve has a server answer one kind of request from every worker. Of several
// servers, one gets each request.
func Serve[Request, Reply any](c *Conn, m wire.Method[Request, Reply], handle func(ctx context.Context, worker string, req Request) (Reply, error)) error {
	_, err := c.nc.QueueSubscribe(wire.Up("*")+"."+string(m), "servers", func(msg *nats.Msg) {
		worker := wire.WorkerOf(msg.Subject)
		// The asker chooses where the answer goes. Were that not checked, a
		// worker could have the server publish on another worker's subjects.
		if strings.HasPrefix(msg.Reply, wire.Inbox(worker)+".") {
			c.spawn(func() {
				respond(c, msg, func(ctx context.Context, req Request) (Reply, error) { return handle(ctx, worker, req) })
			})
		}
	})
	return err
}

// handlerTimeout ends a handler whose asker has long given up.
const handlerTimeout = 10 * time.Minute

func respond[Request, Reply any](c *Conn, msg *nats.Msg, handle func(context.Context, Request) (Reply, error)) {
	ctx, cancel := context.WithTimeout(c.life, handlerTimeout)
	defer cancel()
	var (
		req Request
		a   answer[Reply]
	)
	err := json.Unmarshal(msg.Data, &req)
	if err == nil {
		a.Reply, err = handle(ctx, req)
	}
	if err != nil && !errors.As(err, &a.Refusal) {
		c.log.Warn("a request failed", "subject", msg.Subject, "error", err)
		a.Refusal = engagement.Refuse(engagement.CodeUnavailable, "%v", err)
	}
	if msg.Reply == "" {
		return
	}
	data, err := json.Marshal(a)
	if err == nil {
		err = msg.Respond(data)
	}
	if err != nil {
		c.log.Warn("cannot answer a request", "subject", msg.Subject, "error", err)
	}
}

// spawn runs a handler, unless the connection is closing.
func (c *Conn) spawn(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() == nil {
		c.handlers.Go(f)
	}
}
