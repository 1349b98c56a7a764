package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"engage/cmd/engage/internal/proxyport"
	"engage/internal/forward"
	"engage/web/client"
)

func vmProxyCommand() *cobra.Command {
	var (
		port       int
		noPassword bool
	)
	cmd := online("proxy VM", "Offer an HTTP and SOCKS5 proxy on loopback whose connections start in a VM", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		listener, dial, err := listenFor(cmd, c, args[0], port)
		if err != nil {
			return err
		}
		proxy, address := proxyport.Proxy{User: "engage", Dial: dial}, url.URL{Scheme: "socks5h", Host: listener.Addr().String()}
		if !noPassword {
			proxy.Password = rand.Text()
			address.User = url.UserPassword(proxy.User, proxy.Password)
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), &address); err != nil {
			return err
		}
		address.Scheme = "http"
		say(cmd, "the same port is an HTTP proxy: %s", &address)
		return proxy.Serve(cmd.Context(), listener)
	})
	cmd.Long = `Offer a proxy on loopback whose connections start in a VM, so that a browser's
traffic is guarded and recorded like the VM's own. The one port speaks HTTP and
SOCKS5. It prints its URL, with a fresh password, and runs until Ctrl-C.

  chromium --proxy-server=http://127.0.0.1:PORT

With SOCKS, have the browser resolve names through the proxy too (socks5h), or
those lookups leave from this machine.`
	cmd.Flags().IntVar(&port, "port", 0, "the port on 127.0.0.1 (default a free one)")
	cmd.Flags().BoolVar(&noPassword, "no-password", false, "let every user and program of this machine use it, in your name")
	return cmd
}

func vmForwardCommand() *cobra.Command {
	var port int
	cmd := online("forward VM [HOST:]PORT", "Lead a port on loopback to a port of a VM, or of a target through it", cobra.ExactArgs(2), func(cmd *cobra.Command, c *client.Client, args []string) error {
		to := args[1]
		if !strings.Contains(to, ":") {
			to = "127.0.0.1:" + to
		}
		host, far, _ := net.SplitHostPort(to)
		if number, err := strconv.ParseUint(far, 10, 16); err != nil || number == 0 || host == "" {
			return fmt.Errorf("%q is neither PORT nor HOST:PORT; this machine's port is given with --port", args[1])
		}
		listener, dial, err := listenFor(cmd, c, args[0], port)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), listener.Addr()); err != nil {
			return err
		}
		return forward.Port(cmd.Context(), listener, func(ctx context.Context) (io.ReadWriteCloser, error) { return dial(ctx, to) })
	})
	cmd.Long = `Lead a TCP port on loopback to a port of a VM, or of a target through it, for a
program that knows no proxy. It prints the address, and runs until Ctrl-C. Every
user of this machine can connect to it.`
	cmd.Flags().IntVar(&port, "port", 0, "the port on 127.0.0.1 (default a free one)")
	return cmd
}

// listenFor opens a port on loopback, and returns a way to connect from the VM that says why it could not.
func listenFor(cmd *cobra.Command, c *client.Client, vm string, port int) (net.Listener, func(context.Context, string) (io.ReadWriteCloser, error), error) {
	v, err := c.VM(cmd.Context(), vm, 0)
	if err != nil {
		return nil, nil, err
	} else if v.State.Final() {
		return nil, nil, fmt.Errorf("%s has ended: %s", v.ID, v.StateReason)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	return listener, func(ctx context.Context, address string) (io.ReadWriteCloser, error) {
		conn, err := c.Dial(ctx, v.ID, address)
		if err != nil && ctx.Err() == nil {
			say(cmd, "%s: %v", address, err)
		}
		return conn, err
	}, err
}
