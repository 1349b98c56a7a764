// Engage runs authorised penetration tests in microVMs whose traffic the
// host's kernel keeps in scope, and proves afterwards that it did.
//
// Results go to standard output; progress, notices and errors go to standard
// error.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/safe"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for an orderly end; a second one kills.
	context.AfterFunc(ctx, stop)
	root, stdout := rootCommand(), &checkedOutput{file: os.Stdout}
	root.SetOut(stdout)
	cmd, err := root.ExecuteContextC(ctx)
	stop()
	os.Exit(report(cmd, stdout.check(err)))
}

// A checkedOutput remembers a write that failed, so that no command has to.
type checkedOutput struct {
	file *os.File
	lost atomic.Pointer[error]
}

func (o *checkedOutput) Fd() uintptr { return o.file.Fd() }

func (o *checkedOutput) Write(p []byte) (int, error) {
	n, err := o.file.Write(p)
	if err != nil {
		o.lost.Store(&err)
	}
	return n, err
}

// check returns the failed write in place of a success, or of a bare status
// that only the lost output would have explained.
func (o *checkedOutput) check(err error) error {
	exit, chosen := errors.AsType[exitError](err)
	if lost := o.lost.Load(); lost != nil && (err == nil || chosen && exit.cause == nil) {
		return *lost
	}
	return err
}

// An exitError ends the program with a chosen status. Its cause, if it has
// one, is printed first.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.cause.Error()
}

func (e exitError) Unwrap() error { return e.cause }

// failureStatus names an annotation for commands that give status 1 a meaning
// of their own. Its value is the status of every other failure, usage errors
// included.
const failureStatus = "failure-status"

// failure returns the status with which cmd fails.
func failure(cmd *cobra.Command) int {
	status := 1
	_, _ = fmt.Sscan(cmd.Annotations[failureStatus], &status) // absent on most commands
	return status
}

// report prints err and returns the exit status that it stands for.
func report(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		exit = exitError{failure(cmd), err}
	}
	if exit.cause != nil {
		fmt.Fprintln(os.Stderr, "engage:", safe.Text(exit.cause.Error()+flagHint(cmd, exit.cause)))
	}
	return exit.status
}

// flagHint names cmd's flag for the field that a refusal is about, if it has one.
func flagHint(cmd *cobra.Command, err error) string {
	refusal, ok := errors.AsType[*engagement.Refusal](err)
	if !ok {
		return ""
	}
	name := strings.ReplaceAll(strings.TrimSuffix(refusal.Field, "_mib"), "_", "-")
	for _, name := range []string{name, strings.TrimSuffix(name, "s")} { // a flag for a list takes one at a time
		if cmd.Flags().Lookup(name) != nil {
			return " (--" + name + ")"
		}
	}
	return ""
}
