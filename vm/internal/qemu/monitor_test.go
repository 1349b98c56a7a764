//go:build linux

package qemu

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"engage/vm/internal/backend"
)

// QEMU 11 refuses a migration from a descriptor that is neither a socket nor a pipe.
// Older ones take a file too, so this test stands at the monitor's other end and looks.
func TestStateArrivesThroughAPipe(t *testing.T) {
	vm := &backend.VM{Dir: t.TempDir()}
	state, path := bytes.Repeat([]byte("more than a pipe holds "), 10000), filepath.Join(vm.Dir, backend.StateFile)
	if err := os.WriteFile(path, state, 0o600); err != nil {
		t.Fatal(err)
	}
	socket, err := listen(vm)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	listener, err := net.FileListener(socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	loaded := make(chan error, 1)
	go func() {
		m, err := dial(t.Context(), vm)
		if err == nil {
			err = m.load(path)
			m.close()
		}
		loaded <- err
	}()

	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	answers := json.NewEncoder(conn)
	_ = answers.Encode(object{"QMP": object{}}) // a failure shows in the next read
	var handed *os.File
	for _, want := range []string{"qmp_capabilities", "getfd", "migrate-incoming", "query-status"} {
		data, control := make([]byte, 1024), make([]byte, 1024)
		n, controlled, _, _, err := conn.(*net.UnixConn).ReadMsgUnix(data, control)
		var request struct{ Execute, ID string }
		if err != nil || json.Unmarshal(data[:n], &request) != nil || request.Execute != want {
			t.Fatalf("got %q and %v, want %s", data[:n], err, want)
		}
		messages, _ := unix.ParseSocketControlMessage(control[:controlled])
		for _, message := range messages {
			if fds, err := unix.ParseUnixRights(&message); err == nil {
				handed = os.NewFile(uintptr(fds[0]), "state")
				t.Cleanup(func() { handed.Close() })
			}
		}
		if want == "migrate-incoming" {
			if info, err := handed.Stat(); err != nil {
				t.Fatal(err)
			} else if info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
				t.Errorf("QEMU is handed a descriptor of the mode %v", info.Mode())
			}
			if got, err := io.ReadAll(handed); err != nil || !bytes.Equal(got, state) {
				t.Errorf("%d of the state's %d bytes arrived: %v", len(got), len(state), err)
			}
		}
		_ = answers.Encode(object{"id": request.ID, "return": object{"status": "paused"}})
	}
	if err := <-loaded; err != nil {
		t.Error(err)
	}
}
