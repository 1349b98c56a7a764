package exchange

import (
	"bytes"
	"net/url"

	"golang.org/x/crypto/cryptobyte"
)

// RequestedHost returns the host that the first segment of a TLS handshake or of
// an HTTP request names, or nothing. The standard library's parsers need the
// whole message, which a segment often is not.
func RequestedHost(segment []byte) string {
	if BeginsTLS(segment) {
		return serverName(segment)
	}
	for line := range bytes.Lines(segment) {
		line, whole := bytes.CutSuffix(line, []byte("\n"))
		key, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(":"))
		if !whole || len(key) == 0 {
			break
		}
		if bytes.EqualFold(key, []byte("host")) {
			return (&url.URL{Host: string(bytes.TrimSpace(value))}).Hostname()
		}
	}
	return ""
}

// BeginsTLS reports whether the first bytes of a connection are those of a TLS handshake.
func BeginsTLS(b []byte) bool {
	const handshakeRecord, major = 22, 3
	return len(b) > 0 && b[0] == handshakeRecord && (len(b) == 1 || b[1] == major)
}

// serverName reads a ClientHello (RFC 8446, 4.1.2) as far as its server_name (RFC 6066, 3).
func serverName(s cryptobyte.String) string {
	const clientHello, recordHeader, lengthVersionAndRandom = 1, 5, 3 + 2 + 32
	var (
		kind       uint8
		extension  uint16
		data, name cryptobyte.String
	)
	if !s.Skip(recordHeader) || !s.ReadUint8(&kind) || kind != clientHello || !s.Skip(lengthVersionAndRandom) {
		return ""
	}
	// The session, the suites, the compression methods, and the length of the extensions.
	if !s.ReadUint8LengthPrefixed(&data) || !s.ReadUint16LengthPrefixed(&data) || !s.ReadUint8LengthPrefixed(&data) || !s.Skip(2) {
		return ""
	}
	for s.ReadUint16(&extension) && s.ReadUint16LengthPrefixed(&data) {
		// The length of the list and the type of its one item come first.
		if extension == 0 && data.Skip(3) && data.ReadUint16LengthPrefixed(&name) {
			return string(name)
		}
	}
	return ""
}
