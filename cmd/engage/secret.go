package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"engage/engagement"
	"engage/web/client"
)

func secretCommand() *cobra.Command {
	list := online("list NAME", "List an engagement's secrets, without their values", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		page := engagement.Pages(cmd.Context(), c.Secrets, args[0], engagement.Paging{})
		return printListing(cmd, page, "KEY KIND HOSTS HEADER MINTER EXPIRES", func(s engagement.Secret) []any {
			kind, expires := "file", when(&s.Expires)
			if len(s.Hosts) > 0 {
				kind = "brokered"
			}
			if time.Now().After(s.Expires) {
				expires = "expired"
			}
			return []any{s.Key, kind, cmp.Or(strings.Join(s.Hosts, ","), "-"), cmp.Or(s.Header, "-"), cmp.Or(s.Minter, "-"), expires}
		})
	})
	remove := online("rm NAME KEY", "Remove a secret", cobra.ExactArgs(2), func(cmd *cobra.Command, c *client.Client, args []string) error {
		return c.RemoveSecret(cmd.Context(), args[0], args[1])
	})
	return group("secret", "Keep credentials for an engagement's runs", secretSetCommand(), withJSON(list), remove)
}

func secretSetCommand() *cobra.Command {
	var (
		req engagement.SecretRequest
		ttl time.Duration
		raw bool
	)
	// Unlike cobra's own, the complaint does not repeat what may be the value.
	args := func(_ *cobra.Command, args []string) error {
		if len(args) != 2 || strings.Contains(args[1], "=") {
			return errors.New("usage: engage secret set NAME KEY, with the value on standard input")
		}
		return nil
	}
	cmd := answering("set NAME KEY", "Store a secret, read from standard input", args, func(cmd *cobra.Command, c *client.Client, args []string) (secret engagement.Secret, err error) {
		if req.TTLSeconds = ttl.Seconds(); req.Minter == "" {
			if req.Value, err = readSecret(cmd, raw); err != nil {
				return secret, err
			}
		}
		return c.SetSecret(cmd.Context(), args[0], args[1], req)
	}, func(cmd *cobra.Command, secret engagement.Secret) error {
		say(cmd, "%s is set until %s; give it to a run with --secret %[1]s", secret.Key, when(&secret.Expires))
		return nil
	})
	cmd.Long = `Store a secret, read from standard input. It can never be read back.

A run with --secret KEY finds it at /run/secrets/KEY. With --host it is brokered:
that file holds a placeholder, and the proxy puts the value in for those hosts.`
	flags := cmd.Flags()
	flags.StringSliceVar(&req.Hosts, "host", nil, "broker it, for this `name` behind the proxy")
	flags.StringVar(&req.Header, "header", "", "the `name` of the header that carries it (default Authorization)")
	flags.StringVar(&req.Minter, "mint", "", "have the server's minter of this `name` make a value for each run")
	flags.Var(duration(&ttl, 0), "ttl", "how long it is good for (default 720h)")
	flags.BoolVar(&raw, "raw", false, "keep every byte, even the end of a single line")
	return cmd
}

// maxSecret is the server's limit on a value.
const maxSecret = 64 << 10

func readSecret(cmd *cobra.Command, raw bool) ([]byte, error) {
	if f, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return readHidden(cmd, int(f.Fd()), "value: ")
	}
	value, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), maxSecret+1))
	switch {
	case err != nil:
		return nil, err
	case len(value) > maxSecret:
		return nil, fmt.Errorf("a secret may hold %d KiB", maxSecret>>10)
	case raw:
		return value, nil
	}
	return tidySecret(value)
}

// tidySecret takes from a line of text what an editor or echo adds to it.
// Several lines, and what is not text, stay as they are.
func tidySecret(value []byte) ([]byte, error) {
	if bytes.HasPrefix(value, []byte("\xff\xfe")) || bytes.HasPrefix(value, []byte("\xfe\xff")) {
		return nil, errors.New("the value is in UTF-16; save it as UTF-8, or say --raw if that is meant")
	}
	if !utf8.Valid(value) {
		return value, nil
	}
	value = bytes.TrimPrefix(value, []byte("\ufeff"))
	if line := bytes.Trim(value, "\r\n"); !bytes.ContainsRune(line, '\n') {
		return line, nil
	}
	return value, nil
}
