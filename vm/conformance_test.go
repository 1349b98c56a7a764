//go:build linux

package vm_test

import (
	"cmp"
	"os"
	"testing"

	"engage/vm/internal/vmtest"
)

func TestMain(m *testing.M) { vmtest.Main(m) }

// backend is the one that every host has, unless ENGAGE_TEST_BACKEND names another.
func backend() string { return cmp.Or(os.Getenv("ENGAGE_TEST_BACKEND"), "qemu-emulated") }

func TestConformance(t *testing.T) { vmtest.Run(t, backend()) }
