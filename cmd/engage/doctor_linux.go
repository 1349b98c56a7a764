package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"engage/egress"
	"engage/images"
	"engage/internal/safe"
	"engage/scope"
	"engage/vm"
)

// A diagnosis is something that this host lacks, with its remedy.
type diagnosis struct {
	Part string `json:"part"`
	// Fatal means that engage cannot work here. Otherwise it works less well.
	Fatal bool   `json:"fatal"`
	Text  string `json:"text"`
}

func doctorCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:   "doctor",
		Short: "Say what this host lacks, and how to mend it",
		Long:  "Say what this host lacks, and how to mend it. It changes nothing, and exits with 1 if engage cannot work here.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			found, err := diagnoseWorker(cmd.Context())
			stack, stackErr := localStack(cmd)
			builder, builderErr := imageBuilder(nil)
			if err = errors.Join(err, stackErr, builderErr); err != nil {
				return err
			}
			found = append(found, diagnoses("server", true, errors.Join(stack.Check(), stack.CheckRoom()))...)
			found = append(found, diagnoses("toolkits", false, builder.Check(cmd.Context()))...)
			built, listErr := images.List(builder.Cache)
			found = append(found, diagnoses("toolkits", false, listErr)...)
			for _, image := range images.Newest(built) {
				if notice := image.Notice(); notice != "" {
					found = append(found, diagnosis{"toolkits", false, notice})
				}
			}

			out, fatal := cmd.OutOrStdout(), false
			for _, d := range found {
				level := "warning"
				if fatal = fatal || d.Fatal; d.Fatal {
					level = "problem"
				}
				if !wantsJSON(cmd) {
					fmt.Fprintf(out, "%s (%s): %s\n", level, d.Part, safe.Line(d.Text))
				}
			}
			if wantsJSON(cmd) {
				err = printJSON(out, found)
			} else if !fatal {
				fmt.Fprintln(out, "This host can run engage.")
			}
			if fatal {
				return exitError{status: 1, cause: err}
			}
			return err
		},
	})
}

// diagnoses makes one diagnosis of each line of an error.
func diagnoses(part string, fatal bool, err error) (found []diagnosis) {
	if err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			found = append(found, diagnosis{part, fatal, line})
		}
	}
	return found
}

func diagnoseWorker(ctx context.Context) ([]diagnosis, error) {
	found := []diagnosis{}
	if os.Geteuid() != 0 {
		return append(found, diagnosis{"worker", true, "a worker needs root, for the VMs' networks, and so do these checks; use sudo"}), nil
	}
	config, err := workerConfig()
	if err != nil {
		return nil, err
	}
	for _, p := range vm.Check(ctx, config.VM) {
		found = append(found, diagnosis{"VMs", p.Fatal, p.Text})
	}
	uplinks, err := config.Uplinks()
	found = append(found, diagnoses("uplinks", true, err)...)
	if !slices.ContainsFunc(uplinks, func(u egress.Uplink) bool { return u.Name == scope.HostUplink }) {
		uplinks = append(uplinks, egress.Uplink{Name: scope.HostUplink, Resolvers: egress.SystemResolvers()})
	}
	// An uplink's trouble may pass, as when a VPN comes up. The kernel's will not.
	for _, p := range egress.Doctor(uplinks...) {
		found = append(found, diagnosis{"guard", !strings.HasPrefix(p.What, "uplink "), p.What + "; " + p.Fix})
	}
	return found, nil
}

// requireFit names all that would keep a worker from working, before any work begins.
func requireFit(ctx context.Context) error {
	found, err := diagnoseWorker(ctx)
	for _, d := range found {
		if d.Fatal {
			err = errors.Join(err, errors.New(d.Text))
		}
	}
	return err
}
