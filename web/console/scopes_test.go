package console

import (
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"engage/engagement"
)

func (v *visitor) upload(typed, file string) answer {
	return v.postFiles("/new/review", url.Values{"scope": {typed}}, sent{"file", "scope.yaml", []byte(file)})
}

// edited returns the text in a page's editor.
func (a answer) edited() string {
	_, text, _ := strings.Cut(a.body, "autofocus>\n")
	text, _, _ = strings.Cut(text, "</textarea>")
	return html.UnescapeString(text)
}

func TestEditor(t *testing.T) {
	t.Parallel()
	s := newStack(t, Config{})
	owner := s.holder(t, ownerToken)
	clean := "\n# Caf\u00e9 \u200f</textarea> &amp;\n" + scopeOf("ours")

	t.Run("a file as people save it reads like a clean one", func(t *testing.T) {
		for _, file := range []string{
			clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
			must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
			must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)),
		} {
			if a := owner.upload("typed", file); a.edited() != clean || a.field("seal") != seal(clean, 0) {
				t.Errorf("%.30q is loaded as %q, with the seal %q", file, a.edited(), a.field("seal"))
			}
		}
	})

	t.Run("one that is no text is named, and loses nothing", func(t *testing.T) {
		for file, cause := range map[string]string{
			"PK\x03\x04\x00\x00": "zip archive", "name: caf\xe9\n": "Latin-1", "n\x00a\x00": "NUL bytes", "\xff\xfen\x00a": "cut short", "": "empty",
		} {
			a := owner.upload("typed", file)
			if a.expect(t, http.StatusOK, cause); a.edited() != "typed" {
				t.Errorf("after %q the editor holds %q", file, a.edited())
			}
		}
	})

	t.Run("only what was reviewed can be signed off", func(t *testing.T) {
		owner.post("/new/review", url.Values{"scope": {starter}}).expect(t, http.StatusOK, "Refused")
		reviewed := func(path, source, against string) url.Values {
			form := url.Values{"scope": {strings.ReplaceAll(source, "\n", "\r\n")}, "against": {against}} // as browsers send it
			form.Set("seal", owner.post(path+"/review", form).field("seal"))
			return form
		}
		form := reviewed("/new", clean, "0")
		owner.post("/new", url.Values{"scope": {clean + "  - 198.51.100.7\n"}, "seal": form["seal"]}).expect(t, http.StatusConflict, "has changed since this review")
		owner.post("/new", form).expect(t, http.StatusOK, "ours is open")
		if stored := must(s.ScopeFile(t.Context(), s.owner, "ours", 0)).Scope; stored != clean {
			t.Errorf("%q is stored", stored)
		}
		owner.post("/new/review", form).expect(t, http.StatusOK, "the engagement ours exists")

		const amend = "/engagements/ours/amend"
		owner.post(amend+"/review", url.Values{"scope": {scopeOf("other")}}).expect(t, http.StatusOK, "an amendment keeps the name")
		form = reviewed(amend, clean+"  - 198.51.100.7\n", "1")
		// Somebody else excludes a host. The older draft would silently open it again.
		must(s.Amend(t.Context(), s.owner, "ours", engagement.ScopeFile{Scope: clean + "exclude: [203.0.113.9]\n"}))
		owner.post(amend, form).expect(t, http.StatusConflict, "amended since revision 1")
		owner.post(amend+"/review", form).expect(t, http.StatusOK, `<td class="code subject">203.0.113.9`)
		owner.post(amend, reviewed(amend, clean, "2")).expect(t, http.StatusOK, "Revision 3 is in force")
	})
}
