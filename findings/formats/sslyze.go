package formats

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"engage/findings"
	"engage/findings/internal/bound"
)

type sslyzeServer struct {
	Location sslyzeLocation `json:"server_location"`
	Status   string         `json:"scan_status"`
	Results  map[string]struct {
		Status string
		Result json.RawMessage
	} `json:"scan_result"`

	// Versions 3 and 4.
	Info struct {
		Location sslyzeLocation `json:"server_location"`
	} `json:"server_info"`
	OldResults map[string]json.RawMessage `json:"scan_commands_results"`
}

type sslyzeLocation struct {
	Hostname string
	Port     loose
	Address  string `json:"ip_address"`
}

// An sslyzeResult holds the fields of every command's result.
type sslyzeResult struct {
	Accepted []struct {
		Suite struct{ Name string } `json:"cipher_suite"`
		Key   struct {
			Type string `json:"type_name"`
			Size int
		} `json:"ephemeral_key"`
	} `json:"accepted_cipher_suites"`
	Deployments []struct {
		Chain       []sslyzeCertificate `json:"received_certificate_chain"`
		Matches     *bool               `json:"leaf_certificate_subject_matches_hostname"`
		Validations []struct {
			Chain []struct{} `json:"verified_certificate_chain"`
		} `json:"path_validation_results"`
	} `json:"certificate_deployments"`
	Heartbleed    bool   `json:"is_vulnerable_to_heartbleed"`
	CCS           bool   `json:"is_vulnerable_to_ccs_injection"`
	Compression   bool   `json:"supports_compression"`
	Robot         string `json:"robot_result"`
	Renegotiation bool   `json:"supports_secure_renegotiation"`
}

type sslyzeCertificate struct {
	Subject, Issuer struct {
		Name string `json:"rfc4514_string"`
	}
	From  string                `json:"not_valid_before"`
	Until string                `json:"not_valid_after"`
	Hash  struct{ Name string } `json:"signature_hash_algorithm"`
	Key   struct {
		Algorithm string
		Size      int `json:"key_size"`
	} `json:"public_key"`

	// Version 3.0.
	NotBefore, NotAfter, SignatureAlgorithm string
	PublicKey                               struct {
		Algorithm string
		Size      int
	}
}

var sslyzeProtocols = map[string]string{
	"ssl_2_0_cipher_suites": "SSLv2", "ssl_3_0_cipher_suites": "SSLv3", "tls_1_0_cipher_suites": "TLSv1.0",
	"tls_1_1_cipher_suites": "TLSv1.1", "tls_1_2_cipher_suites": "TLSv1.2", "tls_1_3_cipher_suites": "TLSv1.3",
}

// An sslyzeReader holds certificates back, because the date by which to judge them ends the file.
type sslyzeReader struct {
	*parser
	held []tlsService
}

const maxHeldCertificates = 10_000

// readSSLyze reads --json_out, from version 3 on.
func readSSLyze(p *parser) error {
	return p.eachDocument(func(p *parser) error {
		r, scan := &sslyzeReader{parser: p}, findings.Scan{Tool: "sslyze"}
		p.when = time.Time{}
		err := members{
			"server_scan_results": elements(value(r.server)),
			"server_connectivity_errors": elements(value(func(e *struct {
				Server string `json:"server_string"`
			}) error {
				p.lose("sslyze could not connect to %s", e.Server)
				return nil
			})),
			"date_scans_started": text(func(s string) { p.when = parseTime(s) }),
			"sslyze_version":     text(func(s string) { scan.Version = s }),
		}.read(p)
		r.release()
		scan.Start, scan.Finished = p.when, err == nil
		p.scan(scan)
		return err
	})
}

func (r *sslyzeReader) release() {
	for _, t := range r.held {
		for _, c := range t.certificates {
			r.certificate(t.asset, c.asOf(r.when))
		}
	}
	r.held = nil
}

func (r *sslyzeReader) server(s *sslyzeServer) error {
	at := s.Location
	if at.Hostname == "" {
		at = s.Info.Location
	}
	t := tlsService{asset: assetOf(at.Address, at.Hostname, at.Port.String(), "tcp"), protocols: map[string]bool{}, flaws: map[string]bool{}}
	if !named(t.asset) {
		return errNoHost
	}
	if strings.HasPrefix(s.Status, "ERROR") {
		r.lose("sslyze could not connect to %s", t.asset.Endpoint())
		return nil
	}
	results := map[string]json.RawMessage{}
	maps.Copy(results, s.OldResults)
	for _, command := range slices.Sorted(maps.Keys(s.Results)) {
		switch attempt := s.Results[command]; attempt.Status {
		case "COMPLETED":
			results[command] = attempt.Result
		case "ERROR":
			r.lose("sslyze's %s failed on %s", command, t.asset.Endpoint())
		}
	}
	for _, command := range slices.Sorted(maps.Keys(results)) {
		var result sslyzeResult
		if err := r.decodeJSON(results[command], &result, r.in.Line()); err != nil {
			return err
		}
		result.addTo(&t, command)
	}
	r.held = append(r.held, tlsService{asset: t.asset, certificates: t.certificates})
	t.certificates, t.answered = nil, true
	r.tls(t)
	if len(r.held) == maxHeldCertificates {
		r.lose("the certificates of %d servers were not checked for expiry: the scan's date comes too late in the file", len(r.held))
		r.release()
	}
	return nil
}

func (r *sslyzeResult) addTo(t *tlsService, command string) {
	if protocol, ok := sslyzeProtocols[command]; ok {
		t.protocols[protocol] = false
		for _, accepted := range r.Accepted {
			if accepted.Key.Type != "DH" {
				accepted.Key.Size = 0
			}
			t.accept(protocol, accepted.Suite.Name, accepted.Key.Size)
		}
	}
	switch command {
	case "heartbleed":
		t.flaws["heartbleed"] = r.Heartbleed
	case "openssl_ccs_injection":
		t.flaws["ccs-injection"] = r.CCS
	case "tls_compression":
		t.flaws["compression"] = r.Compression
	case "session_renegotiation":
		t.flaws["renegotiation"] = !r.Renegotiation
	case "robot":
		if !strings.HasPrefix(r.Robot, "UNKNOWN") {
			t.flaws["robot"] = strings.HasPrefix(r.Robot, "VULNERABLE")
		}
	}
	for _, d := range r.Deployments[:min(len(r.Deployments), 4)] {
		if len(d.Chain) == 0 {
			continue
		}
		c := d.Chain[0].certificate()
		c.misnamed, c.untrusted = d.Matches != nil && !*d.Matches, len(d.Validations) > 0
		for _, v := range d.Validations {
			c.untrusted = c.untrusted && len(v.Chain) == 0
		}
		t.certificates = append(t.certificates, c)
	}
}

func (c sslyzeCertificate) certificate() certificate {
	kinds := map[string]string{"RSAPublicKey": "rsa", "DSAPublicKey": "dsa", "EllipticCurvePublicKey": "ec", "ECPublicKey": "ec"}
	name := func(s string) string { return bound.Line(s, bound.Name) }
	return certificate{
		subject: name(c.Subject.Name), issuer: name(c.Issuer.Name), selfSigned: c.Subject.Name != "" && c.Subject.Name == c.Issuer.Name,
		signature: name(cmp.Or(c.Hash.Name, c.SignatureAlgorithm)), from: parseTime(cmp.Or(c.From, c.NotBefore)), until: parseTime(cmp.Or(c.Until, c.NotAfter)),
		keyKind: kinds[strings.TrimPrefix(cmp.Or(c.Key.Algorithm, c.PublicKey.Algorithm), "_")], keyBits: cmp.Or(c.Key.Size, c.PublicKey.Size),
	}
}
