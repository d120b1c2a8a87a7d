//go:build unix

package main_test

import (
	"bufio"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func onBothStores(t *testing.T, env rt.Env, test func(t *testing.T, host *rt.Host)) {
	t.Helper()
	t.Run("embedded", func(t *testing.T) { test(t, rt.NewHost(t, env)) })
	t.Run("redis", func(t *testing.T) {
		url := rt.StartRedis(t).URL
		host := rt.NewHost(t, env)
		host.Env["OAR_REDIS_URL"] = url
		test(t, host)
	})
}

func TestNothingAcknowledgedIsLostToKill9(t *testing.T) {
	// The restart must find its predecessor gone: no timer will say so in time.
	onBothStores(t, rt.Env{"OAR_OFFLINE_TIMEOUT": "1h", "OAR_JANITOR_INTERVAL": "1h"}, func(t *testing.T, host *rt.Host) {
		relay := host.Start("serve")
		c, paused := relay.Create(nil), relay.Create(nil)
		paused.Update(rt.JSON{"paused": true})
		held := paused.Send("held")
		done := c.Reach(c.Send("before"), turn.Done)
		cut := c.Reach(c.Send("/ask"), turn.Waiting)
		c.Queue("one")
		last := c.Queue("two")
		relay.Kill()

		relay = host.Start("serve")
		c = relay.Conversation(c.ID)
		c.Answer(c.Await(cut, func(m turn.Message) bool { return m.Attempt == 2 && m.Card != nil }), rt.JSON{"text": "yes"})
		c.Reach(last, turn.Done)
		transcript := c.Transcript()
		require.Len(t, transcript, 4)
		assert.Equal(t, done, transcript[0])
		assert.Equal(t, turn.CauseWorkerDied, transcript[1].Earlier[0].Cause)
		assert.Equal(t, []string{"echo: one", "echo: two"}, []string{transcript[2].Reply, transcript[3].Reply})
		assert.True(t, slices.IsSortedFunc(transcript, func(a, b turn.Message) int { return a.FinishedAt.Compare(b.FinishedAt) }))
		assert.Equal(t, turn.ParkConversationPaused, relay.Conversation(paused.ID).Reread(held).Parked.Reason)
		assert.Equal(t, turn.Counts{Parked: 1}, relay.Counts())
	})
}

func TestAMessageThatWaitedForASlotRunsAfterKill9(t *testing.T) {
	onBothStores(t, rt.Env{"OAR_CONCURRENCY": "1", "OAR_JANITOR_INTERVAL": "1h", "OAR_MAX_ATTEMPTS": "1"}, func(_ *testing.T, host *rt.Host) {
		relay := host.Start("serve")
		busy, c := relay.Create(nil), relay.Create(nil)
		busy.Reach(busy.Send("/sleep 1h"), turn.Running)
		message := c.Send("hi")
		relay.Kill()
		host.Start("serve").Conversation(c.ID).Reach(message, turn.Done)
	})
}

func TestASuspensionLongerThanEveryTimerLeavesAHealthyTurnAlone(t *testing.T) {
	timers := rt.Env{
		"OAR_HEARTBEAT_INTERVAL": "1s", "OAR_JANITOR_INTERVAL": "1s", "OAR_OFFLINE_TIMEOUT": "6s", "OAR_INACTIVITY_TIMEOUT": "6s",
		"OAR_MAX_TURN_DURATION": "9s", "OAR_CARD_TIMEOUT": "9s", "OAR_TURN_STALL_IDLE": "9s", "OAR_TURN_STALL_MODEL": "9s",
	}
	onBothStores(t, timers, func(t *testing.T, host *rt.Host) {
		t.Parallel()
		relay := host.Start("serve")
		silent, asking := relay.Create(nil), relay.Create(nil)
		hanging, waiting := silent.Reach(silent.Send("/hang"), turn.Running), asking.Reach(asking.Send("/ask"), turn.Waiting)
		relay.Signal(syscall.SIGSTOP)
		time.Sleep(11 * time.Second) // the suspension itself
		relay.Signal(syscall.SIGCONT)

		// Only the janitor cancels this, so it shows that one has judged since.
		marker := rt.Call[turn.Message](relay.Client, http.MethodPost, silent.Path+"/messages",
			rt.JSON{"text": "marker", "delivery": "queue", "deadline": time.Now().Add(500 * time.Millisecond)})
		silent.Reach(marker, turn.Cancelled)
		asking.Answer(waiting, rt.JSON{"text": "yes"})
		stopped := silent.Act("stop", hanging)
		assert.Equal(t, turn.Stopped, stopped.State)
		assert.Empty(t, stopped.Earlier)
		assert.Empty(t, asking.Reach(waiting, turn.Done).Earlier)
	})
}

func TestASecondSignalEndsTheGraceAndCostsNoAttempt(t *testing.T) {
	host := rt.NewHost(t, rt.Env{"OAR_SHUTDOWN_GRACE": "1h"})
	relay := host.Start("serve")
	c := relay.Create(nil)
	message := c.Reach(c.Send("/sleep 1h"), turn.Running)
	c.Queue("behind")
	relay.Signal(syscall.SIGTERM)
	c.Until("the queue is parked", func() bool { return c.Get().Parked != nil })
	assert.Equal(t, turn.Running, c.Reread(message).State)
	relay.Signal(os.Interrupt)
	assert.Zero(t, relay.ExitCode())

	message = host.Start("serve").Conversation(c.ID).Reach(message, turn.Running)
	assert.Equal(t, []int{1, 2}, []int{message.Attempts, message.Attempt})
}

func TestAnUnreachableRedisGives503AndTheRelayRecovers(t *testing.T) {
	redis := rt.StartRedis(t, "--appendfsync", "always")
	host := rt.NewHost(t, rt.Env{"OAR_REDIS_URL": redis.URL})
	api := host.Start("api")
	host.Start("worker")
	c := api.Create(nil)
	waiting := c.Reach(c.Send("/ask"), turn.Waiting)
	unavailable := func() {
		response := c.Do(http.MethodPost, c.Path+"/messages", rt.JSON{"text": "hi", "delivery": "queue"}, "Idempotency-Key", "once")
		assert.Equal(t, http.StatusServiceUnavailable, response.Status)
		assert.NotContains(t, response.Detail(), "127.0.0.1")
		assert.Equal(t, http.StatusServiceUnavailable, c.Do(http.MethodGet, "/readyz", nil).Status)
		assert.Equal(t, http.StatusOK, c.Do(http.MethodGet, "/healthz", nil).Status)
	}
	redis.Signal(syscall.SIGSTOP)
	unavailable()
	redis.Kill()
	unavailable()

	redis.Start()
	rt.Eventually(t, "the API is ready", func() bool { return c.Do(http.MethodGet, "/readyz", nil).Status == http.StatusOK })
	c.Answer(waiting, rt.JSON{"text": "yes"})
	c.Reach(c.Queue("after"), turn.Done)
	assert.Equal(t, 1, c.Reread(waiting).Attempts)
}

func TestAStartThatCannotWorkSaysWhy(t *testing.T) {
	running := rt.NewHost(t, nil)
	first := running.Start("serve")
	for want, start := range map[string]struct {
		role string
		env  rt.Env
	}{
		"another oar process is using":    {"serve", rt.Env{"OAR_DATA_DIR": running.DataDir}},
		"cannot listen on OAR_ADDR":       {"serve", rt.Env{"OAR_ADDR": strings.TrimPrefix(first.URL, "http://")}},
		"oar worker needs OAR_REDIS_URL":  {"worker", nil},
		"oar api needs OAR_TOKEN":         {"api", rt.Env{"OAR_TOKEN": "", "OAR_REDIS_URL": "redis://127.0.0.1:" + rt.FreePort(t)}},
		"cannot reach Redis":              {"api", rt.Env{"OAR_REDIS_URL": "redis://:hunter2@127.0.0.1:" + rt.FreePort(t)}},
		"OAR_REDIS_URL takes a URL":       {"serve", rt.Env{"OAR_REDIS_URL": "redis://:hunter2@127.0.0.1:port"}},
		"OAR_RETRY_DIED takes a duration": {"serve", rt.Env{"OAR_RETRY_DIED": "2"}},
	} {
		output, err := rt.NewHost(t, start.env).Command(start.role).CombinedOutput()
		require.Error(t, err, want)
		assert.Contains(t, string(output), want)
		assert.NotContains(t, string(output), "hunter2")
	}
	first.Counts()
}

func TestOnlyATerminalIsShownTheSignInLinkAndTheDataIsPrivate(t *testing.T) {
	host := rt.NewHost(t, rt.Env{"OAR_TOKEN": ""})
	logged := host.Start("serve")
	rt.Eventually(t, "the providers are listed", func() bool { return strings.Contains(logged.Output(), "built-in") })
	logged.Signal(syscall.SIGTERM)
	logged.ExitCode()
	content, err := os.ReadFile(filepath.Join(host.DataDir, "token"))
	require.NoError(t, err)
	token := strings.TrimSpace(string(content))
	assert.NotContains(t, logged.Output(), token)
	assert.Regexp(t, `claude +- +Install Claude Code`, logged.Output())
	require.NoError(t, filepath.Walk(host.DataDir, func(path string, info fs.FileInfo, err error) error {
		assert.Zero(t, info.Mode().Perm()&0o077, path)
		return err
	}))

	cmd := host.Command()
	terminal, err := pty.Start(cmd)
	require.NoError(t, err)
	defer terminal.Close()
	lines := bufio.NewScanner(terminal)
	for !strings.Contains(lines.Text(), "Sign in") {
		require.True(t, lines.Scan())
	}
	assert.Regexp(t, `^Sign in: http://127\.0\.0\.1:\d+/#token=`+token+`$`, lines.Text())
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.NoError(t, cmd.Wait())
}
