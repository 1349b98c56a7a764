// Package impact judges, from its text, what a command may do to a target. It knows
// nmap's scripts and sqlmap's options, and finds those tools behind wrappers and in
// shell scripts. It is pure.
//
// It guards against mistakes. A guest can run anything, by means that no text shows.
package impact

import (
	"maps"
	"path"
	"slices"
	"strings"

	"engage/scope"
)

// A Command is what is to be judged.
type Command struct {
	Argv []string
	Env  map[string]string
	// Files come with the command, by path. Those that it names are read as shell scripts.
	Files map[string][]byte
	// Input is read as a shell script too.
	Input string
}

// A Judgement is the class of a command, with the calls that raise it above scope.Ordinary.
type Judgement struct {
	Class scope.Impact
	Calls []Call
}

// A Call is one use of a tool.
type Call struct {
	Argv []string
	Why  string
}

// A concern is what a tool's arguments come to. The zero concern is none.
type concern struct {
	class scope.Impact
	why   string
}

// worst returns the first of the highest class.
func worst(a, b concern) concern {
	if b.class.Exceeds(a.class) {
		return b
	}
	return a
}

var tools = map[string]func(args []string) concern{"nmap": judgeNmap, "sqlmap": judgeSqlmap, "sqlmap.py": judgeSqlmap}

func namesTool(text string) bool {
	return strings.Contains(text, "nmap") || strings.Contains(text, "sqlmap")
}

// Judge returns the class of a command.
func Judge(c Command) Judgement {
	j := &judge{Judgement: Judgement{Class: scope.Ordinary}, vars: map[string]string{}, files: map[string][]byte{}, left: maxWork}
	maps.Copy(j.vars, c.Env)
	for name, data := range c.Files {
		if namesTool(string(data)) {
			j.files[name] = data
		}
	}
	j.elsewhere = len(j.files) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(c.Env)), namesTool)
	j.words(c.Argv, false)
	j.script(c.Input)
	if j.left < 0 {
		j.add(c.Argv[:min(len(c.Argv), 1)], concern{scope.Intrusive, "it is too long to judge"})
	}
	return j.Judgement
}

// maxWork bounds the bytes that are looked at. Scripts within scripts, and variables, multiply them.
const (
	maxWork  = 16 << 20
	maxDepth = 16
)

type judge struct {
	Judgement
	vars  map[string]string
	files map[string][]byte // those not read yet
	left  int
	// elsewhere says that a variable or a file that came with the command names a tool.
	elsewhere bool
	depth     int // of scripts within scripts
}

// spend reports whether there is room to look at so many bytes.
func (j *judge) spend(bytes int) bool {
	j.left -= bytes
	return j.left >= 0
}

func (j *judge) add(argv []string, c concern) {
	if !c.class.Exceeds(scope.Ordinary) {
		return
	}
	j.Class = worst(concern{class: j.Class}, c).class
	j.Calls = append(j.Calls, Call{argv, c.why})
}

// inert programs only show or search for their arguments.
var inert = strings.Fields("apt apt-get cat echo grep man printf rg sed tee type which")

// words judges one simple command. A tool counts wherever it stands, so that no list
// of wrappers such as sudo, timeout and xargs is needed, and any word may be a script.
// piped says that a shell may be reading what the command writes.
func (j *judge) words(argv []string, piped bool) {
	if len(argv) == 0 || !piped && slices.Contains(inert, path.Base(argv[0])) {
		return
	}
	for i, word := range argv {
		if tool := tools[path.Base(word)]; tool != nil && !strings.ContainsAny(word, " \t\n") {
			if j.spend(len(strings.Join(argv[i:], " ")) * weight) {
				j.add(argv[i:], tool(argv[i+1:]))
			}
			return
		}
		if strings.ContainsAny(word, " \t\n$;(") {
			j.script(word)
		} else if len(j.files) > 0 {
			j.file(path.Base(word))
		}
	}
}

// weight is what a byte of a tool's arguments costs, which may each be tried on every script.
const weight = 64

func (j *judge) file(name string) {
	if !j.spend(len(j.files) * weight) {
		return
	}
	for _, file := range slices.Sorted(maps.Keys(j.files)) {
		if data := j.files[file]; path.Base(file) == name {
			delete(j.files, file)
			j.script(string(data))
		}
	}
}

// option splits an argument into the name of an option and its value, which may be the next argument.
func option(args []string, i int) (name, value string) {
	if !strings.HasPrefix(args[i], "-") {
		return "", ""
	}
	name, value, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
	if !joined && i+1 < len(args) {
		value = args[i+1]
	}
	return name, value
}
