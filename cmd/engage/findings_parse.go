package main

import "github.com/spf13/cobra"

func findingsFileCommands() []*cobra.Command { return nil }
