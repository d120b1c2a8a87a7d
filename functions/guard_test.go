package functions_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestNoRouteIsOpenButHealthTheDocumentAndSigningIn(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.Serve()
		routes := []string{"GET /openapi.json", "GET /monitor", "GET /monitor/", "GET /monitor/api/queues", "GET /metrics", "GET /docs", "GET /v1/nothing"}
		type document struct{ Paths map[string]map[string]any }
		for path, operations := range rt.Call[document](relay.Client, http.MethodGet, "/openapi.json", nil).Paths {
			for method := range operations {
				routes = append(routes, strings.ToUpper(method)+" "+regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "x"))
			}
		}
		require.Greater(t, len(routes), 30)

		for name, headers := range map[string][]string{
			"nothing":       {"Authorization", ""},
			"a wrong token": {"Authorization", "Bearer " + rt.Token + "x"},
			"no token":      {"Authorization", "Bearer"},
			"a made-up one": {"Authorization", "", "Cookie", "oar_session=" + rt.Token},
		} {
			var open []string
			for _, route := range routes {
				method, path, _ := strings.Cut(route, " ")
				if relay.Do(method, path, nil, headers...).Status != http.StatusUnauthorized {
					open = append(open, route)
				}
			}
			assert.ElementsMatch(t, []string{"GET /healthz", "GET /readyz", "GET /openapi.json", "POST /v1/session"}, open, name)
		}
		assert.Equal(t, http.StatusOK, relay.Do(http.MethodGet, "/", nil, "Authorization", "").Status)
		assert.Equal(t, http.StatusOK, relay.Do(http.MethodGet, "/v1/queue", nil, "Authorization", "bearer  "+rt.Token).Status)
	})
}

// signIn returns the headers of a browser that has signed in.
func signIn(t *testing.T, relay *rt.Node) []string {
	t.Helper()
	response := relay.Do(http.MethodPost, "/v1/session", rt.JSON{"token": " " + rt.Token + "\r\n"}, "Authorization", "")
	cookie, err := http.ParseSetCookie(response.Header.Get("Set-Cookie"))
	require.NoError(t, err)
	require.True(t, cookie.HttpOnly)
	require.NotContains(t, cookie.Value, rt.Token)
	return []string{"Authorization", "", "Cookie", cookie.Name + "=" + cookie.Value}
}

func TestACookieCountsOnlyFromTheRelaysOwnPage(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_PUBLIC_URL"] = "https://relay.example.com"
		relay := w.API()
		browser := signIn(t, relay)
		for _, from := range []struct {
			headers []string
			status  int
		}{
			{[]string{"Sec-Fetch-Site", "same-origin", "Origin", relay.URL}, http.StatusOK},
			{[]string{"Origin", relay.URL}, http.StatusOK},
			{[]string{"Origin", "https://relay.example.com"}, http.StatusOK},
			{[]string{"Sec-Fetch-Site", "same-site", "Origin", relay.URL + ":8080"}, http.StatusForbidden},
			{[]string{"Sec-Fetch-Site", "same-site"}, http.StatusForbidden},
			{[]string{"Origin", relay.URL + ":8080"}, http.StatusForbidden},
			{[]string{"Origin", "null"}, http.StatusForbidden},
			{[]string{"Sec-Fetch-Site", "cross-site", "Origin", "https://other.example.com"}, http.StatusForbidden},
		} {
			for _, method := range []string{http.MethodGet, http.MethodDelete} {
				assert.Equal(t, from.status, relay.Do(method, "/v1/queue", nil, append(from.headers, browser...)...).Status, "%s %v", method, from.headers)
			}
		}
	})
}

func TestAWrongTokenIsSlowAndDoesNotLockTheOwnerOut(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.API()
		start := time.Now()
		for range 20 {
			assert.Equal(t, http.StatusUnauthorized, relay.Do(http.MethodPost, "/v1/session", rt.JSON{"token": "guess"}).Status)
			assert.Equal(t, http.StatusUnauthorized, relay.Do(http.MethodGet, "/v1/queue", nil, "Authorization", "Bearer guess").Status)
		}
		assert.Equal(t, 10*time.Second, time.Since(start))
		relay.Counts()
		assert.Equal(t, 10*time.Second, time.Since(start))
	})
}

func TestSigningOutEndsTheSessionAndItsStreamsOnEveryProcess(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		one, two := w.API(), w.API()
		leaving, staying := signIn(t, one), signIn(t, one)
		stream := two.Stream("/v1/events", leaving...)
		require.Equal(t, http.StatusNoContent, one.Do(http.MethodDelete, "/v1/session", nil, leaving...).Status)

		stream.Rest()
		assert.Equal(t, http.StatusUnauthorized, two.Do(http.MethodGet, "/v1/queue", nil, leaving...).Status)
		assert.Equal(t, http.StatusOK, two.Do(http.MethodGet, "/v1/queue", nil, staying...).Status)
	})
}

func TestSigningOutEndsAWaitForAMessage(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.Serve()
		browser, c := signIn(t, relay), relay.Create(nil)
		message := c.Send("/sleep 10m")
		time.AfterFunc(time.Minute, func() { relay.Do(http.MethodDelete, "/v1/session", nil, browser...) })
		response := relay.Do(http.MethodGet, c.Path+"/messages/"+message.ID+"?wait=1h", nil, browser...)
		assert.Equal(t, http.StatusUnauthorized, response.Status)
		assert.Equal(t, turn.Running, c.Reread(message).State)
	})
}

func TestChangingTheTokenEndsEverySession(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		browser := signIn(t, w.API())
		w.Env["OAR_TOKEN"] = "another-token-for-tests"
		assert.Equal(t, http.StatusUnauthorized, w.API().Do(http.MethodGet, "/v1/queue", nil, browser...).Status)
	})
}
