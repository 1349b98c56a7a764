package worker

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"engage/egress"
	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/scope"
	"engage/vm"
)

// proxying is a box's part in the proxy.
type proxying struct {
	// proxied says that its scope has names behind the proxy, as of proxiedIn.
	proxied   atomic.Bool
	proxiedIn *scope.Scope

	trusting sync.Mutex
	trusted  bool // under trusting

	// recording guards the file of that name.
	recording sync.Mutex
}

// proxyFor returns what the network's proxy needs under these terms, or nil if it
// needs none. While nothing changes it returns what the network already has.
func (b *box) proxyFor(ctx context.Context, t terms, sc *scope.Scope) (_ *egress.Proxy, err error) {
	if t.Secrets != b.vault.changes {
		if err := b.refreshSecrets(ctx); err != nil {
			return nil, err
		}
		b.vault.changes = t.Secrets
	}
	if b.proxiedIn != sc {
		b.proxiedIn = sc
		b.proxied.Store(len(sc.Proxied()) > 0)
	}
	// A VM that replays stays shut, even if the scope has nothing left to replay.
	if !b.proxied.Load() && !b.record.Order.Replay {
		return nil, nil
	}

	old := b.rules.Proxy
	var next egress.Proxy
	if old != nil {
		next = *old
	} else if next.ProxySettings, err = b.proxySettings(ctx); err != nil {
		return nil, err
	}
	next.Share, next.ToolBytes = float64(max(t.Share, 1))/wire.WholeShare, sc.Limits.ToolBytes-t.ToolBytes
	if len(sc.ToolSources) > 0 {
		if next.ToolUplink, err = b.w.uplink(sc.ToolUplink); err != nil {
			return nil, err
		}
	}
	if old != nil && next.Share == old.Share && next.ToolBytes == old.ToolBytes && reflect.DeepEqual(next.ToolUplink, old.ToolUplink) {
		return old, nil
	}
	return &next, nil
}

func (b *box) proxySettings(ctx context.Context) (s egress.ProxySettings, err error) {
	keys, err := b.keys(ctx)
	if err != nil {
		return s, err
	}
	v := &b.vault
	s = egress.ProxySettings{Roots: b.w.config.ProxyRoots, Conceal: &v.conceal, Redact: &v.redact}
	s.Brokered = func() []egress.Secret { return *v.brokered.Load() }
	if s.Authority, err = keys.Authority(); err != nil {
		return s, err
	}
	if order := b.record.Order; order.Record {
		s.Record = func(exchange []byte) error { return b.recordExchange(keys.Recordings, exchange) }
	} else if order.Replay {
		s.Replay, err = b.loadRecording(keys.Recordings)
	}
	return s, err
}

// Where a guest keeps the certificates that it trusts.
const (
	guestBundle = "/etc/ssl/certs/ca-certificates.crt"
	// guestCA is where update-ca-certificates finds it, when it makes the bundle anew.
	guestCA = "/usr/local/share/ca-certificates/engage-proxy.crt"
)

// trustProxy adds the engagement's CA to the guest's certificates, if it has a proxy.
func (b *box) trustProxy(ctx context.Context) error {
	b.trusting.Lock()
	defer b.trusting.Unlock()
	if b.trusted || !b.proxied.Load() {
		return nil
	}
	keys, err := b.keys(ctx)
	if err != nil {
		return err
	}
	var bundle []byte
	_, err = b.machine.Files(ctx, guestBundle, vm.Limits{Files: 1, Bytes: 8 << 20}, func(_ vm.File, contents io.Reader) (err error) {
		bundle, err = io.ReadAll(contents)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: keys.Certificate}); err == nil && !bytes.Contains(bundle, ca) {
		if err = b.machine.WriteFile(ctx, guestCA, 0o644, bytes.NewReader(ca)); err == nil {
			err = b.machine.WriteFile(ctx, guestBundle, 0o644, bytes.NewReader(append(append(bundle, '\n'), ca...)))
		}
	}
	if b.trusted = err == nil; err != nil {
		return fmt.Errorf("cannot have the guest trust its proxy: %w", err)
	}
	return nil
}

// equip gives the guest what a run needs before it starts.
func (r *run) equip(ctx context.Context) error {
	if err := r.box.trustProxy(ctx); err != nil {
		return err
	}
	return r.box.giveSecrets(ctx, r.Order.ID, r.Order.Secrets)
}

// command returns the run's command. It points programs that bring their own
// certificates, as those from pip and npm do, at the guest's.
func (r *run) command() vm.Command {
	command := commandOf(r.Order.Command)
	for _, name := range []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"} {
		if _, own := r.Order.Env[name]; !own && r.box.proxied.Load() {
			command.Env = append(command.Env, name+"="+guestBundle)
		}
	}
	return command
}

// requestsOf converts the proxy's records, which it has redacted and bounded.
func requestsOf(in egress.Batch, run func(time.Time) string) (requests []engagement.Request) {
	for _, r := range in.Requests {
		method, path := clean(r.Method), clean(r.Path)
		requests = append(requests, engagement.Request{
			At: stamp(r.Time), Name: clean(r.Name), Port: int(r.Port), TLS: r.TLS, Method: method, Path: path, Abridged: r.Abridged || path != r.Path,
			Address: r.Address, Status: r.Status, ToolSource: r.ToolSource, Replayed: r.Replayed, Secrets: r.Secrets,
			Verdict: engagement.Fate(r.Verdict), Code: r.Code, Line: r.Line, Reason: clean(r.Reason), Revision: r.Revision, Count: 1, Run: run(r.Time),
		})
	}
	if in.OmittedRequests > 0 {
		requests = append(requests, engagement.Request{
			At: stamp(in.Time), Run: run(in.Time), Count: int64(in.OmittedRequests), Verdict: engagement.Blocked, Code: "flood", Reason: "not sent, and too many to list",
		})
	}
	return requests
}
