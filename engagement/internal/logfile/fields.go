package logfile

import (
	"strings"
	"unicode"
)

// A field is something that a line may say.
type field int

const (
	none field = iota
	moment
	date
	timeOfDay // or a whole moment, in a log that has no date beside it
	zoneName
	source
	sourcePort
	destination
	port
	protocol
	forwarded
	host
	request // as in GET /path HTTP/1.1
	method
	uri  // with its query
	path // perhaps without
	query
	hasQueries // is set if the log has a place for queries, be it empty
	fields
)

// named has the field that each name of a column or a key stands for, in letters and digits alone.
var named = func() map[string]field {
	all := map[string]field{}
	for f, names := range map[field]string{
		moment: "timestamp datetime ts timelocal timeiso8601 timegenerated generatetime generatedtime receivetime eventtime logtime " +
			"edgestarttimestamp starttime startutc createdat",
		date:      "date",
		timeOfDay: "time",
		zoneName:  "tz timezone",
		source: "src source srcip sourceip srcaddr srcaddress sourceaddress sourceipaddress cip client clientip clientaddr clientaddress clientipaddress " +
			"clienthost ip ipaddress remoteaddr remoteaddress remoteip remotehost idorigh requestremoteip httprequestclientip httprequestremoteip",
		sourcePort:  "spt sport srcport sourceport cport clientport remoteport idorigp requestremoteport",
		destination: "dst dest destination dstip destip destinationip dstaddr dstaddress destinationaddress destinationipaddress sip serverip serveraddr idresph",
		port:        "dpt dport dstport destport destinationport serverport port idrespp",
		protocol:    "proto protocol ipprotocol transport networktransport",
		forwarded:   "xforwardedfor httpxforwardedfor csxforwardedfor xff",
		host:        "host cshost httphost vhost requesthost clientrequesthost httphostname urldomain",
		request:     "request requestline",
		method:      "method csmethod httpmethod requestmethod clientrequestmethod httprequestmethod httphttpmethod httprequestrequestmethod",
		uri:         "url requesturi requesturl csuri clientrequesturi urloriginal httpurl httprequestrequesturl",
		path:        "uri path csuristem uristem uripath urlpath requestpath clientrequestpath",
		query:       "query csuriquery uriquery urlquery querystring args clientrequestquery",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = f
		}
	}
	return all
}()

// fieldNamed returns what a column or a key holds, and whether its name says that its times are in UTC.
func fieldNamed(name string) (f field, utc bool) {
	plain := strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
	if f, ok := named[plain]; ok {
		return f, false
	}
	// In "Time (UTC+1)" the name does not end there, and so is not known.
	if f := named[strings.TrimSuffix(plain, "utc")]; f == moment || f == date || f == timeOfDay {
		return f, true
	}
	return none, false
}

// setNamed sets the field that a key stands for.
func (l *line) setNamed(name, value string) {
	f, utc := fieldNamed(name)
	if l.set(f, value); utc {
		l.set(zoneName, "UTC")
	}
	if f == query {
		l.set(hasQueries, "yes")
	}
}
