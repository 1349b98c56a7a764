package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"engage/cmd/engage/internal/local"
	"engage/engagement/server"
	"engage/engagement/stoplink"
	"engage/web/api"
	"engage/web/mcp"
	"engage/web/stop"
)

type serverFlags struct {
	listen, certificate, key, quota string
	secretKey, storeLimit           string
	metrics                         string
	plaintext                       bool
	user                            int
	protect                         []string
	config                          server.Config
	console                         consoleFlags
}

func serverCommand() *cobra.Command {
	var f serverFlags
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Run the server for a team",
		Long: `Run the server for a team. It needs a Postgres database, and no root.

It keeps an admin's token in ENGAGE_HOME/server/owner-token. NATS
runs inside it unless --nats names another.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.serve(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:7070", "`address` of the API and the console")
	flags.StringVar(&f.config.Postgres, "postgres", "", "`URL` of the database (default $ENGAGE_POSTGRES)")
	flags.StringVar(&f.config.NATS.URL, "nats", "", "`URL` of an external NATS, or several with commas (default $ENGAGE_NATS)")
	flags.StringVar(&f.config.NATS.CredentialsFile, "nats-creds", "", "credentials `file` for the external NATS")
	flags.StringVar(&f.config.NATS.Listen, "nats-listen", "127.0.0.1:4222", "`address` of the NATS inside the server")
	flags.StringVar(&f.config.NATS.Advertise, "nats-advertise", "", "`URL` at which workers reach NATS")
	flags.StringVar(&f.certificate, "tls-cert", "", "certificate `file`, for HTTP and for the NATS inside; read again when it changes")
	flags.StringVar(&f.key, "tls-key", "", "`file` of the certificate's key")
	flags.BoolVar(&f.plaintext, "plaintext", false, "listen beyond loopback without TLS, behind a proxy or a VPN that encrypts")
	flags.StringSliceVar(&f.protect, "protect", nil, "an `address` or a prefix that no VM may reach, besides this host, Postgres and NATS")
	flags.StringVar(&f.quota, "snapshot-quota", "20GiB", "`size` of the snapshots that one engagement may hold")
	flags.StringVar(&f.config.SnapshotStore.S3.URL, "snapshot-store", "", "keep the copies of snapshots in the S3 bucket at this `URL`, and not in NATS; with $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY")
	flags.StringVar(&f.storeLimit, "snapshot-store-limit", "50GiB", "`size` that all copies of snapshots may take")
	flags.BoolVar(&f.config.SnapshotStore.OneMachine, "one-machine", false, "copy no snapshots while there is only one worker, unless it is drained")
	flags.BoolVar(&f.config.SecondPerson, "second-person", false, "demand that another person grants each approval, start and amendment")
	flags.BoolVar(&f.config.Recovery.PauseOnRestart, "pause-on-restart", false, "pause the engagements that have work after any restart, however short the outage")
	flags.BoolVar(&f.config.Recovery.Restored, "restored", false, "say, for this one start, that the database's files have come from a backup")
	flags.StringVar(&f.config.EvidenceKeyFile, "evidence-key", "", "`file` of the key that signs checkpoints; made for a new database (default ENGAGE_HOME/server/evidence-key)")
	flags.StringArrayVar(&f.config.Webhooks.URLs, "webhook", nil, "announce approvals, stops and severe findings to this `URL`, and to those in $ENGAGE_WEBHOOKS")
	flags.StringVar(&f.metrics, "metrics-listen", "", metricsUsage)
	flags.IntVar(&f.user, "user", 0, "when started by root, become the user and group with this `ID`")
	flags.StringVar(&f.secretKey, "secret-key", "", "`file` of the key that encrypts secrets (default ENGAGE_HOME/server/secret-key, made for a new server)")
	flags.StringVar(&f.config.MinterDir, "minters", "", "`folder` of the programs that may mint secrets (default ENGAGE_HOME/server/minters)")
	f.console.add(cmd)
	addPoliciesFlag(cmd)
	return cmd
}

func (f *serverFlags) serve(ctx context.Context) error {
	certificate, err := f.complete()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", f.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	if f.user != 0 {
		if err := become(f.user); err != nil {
			return fmt.Errorf("cannot become user %d: %w", f.user, err)
		}
	}
	home, err := homeDir()
	if err != nil {
		return err
	}
	dir := filepath.Join(home, "server")
	f.config.EvidenceKeyFile = cmp.Or(f.config.EvidenceKeyFile, filepath.Join(dir, evidenceKeyFile))
	f.config.NATS.Dir = filepath.Join(dir, "nats")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := completeWebhooks(&f.config.Webhooks, dir); err != nil {
		return err
	}
	f.config.MinterDir = cmp.Or(f.config.MinterDir, filepath.Join(dir, "minters"))
	if f.config.SecretKey, err = secretKey(f.secretKey, dir); err != nil {
		return err
	}
	s, err := server.Open(ctx, f.config)
	if err != nil {
		return err
	}
	defer s.Close()
	owner := &ownerToken{path: filepath.Join(dir, local.OwnerTokenFile), accept: s.AcceptOwnerToken}
	if err := owner.load(); err != nil {
		return err
	}
	owner.keepFresh(ctx, f.config.Log)
	if err := serveMetrics(f.metrics, s.Metrics(), s.Ready); err != nil {
		return err
	}

	log := f.config.Log
	pages, err := f.console.handler(s, log)
	if err != nil {
		return err
	}
	web := &http.Server{
		Handler: routes(s, f.console.config.URL, pages, log), TLSConfig: certificate, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		// Requests that wait for news end with the server.
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	failed := make(chan error, 1)
	go func() {
		if certificate != nil {
			failed <- web.ServeTLS(listener, "", "")
		} else {
			failed <- web.Serve(listener)
		}
	}()
	log.Info("the server is running", "address", listener.Addr().String(), "tls", certificate != nil)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if web.Shutdown(ending) != nil {
		return web.Close()
	}
	return nil
}

// complete fills in the server's configuration, and returns its certificate if it has one.
func (f *serverFlags) complete() (certificate *tls.Config, err error) {
	c := &f.config
	c.Log, c.PolicyDir = daemonLog(), policyDir()
	c.Postgres, c.NATS.URL = cmp.Or(c.Postgres, os.Getenv("ENGAGE_POSTGRES")), cmp.Or(c.NATS.URL, os.Getenv("ENGAGE_NATS"))
	if c.Postgres == "" {
		return nil, errors.New("the server needs a database; give its URL in ENGAGE_POSTGRES or --postgres")
	}
	c.URL = f.console.config.URL
	if c.Protected, err = parsePrefixes("--protect", f.protect); err != nil {
		return nil, err
	}
	if c.SnapshotQuota, err = parseSize("--snapshot-quota", f.quota); err != nil {
		return nil, err
	}
	if c.SnapshotStore.Limit, err = parseSize("--snapshot-store-limit", f.storeLimit); err != nil {
		return nil, err
	}
	s3 := &c.SnapshotStore.S3
	s3.AccessKey, s3.SecretKey = os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	s3.SessionToken, s3.Region = os.Getenv("AWS_SESSION_TOKEN"), os.Getenv("AWS_REGION")
	if f.certificate == "" && f.key == "" {
		f.certificate, f.key = systemdCertificate()
	}
	if f.certificate != "" || f.key != "" {
		if certificate, err = renewingTLS(f.certificate, f.key, c.Log); err != nil {
			return nil, fmt.Errorf("reading the TLS certificate and its key: %w", err)
		}
	}

	addresses := []string{f.listen}
	if c.NATS.URL == "" {
		c.NATS.TLS, addresses = certificate.Clone(), append(addresses, c.NATS.Listen)
	} else if c.NATS.TLS, err = trustedRoots(); err != nil {
		return nil, err
	}
	for _, address := range addresses {
		host, _, _ := net.SplitHostPort(address) // Listen says what is wrong with it
		if certificate == nil && !f.plaintext && host != "localhost" && !net.ParseIP(host).IsLoopback() {
			return nil, fmt.Errorf("%s is beyond loopback, where tokens would travel in the clear; give --tls-cert and --tls-key, or --plaintext", address)
		}
	}
	return certificate, nil
}

func routes(s *server.Server, url string, pages http.Handler, log *slog.Logger) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", pages)
	v1 := api.New(s, log)
	mux.Handle("/v1/", v1)
	mux.Handle("/mcp", mcp.CheckOrigin(url, mcp.Handler(v1)))
	mux.Handle(stoplink.Path, stop.New(s, log))
	addProbes(mux, s.Ready)
	return mux
}

func parseSize(flag, text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || int64(size) <= 0 {
		return 0, fmt.Errorf("%s: %q is not a size such as 20GiB", flag, text)
	}
	return int64(size), nil
}

func parsePrefixes(flag string, texts []string) (prefixes []netip.Prefix, err error) {
	for _, text := range texts {
		prefix, err := netip.ParsePrefix(text)
		if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
			prefix, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %q is neither an address nor a prefix", flag, text)
		}
		prefixes = append(prefixes, prefix.Masked())
	}
	return prefixes, nil
}

// become gives up root for a user and the group of the same number.
func become(id int) error {
	if err := syscall.Setgroups(nil); err != nil {
		return err
	}
	if err := syscall.Setgid(id); err != nil {
		return err
	}
	return syscall.Setuid(id)
}
