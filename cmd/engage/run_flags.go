package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/scope"
)

// execFlags describe a command, in a fresh VM or in one that stays.
type execFlags struct {
	timeout                time.Duration
	files, env, labels     []string
	secrets                []string
	pcap                   string
	dir, user, reason, out string
	stdin, detach          bool
}

func (f *execFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(duration(&f.timeout, 0), "timeout", "end the command after this long (default the scope's run_timeout)")
	flags.StringArrayVar(&f.files, "file", nil, fileUsage)
	flags.StringArrayVar(&f.env, "env", nil, "set `KEY=VALUE` for the command; it is stored with the run, so pass no secret")
	flags.StringSliceVar(&f.secrets, "secret", nil, "put the secret with this `KEY` at /run/secrets/KEY")
	flags.StringArrayVar(&f.labels, "label", nil, "label the run with `KEY=VALUE`")
	flags.StringVar(&f.dir, "dir", "", "the working `folder` in the guest (default /engage)")
	flags.StringVar(&f.user, "user", "", "run as this `USER[:GROUP]` of the guest, by name or number (default root)")
	flags.StringVar(&f.reason, "reason", "", "why, for the record")
	flags.StringVar(&f.out, "out", "", "save what the command leaves in /engage/out to this `folder`")
	flags.BoolVarP(&f.stdin, "stdin", "i", false, "pass standard input to the command")
	flags.BoolVar(&f.detach, "detach", false, "print the run's ID, and leave it going")
	flags.StringVar(&f.pcap, "pcap", "", "keep the VM's packets, up to this `size`, as the artifact capture.pcap")
	flags.Lookup("pcap").NoOptDefVal = "16MiB"
	cmd.MarkFlagsMutuallyExclusive("detach", "out")
	cmd.MarkFlagsMutuallyExclusive("detach", "stdin")
}

// commandArgs accepts one name, and a command after "--".
func commandArgs(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); len(args) < 2 || dash != 1 && dash != -1 {
		return errors.New("usage: " + cmd.UseLine())
	}
	return nil
}

func (f *execFlags) request(argv []string) (req engagement.ExecRequest, err error) {
	req.Command = engagement.Command{Argv: argv, Dir: f.dir, User: f.user, TimeoutSeconds: f.timeout.Seconds(), Stdin: f.stdin}
	req.Reason, req.Secrets = f.reason, f.secrets
	if f.pcap != "" {
		size, err := humanize.ParseBytes(f.pcap)
		if req.PcapBytes = int64(size); err != nil || size < 1<<10 || size > 128<<20 {
			return req, fmt.Errorf("--pcap: %q is not a size from 1KiB to 128MiB", f.pcap)
		}
	}
	if req.Env, err = pairs("--env", f.env); err != nil {
		return req, err
	}
	if req.Labels, err = pairs("--label", f.labels); err != nil {
		return req, err
	}
	req.Files, err = readRunFiles(f.files)
	return req, err
}

// pairs reads the KEY=VALUE arguments of a flag. With none it returns nil.
func pairs(flag string, args []string) (m map[string]string, err error) {
	for _, arg := range args {
		key, value, ok := strings.Cut(arg, "=")
		if !ok {
			return nil, fmt.Errorf("%s: %q is not KEY=VALUE", flag, arg)
		}
		if m == nil {
			m = map[string]string{}
		}
		m[key] = value
	}
	return m, nil
}

// machineFlags describe a VM.
type machineFlags struct {
	engagement.Machine
	scopePath string
}

// add adds the flags. A fork has the toolkit and the size of its snapshot.
func (f *machineFlags) add(cmd *cobra.Command, fork bool) {
	f.addNetwork(cmd)
	if fork {
		cmd.Flags().BoolVar(&f.Replay, "replay", false, "answer HTTP requests from the snapshot's recording, with the network shut")
		return
	}
	cmd.Flags().StringVar(&f.Toolkit, "toolkit", "", "the toolkit (default the scope's, or recon)")
	f.addSize(cmd)
}

func (f *machineFlags) addNetwork(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.scopePath, "scope", "", "narrow the VM to what this scope `file` allows too")
	cmd.Flags().StringArrayVar(&f.Targets, "target", nil, "narrow the VM to this `host`, range or HOST:PORT; may be repeated")
	cmd.Flags().BoolVar(&f.ReadTLS, "read-tls", false, "end its TLS connections, to record the requests in them; a TLS scanner then sees engage, not the target")
}

func (f *machineFlags) addSize(cmd *cobra.Command) {
	cmd.Flags().IntVar(&f.MemoryMiB, "memory", 0, "the guest's memory in `MiB` (default 512)")
	cmd.Flags().IntVar(&f.CPUs, "cpus", 0, "the guest's CPUs (default 1)")
	cmd.Flags().IntVar(&f.DiskMiB, "disk", 0, "the guest's scratch disk in `MiB` (default 2048)")
}

func (f *machineFlags) machine(cmd *cobra.Command) (m engagement.Machine, err error) {
	if m = f.Machine; !cmd.Flags().Changed("scope") {
		return m, nil
	} else if f.scopePath == "" { // an unset variable must not stand for the whole scope
		return m, errors.New("--scope: the file's name is empty")
	}
	source, err := readScopeInput(cmd, f.scopePath)
	if err == nil {
		_, err = scope.Parse(source)
	}
	if err != nil {
		return m, reportScopeProblems(cmd, f.scopePath, err, failure(cmd))
	}
	m.Scope, err = asUTF8(source)
	return m, err
}

func (f *machineFlags) need() need { return need{worker: true, toolkits: []string{f.Toolkit}} }
