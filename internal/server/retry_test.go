package server_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// waits returns the pauses between a finished message's attempts, to the second.
func waits(message turn.Message) (waits []time.Duration) {
	for i, attempt := range message.Earlier {
		next := message.FinishedAt
		if i+1 < len(message.Earlier) {
			next = message.Earlier[i+1].StartedAt
		}
		waits = append(waits, next.Sub(attempt.EndedAt).Truncate(time.Second))
	}
	return waits
}

func TestEachCauseWaitsByItsOwnLadderAndTheFifthFailureIsFinal(t *testing.T) {
	const s, m = time.Second, time.Minute
	failure := agent.Ended{Fault: turn.Faultf(turn.CodeAgentError, "The model is overloaded.")}
	for cause, want := range map[turn.Cause]struct {
		events []agent.Event
		waits  []time.Duration
		note   string
	}{
		turn.CauseFailure:      {[]agent.Event{agent.Text{Text: "so far"}, failure}, []time.Duration{m, 2 * m, 4 * m, 8 * m}, "^Claude failed: The model is overloaded."},
		turn.CauseEarlyFailure: {[]agent.Event{failure}, []time.Duration{10 * s, 20 * s, 40 * s, 80 * s}, "^Claude failed: The model is overloaded."},
		turn.CauseWorkerDied:   {[]agent.Event{agent.Died{Err: errors.New("signal: killed")}}, []time.Duration{2 * s, 2 * s, 2 * s, 2 * s}, "^The agent died: signal: killed"},
	} {
		t.Run(string(cause), func(t *testing.T) {
			rt.Virtual(t, func(t *testing.T, w *rt.World) {
				c, message, a, prompt := puppetTurn(t, w, "claude")
				behind := c.Queue("behind")
				for attempt := 1; attempt <= 5; attempt++ {
					assert.Equal(t, "work", prompt.Text)
					assert.Equal(t, attempt > 1, strings.Contains(prompt.Preamble, "cut off"))
					for _, event := range want.events {
						if ended, ok := event.(agent.Ended); ok {
							ended.TurnID = prompt.ID
							event = ended
						}
						a.do(event)
					}
					if attempt == 1 {
						assert.Equal(t, cause, c.Reread(message).Retry.Cause)
						assert.Regexp(t, "overloaded|killed", c.Reread(message).Retry.Detail)
						assert.Contains(t, scheduledTasks(c), `"type":"turn:retry:`+string(cause)+`"`)
					}
					if cause == turn.CauseWorkerDied {
						a = w.Drivers["claude"].(*puppets).next()
					}
					prompt = a.expect("prompt")
				}
				message = c.Reach(message, turn.Failed)
				assert.Equal(t, want.waits, waits(message))
				assert.Regexp(t, want.note, message.Failure.Note)
				assert.NotRegexp(t, "timeout|worker kept dying", message.Failure.Note)
				assert.Equal(t, behind.ID, prompt.MessageID)
			})
		})
	}
}

// scheduledTasks is what the monitor shows as scheduled, in every queue.
func scheduledTasks(c *rt.Conversation) (shown string) {
	type queues struct{ Queues []struct{ Queue string } }
	for _, q := range rt.Call[queues](c.Client, http.MethodGet, "/monitor/api/queues", nil).Queues {
		shown += string(c.Do(http.MethodGet, "/monitor/api/queues/"+q.Queue+"/scheduled_tasks", nil).Body)
	}
	return shown
}

func TestAWaitingRetryCanBeRunNowOrCancelled(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c := w.Serve().Create(nil)
		start := time.Now()
		message := c.Await(c.Send("/fail"), requeued)
		synctest.Wait() // until its task is enqueued too
		c.Act("retry", message)
		synctest.Wait()
		require.Len(t, c.Reread(message).Earlier, 2)
		c.Act("cancel", message)
		assert.NotContains(t, scheduledTasks(c), "turn:retry")
		c.Reach(c.Send("next"), turn.Done)
		assert.Zero(t, time.Since(start))
	})
}

func TestAFailedLaunchIsFinalAndItsRetryButtonLaunchesAgain(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		agents := usePuppets(t, w, "claude")
		var mended atomic.Bool
		agents.launch = func(context.Context, agent.Host) (bool, error) {
			if mended.Load() {
				return false, nil
			}
			return false, errors.New("exec format error")
		}
		c := w.Serve().Create(rt.JSON{"provider": "claude"})
		message := c.Reach(c.Send("hi"), turn.Failed)
		assert.Contains(t, message.Failure.Note, "exec format error")
		assert.Equal(t, []turn.Action{{Kind: turn.ActionRetry, Label: "Retry"}}, message.Failure.Actions)

		mended.Store(true)
		c.Act("retry", message)
		a := agents.next()
		a.answer(a.expect("prompt"), "hello")
		c.Reach(message, turn.Done)
	})
}

func TestAnAgentWhoseSessionIsLostGetsTheTranscript(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, _, a, prompt := puppetTurn(t, w, "claude")
		agents := w.Drivers["claude"].(*puppets)
		assert.Empty(t, prompt.Preamble)
		cut := c.Queue("cut")
		c.Act("cancel", c.Queue("cancelled"))
		c.Queue("still queued")
		a.answer(prompt, "first answer")
		a.expect("prompt")
		agents.launch = func(context.Context, agent.Host) (bool, error) { return false, nil }
		a.do(agent.Text{Text: "half"}, agent.ToolStarted{ID: "t", Name: "Bash", Summary: "make"}, agent.Died{})

		a = agents.next()
		prompt = a.expect("prompt")
		assert.Regexp(t, `(?s)User: work\nYou \(done\): first answer\n.*cut off.*half`, prompt.Preamble)
		assert.NotRegexp(t, "cancelled|still queued", prompt.Preamble)
		a.answer(prompt, "whole")
		assert.Empty(t, a.expect("prompt").Preamble)

		cut = c.Reread(cut)
		assert.Equal(t, []string{"whole", "half"}, []string{cut.Reply, cut.Earlier[0].Reply})
		assert.Equal(t, "interrupted", c.Activity(cut)[0].Status)
	})
}

func TestTheWorkOfADeadWorkerMovesAndItsQueueGoes(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		agents := usePuppets(t, w, "claude")
		api, doomed := w.API(), w.Worker()
		c := api.Create(rt.JSON{"provider": "claude"})
		c.Send("so that the next task goes to this worker's own queue")
		old := agents.next()
		old.answer(old.expect("prompt"), "warm")
		message := c.Send("work")
		lost := old.expect("prompt") // taken, but with no event yet
		w.Worker()
		doomed.Cut()
		start := time.Now()

		successor := agents.next()
		assert.WithinRange(t, time.Now(), start.Add(47*time.Second), start.Add(63*time.Second))
		prompt := successor.expect("prompt")
		assert.NotEqual(t, lost.ID, prompt.ID)
		time.Sleep(15 * time.Second)
		assert.Empty(t, w.Redis.Keys(t.Context(), "asynq:{worker:*}:active").Val())
		assert.Len(t, w.Redis.SMembers(t.Context(), "asynq:queues").Val(), 3, "the janitor's, the pool's and the live worker's")

		// It was only cut off, and learns on its return that it was replaced.
		old.answer(lost, "from the old attempt")
		doomed.Mend()
		time.Sleep(5 * time.Second)
		assert.True(t, old.isClosed())
		successor.answer(prompt, "answered once")
		message = c.Reach(message, turn.Done)
		assert.Equal(t, "answered once", message.Reply)
		assert.Equal(t, []turn.Cause{turn.CauseWorkerDied}, causes(message))
	})
}

func TestAnOutageLongerThanEveryTimerCostsAHealthyTurnNothing(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_MAX_TURN_DURATION"] = "5m"
		agents := usePuppets(t, w, "cursor")
		api, worker := w.API(), w.Worker()
		c := api.Create(rt.JSON{"provider": "cursor"})
		message := c.Send("work")
		a := agents.next()
		prompt := a.expect("prompt")
		api.Cut()
		worker.Cut()
		a.do(agent.Text{Text: "written during "})
		assert.Equal(t, http.StatusServiceUnavailable, api.Do(http.MethodPost, c.Path+"/messages", rt.JSON{"text": "hi"}).Status)
		for range 11 {
			time.Sleep(time.Minute)
			a.do(agent.Alive{})
		}
		api.Mend()
		time.Sleep(30 * time.Second) // so a janitor runs before the worker is back
		worker.Mend()
		time.Sleep(time.Minute)

		a.answer(prompt, "the outage")
		message = c.Reach(message, turn.Done)
		assert.Equal(t, "written during the outage", message.Reply)
		assert.Equal(t, 1, message.Attempts)
	})
}

func TestAnOutageDoesNotFailALaunch(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		agents := usePuppets(t, w, "claude-cloud")
		relay := w.Serve()
		agents.launch = func(ctx context.Context, host agent.Host) (bool, error) {
			relay.Cut()
			return false, host.Remember(ctx, "session-1")
		}
		c := relay.Create(rt.JSON{"provider": "claude-cloud"})
		message := c.Send("work")
		time.Sleep(4 * time.Minute)
		relay.Mend()
		a := agents.next()
		a.answer(a.expect("prompt"), "launched")
		assert.Equal(t, 1, c.Reach(message, turn.Done).Attempts)
	})
}

// dropper fails the commands that it matches.
type dropper struct {
	store.TimeoutHook
	matches func(redis.Cmder) bool
}

func (d dropper) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if d.matches(cmd) {
			return errors.New("dropped")
		}
		return next(ctx, cmd)
	}
}

func TestATaskThatWasNeverEnqueuedIsMended(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		var dropped atomic.Bool
		w.Hook = dropper{matches: func(cmd redis.Cmder) bool {
			return strings.Contains(cmd.String(), "turn:start") && !dropped.Swap(true)
		}}
		c := w.Serve().Create(nil)
		message := c.Reach(c.Send("hi"), turn.Done)
		require.True(t, dropped.Load())
		assert.LessOrEqual(t, message.FinishedAt.Sub(message.CreatedAt), 30*time.Second)
		assert.Equal(t, 1, message.Attempts)
	})
}

func TestTurnsAndRetriesSurviveTheLossOfAsynqsKeys(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.Serve()
		running, retrying := relay.Create(nil), relay.Create(rt.JSON{"max_attempts": 2})
		first, second := running.Send("/sleep 5s"), running.Queue("second")
		failing := retrying.Await(retrying.Send("/fail"), requeued)
		synctest.Wait()
		require.NoError(t, w.Redis.Del(t.Context(), w.Redis.Keys(t.Context(), "asynq:*").Val()...).Err())

		running.Reach(second, turn.Done)
		assert.Equal(t, 1, running.Reread(first).Attempts)
		assert.Equal(t, 2, retrying.Reach(failing, turn.Failed).Attempts)
	})
}

// deaf drops the reports of running turns from heartbeats, as if the worker had lost track of them.
type deaf struct{ store.TimeoutHook }

func (deaf) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		return next(ctx, slices.DeleteFunc(cmds, func(cmd redis.Cmder) bool { return strings.HasPrefix(cmd.String(), "zadd oar:reported") }))
	}
}

func TestATurnThatALiveWorkerDoesNotReportIsStuckAfterTenMinutes(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Hook = deaf{}
		c, message, a, _ := puppetTurn(t, w, "claude")
		message = c.Await(message, requeued)
		assert.WithinRange(t, time.Now(), message.StartedAt.Add(10*time.Minute), message.StartedAt.Add(10*time.Minute+15*time.Second))
		assert.Equal(t, &turn.Retry{Cause: turn.CauseStuck, At: time.Now().Add(30 * time.Second).UTC(), Detail: "The worker did not report this turn for 10m."}, message.Retry)
		assert.True(t, a.isClosed())
	})
}

func TestATurnWhoseEndRedisLostDoesNotHoldItsQueueUntilItIsStuck(t *testing.T) {
	for name, agentEnds := range map[string]bool{"with its agent warm": false, "with its agent gone": true} {
		t.Run(name, func(t *testing.T) {
			rt.Virtual(t, func(t *testing.T, w *rt.World) {
				agents := usePuppets(t, w, "claude")
				api, worker := w.API(), w.Worker()
				c := api.Create(rt.JSON{"provider": "claude"})
				message, a := c.Send("work"), agents.next()
				prompt := a.expect("prompt")
				key := "oar:conversation:" + c.ID
				whileRunning := w.Redis.HGetAll(t.Context(), key).Val()
				if a.answer(prompt, "lost"); agentEnds {
					a.do(agent.Died{})
				}

				worker.Cut()
				require.NoError(t, w.Redis.HSet(t.Context(), key, whileRunning).Err())
				require.NoError(t, w.Redis.ZAdd(t.Context(), "oar:active", redis.Z{Member: c.ID}).Err())
				worker.Mend()
				a = agents.next()
				a.answer(a.expect("prompt"), "again")
				assert.Less(t, c.Reach(message, turn.Done).FinishedAt.Sub(message.CreatedAt), time.Minute)
			})
		})
	}
}

func TestAReplyWhoseEndRedisLostIsStreamedAgainFromItsStart(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, message, a, _ := puppetTurn(t, w, "claude")
		a.do(agent.Text{Text: "one two"})
		require.NoError(t, w.Redis.Set(t.Context(), "oar:reply:"+c.ID, "one", 0).Err())
		stream := c.Events("")
		a.do(agent.Text{Text: " three"})
		assert.Equal(t, turn.Delta{MessageID: message.ID, Attempt: 1, Text: "one two three"}, rt.As[turn.Delta](stream.Next()))
		assert.Equal(t, "one two three", c.Reread(message).Reply)
	})
}

func TestACardThatRedisLostIsOpenedAgain(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, message, a, _ := puppetTurn(t, w, "claude")
		key := "oar:conversation:" + c.ID
		before := w.Redis.HGetAll(t.Context(), key).Val()
		answer := a.ask(question)
		require.NoError(t, w.Redis.HSet(t.Context(), key, before).Err())
		require.Nil(t, c.Reread(message).Card)

		time.Sleep(11 * time.Second)
		c.Answer(c.Reread(message), rt.JSON{"text": "this one"})
		assert.Equal(t, "this one", (<-answer).Text)
	})
}
