package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"engage/egress"
	"engage/engagement/worker"
	"engage/internal/disk"
)

// uplinkFile is the format of ENGAGE_HOME/uplinks.json.
type uplinkFile struct {
	Version int             `json:"version"`
	Uplinks []egress.Uplink `json:"uplinks"`
}

const uplinkVersion = 1

var uplinkName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

func uplinkPath() (string, error) {
	home, err := homeDir()
	return filepath.Join(home, "uplinks.json"), err
}

func readUplinks() ([]egress.Uplink, error) {
	path, err := uplinkPath()
	if err != nil {
		return nil, err
	}
	file := uplinkFile{Version: uplinkVersion, Uplinks: []egress.Uplink{}}
	data, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return file.Uplinks, nil
	} else if err != nil {
		return nil, err
	}
	defer data.Close()
	// A mistyped "interface" must not turn a VPN into the host's own routes.
	decoder := json.NewDecoder(data)
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&file); file.Version != uplinkVersion {
		err = fmt.Errorf("it has format %d, and this engage reads format %d", file.Version, uplinkVersion)
	}
	for _, u := range file.Uplinks {
		err = errors.Join(err, u.Validate())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file.Uplinks, nil
}

// editUplinks replaces or removes the uplink with a name, and waits until a local worker has seen that.
func editUplinks(cmd *cobra.Command, name string, with ...egress.Uplink) error {
	uplinks, err := readUplinks()
	if err != nil {
		return err
	}
	named := func(u egress.Uplink) bool { return u.Name == name }
	if len(with) == 0 && !slices.ContainsFunc(uplinks, named) {
		return fmt.Errorf("there is no uplink %q; see `engage uplink list`", name)
	}
	data, err := json.MarshalIndent(uplinkFile{uplinkVersion, append(slices.DeleteFunc(uplinks, named), with...)}, "", "  ")
	if err != nil {
		return err
	}
	path, err := uplinkPath()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := disk.Replace(path, 0o644, disk.Bytes(append(data, '\n'))); err != nil {
		return err
	}
	if stack, err := localStack(cmd); err == nil && stack.WorkerRunning(cmd.Context()) {
		time.Sleep(1500 * time.Millisecond) // it reads the file, and tells the server, every second
	}
	return nil
}

func uplinkCommand() *cobra.Command {
	remove := &cobra.Command{
		Use: "rm NAME", Short: "Remove an uplink; traffic that used it stops", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return editUplinks(cmd, args[0]) },
	}
	list := withJSON(&cobra.Command{
		Use: "list", Short: "List the uplinks that were added on this host", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			uplinks, err := readUplinks()
			switch {
			case err != nil:
				return err
			case wantsJSON(cmd):
				return printJSON(cmd.OutOrStdout(), uplinks)
			}
			return printTable(cmd.OutOrStdout(), "NAME NAMESPACE INTERFACE SOURCE RESOLVERS", uplinks, func(u egress.Uplink) []any {
				source, _ := u.Source.MarshalText() // empty if there is none
				return []any{u.Name, cmp.Or(u.Namespace, "-"), cmp.Or(u.Interface, "-"), cmp.Or(string(source), "-"), strings.Trim(fmt.Sprint(u.Resolvers), "[]")}
			})
		},
	})
	return group("uplink", "Name the ways out of this host's worker", uplinkAddCommand(), list, remove, repinCommand())
}

func repinCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "repin ENGAGEMENT_ID",
		Short: "Accept this host's present routes as an engagement's way out",
		Long: `Accept this host's present routes as an engagement's way out.

An engagement on the host's own routes keeps to the interface and gateway that
each target had at its start. When they change, as when a VPN drops, nothing is
sent there. Run this on the worker, once you know that the new way leads to the
client. The reason in "engage flows" has the engagement's ID.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := workerDir()
			if err != nil {
				return err
			}
			if err := worker.Repin(cmd.Context(), dir, args[0]); err != nil {
				return err
			}
			say(cmd, "%s now keeps to the present routes", args[0])
			return nil
		},
	}
}

func uplinkAddCommand() *cobra.Command {
	var (
		u         egress.Uplink
		source    string
		resolvers []string
	)
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add or replace a way out, for scopes that say uplink: NAME",
		Long: `Add or replace a way out, for scopes that say uplink: NAME.

While an uplink's interface is down nothing leaves: there is no falling back to
the default route. The uplink "host" is this host's own routes and resolvers,
unless you replace it.`,
		Example: `  engage uplink add client-vpn --interface tun0 --resolver 10.0.0.53
  engage uplink add fixed --source 198.51.100.7 --resolver 198.51.100.1`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if u.Name = args[0]; !uplinkName.MatchString(u.Name) {
				return fmt.Errorf("%q cannot name an uplink; use up to 63 lowercase letters, digits and . _ -", u.Name)
			}
			if u.Namespace != "" && !strings.Contains(u.Namespace, "/") {
				u.Namespace = filepath.Join("/run/netns", u.Namespace)
			}
			if u.Namespace != "" {
				if u.Namespace, err = filepath.Abs(u.Namespace); err != nil {
					return err
				}
				if _, err := os.Stat(u.Namespace); err != nil {
					return err
				}
			}
			if err := u.Source.UnmarshalText([]byte(source)); err != nil {
				return err
			}
			for _, text := range resolvers {
				resolver, err := netip.ParseAddrPort(text)
				if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
					resolver = netip.AddrPortFrom(addr, 53)
				} else if err != nil {
					return fmt.Errorf("--resolver: %q is not an address", text)
				}
				u.Resolvers = append(u.Resolvers, resolver)
			}
			if err := u.Validate(); err != nil {
				return err
			}
			if len(u.Resolvers) == 0 {
				say(cmd, "notice: %s has no --resolver, so no name will resolve through it", u.Name)
			}
			return editUplinks(cmd, u.Name, u)
		},
	}
	cmd.Flags().StringVar(&u.Interface, "interface", "", "the only interface to leave by")
	cmd.Flags().StringVar(&u.Namespace, "namespace", "", "name or `path` of a network namespace to leave by")
	cmd.Flags().StringVar(&source, "source", "", "the only `address` to send from")
	cmd.Flags().StringSliceVar(&resolvers, "resolver", nil, "`address` of a DNS server to ask through this uplink")
	return cmd
}
