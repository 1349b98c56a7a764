//go:build linux

// Package vmtest is the conformance suite that every back end must pass. It uses
// only the exported API of package vm, on real guests in closed namespaces.
//
//	func TestMain(m *testing.M)        { vmtest.Main(m) }
//	func TestConformance(t *testing.T) { vmtest.Run(t, "firecracker") }
//
// ENGAGE_CACHE names the image cache. ENGAGE_TEST_BIN names a folder that holds
// engage-guest, which is otherwise built. ENGAGE_TEST_LONG=1 runs all 200 cycles.
package vmtest

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"engage/images"
	"engage/test/lab"
	"engage/vm"
)

// Main runs the tests, or the worker process that some of them start and kill.
func Main(m *testing.M) {
	if job := os.Getenv(workerVariable); job != "" {
		work(job)
	}
	os.Exit(m.Run())
}

// Run runs the suite on a back end, named as in vm.Config.
func Run(t *testing.T, backend string) {
	config := Config(t, backend)
	for _, test := range []struct {
		name string
		run  func(*rig)
	}{
		{"Guest", testGuest},
		{"Confinement", testConfinement},
		{"Exec", testExec},
		{"Files", testFiles},
		{"Dial", testDial},
		{"Pause", testPause},
		{"Tree", testTree},
		{"Inheritance", testInheritance},
		{"Continuation", testContinuation},
		{"SnapshotChecks", testSnapshotChecks},
		{"Travel", testTravel},
		{"Secrets", testSecrets},
		{"Setup", testSetup},
		{"Limits", testLimits},
		{"Ends", testEnds},
		{"Adoption", testAdoption},
		{"Cycles", testCycles},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(newRig(t, config)) })
	}
}

// Config returns all of a host's configuration but its state folder, with the default
// toolkit as its Image.
func Config(t testing.TB, backend string) vm.Config {
	t.Helper()
	lab.NeedRoot(t)
	bin := os.Getenv("ENGAGE_TEST_BIN")
	if bin == "" {
		// With the Makefile's flags, so that the image and its templates are found again.
		bin = t.TempDir()
		build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", bin, "engage/cmd/engage-guest")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("building engage-guest: %v\n%s", err, out)
		}
	}
	config := vm.Config{
		Cache: cmp.Or(os.Getenv("ENGAGE_CACHE"), "/var/cache/engage"), Guest: filepath.Join(bin, "engage-guest"), Backend: backend,
	}
	recipe, err := images.Find(t.TempDir(), images.Default)
	if err == nil {
		config.Image, err = images.Builder{Cache: config.Cache, Guest: config.Guest}.Build(t.Context(), recipe)
	}
	if err != nil {
		t.Fatal(err)
	}
	return config
}
