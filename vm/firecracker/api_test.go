//go:build linux

package firecracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"engage/vm/internal/backend"
)

// These tests check our side against a stand-in for Firecracker's API, and run
// anywhere. They are no proof that Firecracker agrees: `make test-firecracker` is.

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want one that says %q", err, text)
	}
}

// savedVM returns a VM to restore, whose folder is too deep for a socket's name.
func savedVM(t *testing.T) *backend.VM {
	vm := &backend.VM{
		Dir: filepath.Join(t.TempDir(), strings.Repeat("deep", 30)), From: t.TempDir(), UID: os.Getuid(),
		Tap: "tap0", MemoryMiB: 2, CPUs: 3, DiskMiB: 1, KernelArgs: "console=ttyS0",
	}
	check(t, os.Mkdir(vm.Dir, 0o700),
		fill(filepath.Join(vm.From, backend.DiskFile), "old disk", 1<<20),
		fill(filepath.Join(vm.From, backend.StateFile), "old state", 9))
	return vm
}

func fill(path, start string, size int64) error {
	return errors.Join(os.WriteFile(path, []byte(start), 0o600), os.Truncate(path, size))
}

// standIn serves the VM's socket, and returns a function that gives the requests
// so far. Unless handle answers, a request succeeds.
func standIn(t *testing.T, vm *backend.VM, handle http.HandlerFunc) (requests func() []string) {
	var mu sync.Mutex
	var seen []string
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		seen = append(seen, strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Method, r.URL.Path, body)))
		mu.Unlock()
		if !r.Close {
			t.Errorf("%s would keep one of Firecracker's ten connections", r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		if handle != nil {
			handle(w, r)
		}
		w.WriteHeader(http.StatusNoContent)
	})}
	server.ErrorLog = log.New(io.Discard, "", 0)
	check(t, backend.ShortPath(filepath.Join(vm.Dir, socketFile), func(path string) error {
		l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		if err == nil {
			l.SetUnlinkOnClose(false)
			go func() { _ = server.Serve(l) }()
		}
		return err
	}))
	t.Cleanup(func() { server.Close() })
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return seen
	}
}

func TestRequests(t *testing.T) {
	vm := savedVM(t)
	requests := standIn(t, vm, nil)
	c := connect(t.Context(), vm)
	check(t, c.boot(vm), c.load(), c.pause(), c.save(), c.resume())
	want := []string{
		`PUT /machine-config {"mem_size_mib":2,"vcpu_count":3}`,
		`PUT /boot-source {"boot_args":"console=ttyS0 reboot=k","initrd_path":"/initramfs","kernel_image_path":"/kernel"}`,
		`PUT /drives/root {"drive_id":"root","is_read_only":true,"is_root_device":false,"path_on_host":"/root-disk"}`,
		`PUT /drives/scratch {"drive_id":"scratch","is_read_only":false,"is_root_device":false,"path_on_host":"/disk"}`,
		`PUT /network-interfaces/link {"guest_mac":"02:65:6e:67:00:02","host_dev_name":"tap0","iface_id":"link"}`,
		`PUT /actions {"action_type":"InstanceStart"}`,
		`PUT /snapshot/load {"mem_file_path":"/memory","resume_vm":true,"snapshot_path":"/state"}`,
		`PATCH /vm {"state":"Paused"}`,
		`PUT /snapshot/create {"mem_file_path":"/outbox/memory","snapshot_path":"/outbox/state","snapshot_type":"Full"}`,
		`PATCH /vm {"state":"Resumed"}`,
	}
	if diff := cmp.Diff(want, requests()); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyTheCallersDeadlineCounts(t *testing.T) {
	vm := savedVM(t)
	standIn(t, vm, func(http.ResponseWriter, *http.Request) { time.Sleep(600 * time.Millisecond) })
	check(t, new(Firecracker).Pause(t.Context(), vm))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := new(Firecracker).Pause(ctx, vm); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("error = %v, want the deadline", err)
	}
}

func TestAnswersAreBoundedText(t *testing.T) {
	for want, handle := range map[string]http.HandlerFunc{
		`PATCH /vm: "not now\x1b[2J`: func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"fault_message": "not now\u001b[2J%s"}`, strings.Repeat("!", 9000))
		},
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			_, err := io.WriteString(w, `{"fault_message": "`)
			for err == nil {
				_, err = io.WriteString(w, strings.Repeat("endless ", 1000))
			}
		},
		`"go there"`: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(http.StatusTemporaryRedirect)
			fmt.Fprint(w, `{"fault_message": "go there"}`)
		},
	} {
		vm := savedVM(t)
		requests := standIn(t, vm, handle)
		err := new(Firecracker).Pause(t.Context(), vm)
		wantError(t, err, want)
		if len(fmt.Sprint(err)) > 600 || len(requests()) != 1 {
			t.Errorf("%s: a message of %d bytes after %d requests", want, len(fmt.Sprint(err)), len(requests()))
		}
	}
}
