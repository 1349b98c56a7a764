//go:build unix

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/web/docker"
)

func dockerCommands() []*cobra.Command {
	var (
		machine        machineFlags
		socket, reason string
		folders        []string
	)
	cmd := &cobra.Command{
		Use:   "docker NAME --socket PATH",
		Short: "Serve the Docker API for an engagement, so that each container is a guarded VM",
		Long: `Serve the Docker API for an engagement, so that each container is a guarded VM.

It prints the value for DOCKER_HOST, and runs until Ctrl-C, which removes its
containers. Whoever can open the socket acts with this command's token, so set
ENGAGE_TOKEN to an agent's. Its images are the toolkits: see "engage image import".`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			config := docker.Config{Engagement: args[0], Reason: reason}
			if config.Machine, err = machine.machine(cmd); err != nil {
				return err
			}
			for _, folder := range folders {
				roots, err := openFolder(folder)
				if err != nil {
					return fmt.Errorf("--folder: %w", err)
				}
				config.Folders = append(config.Folders, roots...)
			}
			if config.Client, err = connect(cmd, need{worker: true}); err != nil {
				return err
			}
			return serveDocker(cmd, socket, config)
		},
	}
	cmd.Flags().StringVar(&socket, "socket", "", "the `path` of the socket, which only you can open")
	cmd.Flags().StringArrayVar(&folders, "folder", nil, "let a bind mount copy from this `folder` of this machine; may be repeated")
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the record")
	machine.addNetwork(cmd)
	machine.addSize(cmd)
	_ = cmd.MarkFlagRequired("socket") // the flag exists
	return []*cobra.Command{cmd}
}

// openFolder opens a folder under both paths that a client may use: as it was given, and with its links followed.
func openFolder(folder string) (roots []*os.Root, _ error) {
	if folder == "" { // an unset variable must not stand for the working folder
		return nil, errors.New("the name is empty")
	}
	given, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	resolved, err := filepath.EvalSymlinks(given)
	if err != nil {
		return nil, err
	}
	for _, path := range []string{given, resolved} {
		root, err := os.OpenRoot(path)
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
	return roots, nil
}

func serveDocker(cmd *cobra.Command, socket string, config docker.Config) error {
	if _, err := config.Client.VMs(cmd.Context(), config.Engagement, engagement.VMFilter{Paging: engagement.Paging{Limit: 1}}); err != nil {
		return err
	}
	listener, err := listenPrivately(socket)
	if err != nil {
		return fmt.Errorf("--socket: %w", err)
	}
	defer listener.Close()
	// A closed terminal must remove the containers, and not just end this program.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
	defer stop()
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "unix://%s\n", listener.Addr()); err != nil {
		return err
	}
	var reporting sync.Mutex
	config.Notice = func(format string, args ...any) { say(cmd, format, args...) }
	config.Ended = func(run engagement.Run) {
		if len(run.Blocked)+len(run.Conditions)+len(run.LeftOut) > 0 {
			reporting.Lock()
			defer reporting.Unlock()
			say(cmd, "%s in %s: %s", run.ID, run.Labels[docker.ContainerLabel], outcome(run))
			reportConditions(cmd, run)
		}
	}
	return docker.Serve(ctx, listener, config)
}

// listenPrivately makes a socket that only this user can open, in place of one that nothing serves.
func listenPrivately(socket string) (net.Listener, error) {
	const longest = 103 // on macOS; Linux allows 107
	if socket == "" {
		return nil, errors.New("the path is empty")
	}
	path, err := filepath.Abs(socket)
	if err != nil {
		return nil, err
	}
	if len(path) > longest {
		return nil, fmt.Errorf("%s is longer than the %d bytes that a socket's path can have", path, longest)
	}
	if info, err := os.Lstat(path); err == nil {
		if info.Mode().Type() != fs.ModeSocket {
			return nil, fmt.Errorf("%s exists, and is no socket", path)
		}
		conn, err := net.Dial("unix", path)
		if err == nil {
			conn.Close()
		}
		if !errors.Is(err, syscall.ECONNREFUSED) {
			return nil, fmt.Errorf("%s is in use; choose another path", path)
		}
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	defer syscall.Umask(syscall.Umask(0o177))
	return net.Listen("unix", path)
}
