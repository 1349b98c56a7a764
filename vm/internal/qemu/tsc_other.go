//go:build linux && !amd64

package qemu

// readTSC has no counter to read here, so the guest measures its own.
func readTSC() uint64 { return 0 }
