package engagement

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// A Request records an HTTP request of a guest's, or a connection in which none could be read.
type Request struct {
	// ID is no part of the record: a bundle does not have it.
	ID       int64     `json:"id,omitempty" db:"-" doc:"Its number in the engagement."`
	At       time.Time `json:"at" doc:"When it began."`
	Name     string    `json:"name" doc:"The host that it asked for, without a port. Unless via is the proxy, that can be an address, or any text."`
	Port     int       `json:"port"`
	TLS      bool      `json:"tls"`
	Method   string    `json:"method,omitempty" doc:"Absent if the connection was refused before any request, or was not read."`
	Path     string    `json:"path,omitempty" doc:"With its query, redacted, and cut at 512 bytes."`
	Abridged bool      `json:"abridged,omitempty" doc:"The method or the path is not quite as it was sent."`
	// Address is unset if the proxy connected to nothing.
	Address    netip.Addr `json:"address,omitzero" required:"false" doc:"Where it was sent."`
	Status     int        `json:"status,omitempty" doc:"The status that the guest was given."`
	ToolSource bool       `json:"tool_source,omitempty"`
	Replayed   bool       `json:"replayed,omitempty" doc:"It was answered from a recording, and not sent."`
	Secrets    []string   `json:"secrets,omitempty" doc:"The keys of the brokered secrets that were put in."`

	Verdict  Fate   `json:"verdict" enum:"allowed,blocked,throttled,shut"`
	Code     string `json:"code" doc:"Why, for programs: target, no_answer, not_read, method, path, host_mismatch, not_recorded and so on."`
	Line     int    `json:"line,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Revision int    `json:"revision"`
	Count    int64  `json:"count" doc:"More than 1 if it sums up a flood."`
	VM       string `json:"vm,omitempty"`
	Run      string `json:"run,omitempty"`

	// Actor, like ID, is no part of the record. It is worked out from the log when a request is read.
	Actor string `json:"actor,omitempty" db:"-" doc:"Everybody who may have sent it, with commas between them."`

	// A record is hashed as its JSON, so what the first release lacked must be left out when it is empty.
	Via        string `json:"via,omitempty" enum:"wire,relay" doc:"wire if it was read in passing, and relay if engage carried its connection. Absent for the proxy."`
	Service    bool   `json:"service,omitempty" doc:"It went to one of the scope's services."`
	Identified bool   `json:"identified,omitempty" doc:"It left with the scope's header."`
	Size       int64  `json:"size,omitempty" doc:"The bytes of the answer's body, as it was sent, without the framing of chunks."`
	Micros     int64  `json:"microseconds,omitempty" doc:"How long it took until the answer's end."`
	Unfinished bool   `json:"unfinished,omitempty" doc:"The answer was cut off, or was still going on when this was recorded."`
	Sent       string `json:"sent,omitempty" doc:"The start of the request, redacted. Listings leave it out."`
	Answer     string `json:"answer,omitempty" doc:"The start of the answer, likewise."`
}

// NotRead is the Code of a connection whose requests, if it had any, are not on record.
const NotRead = "not_read"

// URL returns what the request asked for.
func (r Request) URL() string {
	scheme, usual := "http://", ":80"
	if r.TLS {
		scheme, usual = "https://", ":443"
	}
	host := strings.TrimSuffix(net.JoinHostPort(cmp.Or(r.Name, "?"), strconv.Itoa(r.Port)), usual)
	if r.Path != "" && r.Path[0] != '/' {
		return scheme + host + " " + r.Path // such as * or a whole URL
	}
	return scheme + host + r.Path
}

// Transcript returns the request and its answer for a reader, below a line that says where the record has them.
func (r Request) Transcript() string {
	about := fmt.Sprintf("Request %d, %s, %s: %s", r.ID, r.At.UTC().Format(time.DateTime+" MST"), cmp.Or(r.Run, r.VM), strings.TrimSpace(r.Method+" "+r.URL()))
	switch {
	case r.Reason != "":
		about += "\n" + r.Reason
	case r.Micros > 0:
		about += fmt.Sprintf("\nAnswered with status %d and %d bytes, in %v", r.Status, r.Size, (time.Duration(r.Micros) * time.Microsecond).Round(100*time.Microsecond))
	}
	if r.Unfinished {
		about += "; the answer had not ended"
	}
	for _, message := range []string{r.Sent, r.Answer} {
		if message != "" {
			about += "\n\n" + strings.TrimRight(message, "\n")
		}
	}
	return about + "\n"
}

// A RequestFilter narrows a listing of requests.
type RequestFilter struct {
	Paging
	Host    string    `query:"host" maxLength:"255" doc:"A name, an address or a prefix."`
	Port    int       `query:"port" minimum:"0" maximum:"65535"`
	Method  string    `query:"method" maxLength:"32"`
	Path    string    `query:"path" maxLength:"512" doc:"Text that the path or its query holds."`
	Status  string    `query:"status" maxLength:"200" doc:"Statuses, as in 200,3xx. With a leading ! all others, as in !404."`
	Unread  bool      `query:"unread" doc:"Only the connections that were not read."`
	Service bool      `query:"service" doc:"Only the requests to services."`
	VM      string    `query:"vm" maxLength:"64"`
	Run     string    `query:"run" maxLength:"64"`
	Since   time.Time `query:"since"`
	Until   time.Time `query:"until"`
}

// A RequestSum adds up the requests that were sent to one service, or to all targets.
type RequestSum struct {
	// Service is its name, and empty for the targets.
	Service     string
	First, Last time.Time
	// Identified counts those of Requests that bore the scope's header, and Unread connections.
	Requests, Identified, Unread int64
	// Bytes are those of the answers' bodies.
	Bytes int64
}

// The origins of the flows that engage makes for a guest. Each has the Name that the scope allowed, if it took one.
const (
	ProxyOrigin   = "proxy"   // to a target behind the proxy
	RelayOrigin   = "relay"   // to a target that the guest connected to
	ToolOrigin    = "tool"    // to a tool source, by the tool uplink
	ServiceOrigin = "service" // to a service, likewise
)
