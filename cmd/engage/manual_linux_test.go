package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// manual returns the README and the pages of docs/, by their paths.
func manual(t *testing.T) map[string]string {
	paths, _ := filepath.Glob("../../docs/*.md")
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	var (
		link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
		heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
		punctuation = regexp.MustCompile(`[^\w -]`)
	)
	pages := manual(t)
	for path, text := range pages {
		for _, m := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if m[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[target], -1), func(h []string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
			}) {
				t.Errorf("%s: %s has no heading #%s", path, target, m[2])
			}
		}
	}
}

func TestTheManualsCommandsExist(t *testing.T) {
	var (
		block   = regexp.MustCompile("(?s)```(?:sh|console)\n(.*?)```")
		word    = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)
		command = regexp.MustCompile(`(?m)(?:^|\$ |\$\(|sudo )engage ([^\n#|)]*)`)
	)
	for path, text := range manual(t) {
		for _, b := range block.FindAllStringSubmatch(text, -1) {
			for _, m := range command.FindAllStringSubmatch(strings.ReplaceAll(b[1], "\\\n", ""), -1) {
				own, _, _ := strings.Cut(m[1], " -- ")
				cmd, args, err := rootCommand().Find(word.FindAllString(own, -1))
				if err == nil {
					err = cmd.ParseFlags(args)
				}
				if err == nil && cmd.HasSubCommands() {
					err = cmd.ValidateArgs(cmd.Flags().Args())
				}
				if err != nil {
					t.Errorf("%s: engage %s: %v", path, own, err)
				}
			}
		}
	}
}
