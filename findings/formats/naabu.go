package formats

import (
	"encoding/json"
	"errors"

	"engage/findings"
)

type naabuRecord struct {
	Host, IP, Timestamp, Protocol string
	Name, Product, Version        string // if it was told to identify services
	Port                          json.RawMessage
	TLS                           bool
}

func readNaabu(p *parser) error {
	return eachRecord(p, func(r *naabuRecord) error {
		// Some versions write the port as an object, with the protocol as a number.
		var port struct{ Port, Protocol loose }
		if json.Unmarshal(r.Port, &port) != nil && json.Unmarshal(r.Port, &port.Port) != nil {
			return errors.New("it has no port")
		}
		if name := port.Protocol.String(); name == "1" || name == "udp" {
			r.Protocol = "udp"
		}
		asset := assetOf(r.IP, r.Host, port.Port.String(), r.Protocol)
		if !named(asset) {
			return errNoHost
		}
		p.when = parseTime(r.Timestamp)
		p.gather(findings.Service{Asset: asset, TLS: r.TLS, Name: r.Name, Product: r.Product, Version: r.Version})
		return nil
	})
}
