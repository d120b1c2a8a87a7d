package notify_test

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/functions"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

const subscriptions = "/v1/push/subscriptions"

var encode = base64.RawURLEncoding.EncodeToString

// A browser has the keys of one subscription.
type browser struct {
	t        *testing.T
	endpoint string
	key      *ecdh.PrivateKey
	auth     []byte
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBrowser(t *testing.T, endpoint string) *browser {
	return &browser{t: t, endpoint: endpoint, key: must(ecdh.P256().GenerateKey(rand.Reader)), auth: []byte(rand.Text()[:16])}
}

func (b *browser) toJSON() relaytest.JSON {
	return relaytest.JSON{
		"endpoint": b.endpoint, "expirationTime": nil,
		"keys": relaytest.JSON{"p256dh": encode(b.key.PublicKey().Bytes()), "auth": encode(b.auth)},
	}
}

func (b *browser) subscribe(client *relaytest.Client, headers ...string) *browser {
	b.t.Helper()
	response := client.Do(http.MethodPost, subscriptions, b.toJSON(), headers...)
	require.Equal(b.t, http.StatusNoContent, response.Status, "%s", response.Body)
	return b
}

type alert struct{ Title, Body, URL, Tag string }

// decrypt opens a push as RFC 8291 tells a browser to.
func (b *browser) decrypt(push request) (shown alert) {
	b.t.Helper()
	require.LessOrEqual(b.t, len(push.body), 2500, "more than Mozilla passes on to Firefox on Android")
	salt, sender, sealed := push.body[:16], push.body[21:86], push.body[86:]
	shared := must(b.key.ECDH(must(ecdh.P256().NewPublicKey(sender))))
	secret := must(hkdf.Key(sha256.New, shared, b.auth, "WebPush: info\x00"+string(b.key.PublicKey().Bytes())+string(sender), 32))
	key := must(hkdf.Key(sha256.New, secret, salt, "Content-Encoding: aes128gcm\x00", 16))
	nonce := must(hkdf.Key(sha256.New, secret, salt, "Content-Encoding: nonce\x00", 12))
	padded, err := must(cipher.NewGCM(must(aes.NewCipher(key)))).Open(nil, nonce, sealed, nil)
	require.NoError(b.t, err)
	require.NoError(b.t, json.Unmarshal([]byte(strings.TrimRight(string(padded), "\x00\x02")), &shown))
	return shown
}

func (b *browser) only(pushes []request) alert {
	b.t.Helper()
	require.Equal(b.t, []string{b.endpoint}, urlsOf(pushes))
	return b.decrypt(pushes[0])
}

func TestOnePushForATurnACardAndAFailureAndNoneForARequeue(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		service, api := listen(world), world.API()
		delete(world.Env, "OAR_TOKEN")
		world.Worker()
		phone := newBrowser(t, "https://push.test/phone").subscribe(api.Client).subscribe(api.Client)
		c := api.Create(relaytest.JSON{"title": "Chores", "max_attempts": 2})

		c.Reach(c.Send("hello"), turn.Done)
		done := phone.only(service.after(settled))
		assert.Equal(t, alert{Title: "Chores", Body: "echo: hello", URL: "/c/" + c.ID, Tag: done.Tag}, done)

		asking := c.Reach(c.Send("/ask"), turn.Waiting)
		card := phone.only(service.after(settled))
		assert.Equal(t, "Needs your answer: "+asking.Card.Questions[0].Text, card.Body)
		c.Answer(asking, relaytest.JSON{"text": "blue"})
		assert.Contains(t, phone.only(service.after(settled)).Body, "blue")

		failed := c.Reach(c.Send("/fail"), turn.Failed)
		require.Equal(t, 2, failed.Attempts)
		failure := phone.only(service.after(settled))
		assert.Equal(t, "Failed: "+failed.Failure.Note, failure.Body)
		assert.Len(t, map[string]bool{done.Tag: true, card.Tag: true, failure.Tag: true}, 3)

		stopped := c.Reach(c.Send("/sleep 1h"), turn.Running)
		c.Act("cancel", c.Queue("never"))
		c.Reach(c.Act("stop", stopped), turn.Stopped)
		assert.Empty(t, service.after(settled))
		assert.Zero(t, owed(t, api))
	})
}

func TestAPushIsSignedWithThePublishedKeyByAWorkerWhileNoAPIRuns(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		world.Env["OAR_PUBLIC_URL"] = "https://relay.test"
		service, api := listen(world), world.API()
		world.Worker()
		published := relaytest.Call[functions.PushKey](api.Client, http.MethodGet, "/v1/push", nil).PublicKey
		newBrowser(t, "https://push.test/phone").subscribe(api.Client)
		api.Create(nil).Send("/sleep 30s")
		api.Stop(0)

		pushes := service.after(settled)
		require.Len(t, pushes, 1)
		token, key, _ := strings.Cut(strings.TrimPrefix(pushes[0].header.Get("Authorization"), "vapid t="), ", k=")
		assert.Equal(t, published, key)
		_, err := jwt.Parse(token, func(*jwt.Token) (any, error) {
			return ecdsa.ParseUncompressedPublicKey(elliptic.P256(), must(base64.RawURLEncoding.DecodeString(published)))
		}, jwt.WithAudience("https://push.test"), jwt.WithSubject("https://relay.test"), jwt.WithExpirationRequired())
		assert.NoError(t, err)
	})
}

func TestTheLongestTextStillFitsAPush(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		service, relay := listen(world), world.Serve()
		phone := newBrowser(t, "https://push.test/phone").subscribe(relay.Client)
		relay.Create(relaytest.JSON{"title": strings.Repeat("<", 200)}).Send(strings.Repeat("<", 50_000))
		assert.Regexp(t, `^echo: <+…$`, phone.only(service.after(time.Second)).Body)
		for _, costly := range []string{`"`, "\x1b", "\u2028"} {
			relay.Create(relaytest.JSON{"title": strings.Repeat(`"`, 200)}).Send("a" + strings.Repeat(costly, 1000) + "z")
			assert.Regexp(t, `^echo: a.+…$`, phone.only(service.after(time.Second)).Body)
		}
	})
}

func TestEachPushServiceGetsOneTokenForHoursAndNeverAnExpiredOne(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		world.Env["OAR_HEARTBEAT_INTERVAL"], world.Env["OAR_JANITOR_INTERVAL"], world.Env["OAR_OFFLINE_TIMEOUT"] = "5m", "5m", "20m"
		service, relay := listen(world), world.Serve()
		for _, endpoint := range []string{"https://push.test/phone", "https://push.test/tablet", "https://other.test/laptop"} {
			newBrowser(t, endpoint).subscribe(relay.Client)
		}
		tokens := map[string]bool{}
		push := func() {
			relay.Create(nil).Send("hello")
			pushes := service.after(time.Second)
			require.Len(t, pushes, 3)
			for _, push := range pushes {
				text, _, _ := strings.Cut(strings.TrimPrefix(push.header.Get("Authorization"), "vapid t="), ", k=")
				token, _, err := jwt.NewParser().ParseUnverified(text, jwt.MapClaims{})
				require.NoError(t, err)
				audience := jwt.WithAudience("https://" + must(url.Parse(push.url)).Host)
				require.NoError(t, jwt.NewValidator(audience, jwt.WithExpirationRequired()).Validate(token.Claims))
				assert.Greater(t, time.Until(must(token.Claims.GetExpirationTime()).Time), 5*time.Hour)
				tokens[text] = true
			}
		}
		push()
		time.Sleep(time.Hour)
		push()
		assert.Len(t, tokens, 2)
		time.Sleep(6 * time.Hour)
		push()
		assert.Len(t, tokens, 4)
	})
}

func TestASubscriptionEnds(t *testing.T) {
	const endpoint = "https://push.test/phone?a=1&b=2"
	type scene struct {
		*relaytest.World
		relay   *relaytest.Node
		service *receiver
		session []string
	}
	refuse := func(status int) func(*testing.T, scene) {
		return func(t *testing.T, s scene) {
			s.service.answer(endpoint, status)
			s.relay.Create(nil).Send("hello")
			require.Len(t, s.service.after(settled), 1)
		}
	}
	for name, end := range map[string]func(*testing.T, scene){
		"on request": func(t *testing.T, s scene) {
			require.Equal(t, http.StatusNoContent, s.relay.Do(http.MethodDelete, subscriptions+"?endpoint="+url.QueryEscape(endpoint), nil).Status)
		},
		"with its session": func(t *testing.T, s scene) {
			require.Equal(t, http.StatusNoContent, s.relay.Do(http.MethodDelete, "/v1/session", nil, s.session...).Status)
		},
		"with the token": func(_ *testing.T, s scene) {
			s.Env["OAR_TOKEN"] = "another-token-0123456789"
			s.API()
		},
		"with a 404": refuse(http.StatusNotFound),
		"with a 410": refuse(http.StatusGone),
	} {
		t.Run(name, func(t *testing.T) {
			relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
				service, relay := listen(world), world.Serve()
				cookie, _, _ := strings.Cut(relay.Do(http.MethodPost, "/v1/session", relaytest.JSON{"token": relaytest.Token}).Header.Get("Set-Cookie"), ";")
				session := []string{"Authorization", "", "Cookie", cookie}
				phone := newBrowser(t, endpoint).subscribe(relay.Client, session...)
				c := relay.Create(nil)
				c.Send("before")
				phone.only(service.after(time.Second))

				end(t, scene{World: world, relay: relay, service: service, session: session})
				c.Reach(c.Send("after"), turn.Done)
				assert.Empty(t, service.after(settled))
				assert.Empty(t, must(relay.Store.Recipients(t.Context())))
				assert.Zero(t, owed(t, relay))
			})
		})
	}
}

func TestAPushIsTriedAgainUnlessItsNewsIsOutOfDate(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		service, relay := listen(world), world.Serve()
		phone := newBrowser(t, "https://push.test/phone").subscribe(relay.Client)
		service.answer(phone.endpoint, http.StatusTooManyRequests)
		answered, deleted := relay.Create(nil), relay.Create(nil)
		asking := answered.Reach(answered.Send("/ask"), turn.Waiting)
		deleted.Reach(deleted.Send("hello"), turn.Done)
		require.Len(t, service.after(time.Second), 2)
		answered.Answer(asking, relaytest.JSON{"text": "blue"})
		require.Less(t, relay.Do(http.MethodDelete, deleted.Path, nil).Status, 300)
		refused := phone.only(service.after(time.Second))

		service.answer(phone.endpoint, http.StatusCreated)
		assert.Equal(t, refused, phone.only(service.after(settled)))
		assert.Zero(t, owed(t, relay))
	})
}

func TestAPushFollowsNoRedirectAndItsAddressIsNeverStoredOrLogged(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		service, relay := listen(world), world.Serve()
		phone := newBrowser(t, "https://push.test/capability").subscribe(relay.Client)
		service.answer(phone.endpoint, http.StatusTemporaryRedirect)
		relay.Create(nil).Send("hello")
		phone.only(service.after(settled))

		seen := everything(t.Context(), world) + relay.Log()
		require.Contains(t, seen, "the receiver answered 307")
		for _, secret := range []string{"capability", encode(phone.auth), relaytest.Token} {
			assert.NotContains(t, seen, secret)
		}
	})
}

func TestABadSubscriptionIsRefused(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		listen(world)
		api := world.API()
		refusal := func(subscription relaytest.JSON) string {
			response := api.Do(http.MethodPost, subscriptions, subscription)
			return fmt.Sprint(response.Status, " ", response.Detail())
		}
		for _, endpoint := range []string{"http://push.test/a", "push.test/a", "https:///a", "https://me:pw@push.test/a", ""} {
			assert.Contains(t, refusal(newBrowser(t, endpoint).toJSON()), "422 The endpoint must be an https URL", endpoint)
		}
		for _, host := range []string{"127.0.0.1", "10.0.0.1", "192.168.0.1:8443", "100.64.0.1", "169.254.0.1", "0.0.0.0", "[::1]", "[fd00::1]", "[::ffff:127.0.0.1]"} {
			assert.Equal(t, "422 The endpoint must be on the public internet.", refusal(newBrowser(t, "https://"+host+"/a").toJSON()), host)
		}
		for _, key := range []string{"p256dh", "auth"} {
			subscription := newBrowser(t, "https://push.test/a").toJSON()
			subscription["keys"].(relaytest.JSON)[key] = "AAAA"
			assert.Contains(t, refusal(subscription), "422 keys."+key+" must be")
		}
		for i := range 50 {
			newBrowser(t, fmt.Sprint("https://push.test/", i)).subscribe(api.Client)
		}
		assert.Contains(t, refusal(newBrowser(t, "https://push.test/50").toJSON()), "409 50 devices are subscribed already")
		newBrowser(t, "https://push.test/0").subscribe(api.Client)
	})
}

func TestAPushIsNotSentToANameThatLeadsToLoopback(t *testing.T) {
	var connections atomic.Int32
	local := httptest.NewUnstartedServer(http.NotFoundHandler())
	local.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	local.StartTLS()
	defer local.Close()

	relay := relaytest.NewHost(t, nil).Start("serve")
	newBrowser(t, strings.Replace(local.URL, "127.0.0.1", "localhost", 1)).subscribe(relay.Client)
	relay.Create(nil).Send("hello")
	relaytest.Eventually(t, "the relay gives up", func() bool { return strings.Contains(relay.Output(), "gave up on a notification") })
	assert.Contains(t, relay.Output(), "prohibited IP address")
	assert.Zero(t, connections.Load())
}
