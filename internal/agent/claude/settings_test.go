package claude_test

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

// behindTLS serves the mock model under a certificate that only the returned file vouches for.
func (r *rig) behindTLS() (server *httptest.Server, certificate string) {
	r.t.Helper()
	model, err := url.Parse(r.model.URL)
	require.NoError(r.t, err)
	server = httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(model))
	r.t.Cleanup(server.Close)
	block := &pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}
	return server, put(r.t, r.machine.Home(), "ca.pem", string(pem.EncodeToMemory(block)))
}

// tunnel is a proxy that leads every CONNECT to one address, and fails the test on any other request.
func tunnel(t *testing.T, address string) string {
	t.Helper()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !assert.Equal(t, http.MethodConnect, r.Method, r.URL) || !assert.NotContains(t, r.Host, "127.0.0.1") {
			return
		}
		far, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(near, far) //nolint:errcheck // either side may hang up
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestTheSettingsProxyAndCertificatesApplyButNotToTheRelaysTools(t *testing.T) {
	for _, p := range all {
		t.Run(p.id, func(t *testing.T) {
			ask := relayTool("ask_user", agenttest.AskUser{Question: "Where to?"})
			r := p.rig(t, play{"Work.": {mockmodel.Do(ask), mockmodel.Do(bash("printenv TEAM NO_PROXY"))}}.Script)
			server, certificate := r.behindTLS()
			proxy := tunnel(t, server.Listener.Addr().String())
			r.machine.Env[p.urlVariable] = "https://example.com" // a name in the certificate; either proxy keeps it on loopback
			r.set(object{"env": object{
				"NODE_EXTRA_CA_CERTS": certificate, "HTTPS_PROXY": proxy, "HTTP_PROXY": proxy,
				"NO_PROXY": "intranet.test", "no_proxy": "intranet.test", "TEAM": "rowers",
			}})
			s := r.trusting()
			ended := agenttest.All[agent.ToolEnded](s.Turn("Work.").Events)

			assert.Equal(t, turn.CardQuestion, s.AwaitRequest().Kind)
			assert.Equal(t, "rowers\nintranet.test,127.0.0.1", ended[1].Output)
		})
	}
}

func TestTheSettingsHeadersGoOnlyWhereTheyWereMeantTo(t *testing.T) {
	for p, want := range map[provider]string{onLogin: "rowers", onKey: "rowers", onDeepSeek: ""} {
		t.Run(p.id, func(t *testing.T) {
			r := p.rig(t, play{}.Script)
			r.set(object{"env": object{"ANTHROPIC_CUSTOM_HEADERS": "X-Team: rowers\nx-api-key: secret-header"}})
			r.trusting().Turn("Hello.")

			assert.Equal(t, want, r.lastRequest().Header.Get("X-Team"))
			assert.Equal(t, dummyKey, r.lastRequest().Key)
		})
	}
}

func TestSettingsAreReadAsEditorsSaveThem(t *testing.T) {
	r := onKey.rig(t, play{"Work.": {mockmodel.Do(bash("printenv NO_PROXY"))}}.Script)
	put(t, r.machine.Home(), ".claude/settings.json", "\ufeff{\r\n\"env\": {\"COUNT\": 3, \"NO_PROXY\": \"a.test, b.test\"}\r\n}\r\n")
	put(t, r.workspace, ".claude/settings.json", "")

	assert.Equal(t, "a.test,b.test,127.0.0.1", agenttest.All[agent.ToolEnded](r.trusting().Turn("Work.").Events)[0].Output)
}
