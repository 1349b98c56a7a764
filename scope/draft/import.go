package draft

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"engage/scope"
	"engage/scope/draft/internal/cells"
)

// A File is a list that a client sent.
type File struct {
	Name string
	Data []byte
	// Exclusions makes every host in it an exclusion.
	Exclusions bool
}

// Options say how to read the files.
type Options struct {
	// Nmap reads the target 192.0.2.133/29 as nmap does: as the network that holds it.
	Nmap bool
	// Encoding is that of text files, such as windows-1252, if it is not Unicode.
	Encoding string
	Answers  []Answer
}

// A Result has either Questions, or the entries and the account of a scope.
type Result struct {
	Questions        []Question
	Targets, Exclude []scope.Entry
	Account          Account
}

// A Place is a line of a text file, or a row of a sheet.
type Place struct {
	File, Sheet string
	Line        int
}

// String returns FILE:LINE or FILE[SHEET]:LINE.
func (p Place) String() string { return fmt.Sprintf("%s:%d", p.sheet(), p.Line) }

func (p Place) sheet() string {
	if p.Sheet == "" {
		return p.File
	}
	return p.File + "[" + p.Sheet + "]"
}

// short leaves out the file's folder, which is the tester's own business.
func (p Place) short() Place {
	p.File = filepath.Base(p.File)
	return p
}

// An importer collects what all the files say, since one may exclude from another.
type importer struct {
	opts    Options
	answers *answers
	account Account
	// targets and exclusions are exact. Those in loose wait until all targets are known.
	targets, exclusions []sourced
	loose               []looseExclusion
	doubts              []doubt
	questions           questions
	// headers counts the tables.
	headers int
}

const noHosts = "the file lists no host that can be used; give one host on each line, or a table with a column of them"

// maxHostless is how many rows a file may have that names no host, as a list of
// exclusions in words does.
const maxHostless = 1000

// Import reads workbooks, tables, plain and nmap lists, Burp's scope and the scopes of
// bug bounty programmes. To go on after a question, call it again with an answer.
// It fails only for options that are wrong.
func Import(files []File, opts Options) (*Result, error) {
	im := &importer{opts: opts}
	read, sheets := make([]cells.File, len(files)), 0
	for i, file := range files {
		var problem *scope.Problem
		if read[i], problem = cells.Read(file.Data, opts.Encoding, headerScore); problem != nil {
			im.questions.add(Question{Place: Place{File: file.Name, Line: problem.Line}, Text: problem.Message()})
		}
		if problem == nil && read[i].Burp == nil && !slices.ContainsFunc(read[i].Sheets, listsHosts) && (len(files) == 1 || read[i].Rows() > maxHostless) {
			im.questions.add(Question{Place: Place{File: file.Name, Line: 1}, Text: noHosts})
		}
		sheets += max(1, len(read[i].Sheets))
	}
	if len(im.questions.list) > 0 {
		return &Result{Questions: im.questions.list}, nil
	}
	var err error
	if im.answers, err = newAnswers(opts.Answers, sheets > 1); err != nil {
		return nil, err
	}
	for i, file := range files {
		before := len(im.account)
		im.readBurp(file, read[i].Burp)
		im.readSheets(file, read[i].Sheets)
		if file.Exclusions && len(im.account) == before {
			im.questions.add(Question{Place: Place{File: file.Name, Line: 1}, Text: "the file of exclusions is empty"})
		}
	}
	if err := im.answers.unused(); err != nil && !im.full() {
		return nil, err
	}
	return im.finish(files), nil
}

func (im *importer) finish(files []File) *Result {
	im.fitLooseExclusions()
	open := newReach(im.targets, im.exclusions)
	for _, d := range im.doubts {
		if d.matters(open) {
			im.questions.add(d.question)
		}
	}
	im.noteShutTargets(open)
	result := &Result{Targets: im.entries(im.targets, false), Exclude: im.entries(im.exclusions, true), Account: im.account}
	if len(im.questions.list) == 0 && len(result.Targets)+len(result.Exclude) == 0 && len(files) > 0 {
		im.refuseEmpty(files[0].Name)
	}
	if len(im.questions.list) > 0 {
		return &Result{Questions: im.questions.sorted(files)}
	}
	return result
}

func (im *importer) refuseEmpty(file string) {
	im.questions.add(Question{Place: Place{File: file, Line: 1}, Text: noHosts})
	for _, row := range im.account {
		if row.Notice && len(im.questions.list) <= 10 {
			im.questions.add(Question{Place: row.Place, Text: "left out: " + row.Why})
		}
	}
}

// quoted makes a client's text short and inert, for use in a message.
func quoted(text string) string {
	if short := fmt.Sprintf("%.80s", text); short != text {
		return fmt.Sprintf("%q...", strings.TrimSpace(short))
	}
	return fmt.Sprintf("%q", text)
}
