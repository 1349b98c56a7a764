package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/safe"
	"engage/web/client"
)

func requestsCommand() *cobra.Command {
	var filter engagement.RequestFilter
	cmd := online("requests NAME [ID]", "Search the HTTP requests of an engagement's VMs, or show one", cobra.RangeArgs(1, 2), func(cmd *cobra.Command, c *client.Client, args []string) error {
		if len(args) == 2 {
			return showRequest(cmd, c, args[0], args[1])
		}
		filter.Method = strings.ToUpper(filter.Method)
		page := engagement.Pages(cmd.Context(), c.Requests, args[0], filter)
		if wantsJSON(cmd) {
			return printLines(cmd, client.All(page))
		}
		return printListing(cmd, page, "ID AT VERDICT STATUS SIZE METHOD URL REASON", func(r engagement.Request) []any {
			r.Path = safe.Shorten(r.Path, 60)
			url, size := r.URL(), "-"
			if r.Count > 1 {
				url = fmt.Sprintf("(%d requests)", r.Count)
			}
			if r.Micros > 0 && r.Status > 0 {
				size = strconv.FormatInt(r.Size, 10)
			}
			return []any{r.ID, when(&r.At), r.Verdict, lineOrDash(r.Status), size, cmp.Or(r.Method, "-"), url, r.Reason}
		})
	})
	cmd.Long = `Search the HTTP requests of an engagement's VMs, or show one with its answer.

A TLS connection is listed as not read, unless it went through the proxy or its
VM was made with --read-tls.`
	flags := cmd.Flags()
	flags.StringVar(&filter.Host, "host", "", "only this `name`, address or prefix")
	flags.IntVar(&filter.Port, "port", 0, "only this port")
	flags.StringVar(&filter.Method, "method", "", "only this method")
	flags.StringVar(&filter.Path, "path", "", "only those whose path or query holds this `text`")
	flags.StringVar(&filter.Status, "status", "", "only these `statuses`, as in 200,3xx; or all others, as in '!404'")
	flags.BoolVar(&filter.Unread, "unread", false, "only the connections that were not read")
	flags.BoolVar(&filter.Service, "service", false, "only those to the scope's services")
	flags.StringVar(&filter.Run, "run", "", "only the run with this `ID`")
	flags.StringVar(&filter.VM, "vm", "", "only the VM with this `ID`")
	flags.Func("since", "only from this `time` on, such as 14:07 or 2027-01-12T14:07:00Z", moment(&filter.Since))
	flags.Func("until", "only up to this `time`", moment(&filter.Until))
	return withJSON(cmd)
}

func showRequest(cmd *cobra.Command, c *client.Client, name, text string) error {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id < 0 {
		return fmt.Errorf("%q is not a request's ID, which is the number in the listing's first column", text)
	}
	r, err := c.Request(cmd.Context(), name, id)
	if err != nil {
		return err
	}
	if wantsJSON(cmd) {
		return printJSON(cmd.OutOrStdout(), r)
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), safe.Text(r.Transcript()))
	return err
}
