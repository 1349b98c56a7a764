package main

import "github.com/spf13/cobra"

func scopeCommands() []*cobra.Command { return nil }
