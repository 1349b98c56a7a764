#!/bin/sh
# engage put this here. It runs the tool of this name in /usr/bin, with the header
# that identifies the test: inside TLS, only the tool can add that.
tool=/usr/bin/${0##*/}
IFS= read -r header </engage/header.txt || exec "$tool" "$@"

case ${0##*/} in
curl | ffuf | sqlmap) exec "$tool" -H "$header" "$@" ;;
whatweb) exec "$tool" -H "${header%%: *}:${header#*: }" "$@" ;;
git) exec "$tool" -c "http.extraHeader=$header" "$@" ;;
dirb) [ $# = 0 ] || exec "$tool" "$@" -H "$header" ;;
gobuster) case ${1-} in dir | fuzz | vhost) exec "$tool" "$@" -H "$header" ;; esac ;;
wafw00f)
	# Its file takes the place of its own headers, by which it passes for a browser.
	headers=$(mktemp)
	python3 -c 'from wafw00f.lib.evillib import def_headers as d; print(*map(": ".join, d.items()), sep="\n")' >"$headers"
	echo "$header" >>"$headers"
	exec "$tool" -H "$headers" "$@"
	;;
esac
exec "$tool" "$@"
