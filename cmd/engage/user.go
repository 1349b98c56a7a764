package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"engage/engagement"
	"engage/internal/safe"
	"engage/internal/textfile"
	"engage/web/client"
)

func consoleCommand() *cobra.Command {
	cmd := online("console [NAME]", "Print a link that signs a browser in to the console", cobra.MaximumNArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		// The console starts runs too. It shows what there is even if no worker can start.
		if _, err := connect(cmd, need{worker: true}); err != nil {
			say(cmd, "notice: nothing can run here: %v", err)
		}
		link, err := c.CreateLink(cmd.Context(), engagement.LinkRequest{Engagement: append(args, "")[0]})
		if err != nil {
			return err
		}
		say(cmd, "this link works once, until %s, and gives a browser your rights", when(&link.Expires))
		_, err = fmt.Fprintln(cmd.OutOrStdout(), safe.Line(c.URL()+link.Path))
		return err
	})
	cmd.Long = `Print a link that signs one browser in to the console, and leads to an engagement
if you name one. The session has your token's rights, and ends when the token does.`
	return cmd
}

func userCommand() *cobra.Command {
	list := online("list", "List the accounts", cobra.NoArgs, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		return printListing(cmd, func(p engagement.Paging) (engagement.Page[engagement.User], error) {
			return c.Users(cmd.Context(), p)
		}, "NAME SIGN-IN ROLES DISABLED SIGNED-IN", func(u engagement.User) []any {
			return []any{u.Name, u.SignIn, describeRoles(u), u.Disabled, when(u.SignedIn)}
		})
	})
	password := online("password USER", "Set a user's password, from standard input", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		secret, err := readPassword(cmd)
		if err == nil {
			_, err = c.ChangeUser(cmd.Context(), args[0], engagement.UserChange{Password: &secret})
		}
		return err
	})
	changing := func(use, short string, change engagement.UserChange) *cobra.Command {
		return online(use, short, cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
			_, err := c.ChangeUser(cmd.Context(), args[0], change)
			return err
		})
	}
	return group("user", "Manage the console's accounts", userAddCommand(), withJSON(list), userRoleCommand(), password,
		changing("disable USER", "Sign a user out, and keep them out", engagement.UserChange{Disabled: new(true)}),
		changing("enable USER", "Let a user sign in again", engagement.UserChange{Disabled: new(false)}),
		changing("remove-second-factor USER", "Let a user who has lost their authenticator sign in with their password", engagement.UserChange{RemoveSecondFactor: true}))
}

func describeRoles(u engagement.User) string {
	var roles []string
	if u.Role != "" {
		roles = append(roles, string(u.Role))
	}
	for _, name := range slices.Sorted(maps.Keys(u.Roles)) {
		roles = append(roles, fmt.Sprintf("%s in %s", u.Roles[name], name))
	}
	return cmp.Or(strings.Join(roles, ", "), "-")
}

// realmFlags makes the caller say where a role holds, so that a forgotten flag
// never shows one client's data to another.
func realmFlags(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "engagement", "", "the role holds in the engagement with this `name`")
	all := cmd.Flags().Bool("all", false, "the role holds on the whole server")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *all == (*name != "") {
			return errors.New("say where the role holds: --engagement NAME, or --all for the whole server")
		}
		return nil
	}
}

func userAddCommand() *cobra.Command {
	var req engagement.UserRequest
	var oidc bool
	cmd := online("add USER --role ROLE", "Make an account; its password is read from standard input", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		if req.Name = args[0]; oidc {
			req.SignIn = engagement.ByOIDC
		} else if req.Password, err = readPassword(cmd); err != nil {
			return err
		}
		u, err := c.CreateUser(cmd.Context(), req)
		if err != nil {
			return err
		}
		if wantsJSON(cmd) {
			return printJSON(cmd.OutOrStdout(), u)
		}
		say(cmd, "%s (%s) can sign in at %s", u.Name, describeRoles(u), c.URL())
		return nil
	})
	cmd.Flags().StringVar((*string)(&req.Role), "role", "", "viewer, operator or admin")
	cmd.Flags().BoolVar(&oidc, "oidc", false, "USER is an e-mail address, and signs in with OpenID Connect")
	realmFlags(cmd, &req.Engagement)
	_ = cmd.MarkFlagRequired("role") // it was defined above
	return withJSON(cmd)
}

func userRoleCommand() *cobra.Command {
	var change engagement.RoleChange
	cmd := online("role USER ROLE", "Make a user a viewer, an operator or an admin; none takes the role away", cobra.ExactArgs(2), func(cmd *cobra.Command, c *client.Client, args []string) error {
		if args[1] != "none" {
			change.Role = engagement.Role(args[1])
		}
		result, err := c.SetRole(cmd.Context(), args[0], change)
		if err == nil {
			say(cmd, "%s", result.Summary)
		}
		return err
	})
	realmFlags(cmd, &change.Engagement)
	return cmd
}

// readPassword asks twice on a terminal, and otherwise takes the first line of
// standard input. A password is never an argument, which others could see.
func readPassword(cmd *cobra.Command) (string, error) {
	fd := int(os.Stdin.Fd())
	if !term.IsTerminal(fd) {
		line, err := bufio.NewReader(io.LimitReader(textfile.NewReader(cmd.InOrStdin()), 4096)).ReadString('\n')
		if err != nil && line == "" {
			return "", errors.New("give the password on standard input")
		}
		return strings.TrimRight(line, "\r\n"), nil
	}
	var typed []string
	for _, prompt := range []string{"password: ", "again: "} {
		secret, err := readHidden(cmd, fd, prompt)
		if err != nil {
			return "", err
		}
		typed = append(typed, string(secret))
	}
	if typed[0] != typed[1] {
		return "", errors.New("the two passwords differ")
	}
	return typed[0], nil
}
