package broker

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
)

func TestAWorkerReachesOnlyItsOwnSubjects(t *testing.T) {
	b, err := Start(Config{Listen: "127.0.0.1:0", Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler),
		Admit: func(_ context.Context, worker, password string) bool { return password == "of-"+worker },
	})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	connect := func(user, password string) (*nats.Conn, error) {
		return nats.Connect("nats://"+b.Addr(), nats.UserInfo(user, password), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	}
	for _, who := range [][2]string{{"", ""}, {"one", "of-two"}, {serverUser, ""}, {serverUser, "of-" + serverUser}, {"*", "of-*"}} {
		if _, err := connect(who[0], who[1]); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("%q got %v", who, err)
		}
	}

	// refused reports whether NATS objects to what a fresh connection of worker "one" does.
	refused := func(do func(*nats.Conn) error) bool {
		nc, err := connect("one", "of-one")
		if err != nil {
			t.Fatal(err)
		}
		defer nc.Close()
		if err := errors.Join(do(nc), nc.Flush()); err != nil {
			t.Fatal(err)
		}
		return nc.LastError() != nil && strings.Contains(nc.LastError().Error(), "Permissions Violation")
	}
	for subject, want := range map[string]bool{
		wire.Up("one") + ".beat": false, wire.Up("two") + ".beat": true, wire.Down("two") + ".snapshot": true, wire.Jobs("one"): true,
		"$JS.API.CONSUMER.MSG.NEXT." + wire.JobStream + ".one": false, "$JS.API.CONSUMER.MSG.NEXT." + wire.JobStream + ".two": true,
		"$JS.ACK." + wire.JobStream + ".one.1.2.3.4.5": false, "$JS.ACK._.hash." + wire.JobStream + ".one.1.2.3.4.5": false,
		"$JS.ACK." + wire.JobStream + ".two.1.2.3.4.5": true, "$JS.ACK._.hash." + wire.JobStream + ".two.1.2.3.4.5": true,
		"$JS.API.STREAM.DELETE." + wire.JobStream: true,
	} {
		if refused(func(nc *nats.Conn) error { return nc.Publish(subject, nil) }) != want {
			t.Errorf("publishing on %s: want refused to be %v", subject, want)
		}
	}
	for subject, want := range map[string]bool{wire.Inbox("one") + ".x": false, wire.Inbox("two") + ".>": true, wire.Up("*") + ".>": true, "_INBOX.>": true, ">": true} {
		if refused(func(nc *nats.Conn) error { _, err := nc.SubscribeSync(subject); return err }) != want {
			t.Errorf("subscribing to %s: want refused to be %v", subject, want)
		}
	}

	// Nor can it have the server speak for it, by naming another's subject for the reply.
	server, err := bus.Connect(b.Options())
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	served := make(chan int64, 2)
	if err := bus.Serve(server, wire.Heartbeat, func(_ context.Context, _ string, beat wire.Beat) (wire.Orders, error) {
		served <- beat.Tick
		return wire.Orders{}, nil
	}); err != nil {
		t.Fatal(err)
	}
	for len(served) == 0 {
		refused(func(nc *nats.Conn) error {
			return errors.Join(
				nc.PublishRequest(wire.Up("one")+".beat", wire.Down("two")+".nudge", []byte(`{"tick": 1}`)),
				nc.PublishRequest(wire.Up("one")+".beat", wire.Inbox("one")+".x", []byte(`{"tick": 2}`)))
		})
		time.Sleep(200 * time.Millisecond)
	}
	for len(served) > 0 {
		if <-served != 2 {
			t.Error("the server answered on another worker's subject")
		}
	}
}
