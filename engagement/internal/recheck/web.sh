#!/bin/sh
# Tells whether $URL still serves something: web.sh file|git|listing|trace
#
# It asks for a file's first bytes only, prints none of them, and follows no redirect.
# Some sites refuse every request and others answer every one, so it compares with a
# path that cannot exist. A URL without a scheme is tried with TLS first.
kind=$1
body=$(mktemp) other=$(mktemp)

ask() {
	file=$1 && shift
	curl -sSkg --path-as-is --max-time 30 --max-filesize 4M ${SITE:+-H "Host: $SITE"} -o "$file" -w '%{http_code}' "$@"
}
absent_in() { ask "$other" -r 0-4095 "$1/engage-retest-no-such-page"; }
holds() { grep -aqiE "$1" "$body"; }
say() {
	echo "$1: $2"
	exit 0
}

case $URL in //*)
	if [ "$(ask "$other" -I "https:$URL" 2>/dev/null)" = 000 ]; then URL=http:$URL; else URL=https:$URL; fi ;;
esac
site=$(printf %s "$URL" | cut -d/ -f1-3)
folder=${URL%/}
[ "$folder" = "$site" ] || folder=${folder%/*}

case $kind in
git) status=$(ask "$body" -r 0-4095 "${URL}HEAD") ;;
trace) status=$(ask "$body" -X TRACE "$URL") ;;
listing) status=$(ask "$body" "$URL") ;;
*) status=$(ask "$body" -r 0-4095 "$URL") ;;
esac

case $kind:$status in
*:000) say unknown "the site gave no answer" ;;
git:*)
	holds '^(ref: refs/|[0-9a-f]{40})' && say present "its HEAD is served"
	# To hide one file of a repository is not to hide it.
	[ "$(ask "$other" -r 0-4095 "${URL}config")" = 000 ] && say unknown "the site gave no answer"
	grep -aq repositoryformatversion "$other" && say present "its config is served" ;;
trace:200)
	holds '^TRACE /' && say present "TRACE is echoed"
	say gone "TRACE is not echoed" ;;
trace:405 | trace:501) say gone "TRACE is answered with status $status" ;;
listing:200) holds 'Index of /|Directory listing|Parent Directory|Up To /' && say present "the folder is listed" ;;
esac

case $status in
404 | 410) say gone "it is answered with status $status" ;;
401 | 403)
	for near in "$folder" "$site"; do
		case $(absent_in "$near") in 2* | 3* | 404 | 410) say gone "it is refused with status $status" ;; esac
	done
	say unknown "it is refused with status $status, but so are other requests" ;;
200 | 206 | 416)
	usual=$(absent_in "$folder")
	case $kind:$usual in
	file:[345]*) say present "it is served, with status $status" ;;
	*:2*) [ -s "$body" ] && cmp -s "$body" "$other" && say gone "it gives the same page as a path that does not exist" ;;
	esac
	[ "$kind" = listing ] && [ -s "$body" ] && say gone "the folder gives a page, and no list of its files"
	say unknown "it is answered with status $status, and a path that does not exist with $usual" ;;
esac
say unknown "it is answered with status $status"
