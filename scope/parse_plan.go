package scope

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxSteps = 1000
	// Each step but a plain command goes through every target.
	maxScannedEntries = 10 * MaxEntries
	maxDiscoveryPorts = 100
)

func (p *parser) plan(n *yaml.Node) {
	s := p.scope
	taken, scanned, hasScan := map[string]int{}, 0, false
	for _, item := range p.list(n, "plan", maxSteps) {
		step := p.step(item)
		if line := taken[step.Name]; line > 0 && step.Name != "" {
			p.refuse(item, fmt.Sprintf("the step at line %d is also named %s", line, step.Name), "rename one")
		}
		if hasScan = hasScan || step.Nmap != nil; step.UsesServices() && !hasScan {
			p.refuse(item, "this step takes the services that a scan has found, and none comes before it", "put {nmap: {services: true}} first")
		}
		if step.kind() != "run" {
			if scanned += len(s.Targets); scanned > maxScannedEntries {
				p.refuse(item, fmt.Sprintf("the plan's nmap steps times the targets come to more than %d", maxScannedEntries), "merge steps")
				return
			}
		}
		taken[step.Name] = item.Line
		s.Plan = append(s.Plan, step)
	}
	for i := range s.Plan {
		step, kind := &s.Plan[i], s.Plan[i].kind()
		for n, name := 2, kind; step.Name == ""; n, name = n+1, fmt.Sprintf("%s-%d", kind, n) {
			if taken[name] == 0 {
				step.Name, taken[name] = name, step.Line
			}
		}
	}
}

func (p *parser) step(n *yaml.Node) Step {
	s := p.scope
	step := Step{Line: n.Line, Toolkit: s.Toolkit, Timeout: s.Limits.RunTimeout}
	if n.Kind == yaml.ScalarNode {
		switch n.Value {
		case "discover":
			step.Discover = &Discover{}
		case "nmap":
			step.Nmap = &Nmap{}
		case "checks":
			step.Checks = allChecks()
		}
		if step.kind() != "run" {
			return step
		}
	}
	f := p.fields(n, "step")
	kinds := slices.DeleteFunc([]string{"run", "discover", "nmap", "checks"}, func(key string) bool { return f[key] == nil })
	if len(kinds) != 1 {
		p.refuse(n, "a step needs just one of run, discover, nmap and checks", `write it as in {run: "curl https://example.com/"} or {nmap: {ports: 1-1024}}`)
	} else if f["each"] != nil && f["run"] == nil {
		p.refuse(f["each"], "each goes with run", `write it as in {each: http, run: 'curl -I "$URL"'}`)
	}
	step.Name = p.identifier(f["name"], "a step's name")
	step.Run = p.prose(f["run"], "run", 64<<10)
	step.Toolkit = cmp.Or(p.identifier(f["toolkit"], "toolkit"), step.Toolkit)
	step.Timeout = cmp.Or(p.duration(f["timeout"], "timeout"), step.Timeout)
	if step.Timeout > s.Limits.RunTimeout {
		p.refuse(f["timeout"], fmt.Sprintf("the step's timeout is longer than limits.run_timeout, %s", s.Limits.RunTimeout), "shorten it, or raise the limit")
	}
	if f["nmap"] != nil {
		step.Nmap = p.nmap(f["nmap"])
	}
	if f["discover"] != nil {
		step.Discover = p.discover(f["discover"])
	}
	if f["checks"] != nil {
		step.Checks = p.checks(f["checks"])
	}
	step.Each = p.each(f["each"])
	return step
}

func (p *parser) discover(n *yaml.Node) *Discover {
	if on, _ := flagOrList(n); on {
		return &Discover{}
	}
	f := p.fields(n, "discover")
	d := &Discover{Ports: p.ports(f["ports"], "ports", TCP)}
	if d.Ports.Count() > maxDiscoveryPorts || slices.ContainsFunc(d.Ports, func(r PortRange) bool { return r.Proto == UDP }) {
		p.refuse(f["ports"], fmt.Sprintf("discover takes icmp and TCP ports, at most %d", maxDiscoveryPorts), "to scan every address in full, give the nmap step silent: true")
	}
	return d
}

func (p *parser) checks(n *yaml.Node) []string {
	all := allChecks()
	if on, _ := flagOrList(n); on || isNull(n) {
		return all
	}
	var kinds []string
	for _, item := range p.filledList(n, "checks", 100) {
		for kind := range strings.SplitSeq(strings.ToLower(p.text(item, "a check", 1000)), ",") {
			if kind = trim(kind); !slices.Contains(all, kind) {
				p.refuse(item, quote(kind)+" is no kind of check", "choose from "+strings.Join(all, ", ")+"; to run none, remove the step")
			}
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

var serviceWord = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)

func (p *parser) each(n *yaml.Node) (words []string) {
	for _, item := range p.filledList(n, "each", 100) {
		for word := range strings.SplitSeq(strings.ToLower(p.text(item, "a service", 1000)), ",") {
			if word = trim(word); !serviceWord.MatchString(word) {
				p.refuse(item, quote(word)+" is neither a service's name nor a port", "write them as in [http, ssh, 8443]; tls and any fit too")
			}
			words = append(words, word)
		}
	}
	return words
}

// A script is named, not given as a path or as an option.
var scriptName = regexp.MustCompile(`^[a-z0-9][a-z0-9*._-]*$`)

func (p *parser) nmap(n *yaml.Node) *Nmap {
	f := p.fields(n, "nmap")
	scan := &Nmap{Ports: p.ports(f["ports"], "ports", TCP), Services: p.flag(f["services"], "services"), Silent: p.flag(f["silent"], "silent")}
	if scan.Ports.IsAll() {
		scan.Ports = Ports{{TCP, 1, 65535}}
	}
	if scan.Ports.Contains(ICMP, 0) {
		p.refuse(f["ports"], "an nmap step scans ports, and icmp has none", "remove it, or ping in a run step")
	}
	for _, item := range p.filledList(f["targets"], "targets", MaxEntries) {
		if item.Kind == yaml.MappingNode {
			p.refuse(item, "a step's targets are plain hosts", "put its ports under the step's ports")
			return scan
		}
	}
	scan.Targets = p.entryList(f["targets"], "targets", "target")

	if on, isFlag := flagOrList(f["udp"]); isFlag {
		scan.UDP = on
	} else {
		udp := p.ports(f["udp"], "udp", UDP)
		if slices.ContainsFunc(udp, func(r PortRange) bool { return r.Proto != UDP }) {
			p.refuse(f["udp"], "udp lists ports that are not UDP", "write true, or numbers as in [53, 161]")
		}
		scan.UDP, scan.Ports = true, append(scan.Ports, udp...).merged()
	}

	if on, isFlag := flagOrList(f["scripts"]); on {
		scan.Scripts = []string{"default"}
	} else if !isFlag {
		for _, item := range p.list(f["scripts"], "scripts", 100) {
			for name := range strings.SplitSeq(p.text(item, "a script", 1000), ",") {
				if name = trim(name); !scriptName.MatchString(name) {
					p.refuse(item, quote(name)+" is not the name of an nmap script or category", "write them as in [default, ssl-cert]")
				}
				scan.Scripts = append(scan.Scripts, name)
			}
		}
	}
	return scan
}

// flagOrList reads a key that takes true, false or a list. Absent, it is false.
func flagOrList(n *yaml.Node) (on, isFlag bool) {
	if n == nil {
		return false, true
	}
	if n.Kind != yaml.ScalarNode {
		return false, false
	}
	return parseFlag(trim(n.Value))
}

// Asked returns the ports of the step. Where it names none, that is every port
// of the protocol, of which nmap picks the commonest.
func (n *Nmap) Asked() Ports {
	ports := slices.Clone(n.Ports)
	if !n.Lists(TCP) && (len(ports) == 0 || n.UDP) {
		ports = append(ports, PortRange{TCP, 1, 65535})
	}
	if n.UDP && !n.Lists(UDP) {
		ports = append(ports, PortRange{UDP, 1, 65535})
	}
	return ports.merged()
}

// Lists reports whether the step names ports of the protocol.
func (n *Nmap) Lists(proto Proto) bool {
	return slices.ContainsFunc(n.Ports, func(r PortRange) bool { return r.Proto == proto })
}
