package openapi_test

import (
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/relaytest"
)

func TestTheRelayServesTheDocumentAndASelfContainedPageOfIt(t *testing.T) {
	relay := relaytest.NewHost(t, nil).Start("serve")
	document, err := os.ReadFile("openapi.json")
	require.NoError(t, err)
	assert.JSONEq(t, string(document), string(relay.Do(http.MethodGet, "/openapi.json", nil).Body))

	assert.Equal(t, http.StatusUnauthorized, relay.Do(http.MethodGet, "/docs", nil, "Authorization", "").Status)
	page := string(relay.Do(http.MethodGet, "/docs", nil).Body)
	require.Contains(t, page, "</html>")
	assert.NotRegexp(t, `<script|src=|href="(https?:)?//`, page)
	for pattern, text := range map[string]string{`"operationId": "(\w+)"`: string(document), `href="#([^"]+)"`: page} {
		targets := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
		require.NotEmpty(t, targets)
		for _, target := range targets {
			assert.Regexp(t, ` id="`+target[1]+`"`, page)
		}
	}
}
