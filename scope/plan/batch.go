package plan

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"engage/scope"
)

const (
	hostsFile = "/engage/nmap-targets.txt"
	// The other addresses of the names in hostsFile, which belong to other batches.
	othersFile = "/engage/nmap-others.txt"

	// nmap's own default for TCP, and its --fast list for UDP.
	commonTCP = 1000
	commonUDP = 100

	// A silent port gets one retry, and any port at most two.
	usualTries = 2
	mostTries  = 3

	// A sweep is surely spread over this many of a guest's queues.
	sweptAtOnce = 8

	// An emulated guest on a busy worker keeps this rate.
	steadyRate = 1000

	// Allowances for starting nmap, and for probing and checking one host's services.
	startTime   = 5 * time.Second
	serviceTime = 3 * time.Second
	checkTime   = 20 * time.Second

	// These keep a command line and a report to a modest size.
	maxRanges = 1000
	maxHosts  = 4096
)

// A pace is the rates that nmap is told to keep, in probes a second.
type pace struct{ least, most float64 }

// paceOf stays under every cap, since a throttled probe looks like a filtered
// port. The margin is for the guest's resets and nmap's bursts. nmap has no
// rate for each host, and a last slow host gets all of it, so the cap on each
// of the hosts bounds the whole. It does not where all the probes of a host fit
// the burst that its cap allows, as those of a sweep do.
//
// The least rate makes the time foreseeable: left alone, nmap slows to ten
// probes a second on addresses that do not answer.
func paceOf(l scope.Limits, hostCap int64, ports scope.Ports) pace {
	probeBits, packets := 100.0*8, 1.0
	if ports[0].Proto == scope.UDP {
		// Some ports get several payloads at once.
		probeBits, packets = 300*8, 2
	}
	if probes := ports.Count() + 1; float64(probes)*packets*usualTries <= float64(hostCap)/4 {
		hostCap *= sweptAtOnce
	}
	caps := []float64{float64(l.PacketsPerSecond), float64(hostCap), float64(l.BitsPerSecond) / probeBits}
	limit := slices.Min(slices.DeleteFunc(caps, func(c float64) bool { return c == 0 }))
	most := limit / packets * 3 / 4
	return pace{min(most*2/3, steadyRate), most}
}

// divide cuts a group into batches that fit the step's timeout even if every
// port takes every try.
func (sc *scan) divide(g *group) {
	n, proto := sc.nmap, g.ports[0].Proto
	usable, perHost := sc.step.Timeout.Seconds()*3/4, 0.0
	switch {
	case sc.step.Checks != nil:
		usable, perHost = usable*2/3, checkTime.Seconds()
	case n.Services || len(n.Scripts) > 0:
		usable, perHost = usable*2/3, serviceTime.Seconds()
	}
	mostPorts := max(1, int(usable*g.pace.least/mostTries))

	// Ports that a target lists are scanned whole: few of them may be common.
	if n.Lists(proto) || g.ports.Count() <= 1<<15 {
		for ports := range pieces(g.ports, mostPorts) {
			sc.cut(g, ports, 0, usable, perHost)
		}
		return
	}
	common := map[scope.Proto]int{scope.TCP: commonTCP, scope.UDP: commonUDP}[proto]
	if mostPorts < common {
		sc.skip(sc.step.Line, fmt.Sprintf("all but the %d commonest %s ports", mostPorts, proto), "more do not fit the timeout at this rate")
	}
	for ports := range pieces(g.ports, 1<<16) {
		sc.cut(g, ports, min(common, mostPorts), usable, perHost)
	}
	if rare := g.ports.Within(sc.rare); len(rare) > 0 {
		sc.nmap = &scope.Nmap{} // the checks identify these
		sc.cut(g, rare, 0, usable, 0)
		sc.nmap = n
	}
}

// cut makes the batches for some of a group's ports, or the top commonest of them.
func (sc *scan) cut(g *group, ports scope.Ports, top int, usable, perHost float64) {
	count := min(cmp.Or(top, 1<<16), ports.Count())
	if g.ping {
		count++
	}
	hostTime := float64(count)*mostTries/g.pace.least + perHost
	for part := range g.parts(min(max(1, int(usable/hostTime)), maxHosts)) {
		list, others := part.lists(sc.known)
		if first, _, _ := strings.Cut(list, "\n"); sc.isFull(fmt.Sprintf("%s ports from %s on", ports[0].Proto, first)) {
			return
		}
		seconds := float64(part.count) * (float64(count)*usualTries/g.pace.most + perHost/2)
		b := Batch{
			Argv:     sc.argv(g, ports, top),
			Files:    map[string]string{hostsFile: list},
			Hosts:    part.count,
			Ports:    count,
			Estimate: (startTime + time.Duration(seconds*float64(time.Second))).Round(time.Second),
			Finds:    FindsServices,
		}
		if part.hasNames() {
			b.Argv = append(b.Argv, "--resolve-all")
			if !sc.bySite {
				b.Argv = append(b.Argv, "--unique")
			}
		}
		if others != "" {
			b.Argv, b.Files[othersFile] = append(b.Argv, "--excludefile", othersFile), others
		}
		switch {
		case sc.step.Discover != nil:
			b.Finds, b.Probed = FindsHosts, part.rows
		case sc.step.Checks != nil:
			b.Finds, b.Files[stayFile] = "", stayScript
		}
		sc.batches = append(sc.batches, b)
	}
}

// argv has no reverse lookups, and none of nmap's own host discovery, which
// probes ports of its own choosing.
func (sc *scan) argv(g *group, ports scope.Ports, top int) []string {
	numbers := make([]string, len(ports))
	for i, r := range ports {
		numbers[i] = strings.TrimPrefix(r.String(), "udp/")
	}
	argv := []string{"nmap", "-n", "-Pn", map[scope.Proto]string{scope.TCP: "-sS", scope.UDP: "-sU"}[ports[0].Proto], "-p", strings.Join(numbers, ",")}
	if sc.step.Discover != nil {
		argv = []string{"nmap", "-n", "-sn", "-PS" + strings.Join(numbers, ",")}
		if ports[0].Proto == scope.ICMP {
			argv[3] = "-PE"
		}
	}
	if g.ping {
		argv = append(argv, "-PE")
	}
	if g.ipv6 {
		argv = append(argv, "-6")
	}
	if top > 0 {
		argv = append(argv, "--top-ports", strconv.Itoa(top)) // of those that -p lists
	}
	if sc.nmap.Services {
		// At full intensity, one service that nmap does not know takes minutes.
		argv = append(argv, "-sV", "--version-light")
	}
	if len(sc.nmap.Scripts) > 0 {
		args := "vulns.showall" // or a script says nothing of a sound service, and no later scan can show a fix
		if slices.Contains(sc.nmap.Scripts, "ftp-anon") && sc.step.Checks != nil {
			args += ",ftp-anon.maxlist=0" // a listing goes to a port that the server chooses
		}
		argv = append(argv, "--script", scriptRules(sc.nmap.Scripts), "--script-timeout", "2m", "--script-args", args)
	}
	perSecond := func(r float64) string { return strconv.FormatFloat(float64(int64(r*100))/100, 'f', -1, 64) }
	return append(argv,
		"--min-rate", perSecond(g.pace.least), "--max-rate", perSecond(g.pace.most),
		"--max-retries", strconv.Itoa(mostTries-1),
		// nmap reports a group at a time, so this is what a run cut short loses.
		"--max-hostgroup", "64",
		"--stats-every", "30s", "-iL", hostsFile)
}

// scriptCategories are nmap's, but for dos.
var scriptCategories = strings.Fields("all auth broadcast brute default discovery exploit external fuzzer intrusive malware safe version vuln")

// onlyByName are the scripts that deny service, and those that aim at a third
// party or have the target do so.
var onlyByName = strings.Fields("dos external broadcast ftp-bounce dns-recursion")

// scriptRules leaves onlyByName out of each category and pattern.
func scriptRules(names []string) string {
	rules := slices.Clone(names)
	for i, name := range names {
		if !strings.Contains(name, "*") && !slices.Contains(scriptCategories, name) {
			continue
		}
		for _, unwanted := range onlyByName {
			if unwanted != name {
				rules[i] += " and not " + unwanted
			}
		}
	}
	return strings.Join(rules, ",")
}

// pieces cuts p into sets of at most the given number of ports.
func pieces(p scope.Ports, most int) iter.Seq[scope.Ports] {
	return func(yield func(scope.Ports) bool) {
		var piece scope.Ports
		left := most
		for _, r := range p {
			for from := int(r.From); from <= int(r.To); {
				if left == 0 || len(piece) == maxRanges {
					if !yield(piece) {
						return
					}
					piece, left = nil, most
				}
				n := min(left, int(r.To)-from+1)
				piece = append(piece, scope.PortRange{Proto: r.Proto, From: uint16(from), To: uint16(from + n - 1)})
				from, left = from+n, left-n
			}
		}
		yield(piece)
	}
}
