//go:build linux

package vm_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"engage/images"
	"engage/test/bench/figure"
	"engage/vm"
	"engage/vm/internal/link"
	"engage/vm/internal/vmtest"
	"engage/vm/internal/wire"
)

type bench struct {
	*testing.B
	dir      string
	image    *images.Image
	host     *vm.Host
	template *vm.Snapshot
	count    int
}

func newBench(b *testing.B) *bench {
	config := vmtest.Config(b, backend())
	config.Dir = b.TempDir()
	x := &bench{B: b, dir: config.Dir, image: config.Image}
	var err error
	x.host, err = vm.Open(b.Context(), config)
	x.ok(err)
	b.Cleanup(func() {
		for _, m := range x.host.Machines() {
			x.ok(m.Destroy(context.Background()))
		}
		x.ok(x.host.Close())
	})
	x.template, err = x.host.Template(b.Context(), config.Image, vm.Size{})
	x.ok(err)
	return x
}

func (x *bench) ok(err error) {
	x.Helper()
	if err != nil {
		x.Fatal(err)
	}
}

func (x *bench) id() string {
	x.count++
	return fmt.Sprint(x.count)
}

func (x *bench) restore() *vm.Machine {
	ns, err := link.Closed()
	x.ok(err)
	defer ns.Close()
	m, err := x.host.Restore(x.Context(), vm.Spec{ID: x.id(), From: x.template, Namespace: link.Path(ns), Tap: wire.Tap, TTL: time.Hour})
	x.ok(err)
	return m
}

func (x *bench) boot() *vm.Machine {
	m, err := x.host.Boot(x.Context(), x.image, x.template.Info().Size)
	x.ok(err)
	x.Cleanup(func() { x.ok(m.Destroy(context.Background())) })
	return m
}

func (x *bench) run(m *vm.Machine) {
	e, err := m.Start(x.Context(), x.id(), vm.Command{Argv: []string{"true"}})
	x.ok(err)
	_, err = e.Attach(x.Context(), vm.Offsets{}, nil, nil)
	x.ok(err)
}

func (x *bench) report(total time.Duration, unit string) {
	x.ReportMetric(total.Seconds()*1000/float64(x.N), unit)
}

func timed(total *time.Duration, f func()) {
	start := time.Now()
	f()
	*total += time.Since(start)
}

// BenchmarkRestore times a fresh VM up to the end of its first command, against a boot.
func BenchmarkRestore(b *testing.B) {
	x := newBench(b)
	var boot, restore, first, second time.Duration
	timed(&boot, func() { x.run(x.boot()) })
	for b.Loop() {
		var m *vm.Machine
		timed(&restore, func() { m = x.restore() })
		timed(&first, func() { x.run(m) })
		timed(&second, func() { x.run(m) })
		x.ok(m.Destroy(b.Context()))
	}
	x.report(restore, "ms/restore")
	x.report(first, "ms/first-command")
	x.report(second, "ms/next-command")
	b.ReportMetric(float64(restore+first)/float64(b.N)/float64(boot), "x-boot")
}

// BenchmarkSnapshot times the pause and, on QEMU, compares it with a full dump.
func BenchmarkSnapshot(b *testing.B) {
	x := newBench(b)
	for b.Loop() {
		m := x.restore()
		x.run(m)
		began := time.Now()
		s, err := m.Snapshot(b.Context(), vm.SnapshotSpec{ID: "timed"})
		x.ok(err)
		figure.Add("whole snapshot", figure.Since(began), 0)
		var dump float64
		if x.host.Backend().Name == "qemu" {
			dump = figure.Milliseconds(func() { x.dump(m) })
		}
		figure.Add("pause for a snapshot", s.Info().Pause.Seconds()*1000, dump)
		x.ok(x.host.RemoveSnapshot("timed"))
		x.ok(m.Destroy(b.Context()))
	}
}

// dump has QEMU migrate a stopped guest into a file, as fast as it can.
func (x *bench) dump(m *vm.Machine) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(x.dir, "machines", m.ID(), "vmm", "qmp")})
	x.ok(err)
	defer conn.Close()
	f, err := os.Create(filepath.Join(x.dir, "dump"))
	x.ok(err)
	defer f.Close()
	answers := json.NewDecoder(conn)
	call := func(command, arguments string, rights []byte) string {
		_, _, err := conn.WriteMsgUnix(fmt.Appendf(nil, `{"execute":%q,"arguments":{%s}}`, command, arguments), rights, nil)
		var answer struct{ Return, Error json.RawMessage }
		for x.ok(err); answer.Return == nil; {
			if x.ok(answers.Decode(&answer)); answer.Error != nil {
				x.Fatalf("%s: %s", command, answer.Error)
			}
		}
		return string(answer.Return)
	}
	call("qmp_capabilities", "", nil)
	call("migrate-set-parameters", `"max-bandwidth":1099511627776`, nil)
	call("getfd", `"fdname":"dump"`, unix.UnixRights(int(f.Fd())))
	call("stop", "", nil)
	call("migrate", `"uri":"fd:dump"`, nil)
	for status := ""; !strings.Contains(status, `"completed"`); time.Sleep(2 * time.Millisecond) {
		if status = call("query-migrate", "", nil); strings.Contains(status, `"failed"`) {
			x.Fatal(status)
		}
	}
}

// BenchmarkMemory compares what one of 20 idle forks takes with a booted VM, keepers
// included. Booted VMs share next to nothing, so a few stand for any number.
func BenchmarkMemory(b *testing.B) {
	const count, booted = 20, 5
	for b.Loop() {
		x := newBench(b)
		for range count {
			x.run(x.restore())
		}
		forks := x.memory()
		for _, m := range x.host.Machines() {
			x.ok(m.Destroy(b.Context()))
		}
		for range booted {
			x.run(x.boot())
		}
		figure.Add("memory of each of 20 idle forks", forks/count, x.memory()/booted)
	}
}

// memory sums, in MiB, the proportional set sizes of this process's descendants, and
// adds the template's size: little of it may be mapped, but all of it is loaded.
func (x *bench) memory() float64 {
	var kib int64
	var visit func(pid string)
	visit = func(pid string) {
		lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
		for _, list := range lists {
			children, _ := os.ReadFile(list) // a thread may end
			for child := range strings.FieldsSeq(string(children)) {
				rollup, err := os.ReadFile("/proc/" + child + "/smaps_rollup")
				x.ok(err)
				_, pss, _ := strings.Cut(string(rollup), "\nPss:")
				var n int64
				_, err = fmt.Sscan(pss, &n)
				x.ok(err)
				kib += n
				visit(child)
			}
		}
	}
	visit("self")
	if len(x.host.Machines()) > 0 {
		kib += x.template.Info().Bytes >> 10
	}
	return float64(kib) / 1024
}
