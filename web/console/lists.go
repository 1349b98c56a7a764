package console

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"

	"engage/engagement"
	"engage/scope/draft"
)

// listsForm holds a few of the largest files that an import reads.
const listsForm = 64 << 20

// How many questions, and how many rows of an account, a page shows.
const shownQuestions, shownRows = 50, 200

// inConsoleWords names this form's fields where an import names the command's flags.
var inConsoleWords = strings.NewReplacer(
	"with --exclude", "in a file of exclusions", "as in --encoding ", "under Encoding, as in ", "pass --nmap for", "tick the box for")

// A choice is an answer as a form holds it.
type choice struct{ draft.Answer }

// Value is opaque, since an answer quotes the client's file and must come back byte for byte.
func (c choice) Value() string {
	data, _ := json.Marshal(c.Answer) // it holds only text
	return base64.RawURLEncoding.EncodeToString(data)
}

var meanings = map[string]string{
	"in": "To be tested", "out": "Not to be tested", "ignore": "Pass over it", "range": "They are the ends of a range",
	"in-scope": "Yes means: to be tested", "out-of-scope": "Yes means: not to be tested",
	"hosts": "Hosts to test", "excluded-hosts": "Hosts not to test", "ports": "Ports to test", "tcp-ports": "TCP ports to test", "udp-ports": "UDP ports to test",
	"excluded-ports": "Ports not to test", "protocol": "The protocol", "prefix": "A prefix or a mask", "first": "The start of a range", "last": "The end of a range",
	"description": "Only a description",
}

// Label says what the answer means.
func (c choice) Label() string {
	if label, ok := meanings[c.Meaning]; ok {
		return label
	}
	return c.Meaning
}

// answers reads those that were given before, and those just chosen. The
// server keeps nothing between two tries: the browser sends the files again.
func (r *request) answers() (given []choice, err error) {
	form := r.Request().PostForm
	for _, key := range slices.Sorted(maps.Keys(form)) {
		if !strings.HasPrefix(key, "answer") {
			continue
		}
		for _, value := range form[key] {
			var c choice
			data, err := base64.RawURLEncoding.DecodeString(value)
			if err != nil || json.Unmarshal(data, &c.Answer) != nil {
				return nil, engagement.Refuse(engagement.CodeInvalid, "an answer did not arrive whole; choose the files again")
			}
			if !slices.Contains(given, c) {
				given = append(given, c)
			}
		}
	}
	return given, nil
}

// readLists imports the form's files.
func (r *request) readLists(given []choice) (*draft.Result, error) {
	var files []draft.File
	for _, field := range []string{"lists", "exclusions"} {
		uploads, err := r.uploads(field)
		if err != nil {
			return nil, err
		}
		for _, u := range uploads {
			files = append(files, draft.File{Name: u.name, Data: u.data, Exclusions: field == "exclusions"})
		}
	}
	if files == nil {
		return nil, engagement.Refuse(engagement.CodeInvalid, "choose a file to import")
	}
	options := draft.Options{Nmap: r.flag("nmap"), Encoding: r.text("encoding")}
	for _, c := range given {
		options.Answers = append(options.Answers, c.Answer)
	}
	select {
	case r.importing <- struct{}{}:
		defer func() { <-r.importing }()
	case <-r.ctx.Done():
		return nil, r.ctx.Err()
	}
	result, err := draft.Import(files, options)
	if err != nil {
		return nil, engagement.Refuse(engagement.CodeInvalid, "%s", inConsoleWords.Replace(err.Error()))
	}
	return result, nil
}

// importPage is the editor, with the questions that the client's files raise,
// or else with the scope that they make and the account of their rows.
func importPage(r *request) (view, error) {
	if err := r.need(engagement.Operator); err != nil {
		return nil, err
	}
	given, err := r.answers()
	if err != nil {
		return nil, err
	}
	v := editor(starter, 0)
	v["Given"] = given
	result, err := r.readLists(given)
	switch {
	case engagement.CodeOf(err) == engagement.CodeInvalid:
		v["NotImported"] = err.Error()
	case err != nil:
		return nil, err
	case len(result.Questions) > 0:
		v["Questions"], v["MoreQuestions"] = first(questionsOf(result), shownQuestions, 0)
	default:
		d := draft.Draft{Name: r.text("engagement"), Reference: r.text("reference"), Uplink: r.text("uplink"), Targets: result.Targets, Exclude: result.Exclude}
		v["Source"], v["Account"] = string(d.YAML()), accountOf(result)
	}
	return v, nil
}

type question struct {
	draft.Question
	Choices []choice
}

func questionsOf(result *draft.Result) []question {
	questions := make([]question, len(result.Questions))
	for i, q := range result.Questions {
		q.Text = inConsoleWords.Replace(q.Text)
		questions[i].Question = q
		for _, a := range q.Answers {
			questions[i].Choices = append(questions[i].Choices, choice{a})
		}
	}
	return questions
}

// A listAccount is what a page shows of an import's account.
type listAccount struct {
	// Rows begins with those that the scope does not keep as they stand.
	Rows                               []*draft.Row
	More, Targets, Exclusions, Notices int
}

func accountOf(result *draft.Result) listAccount {
	var noticed, rest []*draft.Row
	for i := range result.Account {
		if row := &result.Account[i]; row.Notice {
			noticed = append(noticed, row)
		} else {
			rest = append(rest, row)
		}
	}
	a := listAccount{Targets: len(result.Targets), Exclusions: len(result.Exclude), Notices: len(noticed)}
	a.Rows, a.More = first(append(noticed, rest...), shownRows, 0)
	for _, row := range a.Rows {
		row.Why = inConsoleWords.Replace(row.Why)
	}
	return a
}

func accountFile(r *request) (string, io.Reader, error) {
	if err := r.need(engagement.Operator); err != nil {
		return "", nil, err
	}
	given, err := r.answers()
	if err != nil {
		return "", nil, err
	}
	result, err := r.readLists(given)
	if err != nil {
		return "", nil, err
	}
	if len(result.Questions) > 0 {
		return "", nil, engagement.Refuse(engagement.CodeConflict, "the files raise questions; answer those first")
	}
	var file bytes.Buffer
	err = result.Account.WriteCSV(&file)
	return r.text("engagement") + "-account.csv", &file, err
}
