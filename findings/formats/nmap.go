package formats

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/Ullaakut/nmap/v3"

	"engage/findings"
	"engage/findings/internal/bound"
	"engage/findings/internal/frame"
)

// outerTags cannot be inside a host. One of them there means that the scanner
// died, and another run was appended to its file.
var outerTags = []string{"?xml", "nmaprun", "/nmaprun", "host", "runstats"}

// An nmapReader reads nmap's XML, and masscan's imitation of it.
type nmapReader struct {
	*parser
	run   findings.Scan
	open  bool // run has not been handed over yet
	ended bool // its closing statistics were seen

	fromText bool // scripts have no tables
	unjudged bool // a warning has said so
}

func readNmap(p *parser) error {
	r := nmapReader{parser: p}
	for tag := r.in.NextTag(); tag != "" && r.err == nil; tag = r.in.NextTag() {
		at := r.in.Line()
		var err error
		switch tag {
		case "nmaprun":
			var version string
			version, err = r.begin()
			if major, _, _ := strings.Cut(version, "."); major != "" && major != "1" {
				return errors.New("nmap XML version " + bound.Line(version, bound.Word) + " is not supported: this engage reads version 1")
			}
		case "scaninfo":
			err = r.scanInfo()
		case "host":
			err = r.hostElement()
		case "runstats":
			err = r.stats()
		default:
			r.in.Discard(1)
		}
		if err != nil {
			r.lose("line %d: skipped a <%s>: %v", at, tag, err)
		}
	}
	r.end()
	return nil
}

func (r *nmapReader) begin() (xmlVersion string, err error) {
	r.end()
	r.run, r.open, r.ended = findings.Scan{Tool: "nmap"}, true, false
	tag, err := r.in.Tag()
	if err != nil {
		return "", err
	}
	run, err := decodeNmap[nmap.Run](append(tag, "</nmaprun>"...))
	if run.Scanner == "masscan" {
		r.run.Tool, r.summary.Format = "masscan", "masscan"
	}
	r.run.Version, r.run.Command, r.run.Start = run.Version, run.Args, nmapTime(run.Start)
	return run.XMLOutputVersion, err
}

func (r *nmapReader) end() {
	if !r.open {
		return
	}
	if r.open = false; !r.ended {
		r.lose("line %d: the %s run stops before its end: it was interrupted, or the file is cut off", r.in.Line(), r.run.Tool)
	}
	r.scan(r.run)
}

func (r *nmapReader) scanInfo() error {
	info, _, err := nmapElement[nmap.ScanInfo](r.in)
	if ports := normalPorts(info.Services); ports != "" && isPortProtocol(info.Protocol) {
		set := findings.PortSet{info.Protocol: ports} // a new one: hosts already handed over share the old
		for protocol, ports := range r.run.Ports {
			set[protocol] = cmp.Or(set[protocol], ports)
		}
		r.run.Ports = set
	}
	return err
}

func (r *nmapReader) stats() error {
	stats, _, err := nmapElement[nmap.Stats](r.in)
	if err != nil {
		return err
	}
	r.ended = true
	r.run.End, r.run.HostsUp, r.run.HostsDown = nmapTime(stats.Finished.Time), stats.Hosts.Up, stats.Hosts.Down
	if r.run.Finished = stats.Finished.Exit != "error"; !r.run.Finished {
		r.lose("%s failed: %s", r.run.Tool, cmp.Or(stats.Finished.ErrorMsg, "it gave no reason"))
	}
	return nil
}

func nmapTime(t nmap.Timestamp) time.Time { return plausible(time.Time(t)) }

func nmapElement[T any](in *frame.Reader) (v T, raw []byte, err error) {
	if raw, err = in.Element(outerTags...); err == nil {
		v, err = decodeNmap[T](raw)
	}
	return v, raw, err
}

// numericAttribute matches the attributes that the nmap package holds as numbers.
var numericAttribute = regexp.MustCompile(`\s(?:start|starttime|endtime|time|elapsed|up|down|total|numservices|` +
	`reason_ttl|count|portid|conf|accuracy|line|value|seconds|index|port|ttl)="([^"]*)"`)

// decodeNmap decodes one element. A word where a number belongs costs that
// attribute, and not the whole host.
func decodeNmap[T any](raw []byte) (T, error) {
	var v, retried T
	err := frame.DecodeXML(raw, &v)
	if _, ok := errors.AsType[*strconv.NumError](err); !ok {
		return v, err
	}
	raw = numericAttribute.ReplaceAllFunc(raw, func(attribute []byte) []byte {
		name, value, _ := strings.Cut(string(attribute[1:]), "=")
		bits := 63
		if name == "portid" {
			bits = 16
		}
		if _, err := strconv.ParseUint(strings.Trim(value, `"`), 10, bits); err != nil {
			return nil
		}
		return attribute
	})
	err = frame.DecodeXML(raw, &retried)
	return retried, err
}

// normalPorts keeps the well-formed ranges of a list that rise, as nmap's do.
// That bounds the list's length, and no port is in it twice.
func normalPorts(ports string) string {
	var items []string
	next := 0
	for first, last := range (findings.PortSet{"": ports}).Ranges("") {
		if first < next {
			continue
		}
		item := strconv.Itoa(first)
		if last > first {
			item += "-" + strconv.Itoa(last)
		}
		items, next = append(items, item), last+1
	}
	return strings.Join(items, ",")
}
