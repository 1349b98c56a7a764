package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"engage/attacktree"
	"engage/engagement"
	"engage/internal/safe"
	"engage/web/client"
)

func treeCommands() []*cobra.Command {
	return []*cobra.Command{
		treeCommand(),
		markCommand(),
		cutCommand("keep", "Keep a branch or a snapshot, and prune the other children of its parent", (*client.Client).Keep),
		cutCommand("prune", "Free a branch or a snapshot and all below it; the evidence stays", (*client.Client).Prune),
	}
}

func treeCommand() *cobra.Command {
	var dot, svg bool
	cmd := online("tree NAME", "Draw an engagement's snapshots and branches", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		tree, err := c.Tree(cmd.Context(), args[0])
		out := cmd.OutOrStdout()
		switch {
		case err != nil:
			return err
		case wantsJSON(cmd):
			return tree.WriteJSON(out)
		case dot:
			return tree.WriteDOT(out)
		case svg:
			return tree.WriteSVG(out, nil)
		case len(tree.Nodes()) == 0:
			say(cmd, "the tree is empty; start it with `engage vm create %s`", args[0])
			return nil
		}
		return tree.WriteText(out)
	})
	cmd.Flags().BoolVar(&dot, "dot", false, "print it for Graphviz")
	cmd.Flags().BoolVar(&svg, "svg", false, "print it as SVG")
	withJSON(cmd).MarkFlagsMutuallyExclusive("json", "dot", "svg")
	return cmd
}

func markCommand() *cobra.Command {
	var note, outcome string
	cmd := online("mark NODE", "Set the note or the outcome of a branch or a snapshot", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		var m engagement.Mark
		if cmd.Flags().Changed("note") {
			m.Note = &note
		}
		if outcome != "" {
			if m.Outcome, err = attacktree.ParseOutcome(outcome); err != nil {
				return err
			}
		}
		return c.MarkNode(cmd.Context(), args[0], m)
	})
	cmd.Flags().StringVar(&note, "note", "", "what was tried here, or what came of it")
	cmd.Flags().StringVar(&outcome, "outcome", "", "open, kept or dead-end")
	cmd.MarkFlagsOneRequired("note", "outcome")
	return cmd
}

func cutCommand(verb, short string, do func(*client.Client, context.Context, string) (attacktree.Plan, error)) *cobra.Command {
	return answering(verb+" NODE", short, cobra.ExactArgs(1), about(do), func(cmd *cobra.Command, plan attacktree.Plan) error {
		for _, node := range plan.Free {
			fmt.Fprintln(cmd.OutOrStdout(), "freed", safe.Line(node.ID))
		}
		return nil
	})
}
