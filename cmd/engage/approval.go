package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/safe"
	"engage/web/client"
)

func approvalCommands() []*cobra.Command {
	get := func(cmd *cobra.Command, c *client.Client, args []string) (engagement.Approval, error) {
		return c.Approval(cmd.Context(), args[0], 0)
	}
	show := answering("show ID", "Show a request, with the scope file of a start or an amendment", cobra.ExactArgs(1), get, printApproval)
	return []*cobra.Command{
		approveCommand(),
		denyCommand(),
		group("approval", "Ask for a gated target or a listener, and list what is asked", approvalRequestCommand(), approvalListCommand(), show),
	}
}

func approveCommand() *cobra.Command {
	var (
		ttl  time.Duration
		note string
	)
	cmd := answering("approve ID", "Grant a request for a limited time", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (engagement.Approval, error) {
		a, err := c.Approve(cmd.Context(), args[0], engagement.Answer{TTLSeconds: ttl.Seconds(), Note: note})
		a.Scope = ""
		return a, err
	}, printApproval)
	cmd.Flags().Var(duration(&ttl, 0), "for", "how long the grant lasts (default as was asked)")
	cmd.Flags().StringVar(&note, "note", "", "a word for the one who asked, and the audit log")
	return cmd
}

func denyCommand() *cobra.Command {
	var answer engagement.Answer
	cmd := answering("deny ID", "Refuse a request, or end a grant early", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (engagement.Approval, error) {
		a, err := c.Deny(cmd.Context(), args[0], answer)
		a.Scope = ""
		return a, err
	}, printApproval)
	cmd.Flags().StringVar(&answer.Note, "note", "", "why, for the one who asked and the audit log")
	return cmd
}

func approvalListCommand() *cobra.Command {
	var all bool
	cmd := online("list [NAME]", "List the approvals that are pending or in force", cobra.MaximumNArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		page := engagement.Pages(cmd.Context(), c.Approvals, append(args, "")[0], engagement.ApprovalFilter{All: all})
		return printListing(cmd, page, "ID ENGAGEMENT STATE UNTIL BY FOR REASON", func(a engagement.Approval) []any {
			return []any{a.ID, a.Engagement, a.State, when(&a.Expires), a.RequestedBy, safe.Shorten(a.Summary, 70), safe.Shorten(a.Reason, 50)}
		})
	})
	cmd.Flags().BoolVar(&all, "all", false, "also those that are over")
	return withJSON(cmd)
}

func approvalRequestCommand() *cobra.Command {
	var (
		req      engagement.ApprovalRequest
		ttl      time.Duration
		vm, port string
		wait     bool
	)
	cmd := online("request NAME [TARGET] --reason TEXT", "Ask for a gated target or a listener, and print the request's ID", cobra.RangeArgs(1, 2), func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		req.Target, req.TTLSeconds = append(args, "")[1], ttl.Seconds()
		if req.Listener, err = parseListener(vm, port); err != nil {
			return err
		}
		a, err := c.RequestApproval(cmd.Context(), args[0], req)
		if err != nil {
			return err
		}
		say(cmd, "asked to %s; an operator grants it with `engage approve %s`", a.Summary, a.ID)
		if !wantsJSON(cmd) {
			fmt.Fprintln(cmd.OutOrStdout(), a.ID)
		}
		for wait && a.State == engagement.ApprovalPending {
			if a, err = c.Approval(cmd.Context(), a.ID, time.Minute); err != nil {
				return err
			}
		}
		if wantsJSON(cmd) {
			err = printJSON(cmd.OutOrStdout(), a)
		}
		if a.State.Final() {
			return fmt.Errorf("%s is %s: %s", a.ID, a.State, cmp.Or(a.Note, "no reason was given"))
		}
		return err
	})
	cmd.Example = `  engage approval request acme 10.0.9.4 --for 30m --reason "check the TLS settings"
  engage approval request acme --vm vm-4kq2m7xw5fzc --listen 8080/tcp --reason "see whether the importer fetches URLs"`
	flags := cmd.Flags()
	flags.StringVar(&req.Reason, "reason", "", "why, for the person who decides")
	flags.Var(duration(&ttl, 0), "for", "for how long, counted from the grant (default 1h)")
	flags.StringVar(&port, "listen", "", "ask for a listener on this `PORT[/udp]`")
	flags.StringVar(&vm, "vm", "", "the `VM` that listens")
	flags.BoolVar(&wait, "wait", false, "wait for the answer, and fail unless it is a grant")
	cmd.MarkFlagsRequiredTogether("listen", "vm")
	_ = cmd.MarkFlagRequired("reason") // it was defined above
	return withJSON(cmd)
}

// parseListener returns nil if no port is given.
func parseListener(vm, text string) (l *engagement.Listener, err error) {
	if text == "" {
		return l, nil
	}
	port, protocol, _ := strings.Cut(strings.ToLower(text), "/")
	l = &engagement.Listener{VM: vm, Protocol: cmp.Or(protocol, "tcp")}
	if l.Port, err = strconv.Atoi(port); err != nil {
		return nil, errors.New("--listen: write the port as in 8080, 8080/tcp or 53/udp")
	}
	return l, nil
}

func printApproval(cmd *cobra.Command, a engagement.Approval) error {
	w := cmd.OutOrStdout()
	line := func(format string, args ...any) { fmt.Fprintln(w, safe.Line(fmt.Sprintf(format, args...))) }
	if a.State.Final() {
		line("%s is %s", a.ID, a.State)
	} else {
		line("%s is %s until %s", a.ID, a.State, when(&a.Expires))
	}
	line("  what:     %s", a.Summary)
	line("  asked:    by %s in %s, for %v: %s", a.RequestedBy, a.Engagement, time.Duration(a.TTLSeconds)*time.Second, cmp.Or(a.Reason, "no reason was given"))
	if a.Own {
		line("  answered: by %s, with no second person", a.DecidedBy)
	} else if a.Decided != nil {
		line("  answered: by %s", a.DecidedBy)
	}
	if a.EndedBy != "" {
		line("  ended:    by %s, at %s", a.EndedBy, when(&a.Expires))
	}
	if a.Note != "" {
		line("  note:     %s", a.Note)
	}
	for _, route := range a.Routes {
		line("  reached:  at %s", netip.AddrPortFrom(route.Source, uint16(a.Listener.Port)))
	}
	_, err := io.WriteString(w, safe.Text(a.Scope))
	return err
}
