package main

import (
	"log/slog"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"engage/engagement/server"
	"engage/web/console"
)

type consoleFlags struct {
	config  console.Config
	proxies []string
}

func (f *consoleFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.config.URL, "url", "", "`URL` at which browsers reach the server")
	flags.StringSliceVar(&f.proxies, "trusted-proxy", nil, "an `address` or a prefix whose X-Forwarded-For is believed")
	flags.StringVar(&f.config.OIDC.Issuer, "oidc-issuer", "", "`URL` of an OpenID Connect provider, for the console")
	flags.StringVar(&f.config.OIDC.ClientID, "oidc-client-id", "", "the console's `ID` there; its secret is $ENGAGE_OIDC_SECRET")
}

func (f *consoleFlags) handler(s *server.Server, log *slog.Logger) (_ http.Handler, err error) {
	if f.config.Proxies, err = parsePrefixes("--trusted-proxy", f.proxies); err != nil {
		return nil, err
	}
	if f.config.Log = log; f.config.OIDC.Issuer != "" {
		f.config.OIDC.ClientSecret = os.Getenv("ENGAGE_OIDC_SECRET")
	}
	return console.New(s, f.config)
}
