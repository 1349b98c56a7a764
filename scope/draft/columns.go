package draft

import (
	"regexp"
	"strings"
	"unicode"
)

// A role is what a column of a table holds.
type role int

const (
	unread role = iota
	hostColumn
	excludedHostColumn
	firstColumn
	lastColumn
	maskColumn
	portsColumn
	protocolColumn
	inScopeColumn
	outOfScopeColumn
	assetTypeColumn
	remarkColumn
)

const hostWords = `(?:(?:target|asset|host|public|private|external|internal|server)?` +
	`(?:ip(?:v[46])?(?:add?ress(?:es?)?|addr|ranges?|cidr|s)?|host(?:name)?s?|add?ress(?:es?)?(?:ip)?|urls?|uri|(?:sub)?domains?(?:name)?|` +
	`fqdn|dnsname|cidrs?(?:range|block)?|ranges?|subnets?|networks?|endpoints?|identifier)|targets?|assets?)`

// headers are matched against the letters and digits of a header, in lowercase.
var headers = []struct {
	role role
	form *regexp.Regexp
}{
	{firstColumn, regexp.MustCompile(`^(?:(?:start|first|from)(?:ip|address|ipaddress)|(?:ip|range)(?:start|from))$`)},
	{lastColumn, regexp.MustCompile(`^(?:(?:end|last|to)(?:ip|address|ipaddress)|(?:ip|range)(?:end|to))$`)},
	{maskColumn, regexp.MustCompile(`^(?:(?:sub)?(?:net)?mask|prefixlength)$`)},
	{hostColumn, regexp.MustCompile(`^(?:inscope)?` + hostWords + `(?:or` + hostWords + `|` + hostWords + `)?$`)},
	{excludedHostColumn, regexp.MustCompile(`^(?:excluded?|outofscope)` + hostWords + `$`)},
	{portsColumn, regexp.MustCompile(`^(?:allowed|inscope)?port(?:s|range|numbers?)?$`)},
	{protocolColumn, regexp.MustCompile(`^(?:proto|protocol|transport)$`)},
	{inScopeColumn, regexp.MustCompile(`^(?:eligibleforsubmission|inscope|scope|scopestatus|included?|allowed|authori[sz]ed)$`)},
	{outOfScopeColumn, regexp.MustCompile(`^(?:outofscope|excluded?|exclusions?|donot(?:scan|test))$`)},
	{assetTypeColumn, regexp.MustCompile(`^assettype$`)},
	{remarkColumn, regexp.MustCompile(`^(?:instructions?|notes?|comments?|reason|remarks?|description)$`)},
}

func letters(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

func roleOf(header string) role {
	// "host.example" is a host, although its letters may spell a header.
	if name := letters(header); len(name) < 50 && !hostLike.MatchString(header) {
		for _, h := range headers {
			if h.form.MatchString(name) {
				return h.role
			}
		}
	}
	return unread
}

// answers are the words of a column that says yes or no.
var answers = map[string]bool{
	"true": true, "yes": true, "y": true, "1": true, "x": true, "wahr": true, "ja": true, "vrai": true, "oui": true,
	"false": false, "no": false, "n": false, "0": false, "falsch": false, "nein": false, "faux": false, "non": false,
}

// networkAssets are the asset types that are hosts. An app's ID, such as
// com.example.app, looks like a name and is not one.
var networkAssets = regexp.MustCompile(`^(?:|url|wildcard|cidr|ip|ipaddress|iprange|domain|subdomain|api|other|host|server|network|web|website|webapp|webapplication)$`)

// foreignAssets are those that surely are not, so that excluding one says
// nothing about the network.
var foreignAssets = regexp.MustCompile(`appid|apk|ipa$|testflight|sourcecode|executable|hardware|smartcontract|aimodel|android|ios|mobile`)
