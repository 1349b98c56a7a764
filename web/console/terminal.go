package console

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"path"
	"slices"
	"time"

	"engage/engagement"
	"engage/internal/prose"
)

// vmFilesForm bounds what is put into a VM at once.
const vmFilesForm = 64 << 20

// terminalPage starts nothing: a button does.
func terminalPage(r *request) (view, error) {
	vm, err := r.server.VM(r.ctx, r.actor, r.id(), 0)
	if err != nil {
		return nil, err
	}
	if err := r.enterAs(vm.Engagement, engagement.Agent); err != nil {
		return nil, err
	}
	active, err := r.server.Runs(r.ctx, r.actor, vm.Engagement, engagement.RunFilter{Paging: r.newest(), VM: vm.ID, Active: true})
	shells := slices.DeleteFunc(active.Items, func(run engagement.Run) bool { return !run.Shell })
	return view{"VM": vm, "Shells": shells, "Limit": int64(vmFilesForm)}, err
}

func (r *request) terminalSize() engagement.Terminal {
	return engagement.Terminal{Rows: r.number("rows", 1000), Columns: r.number("columns", 1000)}
}

// openShell enters one of the actor's shells in the VM, or starts one.
func openShell(r *request) error {
	shell, err := r.server.OpenShell(r.ctx, r.actor, r.id(), engagement.ShellRequest{
		Terminal: r.terminalSize(), Env: map[string]string{"TERM": "xterm-256color"}, Run: r.text("run"), New: r.flag("new"),
	})
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, shell)
}

func leaveShell(r *request) (outcome, error) {
	return outcome{}, r.server.LeaveShell(r.ctx, r.actor, r.id())
}

// readScreen waits a while for a run's output after a chunk. The page asks for
// more once it has drawn that, so a flood never piles up in the browser.
func readScreen(r *request) error {
	wait := outputWait
	if !r.flag("after") { // which asks only for what there is
		wait = 0
	}
	out, err := r.server.Output(r.ctx, r.actor, r.id(), r.number("after", math.MaxInt32), wait)
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, struct {
		Chunks []engagement.Chunk `json:"chunks"`
		Done   bool               `json:"done"`
	}{out.Chunks, out.Done})
}

func sendKeys(r *request) (outcome, error) {
	var in engagement.Input
	var err error
	if in.Data, err = base64.StdEncoding.DecodeString(r.text("keys")); err != nil {
		return outcome{}, brokenForm()
	}
	if r.flag("rows") {
		in.Terminal = new(r.terminalSize())
	}
	if r.problem != nil {
		return outcome{}, r.problem
	}
	return outcome{}, r.server.SendInput(r.ctx, r.actor, r.id(), in)
}

func putFiles(r *request) (outcome, error) {
	files, err := r.uploads("file")
	if err != nil {
		return outcome{}, err
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, f := range files {
		err := w.WriteHeader(&tar.Header{Name: f.name, Mode: 0o644, Size: int64(len(f.data)), ModTime: time.Now()})
		if err == nil {
			_, err = w.Write(f.data)
		}
		if err != nil {
			return outcome{}, engagement.Refuse(engagement.CodeInvalid, "%.80q cannot name a file", f.name)
		}
	}
	if err := w.Close(); err != nil {
		return outcome{}, fmt.Errorf("packing files for a VM: %w", err)
	}
	err = r.server.CopyIn(r.ctx, r.actor, r.id(), engagement.Copy{Path: r.text("folder")}, &archive)
	return outcome{Title: "Put " + prose.Count(len(files), "file") + " in " + r.text("folder")}, err
}

// vmFile is a guest's file, or else its folder as a tar archive. It takes a form,
// since it passes the gate and goes on the record.
func vmFile(r *request) (string, io.Reader, error) {
	name := path.Base(r.text("path"))
	body, err := r.server.CopyOut(r.ctx, r.actor, r.id(), engagement.Copy{Path: r.text("path")})
	if err != nil {
		return "", nil, err
	}
	// The first entry says which it is. A guest can make an entry's headers as long as it likes.
	var head bytes.Buffer
	first, err := tar.NewReader(io.TeeReader(io.LimitReader(body, 64<<10), &head)).Next()
	contents := io.MultiReader(&head, body)
	switch {
	case err != nil:
	case first.Typeflag == tar.TypeReg:
		file := tar.NewReader(contents)
		_, err = file.Next()
		contents = file
	default:
		name += ".tar"
	}
	if err != nil {
		return "", nil, errors.Join(err, body.Close())
	}
	return name, struct {
		io.Reader
		io.Closer
	}{contents, body}, nil
}
