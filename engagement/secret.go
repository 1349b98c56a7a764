package engagement

import "time"

// A SecretRequest sets a secret. With Hosts it is brokered: a guest holds only a
// placeholder, which the proxy replaces. Without, the guest gets it as a file.
type SecretRequest struct {
	Value      []byte   `json:"value,omitempty" doc:"From 4 bytes to 64 KiB. It can never be read back."`
	Minter     string   `json:"minter,omitempty" maxLength:"64" doc:"In place of a value: a program on the server that makes one for each run."`
	Hosts      []string `json:"hosts,omitempty" maxItems:"32" doc:"Broker it, for these names alone. Each must be behind the proxy."`
	Header     string   `json:"header,omitempty" maxLength:"100" doc:"The header in which the proxy replaces the placeholder; Authorization by default."`
	TTLSeconds float64  `json:"ttl_seconds,omitempty" minimum:"0" doc:"30 days by default."`
}

// A Secret is all that can be read of a secret.
type Secret struct {
	Key     string    `json:"key"`
	Minter  string    `json:"minter,omitempty"`
	Hosts   []string  `json:"hosts,omitempty" doc:"Present if it is brokered."`
	Header  string    `json:"header,omitempty"`
	Actor   string    `json:"actor"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
}
