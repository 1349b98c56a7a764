// Package mask takes cookies, tokens and passwords out of what leaves the team.
// It knows them by their form and by the names that they stand under, so it
// cannot find one in a sentence.
package mask

import (
	"regexp"
	"slices"
	"strings"
)

const masked = "[masked]"

// The parts of the rules. A NUL stands between a command's arguments.
const (
	password = `(?:password|(?:^|[^/])passwd|passphrase|pwd)(?:[_-]?(?:confirm\w*|hash|\d))?`
	token    = `(?:secret|token|(?:api|access|private|secret)[_-]?key|sess(?:ion)?[_-]?id|session|credentials?)`
	// These are words in their own right before a colon.
	field  = `(?:` + password + `|` + token + `|(?:\b|_)(?:pass|sid|sig|signature|auth|jwt))`
	quoted = `"((?:[^"\\\n\x00]|\\.)+)"|\\"([^"\\\n\x00]+)\\"|'([^'\n\x00]+)'`
	// argument is what follows an option.
	argument = `\x00([^\x00]+)|[ =](?:` + quoted + `|([^\s\x00]+))`
	scheme   = `(?:(?:basic|bearer|digest|ntlm|negotiate|token)[ \t]+)?`
	// sameCommand leads from a program's name to one of its options.
	sameCommand = `\b[^\n|]*?[ \x00]`
)

// header matches a header's value: to the end of its line if it starts one, and
// otherwise to the end of the string that holds it.
func header(name, kept string) string {
	return `(?:(?m:^)[ \t<>|]*|\x00(?:-H|--headers?=)?)` + name + `:[ \t]*` + kept + `([^\r\n\x00]+)` +
		`|(?:['"]|\\n)` + name + `\\?['"]?:[ \t]*\[?\\?['"]?` + kept + `((?:="[^"\r\n\x00]*"|[^\r\n\x00'"\\])+)`
}

// A rule hides the one group of its pattern that matched.
type rule struct {
	// hints spare the pattern every text that holds none of them.
	hints   []string
	pattern *regexp.Regexp
	hide    func(string) string
}

func newRule(hints, pattern string, hide func(string) string) rule {
	return rule{strings.Fields(hints), regexp.MustCompile(`(?i)` + pattern), hide}
}

var cookieValue = regexp.MustCompile(`=[^;]+`)

func whole(string) string { return masked }

func everyCookie(s string) string { return cookieValue.ReplaceAllString(s, "="+masked) }

// firstCookie keeps the attributes, which are what a finding is about.
func firstCookie(s string) string {
	cookie, _, _ := strings.Cut(s, ";")
	return everyCookie(cookie) + s[len(cookie):]
}

const fieldHints = "pass pwd secret token key sess credential sid sig auth jwt"

var rules = []rule{
	newRule("private", `-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----([^\x00]+?)(?:-----END|\x00|$)`, whole),
	newRule("authorization", header(`(?:proxy-)?authorization`, scheme), whole),
	newRule("cookie", header(`cookie`, ""), everyCookie),
	newRule("set-cookie", header(`set-cookie`, ""), firstCookie),
	newRule("--cookie curl", `(?:--cookie|\bcurl`+sameCommand+`-b)(?:`+argument+`)`, everyCookie),
	newRule("--", `--[\w-]*(?:password|passwd|pass|token|api-key|secret|auth-cred)(?:`+argument+`)`, whole),
	newRule("curl smbclient rpcclient", `\b(?:curl|smbclient|rpcclient)`+sameCommand+`(?:-u|--user|--proxy-user)[ \x00=]?['"]?[^\s\x00:%]+[:%]([^\s\x00'"]+)`, whole),
	newRule("hydra medusa sshpass mysql nxc netexec crackmapexec smbmap",
		`\b(?:hydra|medusa|sshpass|mysql|nxc|netexec|crackmapexec|smbmap)`+sameCommand+`(?-i:-p)(?:`+argument+`|([^\s\x00]+))`, whole),
	newRule(fieldHints, field+`(?:\\?["']?\]?[ \t]*(?:=>|[=:])[ \t]*(?:`+quoted+`)|(?:\]|%5D)?=([^\s\x00"'&;<>\\]+))`+
		`|`+password+`(?::|[ \t]+=)[ \t]*([^\s\x00"']+)|`+token+`(?::|[ \t]+=)[ \t]*([^\s\x00"'\\]{8,})`, whole),
	newRule("</", `<[\w:.-]*(?:`+password+`|`+token+`)(?: [^<>\x00]*)?>([^<\x00]+)</`, whole),
	newRule(`name="`, `name="[^"\x00]*`+field+`"(?:[^<>\n\x00]* value="([^"\x00]+)"|\r?\n\r?\n([^\r\n\x00]+))`, whole),
	newRule("@", `://[^\s\x00/:@]*:([^\s\x00/]+)@`, whole),
	newRule("credentials", `:([^\s\x00]+) (?:-|=>) Valid credentials`, whole), // as nmap reports a password
	newRule("bearer", `\bBearer ([\w.~+/=-]{16,})`, whole),
	newRule("eyj", `\b(?-i:(eyJ[\w-]{8,}\.[\w-]+\.[\w-]*))`, whole),
	newRule("akia asia ghp_ gho_ ghs_ github_pat_ glpat- xox k_live_ aiza engage_",
		`\b(?-i:(A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35}|(?:gh[pos]_|github_pat_|glpat-|xox[abprs]-|[sr]k_live_|engage_[a-z]+_)[\w-]{20,}))`, whole),
}

// Credentials returns text with "[masked]" in place of each credential.
func Credentials(text string) string {
	lower := strings.ToLower(text)
	for _, r := range rules {
		if slices.ContainsFunc(r.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			text = r.apply(text)
		}
	}
	return text
}

func (r rule) apply(text string) string {
	var out strings.Builder
	done := 0
	for _, match := range r.pattern.FindAllStringSubmatchIndex(text, -1) {
		group := match[2:]
		for group[0] < 0 {
			group = group[2:]
		}
		out.WriteString(text[done:group[0]] + r.hide(text[group[0]:group[1]]))
		done = group[1]
	}
	return out.String() + text[done:]
}
