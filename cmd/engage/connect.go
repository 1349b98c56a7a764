package main

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/web/client"
)

// A need is what a command wants of the local stack, if that is what it uses.
type need struct {
	worker bool
	// toolkits are built first, so that their progress can be shown.
	toolkits []string
}

// remote reports whether the environment names a server.
func remote() bool { return os.Getenv("ENGAGE_SERVER") != "" }

// connect returns a client of the server that the environment names, or else
// of the local one, which it starts if need be.
func connect(cmd *cobra.Command, n need) (*client.Client, error) {
	config := client.Config{URL: os.Getenv("ENGAGE_SERVER")}
	var err error
	if remote() {
		config.TLS, err = trustedRoots()
	} else {
		config, err = startLocal(cmd, n)
	}
	if err != nil {
		return nil, err
	}
	if token := strings.TrimSpace(os.Getenv("ENGAGE_TOKEN")); token != "" {
		config.Token = token
	}
	if config.Token == "" {
		return nil, errors.New("ENGAGE_SERVER is set and ENGAGE_TOKEN is not; ask the server's admin for a token")
	}
	return client.New(config)
}

// trustedRoots returns the certificates in the file that ENGAGE_CA names, or nil for the system's.
func trustedRoots() (*tls.Config, error) {
	path := os.Getenv("ENGAGE_CA")
	if path == "" {
		return nil, nil
	}
	roots := x509.NewCertPool()
	if err := addCertificates(roots, path); err != nil {
		return nil, fmt.Errorf("ENGAGE_CA: %w", err)
	}
	return &tls.Config{RootCAs: roots}, nil
}

func addCertificates(roots *x509.CertPool, path string) error {
	pem, err := readText(path)
	if err == nil && !roots.AppendCertsFromPEM([]byte(pem)) {
		return fmt.Errorf("%s holds no certificate in PEM", path)
	}
	return err
}

// An action is a command's work, once it has a client.
type action func(cmd *cobra.Command, c *client.Client, args []string) error

// online returns a command that talks to the server and needs no worker.
func online(use, short string, args cobra.PositionalArgs, run action) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd, need{})
		if err != nil {
			return err
		}
		return run(cmd, c, args)
	}}
}

// ordersWorker names the annotation that withWorker sets.
const ordersWorker = "orders-worker"

// withWorker marks an order that the worker carries out on what it already
// holds, so that the local one is started again for it. A reader starts none.
func withWorker(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations = map[string]string{ordersWorker: "yes"}
	return cmd
}

// withJSON adds the flag that wantsJSON reads.
func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func wantsJSON(cmd *cobra.Command) bool {
	asJSON, _ := cmd.Flags().GetBool("json") // false for a command without the flag
	return asJSON
}

// collect reads a whole listing.
func collect[T any](page func(engagement.Paging) (engagement.Page[T], error)) ([]T, error) {
	items := []T{}
	for item, err := range client.All(page) {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// printListing prints a whole listing as a table, or as a JSON array.
func printListing[T any](cmd *cobra.Command, page func(engagement.Paging) (engagement.Page[T], error), header string, row func(T) []any) error {
	items, err := collect(page)
	switch {
	case err != nil:
		return err
	case wantsJSON(cmd):
		return printJSON(cmd.OutOrStdout(), items)
	}
	return printTable(cmd.OutOrStdout(), header, items, row)
}

// printLines prints a listing as JSON, an item a line, without holding it in memory.
func printLines[T any](cmd *cobra.Command, items iter.Seq2[T, error]) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	lines := json.NewEncoder(out)
	for item, err := range items {
		if err == nil {
			err = lines.Encode(item)
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
	}
	return out.Flush()
}
