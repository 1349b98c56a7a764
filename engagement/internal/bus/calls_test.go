package bus_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/bus/broker"
	"engage/engagement/internal/wire"
)

func TestACallLastsAsLongAsItsWorkerHasIt(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	b, err := broker.Start(broker.Config{Listen: "127.0.0.1:0", Dir: t.TempDir(), Log: log,
		Admit: func(context.Context, string, string) bool { return true },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	connect := func(t *testing.T, o bus.Options) *bus.Conn {
		c, err := bus.Connect(o)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.Close)
		return c
	}
	server := connect(t, b.Options())

	for _, name := range []string{"slow", "dead", "restarted"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := bus.Options{URL: "nats://" + b.Addr(), User: name, Password: "any", Worker: name, Log: log}
			worker := connect(t, options)
			err := bus.Handle(worker, wire.OpenTunnel, func(context.Context, wire.TunnelOrder) (string, error) {
				if name == "slow" {
					time.Sleep(5 * time.Second)
					return "done", nil
				}
				if worker.Sever(); name == "restarted" {
					connect(t, options)
				}
				return "lost", nil
			})
			if err != nil {
				t.Fatal(err)
			}
			worker.Flush()

			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			reply, err := bus.Call(ctx, server, name, wire.OpenTunnel, wire.TunnelOrder{})
			if name == "slow" {
				if reply != "done" || err != nil {
					t.Errorf("got %q, %v", reply, err)
				}
			} else if engagement.CodeOf(err) != engagement.CodeNoWorker || !strings.Contains(err.Error(), "since it was asked") {
				t.Errorf("got %q, %v", reply, err)
			}
		})
	}
}
