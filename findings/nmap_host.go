package findings

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/Ullaakut/nmap/v3"

	"engage/findings/internal/frame"
)

// maxPorts is every port of every protocol.
const maxPorts = 3 << 16

var portStates = []string{"open", "closed", "filtered", "unfiltered", "open|filtered", "closed|filtered"}

func (r *nmapReader) host() error {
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
	host, asked := describeHost(&h)
	if host.Address == "" {
		return errors.New("it has no IP address")
	}
	if h.TimedOut {
		r.lose("line %d: nmap gave up on %s at its host timeout", at, host.Address)
	} else if h.Status.State != "down" {
		host.Scanned = r.run.Ports
	}
	emit(r.parser, r.handler.Host, host)

	// Only the name that nmap was given is a finding's: scripts send it as SNI
	// and Host. A reverse name comes and goes with -n, and must not change keys.
	asset := Asset{Address: host.Address, Hostname: asked}
	when := nmapTime(h.StartTime)
	if when.IsZero() {
		when = r.run.Start
	}
	r.scripts(asset, h.HostScripts, when)
	banners := r.masscanBanners(raw, len(h.Ports))
	for i, port := range h.Ports {
		if port.Status() != nmap.Open || !slices.Contains(portProtocols, port.Protocol) {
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
		r.scripts(asset, port.Scripts, when)
	}
	return nil
}

// describeHost also returns the name that the scanner was asked to scan, if any.
func describeHost(h *nmap.Host) (host Host, asked string) {
	host = Host{TimedOut: h.TimedOut, Scripts: scriptOutputs(h.HostScripts)}
	for _, a := range h.Addresses {
		// The label is not to be trusted further: masscan calls IPv6 addresses "ipv4".
		if a.AddrType == "mac" {
			host.MAC, host.Vendor = line(a.Addr, maxWord), line(a.Vendor, maxName)
		} else {
			host.Address = cmp.Or(host.Address, parseAddress(strings.TrimSpace(a.Addr)))
		}
	}
	names := []string{""}
	for _, name := range h.Hostnames {
		if name.Type == "user" {
			names[0] = name.Name
		}
		names = append(names, name.Name)
	}
	host.Names = list(names, normalName)
	if len(h.OS.Matches) > 0 {
		host.OS = line(h.OS.Matches[0].Name, maxName)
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

func describeService(asset Asset, port nmap.Port) Service {
	s := port.Service
	return Service{
		Asset:   asset,
		Name:    line(s.Name, maxWord),
		Product: line(s.Product, maxName),
		Version: line(s.Version, maxName),
		Info:    line(s.ExtraInfo, maxName),
		TLS:     s.Tunnel == "ssl",
		Probed:  s.Method == "probed",
		CPEs:    list(s.CPEs, func(cpe string) string { return line(cpe, maxName) }),
		Scripts: scriptOutputs(port.Scripts),
	}
}

func scriptOutputs(scripts []nmap.Script) []Script {
	var out []Script
	for _, s := range scripts[:min(len(scripts), maxScripts)] {
		out = append(out, Script{ID: line(s.ID, maxName), Output: text(dedent(s.Output), maxEvidence)})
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

// A masscanPort holds the attribute that masscan adds to nmap's format.
type masscanPort struct {
	Service struct {
		Banner string `xml:"banner,attr"`
	} `xml:"service"`
}

// masscanBanners returns one entry for each of a host's n ports, or nil.
func (r *nmapReader) masscanBanners(raw []byte, n int) []masscanPort {
	var host struct {
		Ports []masscanPort `xml:"ports>port"`
	}
	if r.run.Tool != "masscan" || frame.DecodeXML(raw, &host) != nil || len(host.Ports) != n {
		return nil
	}
	return host.Ports
}

// withBanner files a masscan banner. Its "service name" is the kind of banner,
// and only some kinds name a protocol.
func withBanner(s Service, banner string) Service {
	switch kind := s.Name; kind {
	case "title", "http.server", "html", "X509", "X509CA", "vuln":
		s.Name, s.Scripts = "", []Script{{ID: kind, Output: text(banner, maxEvidence)}}
	default:
		s.Banner, s.TLS = text(banner, maxText), kind == "ssl"
	}
	return s
}
