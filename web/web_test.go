package web_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/web"
)

func get(t *testing.T, path, encoding string) *httptest.ResponseRecorder {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, http.NoBody)
	request.Header.Set("Accept-Encoding", encoding)
	response := httptest.NewRecorder()
	web.Handler().ServeHTTP(response, request)
	return response
}

func script(t *testing.T) string {
	t.Helper()
	path := regexp.MustCompile(`/assets/[^"]+\.js`).FindString(get(t, "/", "").Body.String())
	require.NotEmpty(t, path)
	return path
}

func TestEveryAddressOfTheClientGetsThePage(t *testing.T) {
	for _, path := range []string{"/", "/c/abc", "/settings", "/settings/providers/demo"} {
		response := get(t, path, "")
		assert.Equal(t, http.StatusOK, response.Code, path)
		assert.Contains(t, response.Body.String(), `<div id="app">`, path)
	}
}

func TestOtherAddressesAreNotFound(t *testing.T) {
	for _, path := range []string{"/nothing", "/assets", "/assets/", "/assets/old.js", "/c/", "/c/a/b", "/%2e%2e/web.go"} {
		response := get(t, path, "")
		assert.Equal(t, http.StatusNotFound, response.Code, path)
		assert.Empty(t, response.Header().Get("Cache-Control"), path)
	}
}

func TestThePageMayLoadOnlyFromItsOwnHost(t *testing.T) {
	for _, path := range []string{"/", "/c/abc", "/sw.js", "/icon.svg"} {
		policy := get(t, path, "").Header().Get("Content-Security-Policy")
		assert.Regexp(t, `^default-src 'none'(; [a-z-]+ '(self|none)')+$`, policy, path)
		assert.Contains(t, policy, "frame-ancestors 'none'", path)
	}
}

func TestOnlyFilesNamedByTheirContentAreKept(t *testing.T) {
	assert.Contains(t, get(t, script(t), "").Header().Get("Cache-Control"), "immutable")
	for _, path := range []string{"/", "/sw.js", "/manifest.json"} {
		assert.Equal(t, "no-cache", get(t, path, "").Header().Get("Cache-Control"), path)
	}
}

func TestScriptsAreCompressedForThoseWhoAsk(t *testing.T) {
	plain, packed := get(t, script(t), ""), get(t, script(t), "gzip")
	assert.Contains(t, packed.Header().Get("Content-Type"), "javascript")
	assert.Less(t, packed.Body.Len(), plain.Body.Len()/2)

	reader, err := gzip.NewReader(packed.Body)
	require.NoError(t, err)
	unpacked, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, plain.Body.Bytes(), unpacked)
}
