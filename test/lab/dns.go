package lab

import (
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/miekg/dns"
)

// DNS is a name server that records every question it is asked.
type DNS struct {
	mu      sync.Mutex
	records []dns.RR
	queries []Query
}

// Query is a question that reached a [DNS].
type Query struct {
	Name string // in lower case, without the final dot
	Type string // such as "AAAA"
}

// DNS serves the records, written as in a zone file, over UDP and TCP:
//
//	"app.example.com. 60 A 203.0.113.7"
//
// It follows CNAMEs among them, and says that any other name does not exist.
func (n *Namespace) DNS(t T, address string, records ...string) *DNS {
	t.Helper()
	d := &DNS{}
	d.Set(t, records...)
	for _, server := range []*dns.Server{{PacketConn: n.ListenUDP(t, address)}, {Listener: n.Listen(t, address)}} {
		started := make(chan error, 2)
		server.Handler = dns.HandlerFunc(d.serve)
		server.NotifyStartedFunc = func() { started <- nil }
		go func() { started <- server.ActivateAndServe() }()
		check(t, "serve DNS", <-started)
		t.Cleanup(func() { check(t, "stop DNS", server.Shutdown()) })
	}
	return d
}

// Set replaces all the records.
func (d *DNS) Set(t T, records ...string) {
	t.Helper()
	var parsed []dns.RR
	for _, text := range records {
		rr, err := dns.NewRR(text)
		check(t, "read record "+text, err)
		parsed = append(parsed, rr)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.records = parsed
}

// Queries returns the questions asked so far, in order.
func (d *DNS) Queries() []Query {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.queries)
}

func (d *DNS) serve(w dns.ResponseWriter, request *dns.Msg) {
	reply := new(dns.Msg).SetReply(request)
	reply.Authoritative, reply.RecursionAvailable = true, true
	d.mu.Lock()
	for _, q := range request.Question {
		d.queries = append(d.queries, Query{strings.ToLower(strings.TrimSuffix(q.Name, ".")), dns.Type(q.Qtype).String()})
		d.answer(reply, q.Name, q.Qtype)
	}
	d.mu.Unlock()
	if _, udp := w.RemoteAddr().(*net.UDPAddr); udp {
		reply.Truncate(dns.MinMsgSize)
	}
	_ = w.WriteMsg(reply) // the asker may have been cut off
}

func (d *DNS) answer(reply *dns.Msg, name string, qtype uint16) {
	reply.Rcode = dns.RcodeNameError
	for _, rr := range d.records {
		if !strings.EqualFold(rr.Header().Name, name) {
			continue
		}
		reply.Rcode = dns.RcodeSuccess
		if rr.Header().Rrtype == qtype {
			reply.Answer = append(reply.Answer, rr)
		} else if alias, ok := rr.(*dns.CNAME); ok && !slices.Contains(reply.Answer, rr) {
			reply.Answer = append(reply.Answer, rr)
			d.answer(reply, alias.Target, qtype)
		}
	}
}
