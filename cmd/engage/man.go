package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// version is set by the build.
var version = "0.0.0+unknown"

// manCommand prints the manual page, made from the commands' own help.
func manCommand() *cobra.Command {
	return &cobra.Command{Use: "man", Hidden: true, Args: cobra.NoArgs, Run: func(cmd *cobra.Command, _ []string) {
		out, root := cmd.OutOrStdout(), cmd.Root()
		fmt.Fprintf(out, ".TH ENGAGE 1 \"\" \"engage %s\"\n.SH NAME\nengage \\- %s\n", version, strings.ToLower(root.Short))
		fmt.Fprint(out, ".SH SYNOPSIS\n.B engage\n.I command\n.RI [ flags ]\n")
		fmt.Fprintf(out, ".SH DESCRIPTION\n%s\n", roff(root.Long))
		for _, section := range root.Groups() {
			fmt.Fprintf(out, ".SH %s\n", strings.ToUpper(section.ID))
			for _, child := range root.Commands() {
				if child.GroupID == section.ID {
					describe(out, child)
				}
			}
		}
		fmt.Fprint(out, ".SH SEE ALSO\nThe manual is in\n.IR share/doc/engage ,\nbelow the folder that engage is installed in.\n")
	}}
}

func describe(out io.Writer, cmd *cobra.Command) {
	if cmd.Hidden {
		return
	}
	fmt.Fprintf(out, ".SS %s\n%s\n", roff(cmd.UseLine()), roff(cmp.Or(cmd.Long, cmd.Short+".")))
	for _, block := range []string{cmd.LocalFlags().FlagUsagesWrapped(100), cmd.Example} {
		if block != "" {
			fmt.Fprintf(out, ".PP\n.nf\n%s\n.fi\n", roff(strings.TrimRight(block, "\n")))
		}
	}
	for _, child := range cmd.Commands() {
		describe(out, child)
	}
}

var roff = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "\n.", "\n\\&.", "…", "...").Replace
