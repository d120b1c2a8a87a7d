package launcher

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/oar-relay/oar/internal/config"
)

// relaySecrets names the variables that hold the relay's own secrets.
var relaySecrets = []string{"OAR_TOKEN", "OAR_REDIS_URL", "OAR_WEBHOOK_SECRET"}

// holdsRelaySecret catches copies under other names, such as the REDIS_URL that a host provides.
func (l Launcher) holdsRelaySecret(value string) bool {
	return slices.ContainsFunc(l.Values(relaySecrets...), func(secret string) bool { return strings.Contains(value, secret) })
}

// shortestSecret spares placeholders such as "none", as striking those would only garble messages.
const shortestSecret = 8

// Values returns the secrets that the named variables hold.
func (l Launcher) Values(names ...string) (secrets []string) {
	for _, name := range names {
		if value := config.Clean(l.Env[name]); len(value) >= shortestSecret {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// Redact strikes the secrets from words that came from a program or an endpoint, which may repeat
// a key that it refuses.
func (l Launcher) Redact(text string) string {
	if text == "" {
		return ""
	}
	secrets := slices.Concat(l.Secrets, l.Values(relaySecrets...), l.proxyLogins())
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // one may hold another
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return text
}

func (l Launcher) proxyLogins() (logins []string) {
	for _, address := range l.Values("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy") {
		if proxy, err := url.Parse(address); err == nil {
			if _, hasPassword := proxy.User.Password(); hasPassword {
				logins = append(logins, proxy.User.String())
			}
		}
	}
	return logins
}
