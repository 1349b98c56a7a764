package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"engage/internal/safe"
	"engage/scope"
)

func scopeExplainCommand() *cobra.Command {
	var method, path string
	cmd := &cobra.Command{
		Use:   "explain FILE|NAME DEST",
		Short: "Say whether a scope allows a destination, and by which line",
		Long: `Say whether a scope allows a destination, and by which line.

A file is judged offline, without the window and without looking up a name. A
live engagement is judged by the rules in force: its state, its window, its
approvals, and the addresses of the names that it shuts.

Exit status: 0 allowed, 1 denied, 2 the file is refused, 3 any other failure.`,
		Example: `  engage scope explain scope.yaml 203.0.113.7:443/tcp
  engage scope explain scope.yaml '[2001:db8::1]:53/udp'
  engage scope explain acme 203.0.113.7/icmp
  engage scope explain scope.yaml api.example.com:443/tcp --method DELETE --path /v2/users`,
		Args:        cobra.ExactArgs(2),
		Annotations: map[string]string{failureStatus: "3"},
		RunE: func(cmd *cobra.Command, args []string) error {
			dest, err := scope.ParseDest(args[1])
			if err != nil {
				return err
			}
			var request *scope.Request
			if cmd.Flags().Changed("method") || cmd.Flags().Changed("path") {
				request = &scope.Request{Name: dest.Name, Port: dest.Port, Method: method, Path: path}
			}
			explain := explainFile
			if _, err := os.Stat(args[0]); errors.Is(err, fs.ErrNotExist) && args[0] != "-" && !strings.ContainsAny(args[0], `./\`) {
				explain = explainLive
			}
			d, err := explain(cmd, args[0], dest, request)
			if err != nil {
				return err
			}
			if wantsJSON(cmd) {
				err = printJSON(cmd.OutOrStdout(), d)
			} else {
				err = printExplanation(cmd.OutOrStdout(), args[0], dest, d)
			}
			if err == nil && !d.Allowed {
				return exitError{status: 1}
			}
			return err
		},
	}
	cmd.Flags().StringVar(&method, "method", "GET", "judge an HTTP request with this method")
	cmd.Flags().StringVar(&path, "path", "/", "judge an HTTP request with this path")
	return withJSON(cmd)
}

func explainFile(cmd *cobra.Command, path string, dest scope.Dest, request *scope.Request) (scope.Decision, error) {
	s, err := loadScope(cmd, path, 2)
	if err != nil {
		return scope.Decision{}, err
	}
	if request != nil && s.DecideProxy(dest).Allowed {
		return s.DecideRequest(*request), nil
	}
	d := s.Decide(dest)
	if names := s.ExcludedNames(); d.Allowed && dest.Name == "" && len(names) > 0 {
		say(cmd, "notice: the guard also shuts the addresses of names such as %s, which a file does not give; once it has started, name the engagement instead", names[0])
	}
	return d, nil
}

func explainLive(cmd *cobra.Command, name string, dest scope.Dest, request *scope.Request) (scope.Decision, error) {
	if request != nil {
		return scope.Decision{}, fmt.Errorf("--method and --path are judged against a scope file, and there is no file %s", name)
	}
	c, err := connect(cmd, need{})
	if err != nil {
		return scope.Decision{}, fmt.Errorf("there is no file %s, and no server to ask about an engagement of that name: %w", name, err)
	}
	return c.Explain(cmd.Context(), name, dest.String())
}

func printExplanation(w io.Writer, path string, dest scope.Dest, d scope.Decision) error {
	verdict := "denied"
	if d.Allowed {
		verdict = "allowed"
	}
	if d.Line > 0 {
		verdict += fmt.Sprintf(" by %s:%d", path, d.Line)
	}
	_, err := fmt.Fprintln(w, safe.Line(fmt.Sprintf("%s is %s: %s", dest, verdict, d.Reason)))
	return err
}
