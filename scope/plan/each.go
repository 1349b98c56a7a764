package plan

import (
	"net"
	"regexp"
	"slices"
	"strconv"
)

var plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

// each runs the step's command for each service that fits, and for a web service
// once for each name. The command is never edited: it learns of the service from
// variables. Their hosts are the scope's own words, or addresses that it allows.
func (sc *scan) each() {
	services := slices.DeleteFunc(sc.known.services(), func(s Service) bool { return !slices.ContainsFunc(sc.step.Each, s.answersTo) })
	if len(services) == 0 {
		return
	}
	d, done := sc.directory(scanned(sc.scope), portsOf(services)), map[string]bool{}
	for _, s := range services {
		sites := slices.DeleteFunc(d.sitesAt(s.Addr), func(at site) bool { return !at.ports.Contains(s.Proto, s.Port) })
		if !s.isWeb() && len(sites) > 0 {
			sites = sites[len(sites)-1:]
		}
		for _, at := range sites {
			env := s.variables(at.String())
			place := net.JoinHostPort(env["HOST"], env["PORT"]) + "/" + env["PROTOCOL"]
			if done[place] {
				continue
			}
			if sc.isFull(place) {
				return
			}
			done[place] = true
			sc.batches = append(sc.batches, Batch{Argv: []string{"bash", "-c", sc.step.Run}, Env: env})
		}
	}
}

func (s Service) answersTo(word string) bool {
	switch word {
	case "any", s.Name, strconv.Itoa(int(s.Port)):
		return true
	case "http":
		return s.isWeb()
	case "https":
		return s.isWeb() && s.isTLS()
	}
	return word == "tls" && s.isTLS()
}

func (s Service) variables(host string) map[string]string {
	env := map[string]string{"HOST": host, "PORT": strconv.Itoa(int(s.Port)), "PROTOCOL": string(s.Proto), "SERVICE": "unknown"}
	if plainName.MatchString(s.Name) {
		env["SERVICE"] = s.Name
	}
	if s.isWeb() {
		scheme := "http"
		if s.isTLS() {
			scheme = "https"
		}
		env["URL"] = scheme + "://" + net.JoinHostPort(host, env["PORT"]) + "/"
	}
	return env
}
