package sdk_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"engage/engagement"
	"engage/test/rig"
)

// shop is an application with a login. It shows its administration to any user, and another firm does its billing.
func shop(password string, logins *atomic.Int64) http.Handler {
	session, mux := rand.Text(), http.NewServeMux()
	mux.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		if logins.Add(1); r.FormValue("user") != "tester" || r.FormValue("password") != password {
			http.Error(w, "wrong password", http.StatusForbidden)
			return
		}
		http.SetCookie(w, &http.Cookie{Name: "session", Value: session})
	})
	mux.HandleFunc("GET /{page}", func(w http.ResponseWriter, r *http.Request) {
		switch c, err := r.Cookie("session"); {
		case err != nil || c.Value != session:
			http.Error(w, "log in first", http.StatusUnauthorized)
		case r.PathValue("page") == "billing":
			http.Redirect(w, r, "http://"+rig.Decoy+"/", http.StatusFound)
		default:
			fmt.Fprintln(w, "the page", r.PathValue("page"))
		}
	})
	return mux
}

func (w world) agent(t *testing.T) {
	var logins atomic.Int64
	password := "p&" + rand.Text()
	w.site.DMZ.HTTP(t, shopAddress+":8080", shop(password, &logins))
	w.Open(t, "shop", "uplink: lab\ntargets: ["+shopAddress+"]")
	w.example(t, "agent.py", []string{"shop", shopAddress, "tester"}, []string{"APP_PASSWORD=" + password},
		"open: [8080]", "/account answers 200", "/admin answers 200", "/billing leads out of scope: "+rig.Decoy+" tcp 80", "logged in as tester")
	if logins.Load() != 1 {
		t.Errorf("three branches took %d logins", logins.Load())
	}
	var found struct{ Findings []engagement.Finding }
	w.JSON(t, &found, "findings", "list", "shop")
	if !slices.ContainsFunc(found.Findings, func(f engagement.Finding) bool {
		return f.Draft && len(f.Citations) == 1 && f.Citations[0].Artifact == "page"
	}) {
		t.Errorf("no draft cites the page: %+v", found)
	}
}

// orders is an API that wants a token.
func orders(token string, requests *atomic.Int64) http.Handler {
	var count atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1); {
		case r.Header.Get("Authorization") != "Bearer "+token:
			http.Error(w, "{}", http.StatusUnauthorized)
		case r.URL.Path == "/v1/me":
			fmt.Fprint(w, `{"name": "ci"}`)
		case r.Method == http.MethodPost:
			w.WriteHeader(http.StatusCreated)
			fmt.Fprintf(w, `{"id": %d}`, count.Add(1))
		default:
			fmt.Fprintf(w, `{"count": %d}`, count.Load())
		}
	})
}

func (w world) staging(t *testing.T) {
	var requests atomic.Int64
	token := rand.Text()
	w.site.DMZ.HTTPS(t, stagingAddress+":443", orders(token, &requests), "staging.example.com")
	w.Open(t, "staging", "uplink: lab\ntargets: [{host: staging.example.com, ports: [443], paths: [/v1/]}]")
	set := w.Command("secret", "set", "staging", "TOKEN", "--host", "staging.example.com")
	set.Stdin = strings.NewReader(token)
	if r := w.Start(t, set).Wait(t); r.Status != 0 {
		t.Fatal(r)
	}
	w.example(t, "staging.py", []string{"staging"}, nil, "live passed", "replayed Users passed", "replayed Orders passed")
	if requests.Load() != 4 {
		t.Errorf("the service got %d requests, and the live suite makes 4", requests.Load())
	}
}
