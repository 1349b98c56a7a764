//go:build !linux

package main

import (
	"errors"

	"github.com/spf13/cobra"

	"engage/web/client"
)

// Away from Linux, engage is only a client.

func hostCommands() []*cobra.Command { return nil }

func evidenceHostCommands() []*cobra.Command { return nil }

func imageHostCommands() []*cobra.Command { return nil }

func addWorkerRole(*cobra.Command) {}

func startLocal(*cobra.Command, need) (client.Config, error) {
	return client.Config{}, errors.New("engage runs its VMs on Linux; name a server in ENGAGE_SERVER, and give its token in ENGAGE_TOKEN")
}

func localWorkerRuns(*cobra.Command) bool { return false }
