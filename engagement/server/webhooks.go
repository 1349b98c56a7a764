package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/store/upkeep"
)

// Webhooks say where approvals, stops, shut hosts and severe findings are announced. They
// are signed as Standard Webhooks are, and sent from the log: in order for each
// engagement, and at least once.
type Webhooks struct {
	URLs []string
	// Secret is "whsec_" and at least 24 bytes in base64.
	Secret string
}

const (
	webhookTimeout = 10 * time.Second
	// webhookPatience is how old an event gets before it is given up, so that
	// one which a receiver will never take does not hold up the rest for ever.
	webhookPatience = 24 * time.Hour
)

func announced(kind string) bool {
	switch kind {
	case "engagement.paused", "engagement.resumed", "engagement.stopped", "engagement.closed", "finding.found":
		return true
	}
	return strings.HasPrefix(kind, "approval.") || strings.HasPrefix(kind, "health.")
}

// An announcement is the body of a webhook.
type announcement struct {
	Version    int       `json:"version"`
	Type       string    `json:"type"`
	Timestamp  time.Time `json:"timestamp"`
	Engagement string    `json:"engagement,omitempty"`
	// Text is for chat services, which show it as markup. So it has no word of
	// an agent or a target.
	Text  string           `json:"text"`
	Event engagement.Event `json:"event"`
}

// A webhook delivers to one URL. The URL may hold a secret, so only its host is logged.
type webhook struct {
	*Server
	id, url, host string
	key           []byte
	client        *http.Client
}

func (s *Server) startWebhooks(ctx, life context.Context) error {
	config := s.config.Webhooks
	encoded, prefixed := strings.CutPrefix(config.Secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if len(config.URLs) > 0 && (!prefixed || err != nil || len(key) < 24) {
		return errors.New("the webhooks' secret must be whsec_ and at least 24 bytes in base64")
	}
	// A redirect would send a client's findings to a host that nobody chose.
	client := &http.Client{Timeout: webhookTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	for i, text := range config.URLs {
		u, err := url.Parse(text)
		if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()) {
			return fmt.Errorf("webhook %d is not an https URL; plain http is for loopback alone", i+1)
		}
		w := &webhook{Server: s, id: fmt.Sprintf("%x", sha256.Sum256([]byte(text))), url: text, host: u.Host, key: key, client: client}
		if err := s.db.AddWebhook(ctx, w.id); err != nil {
			return fmt.Errorf("registering the webhook at %s: %w", w.host, err)
		}
		s.repeat(life, "webhook", "", w.catchUp)
	}
	return nil
}

// catchUp deals with the logs that have news for the webhook.
func (w *webhook) catchUp(ctx context.Context) error {
	for range 100 { // a busy log always has news
		d, err := w.db.TakeDelivery(ctx, w.id, 3*webhookTimeout)
		if errors.Is(err, pg.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		wait, err := w.advance(ctx, d)
		if err = errors.Join(err, w.db.SaveDelivery(context.WithoutCancel(ctx), d, wait)); err != nil {
			return err
		}
	}
	return nil
}

// advance moves through a log as far as its next announcement, and sends that.
// It returns how long the log is then left alone.
func (w *webhook) advance(ctx context.Context, d *upkeep.Delivery) (time.Duration, error) {
	page, err := w.db.Events(ctx, d.Log, engagement.EventFilter{Paging: engagement.Paging{Cursor: strconv.FormatInt(d.Number, 10), Limit: 200}})
	if err != nil {
		return 0, err
	}
	for _, e := range page.Items {
		if !announced(e.Kind) {
			d.Number = e.Number
			continue
		}
		if time.Since(e.At) > webhookPatience {
			w.log.Error("a webhook's event is given up", "host", w.host, "log", d.Log, "event", e.Number)
		} else if err := w.post(ctx, d, e); err != nil {
			d.Failures++
			w.log.Warn("a webhook failed, and is tried again", "host", w.host, "log", d.Log, "event", e.Number, "failures", d.Failures, "error", err)
			return time.Second << min(d.Failures-1, 9), nil
		}
		d.Number, d.Failures = e.Number, 0
		return 0, nil
	}
	if page.Next != "" {
		return 0, nil
	}
	d.Number = max(d.Number, d.Size)
	return time.Second / 2, nil
}

func (w *webhook) post(ctx context.Context, d *upkeep.Delivery, e engagement.Event) error {
	body, err := json.Marshal(announcement{
		Version: 1, Type: e.Kind, Timestamp: e.At, Engagement: d.Engagement, Event: e,
		Text: fmt.Sprintf("%s: %s (%s)", cmp.Or(d.Engagement, "engage"), strings.ReplaceAll(e.Kind, ".", " "), e.Subject),
	})
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	id, now := fmt.Sprintf("%s-%d", d.Log, e.Number), strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, w.key)
	fmt.Fprintf(mac, "%s.%s.%s", id, now, body)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Webhook-Id", id)
	req.Header.Set("Webhook-Timestamp", now)
	req.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	resp, err := w.client.Do(req)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err) // without the URL
	}
	if resp.Body.Close(); resp.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %d", resp.StatusCode)
	}
	return nil
}
