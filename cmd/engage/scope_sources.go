package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/safe"
)

// sources are the addresses that the client will see, and may have to allow-list.
type sources struct {
	Senders []engagement.Sender `json:"senders,omitempty"`
	// Unknown says why there are none.
	Unknown string `json:"sources_unknown,omitempty"`
}

// findSources asks the workers for their routes, which sends nothing. Only if told to does it start a local one.
func findSources(cmd *cobra.Command, text string, start bool) (found sources, err error) {
	if !start && !remote() && !localWorkerRuns(cmd) {
		return sources{Unknown: "no worker is running; --sources starts one, and sends nothing"}, nil
	}
	if found.Senders, err = askSources(cmd, text, start); err != nil && !start {
		return sources{Unknown: err.Error()}, nil
	}
	return found, err
}

func askSources(cmd *cobra.Command, text string, start bool) ([]engagement.Sender, error) {
	c, err := connect(cmd, need{worker: start})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 15*time.Second)
	defer cancel()
	return c.ScopeSources(ctx, text)
}

func (s sources) print(w io.Writer) {
	if s.Unknown != "" {
		fmt.Fprintf(w, "Source addresses to allow-list: not known, since %s\n", safe.Line(s.Unknown))
		return
	}
	fmt.Fprintln(w, "Source addresses to allow-list:")
	private := false
	for _, sender := range s.Senders {
		for _, r := range sender.Routes {
			fmt.Fprintln(w, safe.Line(fmt.Sprintf("  %s (worker %s, uplink %s, by %s)", r.Source, sender.Worker, sender.Uplink, r.Interface)))
			private = private || r.Source.IsPrivate()
		}
		if sender.Warning != "" {
			fmt.Fprintln(w, safe.Line(fmt.Sprintf("  worker %s may have others: %s", sender.Worker, sender.Warning)))
		}
	}
	if private {
		fmt.Fprintln(w, "  If a router translates a private address on the way, targets see the router's, which engage cannot know.")
	}
}
