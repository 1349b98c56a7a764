package plan

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"engage/scope"
)

const threeStages = "plan: [discover, nmap: {services: true}, checks]"

func TestStages(t *testing.T) {
	for body, want := range map[string]string{
		"targets: [192.0.2.0/24]\n" + threeStages:                                          "discover; nmap; checks",
		"targets: [192.0.2.1]\n" + threeStages:                                             "nmap; checks",
		"targets: [192.0.2.0/24, a.example]\n" + threeStages:                               "resolve, discover; nmap; checks",
		"targets: [192.0.2.0/24]\nplan: [nmap, run: x, nmap]":                              "nmap, run, nmap-2",
		"targets: [a.example]\nplan: [run: x]":                                             "run",
		"targets: [192.0.2.1]\nplan: [nmap, checks, {each: any, run: x}, nmap, checks]":    "nmap; checks, each, nmap-2; checks-2",
		"targets: [192.0.2.1, {host: a.example, shared: true}]\nplan: [nmap: {ports: 80}]": "nmap",
	} {
		same(t, body, strings.Join(StageNames(parse(t, body)), "; "), want)
	}
}

// brief gives a batch's probes, its hosts, and after a minus those that it must leave alone.
func brief(batches []Batch) (lines []string) {
	for _, b := range batches {
		var words []string
		for i, word := range b.Argv {
			if strings.HasPrefix(word, "-PS") || word == "-PE" || word == "-6" || word == "--unique" || i > 0 && b.Argv[i-1] == "-p" {
				words = append(words, word)
			}
		}
		words = append(words, strings.Fields(b.Files[hostsFile])...)
		for other := range strings.FieldsSeq(b.Files[othersFile]) {
			words = append(words, "-"+other)
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

func TestDiscoveryTriesAllowedPortsOnly(t *testing.T) {
	const targets = "targets: [{host: 192.0.2.0/30, ports: [22, 4444]}, {host: 192.0.2.4/30, ports: [8000-8100, icmp]}, {host: 192.0.2.8/30, ports: [udp/53]}, 192.0.2.99]\n" +
		"exclude: [{host: 192.0.2.1, ports: [22]}]\n"
	for step, want := range map[string][]string{
		"discover":                      {"-PS22,4444 192.0.2.0 192.0.2.2/31", "-PS4444 192.0.2.1", "-PS8000,8080 -PE 192.0.2.4/30"},
		"discover: {ports: [icmp, 22]}": {"-PS22 192.0.2.0 192.0.2.2/31", "-PE 192.0.2.4/30"},
	} {
		same(t, step, brief(planOf(t, targets+"plan: ["+step+"]").Batches), want)
	}
}

func TestSilentAddressesArePassedOver(t *testing.T) {
	for silent, want := range map[bool]string{false: "80 192.0.2.7 192.0.2.9 198.51.100.1", true: "80 192.0.2.0/24 198.51.100.1"} {
		s := parse(t, fmt.Sprintf("targets: [192.0.2.0/24, 192.0.2.9, 198.51.100.1]\nplan: [discover, nmap: {ports: 80, silent: %t}]", silent))
		stages := Stages(s)
		// The second answer is from outside the scope.
		known := &Known{Probed: stages[0].Schedule(s, &Known{}).Batches[0].Probed, Answered: []netip.Addr{netip.MustParseAddr("192.0.2.7"), netip.MustParseAddr("203.0.113.1")}}
		schedule := stages[1].Schedule(s, known)
		same(t, "batches", brief(schedule.Batches), []string{want})
		same(t, "says so", slices.ContainsFunc(schedule.Untested, func(u scope.Untested) bool { return u.Target == "254 silent addresses" }), !silent)
	}
}

func TestDataStoresAreLookedForIfTheyWillBeChecked(t *testing.T) {
	same(t, "batches", brief(planOf(t, "targets: [192.0.2.1]\nexclude: [{host: 192.0.2.1, ports: [11211]}]\nplan: [nmap, checks]").Batches),
		[]string{"1-11210,11212-65535 192.0.2.1", "5984,6379,27017 192.0.2.1"})
}

func sharedAddresses(t *testing.T, steps string) (*scope.Scope, *Known) {
	s := parse(t, `targets: [192.0.2.0/31, a.example, b.example, {host: c.example, ports: [443]}, gone.example, inside.example]
exclude: [198.51.100.9]
plan: [nmap: {ports: [22, 80, 443]}`+steps+"]")
	known := &Known{}
	known.ReadLookups("a.example 192.0.2.1\nb.example 192.0.2.1\nb.example 198.51.100.2\nb.example 198.51.100.9\nc.example 2001:db8::3\nc.example 198.51.100.2\n" +
		"c.example 198.51.100.3\ninside.example 10.0.0.1\nstranger.example 203.0.113.1\na.example $(id)\n")
	return s, known
}

func TestAnAddressIsScannedOnce(t *testing.T) {
	s, known := sharedAddresses(t, "")
	schedule := Stages(s)[1].Schedule(s, known)
	same(t, "batches", brief(schedule.Batches), []string{
		"22,80,443 --unique a.example b.example c.example 192.0.2.1 192.0.2.0 -198.51.100.9 -198.51.100.3",
		"443 --unique c.example -198.51.100.2",
		"443 -6 --unique c.example",
	})
	var untested []string
	for _, u := range schedule.Untested {
		untested = append(untested, u.Target)
	}
	same(t, "untested", untested, []string{"b.example at 198.51.100.9", "gone.example", "inside.example at 10.0.0.1"})
}

func found(addr string, port uint16, name string, tls bool) Service {
	return Service{netip.MustParseAddr(addr), scope.TCP, port, name, tls, true}
}

func TestChecksFitTheirServices(t *testing.T) {
	s, known := sharedAddresses(t, ", checks")
	known.Services = []Service{found("192.0.2.1", 22, "ssh", false), found("192.0.2.1", 443, "http", true), found("192.0.2.0", 80, "telnet", false), found("203.0.113.1", 22, "ssh", false)}
	batches := Stages(s)[2].Schedule(s, known).Batches
	same(t, "batches", brief(batches), []string{
		"22 --unique a.example b.example 192.0.2.1 -198.51.100.2 -198.51.100.9",
		"443 a.example b.example 192.0.2.1 -198.51.100.2 -198.51.100.9",
	})
	same(t, "once", option(batches[0], "--script"), "ssh-hostkey,ssh2-enum-algos,sshv1,"+stayFile)
	same(t, "for each name", option(batches[1], "--script"), "http-git,http-title,http-trace,ssl-cert,ssl-enum-ciphers,ssl-known-key,sslv2,"+stayFile)
	for _, kind := range s.Plan[1].Checks {
		same(t, kind+" fits something", fits[kind] != nil, true)
	}
}

func TestEachKeepsATargetsTextOutOfTheCommand(t *testing.T) {
	s, known := sharedAddresses(t, `, {each: [http, 22], run: 'probe "$HOST"'}`)
	known.Services = []Service{
		found("192.0.2.1", 22, "$(id); `id`", false), found("192.0.2.1", 443, "http", true), found("2001:db8::3", 443, "https", false),
		found("192.0.2.0", 25, "smtp", false), found("203.0.113.1", 80, "http", false), found("2001:db8::3", 80, "http", false),
	}
	var got []string
	for _, b := range Stages(s)[2].Schedule(s, known).Batches {
		same(t, "command", b.Argv, []string{"bash", "-c", `probe "$HOST"`})
		got = append(got, strings.TrimSpace(b.Env["HOST"]+" "+b.Env["PORT"]+" "+b.Env["SERVICE"]+" "+b.Env["URL"]))
	}
	same(t, "runs", got, []string{
		"192.0.2.1 22 unknown", "a.example 443 http https://a.example:443/", "b.example 443 http https://b.example:443/",
		"192.0.2.1 443 http https://192.0.2.1:443/", "c.example 443 https https://c.example:443/",
	})
}
