package words

import (
	"regexp"
	"strings"
	"sync"
)

// A Role is what a column holds. Those in [Roles] can be stated by a tester.
type Role string

// The roles.
const (
	Unread        Role = ""
	Host          Role = "hosts"
	ExcludedHost  Role = "excluded-hosts"
	First         Role = "first"
	Last          Role = "last"
	Prefix        Role = "prefix"
	Ports         Role = "ports"
	TCPPorts      Role = "tcp-ports"
	UDPPorts      Role = "udp-ports"
	ExcludedPorts Role = "excluded-ports"
	Protocol      Role = "protocol"
	InScope       Role = "in-scope"
	OutOfScope    Role = "out-of-scope"
	// A Description says what a host is for. Only known words in it speak against testing.
	Description Role = "description"
	Ignored     Role = "ignore"

	// InOrOut is headed by both words, so that yes and no say nothing.
	InOrOut Role = "in or out"
	// Surroundings are a subnet or a domain: hosts, unless they stand beside one.
	Surroundings Role = "subnet or domain"
	// A Network is a subnet or a domain that has turned out to be what the table lists.
	Network Role = "network"
	// A Label names a row, at times by its host.
	Label     Role = "label"
	AssetType Role = "asset type"
	Remark    Role = "remark"
	// A Detail, such as an owner or a location, says nothing of the scope.
	Detail Role = "detail"
)

// Roles are the meanings that a tester can give a column.
var Roles = []Role{Host, ExcludedHost, InScope, OutOfScope, Ports, TCPPorts, UDPPorts, ExcludedPorts, Protocol, Prefix, First, Last, Description, Ignored}

const (
	address   = `(?:ip(?:v[46])?s?|add?ress(?:es?|en)?|addr|direccion(?:es)?|indirizz[oi]|enderecos?|adres(?:sen|y)?|адрес|アドレス|地址)`
	qualifier = `(?:target|asset|host|public|private|external|internal|server|primary|web|site|app|application|wan|lan|inscope|externe|interne|offentliche)`
	hostWord  = `(?:` + address + `|host(?:name|naam)?s?|urls?|uri|fqdns?|dns(?:name)?s?|subdomains?|endpoints?|identifier|websites?|targets?|assets?|` +
		`nomd?hote|hotes?|nombredehost|rechner(?:name)?|ziel(?:e|system)?|cibles?|objetivos?|alvos?|хост|ホスト名?|域名|domains|subnets|networks|ranges|cidrs)`
	blockWord = `(?:domain(?:name|e)?|dominio|domein|sub(?:net|netz|red|rede)|network|netz(?:werk)?|reseau|sousreseau|red|rete|rede|netwerk|` +
		`cidr|range|bereich|plage|rango|(?:net)?block|prefix|prafix|prefixe)`
	portWord = `(?:port(?:s|en|as?|e|y|range|numbers?|no)?|puertos?|poort(?:en)?|порты?|ポート|端口)`
	from     = `(?:start|first|from|begin|von|anfang|debut|desde|inicio|inicial)`
	to       = `(?:end|last|to|bis|ende|fin|hasta|fim|final)`
)

// headers are matched against the letters and digits of a header.
var headers = sync.OnceValue(func() []header {
	return []header{
		{First, whole(`(?:` + address + `|range)*` + from + `(?:ing)?(?:` + address + `|range)*`)},
		{Last, whole(`(?:` + address + `|range)*` + to + `(?:ing)?(?:` + address + `|range)*`)},
		{Prefix, whole(`(?:sub)?(?:net|netz|network)?(?:mask|maske|masque|mascara)(?:bits)?|(?:prefix|cidr|mask)(?:length|len|size|bits)|bits|slash`)},
		{Surroundings, whole(`(?:ad|dns|parent|windows)?` + blockWord + `+` + address + `?`)},
		{Host, whole(qualifier + `*(?:` + hostWord + `|` + blockWord + `)(?:or|and|oder|ou|` + hostWord + `|` + blockWord + `|name|\d)*`)},
		{TCPPorts, whole(`(?:allowed|inscope)?` + portWord + `?tcp` + portWord + `?`)},
		{UDPPorts, whole(`(?:allowed|inscope)?` + portWord + `?udp` + portWord + `?`)},
		{Ports, whole(`(?:allowed|inscope)services|(?:allowed|inscope|target|service)?` + portWord + `(?:inscope|totest|toscan|allowed|protocols?|services?|tcpudp)?`)},
		{Protocol, whole(`proto(?:cols?|koll|cole|colo|collo)?|transport|tcpudp`)},
		{InScope, whole(`scope(?:status)?|umfang|perimetre|alcance|escopo|ambito|scan|testen|scannen|testable|testingallowed`)},
		{AssetType, whole(`(?:asset|target|scope)?(?:type|typ|tipo|category)`)},
		{Label, whole(`(?:asset|server|system|device|machine|computer|app|application|target|service)?(?:name)?|nom|nombre|nome|naam|label|title|serveur|servidor`)},
		{Remark, whole(`instructions?|notes?|comments?|reason|remarks?|details?|status|state|action|impact|tier|bemerkung(?:en)?|kommentar|hinweise?|` +
			`notiz(?:en)?|grund|commentaires?|remarques?|statut|notas?|comentarios?|observaciones|observacoes|estado|opmerking(?:en)?|why|justification`)},
		{Description, whole(`desc(?:ription)?|beschreibung|bezeichnung|descri(?:pcion|cao|zione)|omschrijving|role|function|purpose|funktion|zweck|use|usage|service`)},
		{Detail, whole(`(?:business|system|technical|asset|it)?(?:owner|contact|team|department|dept|unit|manager|admin)(?:name|email|phone)?|e?mail|phone|company|customer|` +
			`client|location|site|city|country|region|building|room|rack|datacent(?:er|re)|office|zone|vlan(?:id)?|(?:default)?gateway|dnsservers?|mac(?:address)?|` +
			`os(?:version)?|operatingsystem|platform|version|model|manufacturer|make|vendor|serial(?:number|no)?|(?:asset|row|item)?(?:id|no|nr|number|tag|ref)|tags|` +
			`services|openports|technology|env(?:ironment)?|criticality|priority|severity|risk|classification|costcent(?:er|re)|cost|price|count|` +
			`qty|(?:last|date)(?:seen|scan|scanned|tested|updated|modified|patched|added)|date|added|(?:created|updated)(?:at|on|by)?|internetfacing|public|external|` +
			`virtual|waf|pci|mfa|production|hosting|eligibleforbounty|bounty|maxseverity|\w+requirement|systemtags|assetvalue|` +
			`verantwortlich(?:er)?|ansprechpartner|besitzer|abteilung|standort|betriebssystem|umgebung|responsable|proprietaire|emplacement|propietario|` +
			`ubicacion|responsavel|responsabile|eigenaar|locatie`)},
	}
})

type header struct {
	role Role
	form *regexp.Regexp
}

func whole(form string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + form + `)$`) }

var (
	aside    = regexp.MustCompile(`\([^)]*\)|\[[^\]]*\]|[?*]`)
	yesOrNo  = regexp.MustCompile(`\b(?:y|yes|j|ja|o|oui|s|si|sim|true|t|1) ?(?:/|or|oder|ou|,) ?(?:n|no|nein|nee|non|nao|false|f|0)\b`)
	bothWays = regexp.MustCompile(`\bin(?:clude)?d?(?: scope)? ?(?:/|or) ?(?:out|ex)`)
	saysPort = regexp.MustCompile(`\b` + portWord + `\b`)
)

// Letters returns the letters and digits of a text, without case or accents.
func Letters(text string) string { return strings.Join(split(fold(text)), "") }

// RoleOf reads a header.
func RoleOf(header string) Role {
	if len(header) > 100 {
		return Unread
	}
	if header == "#" {
		return Detail
	}
	header = fold(strings.ReplaceAll(header, ";", "")) // where its cell had two lines
	header = yesOrNo.ReplaceAllString(header, "")
	bare := aside.ReplaceAllString(header, " ")
	switch r := Read(bare); {
	case bothWays.MatchString(header):
		return InOrOut
	case Read(header).Excludes() && !r.Excludes():
		return Unread // "Scope (x = excluded)"
	case r.Excludes() && saysPort.MatchString(bare):
		return ExcludedPorts
	case r.IsOut() || r.any(out) && r.only(out|thing) && !r.any(verb):
		return OutOfScope
	}
	// "Ports (UDP)" needs its brackets, and "Host (FQDN or IP)" does not.
	for _, name := range []string{Letters(header), Letters(bare)} {
		for _, h := range headers() {
			if name != "" && h.form.MatchString(name) {
				return h.role
			}
		}
	}
	if Read(bare).IsIn() {
		return InScope
	}
	return Unread
}
