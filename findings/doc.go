// Package findings turns scanner reports into hosts, services and findings,
// gives each an identity, and judges retests. It touches no file, clock or
// network.
//
// # Reports
//
// [Read] knows these formats by their content:
//
//	nmap, masscan   XML (-oX), with any number of appended runs
//	nuclei          JSON (-json-export) and JSON lines (-jsonl)
//	SARIF           version 2.1.0
//
// A report is hostile: the target wrote its banners, and a guest wrote the
// rest. It is read one bounded record at a time. Every string that comes out
// has a bounded length, is valid UTF-8, and holds no control character other
// than newline and tab; the others are spelled out, as in \x1b.
//
// # Identity
//
// A key is "1-" and the first 16 bytes, in hex, of the SHA-256 of a list of
// fields, each written as its length in decimal, a colon and its bytes:
//
//	host      "host", address
//	service   "service", address, protocol, port
//	finding   "finding", address, hostname, protocol, port, tool, check,
//	          variant, location, and the title if there is no check
//
// The leading 1 is the version of this scheme. Severity, evidence and times
// are left out, so a finding keeps its key from one scan to the next.
package findings
