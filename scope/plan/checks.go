package plan

import (
	_ "embed" // for stay.nse
	"slices"
	"strings"

	"engage/scope"
)

const stayFile = "/engage/stay.nse"

//go:embed stay.nse
var stayScript string

// startsTLS are the services that nmap can ask to begin TLS.
var startsTLS = strings.Fields("ftp imap ldap ms-wbt-server nntp pop3 postgresql smtp submission")

// fits says which services each kind of check is for.
var fits = map[string]func(Service) bool{
	"ftp":  func(s Service) bool { return s.Name == "ftp" || s.Name == "ftps" },
	"http": Service.isWeb,
	"smb":  func(s Service) bool { return s.Port == 139 || s.Port == 445 },
	"ssh":  func(s Service) bool { return s.Name == "ssh" },
	"stores": func(s Service) bool {
		return storePorts.Contains(s.Proto, s.Port) || slices.Contains([]string{"memcached", "mongodb", "redis"}, s.Name)
	},
	"tls": func(s Service) bool { return s.isTLS() || slices.Contains(startsTLS, s.Name) },
}

// check runs the checks of a web service for each of its names, since each may
// be another site. The rest run once for each address.
func (sc *scan) check() {
	all := sc.known.services()
	for _, sc.bySite = range []bool{false, true} {
		var (
			services []Service
			used     scope.Step
		)
		for _, s := range all {
			kinds := slices.DeleteFunc(slices.Clone(sc.step.Checks), func(kind string) bool { return !fits[kind](s) })
			if s.Proto == scope.TCP && s.isWeb() == sc.bySite && len(kinds) > 0 {
				services, used.Checks = append(services, s), append(used.Checks, kinds...)
			}
		}
		if services == nil {
			continue
		}
		slices.Sort(used.Checks)
		used.Checks = slices.Compact(used.Checks)
		// The scripts choose their ports by what nmap finds there, so it identifies them again.
		sc.nmap = &scope.Nmap{Ports: portsOf(services), Services: true, Scripts: append(used.Scripts(), stayFile)}
		sc.addHostsOf(services)
		sc.divideAll()
	}
}

func (sc *scan) addHostsOf(services []Service) {
	d := sc.directory(scanned(sc.scope), sc.nmap.Ports)
	for _, s := range slices.CompactFunc(services, func(a, b Service) bool { return a.Addr == b.Addr }) {
		sites := d.sitesAt(s.Addr)
		if sc.bySite {
			for _, one := range sites {
				sc.addHost(host{one})
			}
		} else if len(sites) > 0 {
			sc.addHost(sites)
		}
	}
}
