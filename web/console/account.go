package console

import (
	"fmt"
	"image/color"
	"regexp"
	"strings"

	"github.com/boombuler/barcode/qr"

	"engage/engagement"
	"engage/engagement/server"
)

func accountPage(r *request) (view, error) {
	v := view{}
	user, err := r.server.User(r.ctx, r.actor, r.actor.Name)
	if err == nil && user.ID == r.actor.ID {
		v["User"] = user
	} else if err != nil && engagement.CodeOf(err) == "" { // a token has no account
		return nil, err
	}
	if v["Sessions"], err = r.server.OwnSessions(r.ctx, r.session); err != nil {
		return nil, err
	}
	v["Tokens"], err = r.server.OwnTokens(r.ctx, r.actor, r.newest())
	return v, err
}

func endSession(r *request) (outcome, error) {
	return outcome{Title: "That session has ended"}, r.server.EndOwnSession(r.ctx, r.actor, r.session, r.text("session"))
}

// proof reads what a form that changes the account asks its user for.
func (r *request) proof() server.Proof {
	return server.Proof{Password: r.FormValue("current"), Code: r.text("code")}
}

// renewed moves the browser to the session that a change of its account has left.
func (r *request) renewed(title string, s server.Session, err error) (outcome, error) {
	if err == nil {
		r.adopt(s)
	}
	return outcome{To: "/account", Title: title, Lines: []string{"Your other sessions have ended."}}, err
}

func changePassword(r *request) (outcome, error) {
	if r.FormValue("password") != r.FormValue("again") {
		return outcome{}, engagement.Refuse(engagement.CodeInvalid, "the two new passwords differ")
	}
	s, err := r.server.ChangePassword(r.ctx, r.actor, r.proof(), r.FormValue("password"), r.from())
	return r.renewed("Your password is changed", s, err)
}

var keyGroup = regexp.MustCompile(`.{4}`)

func secondFactorPage(r *request) (view, error) {
	key, url, err := r.server.NewSecondFactor(r.ctx, r.actor)
	if err != nil {
		return nil, err
	}
	code, err := drawQR(url)
	return view{"Still": true, "Key": key, "Groups": strings.Join(keyGroup.FindAllString(key, -1), " "), "QR": code}, err
}

// A qrCode is a square of modules, and the SVG path of the dark ones.
type qrCode struct {
	Size int
	Path string
}

func drawQR(text string) (qrCode, error) {
	const margin = 4 // the quiet zone that readers need
	code, err := qr.Encode(text, qr.M, qr.Auto)
	if err != nil {
		return qrCode{}, fmt.Errorf("drawing a QR code: %w", err)
	}
	var path strings.Builder
	size := code.Bounds().Dx()
	for y := range size {
		for x := range size {
			if code.At(x, y) == color.Black {
				fmt.Fprintf(&path, "M%d %dh1v1h-1z", x+margin, y+margin)
			}
		}
	}
	return qrCode{size + 2*margin, path.String()}, nil
}

func addSecondFactor(r *request) (outcome, error) {
	s, err := r.server.AddSecondFactor(r.ctx, r.actor, r.text("key"), r.proof(), r.from())
	return r.renewed("Signing in now takes a code", s, err)
}

func removeSecondFactor(r *request) (outcome, error) {
	s, err := r.server.RemoveSecondFactor(r.ctx, r.actor, r.proof(), r.from())
	return r.renewed("Your password alone now signs you in", s, err)
}
