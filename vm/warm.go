//go:build linux

package vm

import (
	"context"
	"errors"
	"io"
	"net/netip"

	"engage/images"
)

// WarmUp goes once through what every run does, and leaves no file or pace behind. The
// first time costs a restored guest page faults and, if emulated, translation.
func (m *Machine) WarmUp(ctx context.Context) error {
	const dir, scratch = "/engage", ".warm-up"
	if err := m.WriteFiles(ctx, dir, map[string][]byte{scratch: {'\n'}}); err != nil {
		return err
	}
	if err := m.warmUpPace(ctx); err != nil {
		return err
	}
	return m.runBriefly(ctx, "rm", "-v", dir+"/"+scratch)
}

// warmUpPace makes a lane that holds no address that a guest can reach. It takes two
// more paces for its filter and then its class to go.
func (m *Machine) warmUpPace(ctx context.Context) error {
	nowhere := Addresses{Addr: netip.IPv4Unspecified(), Mask: netip.AddrFrom4([4]byte{255, 255, 255, 255})}
	for _, lanes := range [][]Lane{{{Addresses: nowhere, Packets: 1000}}, nil, nil} {
		if err := m.Pace(ctx, Pace{Lanes: lanes}); err != nil && !errors.Is(err, ErrNoPace) {
			return err
		}
	}
	return nil
}

// warmUpTemplate puts the pages for what every VM does first into the template, where they are shared.
func (m *Machine) warmUpTemplate(ctx context.Context, image *images.Image) error {
	_, err := m.Files(ctx, "/etc/hostname", Limits{}, func(File, io.Reader) error { return nil })
	if image.Container != nil {
		// An imported image may have no shell, and none of its programs runs before somebody asks for it.
		err = errors.Join(err, m.warmUpPace(ctx), m.runBriefly(ctx, "/dev/null"))
	} else {
		const script = "/bin/true; { nmap --version; cat /usr/share/nmap/nmap-services; } >/dev/null 2>&1 || :; sync"
		err = errors.Join(err, m.WarmUp(ctx), m.script(ctx, "warm-up-tools", script))
	}
	if err != nil {
		return err
	}
	return m.wake(ctx, true)
}

// runBriefly runs a command whose result does not matter.
func (m *Machine) runBriefly(ctx context.Context, argv ...string) error {
	e, err := m.Start(ctx, "warm-up", Command{Argv: argv})
	if err != nil {
		return err
	}
	if _, err := e.Attach(ctx, Offsets{}, nil, nil); err != nil {
		return err
	}
	return e.Release(ctx)
}
