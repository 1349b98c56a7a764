package main

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"engage/engagement"
	"engage/internal/prose"
	"engage/internal/safe"
)

func writeChunks(chunks []engagement.Chunk, stdout, stderr io.Writer) error {
	for _, chunk := range chunks {
		w := stdout
		if chunk.Stream == engagement.Stderr {
			w = stderr
		}
		if _, err := w.Write(chunk.Data); err != nil {
			return err
		}
	}
	return nil
}

// A lineWriter hands on whole lines. One that never ends is cut into pieces.
type lineWriter struct {
	line    func(string)
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		if w.partial = append(w.partial, line...); bytes.HasSuffix(line, []byte("\n")) || len(w.partial) > 4096 {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if len(w.partial) > 0 {
		w.line(strings.ReplaceAll(strings.TrimRight(string(w.partial), "\r\n"), "\t", "  "))
		w.partial = w.partial[:0]
	}
}

func isTerminal(stream any) bool {
	f, ok := stream.(interface{ Fd() uintptr })
	return ok && term.IsTerminal(int(f.Fd()))
}

// guarded returns where a guest's output goes. A file or a pipe gets its
// bytes as they are; a terminal gets them as text, so that no target can drive it.
func guarded(w io.Writer) io.Writer {
	if isTerminal(w) {
		return &textWriter{w: w}
	}
	return w
}

// A textWriter makes all but newlines and tabs plain.
type textWriter struct {
	w io.Writer
	// held is the start of a character, or a carriage return, whose meaning depends on what follows.
	held string
}

func (t *textWriter) Write(p []byte) (int, error) {
	text, rest := safe.Whole(t.held + string(p))
	if rest == "" && strings.HasSuffix(text, "\r") {
		text, rest = text[:len(text)-1], "\r"
	}
	t.held = rest
	_, err := io.WriteString(t.w, safe.Text(text))
	return len(p), err
}

// outcome says in a few words how a run stands.
func outcome(run engagement.Run) string {
	text := strings.ReplaceAll(string(run.State), "_", " ")
	if run.State == engagement.RunFinished && run.ExitCode != nil {
		text = fmt.Sprintf("exit %d", *run.ExitCode)
	}
	if run.Started != nil && run.Ended != nil {
		text += fmt.Sprintf(" after %v", run.Ended.Sub(*run.Started).Round(100*time.Millisecond))
	}
	if run.StateReason != "" {
		text += ": " + run.StateReason
	}
	return text
}

var conditionWords = map[engagement.Condition]string{
	engagement.WasThrottled:     "a cap dropped some of its packets, which a scanner takes for filtered ports; run it again with less beside it, or more slowly",
	engagement.WasShut:          "it sent while the way out was shut",
	engagement.WasPaused:        "it was paused for a time",
	engagement.WasAmended:       "the scope was amended while it ran",
	engagement.UplinkWasDown:    "its uplink was down for a time",
	engagement.WorkerRestart:    "its traffic stopped while its worker restarted",
	engagement.ServerWasSilent:  "its traffic was paused while its worker did not hear from the server",
	engagement.DiskWasFull:      "its worker's disk was full for a time, which held up its output and may have shut its way out",
	engagement.OutputWasCut:     "the end of its output is missing: it passed the limit, or its VM ended first",
	engagement.ArtifactsWereCut: "not all of its output folder was collected",
	engagement.CaptureWasCut:    "its packet capture is not whole; --pcap=SIZE allows a larger one",
}

// reportConditions says what happened to a run that may have changed its result.
func reportConditions(cmd *cobra.Command, run engagement.Run) {
	const most = 10
	for _, b := range run.Blocked[:min(len(run.Blocked), most)] {
		what := strings.TrimSpace(b.Destination + " " + b.Protocol + " " + strings.Trim(fmt.Sprint(b.Ports), "[]"))
		if b.Line > 0 {
			b.Reason += fmt.Sprintf(" (line %d)", b.Line)
		}
		unit := "packet"
		if b.Protocol == "http" {
			unit = "request"
		}
		say(cmd, "engage: blocked %s: %s: %s", prose.Count(b.Packets, unit), what, b.Reason)
	}
	if len(run.Blocked) > most {
		say(cmd, "engage: more was blocked; see `engage flows %s --run %s --verdict blocked`", run.Engagement, run.ID)
	}
	for _, c := range run.Conditions {
		if words, ok := conditionWords[c]; ok {
			say(cmd, "engage: %s", words)
		} else if c != engagement.WasBlocked {
			say(cmd, "engage: %s", c)
		}
	}
	reportOmissions(cmd, run.LeftOut)
	for _, artifact := range run.Artifacts {
		for _, warning := range artifact.Warnings {
			say(cmd, "engage: %s: %s", artifact.Name, warning)
		}
	}
}

func reportOmissions(cmd *cobra.Command, left []engagement.Omission) {
	for _, o := range left {
		say(cmd, "engage: left out %s: %s", o.What(), o.Reason)
	}
}
