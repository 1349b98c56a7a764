package formats

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"

	"github.com/Ullaakut/nmap/v3"
)

// maxPorts is every port of every protocol.
const maxPorts = 3 << 16

var portStates = []string{"open", "closed", "filtered", "unfiltered", "open|filtered", "closed|filtered"}

func (r *nmapReader) hostElement() error {
	at := r.in.Line()
	raw, err := r.in.Element(outerTags...)
	if err != nil {
		return err
	}
	if bytes.Count(raw, []byte("<port")) > maxPorts+1 {
		return errors.New("it lists more ports than there are")
	}
	h, err := decodeNmap[nmap.Host](raw)
	if err != nil {
		return err
	}
	return r.hand(&h, r.masscanBanners(raw, len(h.Ports)), at)
}

// hand hands over a host, which began on the line at, with all that was found on it.
func (r *nmapReader) hand(h *nmap.Host, banners []masscanPort, at int) error {
	host, asked := describeHost(h)
	if host.Address == "" {
		return errors.New("it has no IP address")
	}
	if h.TimedOut {
		r.lose("line %d: nmap gave up on %s at its host timeout", at, host.Address)
	} else if h.Status.State != "down" {
		host.Scanned = r.run.Ports
	}
	r.when = cmp.Or(nmapTime(h.StartTime), nmapTime(h.EndTime), r.run.Start)
	r.host(host)

	// Only the name that nmap was given is a finding's: scripts send it as SNI
	// and Host. A reverse name comes and goes with -n, and must not change keys.
	asset := findings.Asset{Address: host.Address, Hostname: asked}
	r.scripts(asset, h.HostScripts)
	for i, port := range h.Ports {
		if port.Status() != nmap.Open || !isPortProtocol(port.Protocol) {
			continue
		}
		if port.ID == 0 {
			r.lose("line %d: skipped a port of %s: its number is not from 1 to 65535", at, host.Address)
			continue
		}
		asset.Port, asset.Protocol = int(port.ID), port.Protocol
		service := describeService(asset, port)
		if len(host.Names) > 0 {
			service.Hostname = host.Names[0]
		}
		if banners != nil {
			service = withBanner(service, banners[i].Service.Banner)
		}
		r.service(service)
		r.scripts(asset, port.Scripts)
	}
	return nil
}

// describeHost also returns the name that the scanner was asked to scan, if any.
func describeHost(h *nmap.Host) (host findings.Host, asked string) {
	host = findings.Host{TimedOut: h.TimedOut}
	for _, a := range h.Addresses {
		// The label is not to be trusted further: masscan calls IPv6 addresses "ipv4".
		if a.AddrType == "mac" {
			host.MAC, host.Vendor = bound.Line(a.Addr, bound.Word), bound.Line(a.Vendor, bound.Name)
		} else {
			host.Address = cmp.Or(host.Address, findings.ParseAddress(strings.TrimSpace(a.Addr)))
		}
	}
	names := []string{""}
	for _, name := range h.Hostnames {
		if name.Type == "user" {
			names[0] = name.Name
		}
		names = append(names, name.Name)
	}
	host.Names = bound.List(names, findings.NormalName)
	host.Scripts = scriptOutputs(h.HostScripts, names[0])
	if len(h.OS.Matches) > 0 {
		host.OS = bound.Line(h.OS.Matches[0].Name, bound.Name)
	}
	count := func(state string, n int) {
		if n > 0 && slices.Contains(portStates, state) {
			if host.PortStates == nil {
				host.PortStates = map[string]int{}
			}
			host.PortStates[state] = min(host.PortStates[state]+min(n, maxPorts), maxPorts)
		}
	}
	for _, extra := range h.ExtraPorts {
		count(extra.State, extra.Count)
	}
	for _, port := range h.Ports {
		count(port.State.State, 1)
	}
	answers := host.PortStates["open"] + host.PortStates["closed"] + host.PortStates["unfiltered"]
	host.Up = answers > 0 || h.Status.State == "up" && h.Status.Reason != "user-set"
	return host, names[0]
}

func describeService(asset findings.Asset, port nmap.Port) findings.Service {
	s := port.Service
	return findings.Service{
		Asset: asset, Name: s.Name, Product: s.Product, Version: s.Version, Info: s.ExtraInfo, TLS: s.Tunnel == "ssl", Probed: s.Method == "probed",
		CPEs: bound.List(s.CPEs, strings.TrimSpace), Scripts: scriptOutputs(port.Scripts, asset.Hostname),
	}
}

func scriptOutputs(scripts []nmap.Script, asked string) []findings.Script {
	var out []findings.Script
	for _, s := range scripts[:min(len(scripts), findings.MaxScripts)] {
		out = append(out, findings.Script{ID: bound.Line(s.ID, bound.Name), Hostname: findings.NormalName(asked), Output: bound.Text(dedent(s.Output), bound.Evidence)})
	}
	return out
}

// dedent takes off the margin that nmap gives to output of several lines.
func dedent(output string) string {
	if !strings.HasPrefix(output, "\n  ") {
		return output
	}
	return strings.ReplaceAll(output, "\n  ", "\n")
}
