package notify_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	secret    = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"
	hook      = "https://me:password@hooks.test/capability"
	otherHook = "https://other.test/"
)

func listenForWebhooks(world *relaytest.World, urls ...string) *receiver {
	world.Env["OAR_WEBHOOK_URLS"], world.Env["OAR_WEBHOOK_SECRET"] = strings.Join(urls, ","), secret
	return listen(world)
}

func verified(t *testing.T, requests []request) string {
	t.Helper()
	require.Len(t, requests, 1)
	require.NoError(t, must(standardwebhooks.NewWebhook(secret)).Verify(requests[0].body, requests[0].header))
	return string(requests[0].body)
}

func TestOneSignedWebhookForEachOfDoneWaitingAndFailed(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		world.Worker() // needs neither the URLs nor the secret
		world.Env["OAR_PUBLIC_URL"] = "https://relay.test"
		receiver, api := listenForWebhooks(world, hook), world.API()
		c := api.Create(relaytest.JSON{"max_attempts": 2})
		event := func(kind string, at time.Time, message turn.Message, more string) string {
			return fmt.Sprintf(`{"type": %q, "timestamp": %s, "data": {"conversation_id": %q, "message_id": %q, "url": %q %s}}`,
				kind, must(json.Marshal(at)), c.ID, message.ID, "https://relay.test/c/"+c.ID, more)
		}

		asking := c.Reach(c.Send("/ask"), turn.Waiting)
		assert.JSONEq(t, event("message.waiting", asking.Card.OpenedAt, asking, `, "card_id": "`+asking.Card.ID+`"`), verified(t, receiver.after(settled)))
		c.Answer(asking, relaytest.JSON{"text": "blue"})
		done := c.Reach(asking, turn.Done)
		assert.JSONEq(t, event("message.done", done.FinishedAt, done, ""), verified(t, receiver.after(settled)))
		failed := c.Reach(c.Send("/fail"), turn.Failed)
		assert.JSONEq(t, event("message.failed", failed.FinishedAt, failed, `, "code": "`+string(failed.Failure.Code)+`"`), verified(t, receiver.after(settled)))
	})
}

func TestASteerAndAResendRepeatNoWebhook(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		receiver, relay := listenForWebhooks(world, hook), world.Serve()
		c := relay.Create(nil)
		c.AwaitTool(c.Send("/sleep 1h"))
		steer := c.Reach(c.Send("and this"), turn.Steered)
		require.Equal(t, http.StatusOK, relay.Do(http.MethodPost, c.Path+"/kill", nil).Status)
		assert.Contains(t, verified(t, receiver.after(settled)), "message.failed")
		resent := c.Act("resend", steer)
		assert.Contains(t, verified(t, receiver.after(settled)), resent.ID)
	})
}

func TestAWebhookIsTriedAgainWithTheSameIDAndBodyAndOnlyWhereItFailed(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		receiver, relay := listenForWebhooks(world, hook, otherHook), world.Serve()
		world.API() // a second sender doubles nothing
		receiver.answer(hook, http.StatusInternalServerError)
		relay.Create(nil).Send("a private prompt")
		first := receiver.after(time.Second)
		require.Equal(t, []string{hook, otherHook}, urlsOf(first))

		tries := receiver.after(4 * time.Minute)
		require.Equal(t, []string{hook, hook, hook, hook}, urlsOf(tries)) // after 10, 20, 40 and 80 s
		assert.Greater(t, tries[3].at.Sub(tries[2].at), tries[1].at.Sub(tries[0].at))
		for _, try := range tries {
			assert.Equal(t, string(first[0].body), verified(t, []request{try}))
			assert.Equal(t, first[0].header.Get("Webhook-Id"), try.header.Get("Webhook-Id"))
			assert.Equal(t, fmt.Sprint(try.at.Unix()), try.header.Get("Webhook-Timestamp"))
		}

		receiver.answer(hook, http.StatusNoContent)
		assert.Len(t, receiver.after(10*time.Minute), 1)
		assert.Zero(t, owed(t, relay))
	})
}

func TestTheNextTryWaitsAsLongAsTheReceiverAsksWithinBounds(t *testing.T) {
	for name, c := range map[string]struct {
		retryAfter, date string
		wait             time.Duration
	}{
		"seconds":                 {"120", "", 2 * time.Minute},
		"a date":                  {"Sat, 01 Jan 2000 00:05:00 GMT", "", 5 * time.Minute}, // virtual time starts that day
		"a date by another clock": {"Tue, 01 Jun 1999 10:03:00 GMT", "Tue, 01 Jun 1999 10:00:00 GMT", 3 * time.Minute},
		"too long":                {"99999999999999999999999", "", 6 * time.Hour},
		"sooner than our own":     {"0", "", 10 * time.Second},
		"past":                    {"Tue, 01 Jun 1999 10:03:00 GMT", "", 10 * time.Second},
		"unreadable":              {"-5", "", 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
				receiver := listenForWebhooks(world, hook)
				receiver.header.Set("Retry-After", c.retryAfter)
				receiver.header.Set("Date", c.date)
				relay := world.Serve()
				phone := newBrowser(t, "https://push.test/phone").subscribe(relay.Client)
				receiver.answer(hook, http.StatusServiceUnavailable)
				receiver.answer(phone.endpoint, http.StatusTooManyRequests)
				relay.Create(nil).Send("hello")
				require.Len(t, receiver.after(c.wait-time.Second), 2)

				receiver.answer(hook, http.StatusOK)
				receiver.answer(phone.endpoint, http.StatusCreated)
				assert.Equal(t, []string{hook, phone.endpoint}, urlsOf(receiver.after(c.wait/10+20*time.Second)))
			})
		})
	}
}

func TestAWebhookIsGivenUpAfterThreeDaysOrA410(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		receiver, relay := listenForWebhooks(world, hook, otherHook), world.Serve()
		receiver.answer(hook, http.StatusServiceUnavailable)
		receiver.answer(otherHook, http.StatusGone)
		relay.Create(nil).Send("hello")
		require.Len(t, receiver.after(time.Second), 2)
		require.Equal(t, 1, owed(t, relay))
		relay.Stop(0)

		time.Sleep(72 * time.Hour)
		relay = world.Serve()
		assert.Equal(t, []string{hook}, urlsOf(receiver.after(10*time.Minute)))
		assert.Contains(t, relay.Log(), "gave up on a notification")
		assert.Zero(t, owed(t, relay))
	})
}

func TestAReceiverThatHangsHoldsUpNothingElseAndIsNeverQuoted(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		receiver, relay := listenForWebhooks(world, hook), world.Serve()
		receiver.answer(hook, hang)
		phone := newBrowser(t, "https://push.test/phone").subscribe(relay.Client)
		c, start := relay.Create(nil), time.Now()
		const turns = 20 // more than a channel sends at once
		for range turns {
			c.Reach(c.Send("hello"), turn.Done)
		}
		assert.Less(t, time.Since(start), 10*time.Second)
		assert.Equal(t, turns, strings.Count(strings.Join(urlsOf(receiver.after(time.Second)), " "), phone.endpoint))

		receiver.after(20 * time.Second)
		seen := everything(t.Context(), world) + relay.Log()
		require.Contains(t, seen, "cannot send a notification")
		for _, secret := range []string{"capability", "password", strings.TrimPrefix(secret, "whsec_")} {
			assert.NotContains(t, seen, secret)
		}
	})
}

func TestANotificationWhoseTaskIsLostIsStillSent(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		receiver, relay := listenForWebhooks(world, hook), world.Serve()
		pending := "asynq:{notify:webhook}:pending"
		require.NoError(t, world.Redis.Set(t.Context(), pending, "makes the enqueue fail", 0).Err())
		relay.Create(nil).Send("hello")
		require.Empty(t, receiver.after(time.Second))
		require.Contains(t, relay.Log(), "cannot enqueue a task")

		require.NoError(t, world.Redis.Del(t.Context(), world.Redis.Keys(t.Context(), "asynq:{notify:webhook}:*").Val()...).Err())
		assert.Contains(t, verified(t, receiver.after(settled)), "message.done")
	})
}

func TestARemovedURLIsOwedNothing(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		receiver, relay := listenForWebhooks(world, hook), world.Serve()
		receiver.answer(hook, http.StatusServiceUnavailable)
		relay.Create(nil).Send("hello")
		require.Len(t, receiver.after(time.Second), 1)
		relay.Stop(0)

		delete(world.Env, "OAR_WEBHOOK_URLS")
		relay = world.Serve()
		c := relay.Create(nil)
		c.Reach(c.Send("hello"), turn.Done)
		assert.Zero(t, owed(t, relay))
		assert.Empty(t, receiver.after(settled))
	})
}

func TestAnOwedWebhookSurvivesTheKillOfARelayOnTheEmbeddedStore(t *testing.T) {
	var up atomic.Bool
	requests := make(chan request, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		body, _ := io.ReadAll(r.Body) // what is cut short fails the signature
		requests <- request{header: r.Header, body: body}
	}))
	defer receiver.Close()
	next := func() request {
		relaytest.Eventually(t, "a webhook comes", func() bool { return len(requests) > 0 })
		return <-requests
	}

	host := relaytest.NewHost(t, relaytest.Env{"OAR_WEBHOOK_URLS": receiver.URL, "OAR_WEBHOOK_SECRET": secret})
	relay := host.Start("serve")
	relay.Create(nil).Send("hello")
	refused := next()
	relay.Kill()
	for len(requests) > 0 {
		<-requests
	}

	up.Store(true)
	host.Start("serve")
	again := next()
	assert.Equal(t, string(refused.body), verified(t, []request{again}))
	assert.Equal(t, refused.header.Get("Webhook-Id"), again.header.Get("Webhook-Id"))
}
