package main

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
)

func TestAnInterruptEndsAPrompt(t *testing.T) {
	terminal, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer tty.Close()
	defer terminal.Close()
	fd := int(tty.Fd())
	echoes := func() bool {
		state, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		return err == nil && state.Lflag&unix.ECHO != 0
	}
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		for echoes() {
			time.Sleep(time.Millisecond)
		}
		interrupt()
	}()
	cmd := new(cobra.Command)
	cmd.SetContext(ctx)
	cmd.SetErr(io.Discard)
	if line, err := readHidden(cmd, fd, "value: "); err == nil || !echoes() {
		t.Errorf("got %q and %v; the terminal echoes: %v", line, err, echoes())
	}
}
