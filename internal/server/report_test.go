package server_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func summaries(activity []turn.Activity) (lines []string) {
	for _, entry := range activity {
		lines = append(lines, entry.Summary)
	}
	return lines
}

func TestUsageShowsWhileATurnRunsAndOutlastsItsAgent(t *testing.T) {
	for name, end := range map[string]func(c *rt.Conversation, a *puppet){
		"killed": func(c *rt.Conversation, _ *puppet) { c.Do(http.MethodPost, c.Path+"/kill", nil) },
		"died":   func(_ *rt.Conversation, a *puppet) { a.do(spent(1), spent(-1), agent.Died{}) },
	} {
		t.Run(name, func(t *testing.T) {
			rt.Virtual(t, func(t *testing.T, w *rt.World) {
				c, message, a, _ := puppetTurn(t, w, "claude")
				a.do(spent(100), agent.ToolStarted{ID: "t"}, spent(20))
				time.Sleep(100 * time.Millisecond)
				want := spent(120).Usage
				assert.Equal(t, []turn.Usage{want, want}, []turn.Usage{c.Reread(message).Usage, c.Get().TurnUsage})

				end(c, a)
				assert.Equal(t, []turn.Usage{want, want}, []turn.Usage{c.Await(message, requeued).Usage, c.Get().Totals.Usage})
			})
		})
	}
}

func TestCancelWaitsForTheAgentToGiveASteerBack(t *testing.T) {
	for want, reply := range map[int]func(id string) agent.Event{
		http.StatusOK:       func(id string) agent.Event { return agent.Withdrawn{ID: id} },
		http.StatusConflict: func(id string) agent.Event { return agent.SteerTaken{ID: id} },
	} {
		rt.Virtual(t, func(t *testing.T, w *rt.World) {
			c, _, a, prompt := puppetTurn(t, w, "demo")
			steer := c.Send("never mind")
			offered := a.expect("steer")
			status := make(chan int)
			go func() { status <- c.Do(http.MethodPost, c.Path+"/messages/"+steer.ID+"/cancel", nil).Status }()
			assert.Equal(t, offered.ID, a.expect("withdraw").argument)
			a.do(reply(offered.ID))
			assert.Equal(t, want, receive(t, status))

			a.answer(prompt, "Done.")
			assert.Equal(t, want == http.StatusOK, c.Reread(steer).State == turn.Cancelled)
			a.expectNothing()
		})
	}
}

func TestAProviderIsNotReadyFromARefusalUntilATurnEndsWell(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		agents := usePuppets(t, w, "claude")
		relay := w.Serve()
		c := relay.Create(rt.JSON{"provider": "claude"})
		message, a := c.Send("work"), agents.next()
		a.do(agent.Ended{TurnID: a.expect("prompt").ID, Fault: turn.Faultf(turn.CodeBadKey, "The key %s was refused.", rt.Token)})
		assert.Contains(t, c.Reach(message, turn.Failed).Failure.Note, "The key [hidden] was refused.")
		time.Sleep(time.Hour)
		assert.Equal(t, agent.Status{Lacks: "The key [hidden] was refused."}, report(relay, "claude"))

		c.Send("again")
		a = agents.next()
		a.answer(a.expect("prompt"), "It works.")
		assert.True(t, report(relay, "claude").Ready)
	})
}

func TestSecretsAreStruckFromNoticesAndLastWords(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, message, a, _ := puppetTurn(t, w, "claude")
		a.do(agent.Notice{Text: "Trying " + a.spec.Tools.Token}, agent.Died{Err: errors.New("bad " + rt.Token)})
		assert.Equal(t, "The agent died: bad [hidden]", c.Reread(message).Retry.Detail)
		assert.Equal(t, []string{"Trying [hidden]"}, summaries(c.Activity(message)))
	})
}

func TestASlowLaunchSaysWhatItWaitsForAndAHookGetsItsTime(t *testing.T) {
	for name, test := range map[string]struct {
		waitsFor string
		takes    time.Duration
		line     string
		want     turn.MessageState
	}{
		"a slow hook":      {"the SessionStart hook", 200 * time.Second, "Waiting for the SessionStart hook.", turn.Running},
		"an endless hook":  {"the SessionStart hook", time.Hour, "Waiting for the SessionStart hook.", turn.Failed},
		"a silent program": {"", 200 * time.Second, "Waiting for Claude to start.", turn.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			rt.Virtual(t, func(t *testing.T, w *rt.World) {
				usePuppets(t, w, "claude").launch = func(ctx context.Context, host agent.Host) (bool, error) {
					host.Emit(agent.Launching{WaitsFor: test.waitsFor})
					select {
					case <-time.After(test.takes):
					case <-ctx.Done():
					}
					return true, ctx.Err()
				}
				c := w.Serve().Create(rt.JSON{"provider": "claude"})
				time.Sleep(time.Minute) // the launch began before the message came
				message := c.Send("work")
				time.Sleep(time.Second)
				assert.Equal(t, []any{turn.PhasePrepare, []string{test.line}}, []any{c.Get().Phase, summaries(c.Activity(message))})

				time.Sleep(20 * time.Minute)
				message = c.Reread(message)
				if assert.Equal(t, test.want, message.State) && test.want == turn.Failed {
					assert.Contains(t, message.Failure.Note, test.line)
				}
			})
		})
	}
}

func TestAWorkspaceThatWentAwayUnderAWarmAgentIsMadeAgainOrFailsTheTurn(t *testing.T) {
	for name, test := range map[string]struct {
		named, replaced bool
		notices         int
		want            turn.MessageState
	}{
		"the relay's own":           {false, false, 2, turn.Done},
		"the user's, removed":       {true, false, 1, turn.Failed},
		"the user's, and made anew": {true, true, 1, turn.Done},
	} {
		t.Run(name, func(t *testing.T) {
			rt.Virtual(t, func(t *testing.T, w *rt.World) {
				options := rt.JSON{"provider": "demo"}
				if test.named {
					options["workspace"] = t.TempDir()
				}
				c := w.Serve().Create(options)
				c.Reach(c.Send("/background 1h"), turn.Done)
				folder := c.Get().Workspace
				require.NoError(t, os.Remove(folder))
				if test.replaced {
					require.NoError(t, os.Mkdir(folder, 0o700))
				}

				message := c.Reach(c.Send("hello"), test.want)
				notices := summaries(c.Activity(message))
				require.Len(t, notices, test.notices)
				assert.Contains(t, notices[0], "ended its background tasks")
				assert.Equal(t, turn.TaskLost, c.Get().Tasks[0].Status)
				if test.want == turn.Done {
					assert.DirExists(t, folder)
				}
			})
		})
	}
}

func TestTheConversationFollowsAModelThatItsAgentChose(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, _, a, prompt := puppetTurn(t, w, "claude")
		a.do(agent.ModelChanged{Model: "opus"}, agent.Ended{TurnID: prompt.ID})
		assert.Equal(t, "opus", c.Get().Model)
		c.Send("next")
		a.expect("prompt")
	})
}
