package orders_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
	"engage/web/client"
)

const (
	name = "model"
	// interval is the time between a sender's rounds.
	interval = 200 * time.Millisecond
)

// A world is a stack, the lab that watches it, and the model of both.
type world struct {
	*testing.T
	*rig.Stack
	model
	site   *rig.Site
	api    *client.Client
	random *rand.Rand

	eras []era
	// ever holds every sender that there has been, by its port.
	ever map[uint16]sender
	// token, vm and grants are empty until an order needs them, and after their end.
	token  engagement.Token
	vm     string
	grants []string
}

func newWorld(t *testing.T, random *rand.Rand) *world {
	w := &world{T: t, site: rig.NewSite(t), random: random, ever: map[uint16]sender{}, eras: []era{{order: "before any order"}}}
	w.model = model{state: engagement.Open, senders: map[uint16]sender{}}
	w.site.Host(t, "dns", resolver).DNS(t, resolver+":53", "www.example.com. A "+named, "cache.example.com. A "+gated, "db.example.com. A "+excluded)
	w.install()
	w.give("start", func() {
		w.Open(w, name, w.scope())
		w.api = w.Client(w, "")
	})
	return w
}

// install makes a new stack, whose database has a disk of its own.
func (w *world) install() {
	stack := rig.New(w, lab.NewNamespace(w))
	w.Stack = stack
	stack.Env = append(stack.Env, "ENGAGE_POOL=0")
	disk := w.disk()
	w.ok(os.MkdirAll(disk, 0o711))
	w.ok(syscall.Mount("model", disk, "tmpfs", 0, "mode=711,size=256m"))
	w.Cleanup(func() {
		_ = os.Remove(filepath.Join(disk, "ballast")) // left only by a failure
		stack.Must(w, "down")
		w.ok(syscall.Unmount(disk, syscall.MNT_DETACH))
		if w.Failed() {
			logs, _ := filepath.Glob(filepath.Join(stack.Home, "logs", "*.log")) // the pattern is well formed
			for _, path := range logs {
				text := must(os.ReadFile(path))(w)
				w.Logf("the end of %s:\n%s", path, text[max(0, len(text)-5000):])
			}
		}
	})
	w.Must(w, "uplink", "add", "lab", "--namespace", w.site.Path(), "--resolver", resolver)
}

func (w *world) disk() string { return filepath.Join(w.Home, "postgres") }

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func must[T any](v T, err error) func(lab.T) T {
	return func(t lab.T) T {
		t.Helper()
		if err != nil {
			t.Fatalf("%v", err)
		}
		return v
	}
}

func (w *world) arrived() []lab.Packet { return w.site.AtDMZ.Packets(w) }

// flows returns those that the record says have left for a target.
func (w *world) flows() (left []engagement.Flow) {
	for f, err := range client.All(func(p engagement.Paging) (engagement.Page[engagement.Flow], error) {
		return w.api.Flows(w.Context(), name, engagement.FlowFilter{Paging: p})
	}) {
		if w.ok(err); f.Verdict == engagement.Allowed && f.Address.String() != resolver {
			left = append(left, f)
		}
	}
	return left
}

func (w *world) newSender(byToken bool) sender {
	s := sender{port: uint16(10000 + len(w.ever)), byToken: byToken}
	w.ever[s.port] = s
	return s
}

// script keeps its sockets open, so that the record has few flows, and looks the name up now and then.
func (s sender) script() string {
	return fmt.Sprintf("p=%d; until exec 3>/dev/udp/www.example.com/$p; do sleep 1; done; "+
		"exec 4>/dev/udp/%s/$p 5>/dev/udp/%s/$p 6>/dev/udp/%s/$p 7>/dev/udp/%s/$p; mkfifo idle$p; exec 8<>idle$p; "+
		"for ((i = 0; ; i++)); do for fd in 3 4 5 6 7; do echo >&$fd; done; "+
		"((i %% 5)) || echo >/dev/udp/www.example.com/$p; read -t %v -u 8; done 2>/dev/null",
		s.port, plain, toggled, gated, excluded, interval.Seconds())
}

// send gives an order for a new sender.
func (w *world) send(order string, byToken bool, start func(engagement.ExecRequest) (engagement.Run, error)) {
	w.give(order, func() {
		s := w.newSender(byToken)
		s.run = must(start(engagement.ExecRequest{Command: engagement.Command{Argv: []string{"bash", "-c", s.script()}}}))(w).ID
		w.senders[s.port], w.ever[s.port] = s, s
	})
}

// kill ends processes of the stack as a crash would, and waits until they have gone.
func (w *world) kill(pids ...int) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL) // one may end with another
	}
	rig.Eventually(w, "the processes to end", func() bool {
		return !slices.ContainsFunc(w.Processes(), func(pid int) bool { return slices.Contains(pids, pid) })
	})
}
