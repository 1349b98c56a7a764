//go:build !unix

package main

import "github.com/spf13/cobra"

// Docker's clients for Windows open no Unix socket.
func dockerCommands() []*cobra.Command { return nil }
