//go:build linux

// Engage-guest is PID 1 of every guest. On the host it is also each VM's keeper,
// which a small program can be at little cost. Nobody runs it by hand.
package main

import (
	"fmt"
	"os"
	"runtime"

	"engage/vm/guest"
)

func init() { runtime.LockOSThread() } // guest.Main needs the main thread

func main() {
	if err := guest.Main(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, "engage-guest:", err)
		os.Exit(1)
	}
}
