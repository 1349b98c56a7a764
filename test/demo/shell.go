package main

import (
	"fmt"
	"os"
	"os/exec"

	"engage/test/lab"
	"engage/test/rig"
)

// A desk is where a reader follows docs/walkthrough.md: a folder on a machine
// whose only way out is a site, so that no slip can reach a real network.
type desk struct {
	*rig.Stack
	site    *rig.Site
	machine *lab.Namespace
	dir     string
}

func newDesk(t lab.T, dir string) desk {
	site, machine := rig.NewSite(t), lab.NewNamespace(t)
	return desk{rig.New(t, machine), site, machine, dir}
}

func (d desk) bash(args ...string) *exec.Cmd {
	cmd := d.Shell(args...)
	cmd.Dir, cmd.Env = d.dir, append(cmd.Env, "LAB="+d.site.Path())
	return cmd
}

// shell hands the terminal to a shell at a desk. The folder stays, with its report.
func shell(t lab.T) {
	dir, err := os.MkdirTemp("", "engage-lab-")
	if err != nil {
		t.Fatalf("demo: %v", err)
	}
	d := newDesk(t, dir)
	fmt.Printf("The lab is up, with no route to anywhere else. Follow docs/walkthrough.md here.\n"+
		"`exit` removes the lab, and keeps your files in %s.\n", dir)
	cmd := d.bash("--norc")
	cmd.Env = append(cmd.Env, "PS1=lab$ ", "TERM="+os.Getenv("TERM"))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := d.machine.Start(cmd); err != nil {
		t.Fatalf("demo: %v", err)
	}
	_ = cmd.Wait() // its status is that of the reader's last command
}
