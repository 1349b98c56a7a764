package plan

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"engage/scope"
)

const (
	hostsFile = "/engage/nmap-targets.txt"

	// nmap's own default for TCP, and its --fast list for UDP.
	commonTCP = 1000
	commonUDP = 100

	// A silent port gets one retry, and any port at most two.
	usualTries = 2
	mostTries  = 3

	// An emulated guest on a busy worker keeps this rate.
	steadyRate = 1000

	// Allowances for starting nmap, and for probing one host's services.
	startTime   = 5 * time.Second
	serviceTime = 3 * time.Second

	// These keep a command line and a report to a modest size.
	maxRanges = 1000
	maxHosts  = 4096
)

// A pace is the rates that nmap is told to keep, in probes a second.
type pace struct{ least, most float64 }

// paceOf stays under every cap, since a throttled probe looks like a filtered
// port. The margin is for the guest's resets and nmap's bursts. nmap has no
// rate for each host, and a last slow host gets all of it, so the cap per
// target bounds the whole.
//
// The least rate makes the time foreseeable: left alone, nmap slows to ten
// probes a second on addresses that do not answer.
func paceOf(l scope.Limits, proto scope.Proto) pace {
	probeBits, packets := 100.0*8, 1.0
	if proto == scope.UDP {
		// Some ports get several payloads at once.
		probeBits, packets = 300*8, 2
	}
	caps := []float64{float64(l.PacketsPerSecond), float64(l.PerTargetPacketsPerSecond), float64(l.BitsPerSecond) / probeBits}
	limit := slices.Min(slices.DeleteFunc(caps, func(c float64) bool { return c == 0 }))
	most := limit / packets * 3 / 4
	return pace{min(most*2/3, steadyRate), most}
}

// divide cuts a group into batches that fit the step's timeout even if every
// port takes every try.
func (sc *scan) divide(g *group) {
	n, proto := sc.step.Nmap, g.ports[0].Proto
	rate := paceOf(sc.scope.Limits, proto)
	usable, perHost := sc.step.Timeout.Seconds()*3/4, 0.0
	if n.Services || len(n.Scripts) > 0 {
		usable, perHost = usable*2/3, serviceTime.Seconds()
	}
	// A name may have several addresses.
	share := 1.0
	if len(g.names) > 0 {
		share = 2
	}
	mostPorts := max(1, int(usable/share*rate.least/mostTries))

	common := map[scope.Proto]int{scope.TCP: commonTCP, scope.UDP: commonUDP}[proto]
	top := 0
	// Ports that a target lists are scanned whole: few of them may be common.
	if !n.Lists(proto) && countPorts(g.ports) > 1<<15 {
		top, mostPorts = min(common, mostPorts), 1<<16
		if top < common {
			sc.skip(sc.step.Line, fmt.Sprintf("all but the %d commonest %s ports", top, proto), "more do not fit the timeout at this rate")
		}
	}
	for ports := range pieces(g.ports, mostPorts) {
		count := min(cmp.Or(top, 1<<16), countPorts(ports))
		hostTime := share * (float64(count)*mostTries/rate.least + perHost)
		for list, hosts := range g.hosts(min(max(1, int(usable/hostTime)), maxHosts)) {
			if len(sc.batches) >= sc.room {
				first, _, _ := strings.Cut(list, "\n")
				sc.skip(sc.step.Line, fmt.Sprintf("%s ports from %s on", proto, first), fmt.Sprintf("the plan would have more than %d batches; raise the timeout or the caps", maxBatches))
				return
			}
			seconds := float64(hosts) * (float64(count)*usualTries/rate.most + perHost/2)
			sc.batches = append(sc.batches, Batch{
				Argv:     argv(n, g, ports, top, rate),
				Files:    map[string]string{hostsFile: list},
				Hosts:    hosts,
				Ports:    count,
				Estimate: (startTime + time.Duration(seconds*float64(time.Second))).Round(time.Second),
			})
		}
	}
}

// argv has no host discovery, which probes ports of its own choosing, and no
// reverse lookups.
func argv(n *scope.Nmap, g *group, ports scope.Ports, top int, rate pace) []string {
	argv := []string{"nmap", "-n", "-Pn", map[scope.Proto]string{scope.TCP: "-sS", scope.UDP: "-sU"}[ports[0].Proto]}
	if g.ipv6 {
		argv = append(argv, "-6")
	}
	if len(g.names) > 0 {
		argv = append(argv, "--resolve-all")
	}
	numbers := make([]string, len(ports))
	for i, r := range ports {
		numbers[i] = strings.TrimPrefix(r.String(), "udp/")
	}
	argv = append(argv, "-p", strings.Join(numbers, ","))
	if top > 0 {
		argv = append(argv, "--top-ports", strconv.Itoa(top)) // of those that -p lists
	}
	if n.Services {
		// At full intensity, one service that nmap does not know takes minutes.
		argv = append(argv, "-sV", "--version-light")
	}
	if len(n.Scripts) > 0 {
		argv = append(argv, "--script", scriptRules(n.Scripts), "--script-timeout", "2m")
	}
	perSecond := func(r float64) string { return strconv.FormatFloat(float64(int64(r*100))/100, 'f', -1, 64) }
	return append(argv,
		"--min-rate", perSecond(rate.least), "--max-rate", perSecond(rate.most),
		"--max-retries", strconv.Itoa(mostTries-1),
		// nmap reports a group at a time, so this is what a run cut short loses.
		"--max-hostgroup", "64",
		"--stats-every", "30s", "-iL", hostsFile)
}

// scriptCategories are nmap's, but for dos.
var scriptCategories = strings.Fields("all auth broadcast brute default discovery exploit external fuzzer intrusive malware safe version vuln")

// scriptRules leaves nmap's denial-of-service scripts out of each category and
// pattern, so that one runs only if it is named, or dos is.
func scriptRules(names []string) string {
	rules := slices.Clone(names)
	for i, name := range rules {
		if strings.Contains(name, "*") || slices.Contains(scriptCategories, name) {
			rules[i] += " and not dos"
		}
	}
	return strings.Join(rules, ",")
}

func countPorts(p scope.Ports) int {
	n := 0
	for _, r := range p {
		n += int(r.To-r.From) + 1
	}
	return n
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

// hosts cuts the group into lists for nmap's -iL of at most the given number of
// hosts, and yields each with its number.
func (g *group) hosts(most int) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		var list []byte
		n := 0
		flush := func() bool {
			more := n == 0 || yield(string(list), n)
			list, n = list[:0], 0
			return more
		}
		for _, r := range g.rows {
			for first, last := r.From(), (netip.Addr{}); last != r.To(); first = last.Next() {
				take := 1
				for last = first; n+take < most && last != r.To(); take++ {
					last = last.Next()
				}
				list = scope.AppendPrefixes(list, first, last)
				if n += take; n == most && !flush() {
					return
				}
			}
		}
		for _, name := range g.names {
			list = append(append(list, name...), '\n')
			if n++; n == most && !flush() {
				return
			}
		}
		flush()
	}
}
