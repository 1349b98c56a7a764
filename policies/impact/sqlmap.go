package impact

import (
	"regexp"
	"strings"

	"engage/scope"
)

var (
	// writing are the options that change the database, or its host's files or registry, or run commands there.
	writing = strings.Fields(`cleanup file-dest file-write os-bof os-cmd os-pwn os-shell os-smbrelay priv-esc
		reg-add reg-del reg-read sql-file sql-shell udf-inject`)
	// indirect are those that bring in options which the command does not show.
	indirect = strings.Fields("shell wizard")

	plainSelect = regexp.MustCompile(`(?is)^\s*select\b[^;]*;?\s*$`)
	selectInto  = regexp.MustCompile(`(?i)\binto\b|` + unknown)
)

func judgeSqlmap(args []string) (c concern) {
	for i, arg := range args {
		name, value := option(args, i)
		// sqlmap takes the start of a long option for the whole, and a whole one with a single dash.
		is := func(options ...string) bool {
			for _, long := range options {
				if name == long || strings.HasPrefix(arg, "--") && name != "" && name != "os" && strings.HasPrefix(long, name) {
					return true
				}
			}
			return false
		}
		switch {
		case is(writing...):
			c = worst(c, concern{scope.Destructive, "sqlmap's --" + name + " writes to the target"})
		case is("sql-query") && (!plainSelect.MatchString(value) || selectInto.MatchString(value)):
			c = worst(c, concern{scope.Destructive, "sqlmap's --sql-query is not a plain SELECT"})
		case is("risk") && value != "1" && value != "2":
			c = worst(c, concern{scope.Destructive, "sqlmap's tests at --risk 3 can update every row of a table"})
		case is(indirect...), strings.HasPrefix(arg, "-z"), arg == "-c":
			c = worst(c, concern{scope.Intrusive, "sqlmap's " + arg + " brings options that cannot be seen"})
		}
	}
	return c
}
