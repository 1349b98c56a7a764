package api

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"hash"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"engage/engagement"
)

const (
	keyHeader    = "Idempotency-Key"
	repeatHeader = "Idempotent-Replayed"
	maxKeyBytes  = 255
)

type handler[In, Out any] = func(context.Context, engagement.Actor, *In) (Out, error)

// repeatable lets an operation take an idempotency key, unless it only reads,
// reads its body as a stream, or is one that should simply be done again.
func repeatable[In, Out any](r *router, rt route, op *huma.Operation, handle handler[In, Out]) handler[In, Out] {
	if _, streams := any(new(In)).(huma.Resolver); streams || rt.restraint || op.Method == http.MethodGet {
		return handle
	}
	op.Parameters = append(op.Parameters, &huma.Param{
		Name: keyHeader, In: "header", Schema: &huma.Schema{Type: huma.TypeString, MaxLength: new(maxKeyBytes)},
		Description: "Any text that is new for each request. For a day, a repeat with the same token and key gets the first answer and has no effect.",
	})
	return func(ctx context.Context, a engagement.Actor, in *In) (out Out, err error) {
		c := callerOf(ctx)
		if c.key == "" {
			return handle(ctx, a, in)
		}
		if len(c.key) > maxKeyBytes {
			return out, engagement.Refuse(engagement.CodeInvalid, "an idempotency key holds at most %d bytes", maxKeyBytes)
		}
		keys, err := deriveKeys(c.token, c.key)
		if err != nil {
			return out, err
		}
		if err := json.NewEncoder(keys.request).Encode([]any{rt.id, in}); err != nil {
			return out, err
		}
		sealed, repeated, err := r.server.Once(ctx, keys.id, keys.request.Sum(nil), func(ctx context.Context) ([]byte, error) {
			if out, err = handle(ctx, a, in); err != nil {
				return nil, err
			}
			plain, err := json.Marshal(out)
			return keys.answer.Seal(nil, nil, plain, nil), err
		})
		if err != nil || !repeated {
			return out, err
		}
		plain, err := keys.answer.Open(nil, nil, sealed, nil)
		if err != nil {
			return out, err
		}
		c.response.Set(repeatHeader, "true")
		return out, json.Unmarshal(plain, &out)
	}
}

// requestKeys keep what is stored about a request from whoever reads the
// database: a request may hold a weak password, and an answer a new token. They
// come from the caller's token, of which the database has only a hash.
type requestKeys struct {
	id      []byte
	request hash.Hash
	answer  cipher.AEAD
}

func deriveKeys(token, key string) (k requestKeys, err error) {
	material, err := hkdf.Key(sha256.New, []byte(token), []byte("engage idempotency 1"), key, 96)
	if err != nil {
		return k, err
	}
	block, err := aes.NewCipher(material[64:])
	if err != nil {
		return k, err
	}
	k.id, k.request = material[:32], hmac.New(sha256.New, material[32:64])
	k.answer, err = cipher.NewGCMWithRandomNonce(block)
	return k, err
}
