package formats

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/Ullaakut/nmap/v3"

	"engage/findings"
	"engage/findings/internal/bound"
)

var (
	nmapGrepableMark = regexp.MustCompile(`(?m)^Host: \S+ \(.*?\)\s+(?:Status|Ports): `)
	nmapNormalMark   = regexp.MustCompile(`(?m)^(?:# Nmap \S+ scan initiated |Starting Nmap \d|Nmap scan report for )`)

	nmapStart = regexp.MustCompile(`^(?:# Nmap (\S+) scan initiated (.+?) as: (.*)|Starting Nmap (\S+) .* at (.+))`)
	nmapDone  = regexp.MustCompile(`^(?:# )?Nmap done`)
)

// An nmapText reads nmap's text outputs into the hosts that its XML would have given.
type nmapText struct {
	nmapReader
	current *nmap.Host
	size    int // of current's lines

	version int          // the column at which a port's version begins
	script  *nmap.Script // whose last line has not come yet
	ofHost  bool         // scripts are the host's, and not the last port's
}

func (r *nmapText) read(take func(line string) error) error {
	err := r.eachLine(func(line string) error {
		if m := nmapStart.FindStringSubmatch(line); m != nil {
			r.endHost()
			r.end()
			r.run, r.open, r.ended = findings.Scan{Tool: "nmap", Version: m[1] + m[4], Command: m[3], Start: parseTime(m[2] + m[5])}, true, false
			return nil
		}
		if nmapDone.MatchString(line) {
			r.endHost()
			r.ended, r.run.Finished = true, true
			return nil
		}
		return take(line)
	})
	r.endHost()
	r.end()
	return err
}

// beginHost takes a name for the one that was scanned only if the command holds
// it. The text shows a reverse name in the same place.
func (r *nmapText) beginHost(address, name string) {
	r.endHost()
	r.current = &nmap.Host{Addresses: []nmap.Address{{Addr: address}}, Hostnames: []nmap.Hostname{{Name: name}}}
	if slices.Contains(words(r.run.Command), name) {
		r.current.Hostnames[0].Type = "user"
	}
}

func (r *nmapText) endHost() {
	if r.current != nil {
		if err := r.hand(r.current, nil, r.in.Line()); err != nil {
			r.lose("line %d: skipped a host: %v", r.in.Line(), err)
		}
	}
	r.current, r.size, r.script, r.ofHost = nil, 0, nil, false
}

// addPort takes a service as "ssl/http". Product, version and remark are one string in text.
func (r *nmapText) addPort(port, protocol, state, service, version string) error {
	if len(r.current.Ports) == maxPorts || number(port) > 65535 {
		return errors.New("there is no such port")
	}
	s := nmap.Service{Name: strings.TrimSuffix(service, "?"), Product: strings.TrimSpace(version)}
	if name, ok := strings.CutPrefix(s.Name, "ssl/"); ok {
		s.Name, s.Tunnel = name, "ssl"
	}
	if s.Product != "" {
		s.Method = "probed"
	}
	r.current.Ports = append(r.current.Ports, nmap.Port{ID: uint16(number(port)), Protocol: protocol, State: nmap.State{State: state}, Service: s})
	return nil
}

var (
	grepableHost = regexp.MustCompile(`^Host: (\S+) \((.*?)\)\s+(.*)`)
	// A version may hold a comma. Where it holds a slash, nmap writes "|".
	grepablePort = regexp.MustCompile(`(\d+)/([\w|]+)/(\w+)/[^/]*/([^/]*)/[^/]*/([^/]*)/`)
)

// readNmapGrepable reads -oG, which has no scripts. A line "Status: Up" is not
// taken for an answer, because -Pn writes it too.
func readNmapGrepable(p *parser) error {
	r := &nmapText{nmapReader: nmapReader{parser: p}}
	slashes := strings.NewReplacer("|", "/")
	return r.read(func(line string) error {
		m := grepableHost.FindStringSubmatch(line)
		if m == nil {
			return nil
		}
		r.beginHost(m[1], m[2])
		r.current.TimedOut = m[3] == "Status: Timeout"
		if m[3] == "Status: Up" && r.run.Command != "" && !strings.Contains(r.run.Command, " -P") {
			r.current.Status.State = "up"
		}
		for _, port := range grepablePort.FindAllStringSubmatch(m[3], maxPorts) {
			if err := r.addPort(port[1], port[3], port[2], slashes.Replace(port[4]), slashes.Replace(port[5])); err != nil {
				return err
			}
		}
		return nil
	})
}

var (
	normalHost   = regexp.MustCompile(`^Nmap scan report for (?:(\S+) \((\S+)\)|(\S+))`)
	normalPort   = regexp.MustCompile(`^(\d+)/(tcp|udp|sctp)\s+(\S+)(?:\s+(\S+))?`)
	normalMAC    = regexp.MustCompile(`^MAC Address: (\S+) \((.*)\)`)
	normalScript = regexp.MustCompile(`^([\w.-]+):(.*)`)
)

// readNmapNormal reads -oN, and what nmap printed.
func readNmapNormal(p *parser) error {
	r := &nmapText{nmapReader: nmapReader{parser: p, fromText: true}}
	return r.read(r.normalLine)
}

func (r *nmapText) normalLine(line string) error {
	if m := normalHost.FindStringSubmatch(line); m != nil {
		r.beginHost(m[2]+m[3], m[1])
		return nil
	}
	if r.current == nil {
		return nil
	}
	if r.size += len(line) + 64; r.size > 32<<20 {
		r.current = nil
		return errors.New("its host is too large (the limit is 32 MiB)")
	}
	if m := normalPort.FindStringSubmatch(line); m != nil {
		version := ""
		if r.version >= len(m[0]) && r.version < len(line) {
			version = line[r.version:]
		}
		r.script = nil
		return r.addPort(m[1], m[2], m[3], m[4], version)
	}
	if m := normalMAC.FindStringSubmatch(line); m != nil {
		r.current.Addresses = append(r.current.Addresses, nmap.Address{Addr: m[1], AddrType: "mac", Vendor: m[2]})
	}
	switch {
	case strings.HasPrefix(line, "|"):
		r.scriptLine(line[min(len(line), 2):], strings.HasPrefix(line, "|_"))
	case strings.HasPrefix(line, "PORT "):
		r.version = strings.Index(line, "VERSION")
	case strings.HasPrefix(line, "Host is up") && strings.Contains(line, "latency"):
		r.current.Status.State = "up"
	case strings.HasPrefix(line, "Skipping host "):
		r.current.TimedOut = true
	case strings.HasPrefix(line, "OS details: "):
		r.current.OS.Matches = []nmap.OSMatch{{Name: strings.TrimPrefix(line, "OS details: ")}}
	case strings.HasPrefix(line, "Host script results:"):
		r.ofHost = true
	case strings.HasPrefix(line, "Post-scan script results:"):
		r.endHost()
	}
	return nil
}

// scriptLine keeps a script only once its last line has come: half of one could pass for a clean result.
func (r *nmapText) scriptLine(line string, last bool) {
	if r.script == nil {
		m := normalScript.FindStringSubmatch(line)
		if m == nil {
			return
		}
		r.script = &nmap.Script{ID: m[1], Output: strings.TrimSpace(m[2])}
	} else if len(r.script.Output) <= bound.Evidence {
		r.script.Output += "\n" + line
	}
	if !last {
		return
	}
	scripts := &r.current.HostScripts
	if n := len(r.current.Ports); n > 0 && !r.ofHost {
		scripts = &r.current.Ports[n-1].Scripts
	}
	r.script.Tables = vulnsTables(r.script.Output)
	*scripts, r.script = append(*scripts, *r.script), nil
}

var vulnsEntry = regexp.MustCompile(`(?m)^\s*(\S.*)\n\s*State: (.+)(?:\n\s*IDs: (.+))?`)

// vulnsTables rebuilds as much of the tables of nmap's vulns library as its text shows.
func vulnsTables(output string) (tables []nmap.Table) {
	for _, m := range vulnsEntry.FindAllStringSubmatch(output, bound.Items) {
		tables = append(tables, nmap.Table{Key: m[3], Elements: []nmap.Element{{Key: "title", Value: m[1]}, {Key: "state", Value: m[2]}}})
	}
	return tables
}
