package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/engagement/worker"
	"engage/images"
	"engage/vm"
)

func workerDir() (string, error) {
	home, err := homeDir()
	return filepath.Join(home, "worker"), err
}

// workerConfig returns the worker that the environment describes.
func workerConfig() (worker.Config, error) {
	dir, dirErr := workerDir()
	toolkits, toolkitErr := toolkitDir()
	builder, err := imageBuilder(os.Stderr)
	return worker.Config{
		Dir: dir, Builder: builder, Toolkits: toolkits, Uplinks: readUplinks,
		VM: vm.Config{
			Dir: filepath.Join(dir, "vm"), Cache: builder.Cache, Guest: builder.Guest, Backend: os.Getenv("ENGAGE_BACKEND"),
			QEMU: os.Getenv("ENGAGE_QEMU"), Firecracker: os.Getenv("ENGAGE_FIRECRACKER"), Jailer: os.Getenv("ENGAGE_JAILER"),
		},
	}, errors.Join(dirErr, toolkitErr, err)
}

// addWorkerRole makes `engage worker` run a worker, and adds the local stop.
func addWorkerRole(cmd *cobra.Command) {
	var (
		join, credentials string
		roots             string
		capacity, memory  int
		pool              string
		metrics           string
		protect           []string
		keep              bool
	)
	cmd.Long = `Run a worker, or manage the server's workers.

A worker joins with the token from "engage worker add NAME", and remembers it.
It needs root. When it is told to end, it ends its VMs and hands over their
evidence first; if it is killed, their traffic stops within five seconds and
its next start adopts them.`
	cmd.Flags().StringVar(&join, "join", "", "the join `token`, which is saved (default $ENGAGE_JOIN, which is not)")
	cmd.Flags().StringVar(&credentials, "nats-creds", "", "a NATS credentials `file`, in place of the token's password")
	cmd.Flags().IntVar(&capacity, "capacity", 0, "the most VMs at once (default four for each CPU, and at least 16)")
	cmd.Flags().IntVar(&memory, "memory", 0, "the `MiB` that its VMs may have between them (default the host's memory)")
	cmd.Flags().StringVar(&pool, "pool", "", "the `number` of VMs to keep ready, with no way out, so that runs start sooner (default $ENGAGE_POOL, or 1)")
	cmd.Flags().StringSliceVar(&protect, "protect", nil, "an `address` or a prefix that no VM may reach, whatever its scope")
	cmd.Flags().StringVar(&roots, "proxy-roots", "", "a `file` of CAs that the proxy trusts, beside the system's (default $ENGAGE_PROXY_ROOTS)")
	cmd.Flags().StringVar(&metrics, "metrics-listen", "", metricsUsage)
	cmd.Flags().BoolVar(&keep, "keep-vms", false, "when told to end, leave the VMs, shut, for the next start to adopt")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := workerConfig()
		if err != nil {
			return err
		}
		config.Capacity, config.MemoryMiB, config.CredentialsFile, config.Log = capacity, memory, credentials, daemonLog()
		pool = cmp.Or(pool, os.Getenv("ENGAGE_POOL"), "1")
		if config.Pool, err = strconv.Atoi(pool); err != nil {
			return fmt.Errorf("the pool's size must be a whole number, and %q is not", pool)
		}
		if config.Enrolment, err = enrolment(config.Dir, join); err != nil {
			return err
		}
		if config.Protected, err = parsePrefixes("--protect", protect); err != nil {
			return err
		}
		if config.TLS, err = trustedRoots(); err != nil {
			return err
		}
		if config.ProxyRoots, err = proxyRoots(roots); err != nil {
			return err
		}
		return runWorker(cmd.Context(), config, metrics, keep)
	}

	local := func(use, short, done string, f func(dir string) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := workerDir()
			if err == nil {
				err = f(dir)
			}
			if err == nil {
				say(cmd, "%s", done)
			}
			return err
		}}
	}
	cmd.AddCommand(
		local("stop", "Shut the network of every VM on this host; needs no server", "nothing leaves this worker's VMs until `engage worker resume`", worker.StopTraffic),
		local("resume", "Undo worker stop", "this worker's VMs may send again", worker.ResumeTraffic),
	)
}

// enrolment returns the token given now, or the one that was saved.
func enrolment(dir, join string) (engagement.Enrolment, error) {
	path := filepath.Join(dir, "enrolment")
	if join != "" {
		e, err := engagement.ParseEnrolment(join)
		if err != nil {
			return e, err
		}
		return e, errors.Join(os.MkdirAll(dir, 0o711), os.WriteFile(path, []byte(join), 0o600))
	}
	if token := os.Getenv("ENGAGE_JOIN"); token != "" {
		os.Unsetenv("ENGAGE_JOIN") // so that no child inherits it
		return engagement.ParseEnrolment(token)
	}
	token, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return engagement.Enrolment{}, errors.New("this worker has not joined a server; get a token with `engage worker add NAME`, and pass it to --join")
	} else if err != nil {
		return engagement.Enrolment{}, err
	}
	return engagement.ParseEnrolment(string(token))
}

func runWorker(ctx context.Context, config worker.Config, metrics string, keep bool) error {
	if err := requireFit(ctx); err != nil {
		return err
	}
	w, err := worker.Open(ctx, config)
	if err != nil {
		return err
	}
	if err := serveMetrics(metrics, w.Metrics(), w.Ready); err != nil {
		w.Close()
		return err
	}
	config.Log.Info("the worker is running", "name", config.Enrolment.Name, "nats", config.Enrolment.NATS)
	built, _ := images.List(config.Builder.Cache) // a cache that cannot be read fails the first run
	for _, image := range images.Newest(built) {
		if notice := image.Notice(); notice != "" {
			config.Log.Warn(notice)
		}
	}
	<-ctx.Done()
	if keep {
		w.Close()
		return nil
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return w.Shutdown(ending)
}

// daemonLog returns the log of a server or a worker: JSON on standard error.
func daemonLog() *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(os.Getenv("ENGAGE_LOG"))) // otherwise it stays at info
	return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}
