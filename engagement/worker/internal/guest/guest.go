// Package guest gives a VM's guest its scope, its secrets and its proxy's
// certificate, takes files from it with the secrets redacted, and tunnels to it.
package guest

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"engage/engagement"
	"engage/scope"
	"engage/vm"
)

// A Guest is a VM as its worker talks to it.
type Guest struct {
	// Machine is set before the first run starts, and then never changes.
	*vm.Machine
	Secrets Secrets
	// Proxied reports whether its scope has names behind the proxy.
	Proxied func() bool

	pace        pace
	briefing    sync.Mutex
	identifying bool // under briefing
	trusting    sync.Mutex
	trusted     bool // under trusting
}

// Brief gives the guest the newest scope as plain files, by which nothing is enforced.
func (g *Guest) Brief(ctx context.Context, newest func() *scope.Scope) error {
	g.briefing.Lock()
	defer g.briefing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	sc := newest()
	if err := g.WriteFiles(ctx, scope.GuestDir, sc.GuestFiles()); err != nil {
		return fmt.Errorf("cannot give the guest its scope: %w", err)
	}
	if sc.Header.Name != "" {
		if err := g.identifyTools(ctx); err != nil {
			return err
		}
	}
	return g.TrustProxy(ctx)
}

// Where a guest keeps the certificates that it trusts.
const (
	guestBundle = "/etc/ssl/certs/ca-certificates.crt"
	// guestCA is where update-ca-certificates finds it, when it makes the bundle anew.
	guestCA = "/usr/local/share/ca-certificates/engage-proxy.crt"
)

// TrustProxy adds the engagement's CA to the guest's certificates, if it has a proxy.
func (g *Guest) TrustProxy(ctx context.Context) error {
	g.trusting.Lock()
	defer g.trusting.Unlock()
	if g.trusted || !g.Proxied() {
		return nil
	}
	keys, err := g.Secrets.Keys(ctx)
	if err != nil {
		return err
	}
	var bundle []byte
	left, err := g.Files(ctx, guestBundle, vm.Limits{Files: 1, Bytes: 8 << 20}, func(_ vm.File, contents io.Reader) (err error) {
		bundle, err = io.ReadAll(contents)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if len(left) > 0 {
		err = fmt.Errorf("%s is %s", guestBundle, left[0].Reason)
	}
	if ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: keys.Certificate}); err == nil && !bytes.Contains(bundle, ca) {
		if err = g.WriteFile(ctx, guestCA, 0o644, bytes.NewReader(ca)); err == nil {
			err = g.WriteFile(ctx, guestBundle, 0o644, bytes.NewReader(append(append(bundle, '\n'), ca...)))
		}
	}
	if g.trusted = err == nil; err != nil {
		return fmt.Errorf("cannot have the guest trust its proxy: %w", err)
	}
	return nil
}

// Command returns a command as the guest takes it. It points programs that bring
// their own certificates, as those from pip and npm do, at the guest's.
func (g *Guest) Command(c engagement.Command) vm.Command {
	command := vm.Command{Argv: c.Argv, Dir: c.Dir, User: c.User, Main: c.Main, Stdin: c.Stdin}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		command.Env = append(command.Env, name+"="+c.Env[name])
	}
	for _, name := range []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"} {
		if _, own := c.Env[name]; !own && g.Proxied() {
			command.Env = append(command.Env, name+"="+guestBundle)
		}
	}
	if t := c.Terminal; t != nil {
		command.TTY, command.Stdin, command.Rows, command.Cols = true, true, uint16(t.Rows), uint16(t.Columns)
	}
	return command
}

// Omissions converts what was left out, with no secret in its names.
func (g *Guest) Omissions(left vm.Omissions) (list []engagement.Omission) {
	for _, o := range left {
		o.Name = g.Secrets.Redact.Text(o.Name)
		list = append(list, engagement.Omission(o))
	}
	return list
}

func (g *Guest) stat(ctx context.Context, name string, w io.Writer) error {
	f, err := g.Stat(ctx, name)
	if err != nil {
		return err
	}
	info := engagement.FileInfo{Kind: engagement.FileKindOther, Size: f.Size, Mode: uint32(f.Mode.Perm()), Modified: f.ModTime}
	if f.Mode.IsDir() {
		info.Kind = engagement.FileKindFolder
	} else if f.Mode.IsRegular() {
		info.Kind = engagement.FileKindPlain
	}
	return json.NewEncoder(w).Encode(info)
}

// readFile writes a file's contents, redacted.
func (g *Guest) readFile(ctx context.Context, user, name string, w io.Writer) error {
	redactor, err := g.Secrets.Redactor(ctx)
	if err != nil {
		return err
	}
	contents, raw := io.Pipe()
	defer contents.Close()
	go func() { raw.CloseWithError(g.ReadAs(ctx, user, name, raw)) }()
	_, err = io.Copy(w, redactor.Reader(contents))
	return err
}

// copyOut writes a file or a folder as a tar archive, with names and contents
// redacted. A list in JSON of what was left out follows its end, where tar does not look.
func (g *Guest) copyOut(ctx context.Context, name string, w io.Writer) error {
	redactor, err := g.Secrets.Redactor(ctx)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	left, err := g.Files(ctx, name, vm.Limits{}, func(f vm.File, contents io.Reader) error {
		f.Name = redactor.Text(f.Name)
		return vm.Pack(archive)(f, redactor.Reader(contents))
	})
	if err != nil {
		return err
	}
	if err := archive.Close(); err != nil || len(left) == 0 {
		return err
	}
	return json.NewEncoder(w).Encode(g.Omissions(left))
}
