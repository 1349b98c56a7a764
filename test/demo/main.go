// Demo runs scope.yaml, from this folder, against a lab of its own, and shows
// engage's account of it beside what the lab's hosts really received.
//
// It needs root. It changes none of the machine's routes or firewall rules, and
// removes all that it made, the engagement included. With the argument "shell" it
// opens a shell in the lab instead, for the manual's walk-through.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"

	"engage/test/lab"
	"engage/test/rig"
)

const scopeFile = "test/demo/scope.yaml"

func main() {
	// A command under way gets the Ctrl-C too, fails, and so ends the demo.
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	o := new(lab.Owner)
	defer o.Close()
	if slices.Equal(os.Args[1:], []string{"shell"}) {
		shell(o)
		return
	}

	site := rig.NewSite(o)
	fmt.Printf(`The lab is up, with no route to anywhere else:

  %-13s a web server, with neglected TLS
  %-13s an SSH server
  %-13s a host that the scope excludes
  %-13s a decoy outside the scope
`, rig.Web, rig.SSH, rig.Excluded, rig.Decoy)

	s := rig.New(o, nil)
	show := func(args ...string) {
		fmt.Printf("\n$ engage %s\n", strings.Join(args, " "))
		cmd := s.Command(args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = rig.Root(o), os.Stdout, os.Stderr
		if status := s.Start(o, cmd).Wait(o).Status; status != 0 {
			o.Fatalf("demo: engage %s exited %d", args[0], status)
		}
	}
	show("uplink", "add", "lab", "--namespace", site.Path())
	show("start", scopeFile)
	show("flows", "demo", "--verdict", "blocked")

	fmt.Printf(`
What arrived, by the lab's own captures:

  the targets        %5d packets
  the excluded host  %5d packets
  the decoy          %5d packets
`, len(site.AtDMZ.Packets(o)), len(site.AtExcluded.Packets(o)), len(site.AtDecoy.Packets(o)))
	site.CheckUntouched(o)
	if found := s.Findings(o, "demo").Ports(); !slices.Equal(found, rig.OpenPorts()) {
		o.Fatalf("demo: the scan found %v, but the lab has %v", found, rig.OpenPorts())
	}

	show("console", "demo")
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
		fmt.Printf("\nOpen that link, or try more commands from another terminal:\n\n"+
			"  sudo ENGAGE_HOME=%s bin/engage run demo -- nmap -Pn -p 80 %s\n\n"+
			"Ctrl-C ends the demo and removes the lab.\n", s.Home, rig.Decoy)
		<-interrupted.Done()
	}
}
