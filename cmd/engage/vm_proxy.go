package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"engage/cmd/engage/internal/socks"
	"engage/web/client"
)

func vmProxyCommand() *cobra.Command {
	var port int
	cmd := online("proxy VM", "Offer a SOCKS5 port on loopback whose connections start in a VM", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		if v, err := c.VM(cmd.Context(), args[0], 0); err != nil {
			return err
		} else if v.State.Final() {
			return fmt.Errorf("%s has ended: %s", v.ID, v.StateReason)
		}
		listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
		if err != nil {
			return err
		}
		proxy := socks.Proxy{User: "engage", Password: rand.Text(), Dial: func(ctx context.Context, address string) (io.ReadWriteCloser, error) {
			conn, err := c.Dial(ctx, args[0], address)
			if err != nil && ctx.Err() == nil {
				say(cmd, "%s: %v", address, err)
			}
			return conn, err
		}}
		if _, err := fmt.Fprintf(cmd.OutOrStdout(), "socks5h://%s:%s@%s\n", proxy.User, proxy.Password, listener.Addr()); err != nil {
			return err
		}
		return proxy.Serve(cmd.Context(), listener)
	})
	cmd.Long = `Offer a SOCKS5 port on loopback whose connections start in a VM, so that a
browser's traffic is guarded and recorded like the VM's own. It prints its URL,
with a fresh password, and runs until Ctrl-C.

Have the browser resolve names through the proxy too (socks5h), or those
lookups leave from this machine.`
	cmd.Flags().IntVar(&port, "port", 0, "the port on 127.0.0.1 (default a free one)")
	return cmd
}
