package console

import (
	"engage/engagement"
	"engage/internal/safe"
)

func secretsPage(r *request) (view, error) {
	secrets, err := r.server.Secrets(r.ctx, r.actor, r.name(), r.search(r.paging()))
	return view{"Secrets": secrets}, err
}

func setSecret(r *request) (outcome, error) {
	req := engagement.SecretRequest{Minter: r.text("minter"), Hosts: r.words("hosts"), Header: r.text("header"), TTLSeconds: r.seconds("ttl")}
	file, err := r.upload()
	typed := r.FormValue("value") // with any spaces at its ends
	switch {
	case err != nil:
		return outcome{}, err
	case r.problem != nil:
		return outcome{}, r.problem
	case file != nil && typed != "":
		return outcome{}, engagement.Refuse(engagement.CodeInvalid, "give a value or a file, not both")
	}
	if req.Value = file; file == nil {
		req.Value = []byte(typed)
	}
	secret, err := r.server.SetSecret(r.ctx, r.actor, r.name(), r.text("key"), req)
	return outcome{Title: secret.Key + " is set, and cannot be read back"}, err
}

func removeSecret(r *request) (outcome, error) {
	return outcome{Title: safe.Line(r.text("key")) + " is removed"}, r.server.RemoveSecret(r.ctx, r.actor, r.name(), r.text("key"))
}
