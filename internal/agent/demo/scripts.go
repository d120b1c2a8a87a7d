package demo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

const usage = "It echoes a prompt, unless a line starts with one of these:\n\n" +
	"- `/sleep 5s` runs a tool for that long and takes steers meanwhile\n" +
	"- `/stream 100 20ms` sends 100 chunks, 20 ms apart\n" +
	"- `/ask` asks a question\n" +
	"- `/permission make test` asks to run a command, and runs nothing\n" +
	"- `/plan` asks for a plan's approval\n" +
	"- `/compact 5s` compacts silently\n" +
	"- `/background 5s` leaves a task behind, and replies again when it ends\n" +
	"- `/fail` reports a failure\n" +
	"- `/crash` dies\n" +
	"- `/hang` goes silent in a model request\n" +
	"- `/limit 30s` hits a usage limit once"

// maxLimited bounds the handle. More than one is kept because a parked queue can be reordered.
const maxLimited = 100

// play runs a turn up to its end, which the caller reports.
func (a *actor) play(s *scene) *turn.Fault {
	script, err := parse(s.Text)
	if err != nil {
		a.say(s, fmt.Sprintf("The demo agent did not follow: %v. %s", err, usage))
		return nil
	}
	switch script.name {
	case "/sleep":
		a.sleep(s, script.duration)
	case "/stream":
		a.stream(s, script.chunks, script.duration)
	case "/ask":
		a.ask(s)
	case "/permission":
		a.askPermission(s, cmp.Or(script.command, "echo hello"))
	case "/plan":
		a.askApproval(s)
	case "/compact":
		a.compact(s, script.duration)
	case "/background":
		a.background(s, script.duration)
	case "/fail":
		return turn.Faultf(turn.CodeAgentError, "The demo agent failed, as /fail asked.")
	case "/crash":
		a.end(errCrashed)
		a.host.Emit(agent.Died{Err: errCrashed})
	case "/hang":
		a.emit(agent.ModelRequest{Open: true})
		<-s.ctx.Done()
		a.emit(agent.ModelRequest{Open: false})
	case "/limit":
		return a.limit(s, script.duration)
	default:
		a.say(s, "echo: "+s.Text)
	}
	return nil
}

func (a *actor) sleep(s *scene, d time.Duration) {
	a.emit(agent.ToolStarted{ID: s.ID, Name: "sleep", Summary: "sleep " + d.String()})
	reply := []string{"Slept for " + d.String() + "."}
	over := time.After(d)
	for {
		select {
		case <-s.steered:
			reply = append(reply, a.takeSteers(s)...)
		case <-over:
			reply = append(reply, a.takeSteers(s)...)
			a.emit(agent.ToolEnded{ID: s.ID})
			a.say(s, strings.Join(reply, "\n\n"))
			return
		case <-s.ctx.Done():
			a.emit(agent.ToolEnded{ID: s.ID, Output: "Interrupted.", Failed: true})
			return
		}
	}
}

// takeSteers takes in the steers offered so far, and returns their texts.
func (a *actor) takeSteers(s *scene) []string {
	a.mu.Lock()
	steers := s.steers
	s.steers = nil
	a.mu.Unlock()

	var texts []string
	for _, steer := range steers {
		if s.ctx.Err() != nil {
			break
		}
		a.emit(agent.SteerTaken{ID: steer.ID})
		texts = append(texts, steer.Text)
	}
	return texts
}

func (a *actor) stream(s *scene, chunks int, gap time.Duration) {
	ticks := time.Tick(gap)
	var buffer [20]byte
	for i := 0; i < chunks && s.ctx.Err() == nil; i++ {
		if i > 0 && gap > 0 {
			wait(s.ctx, ticks)
		}
		a.say(s, string(append(strconv.AppendInt(buffer[:0], time.Now().UnixNano(), 10), ' ')))
	}
}

func (a *actor) ask(s *scene) {
	answer := a.host.Ask(s.ctx, turn.Request{Kind: turn.CardQuestion, Questions: []turn.Question{{
		Text:    "Which way should we row?",
		Header:  "Direction",
		Choices: []turn.Choice{{Label: "Upstream"}, {Label: "Downstream"}},
	}}})
	a.say(s, "I was told: "+cmp.Or(strings.Join(slices.Concat(answer.Selections...), ", "), answer.Text))
}

func (a *actor) askPermission(s *scene, command string) {
	permission := &turn.Permission{Tool: "shell", Effect: turn.EffectOther, Command: command}
	answer := a.host.Ask(s.ctx, turn.Request{Kind: turn.CardPermission, Permission: permission})
	a.say(s, verdict("permission", answer))
}

func (a *actor) askApproval(s *scene) {
	const plan = "1. Launch the boat.\n2. Row to the other side.\n3. Report back."
	a.say(s, verdict("plan", a.host.Ask(s.ctx, turn.Request{Kind: turn.CardPlan, Plan: plan})))
}

func verdict(subject string, answer turn.Answer) string {
	return strings.TrimSpace(fmt.Sprintf("The %s was %s. %s", subject, answer.Verdict, answer.Text))
}

func (a *actor) compact(s *scene, d time.Duration) {
	a.emit(agent.Compaction{Active: true})
	wait(s.ctx, time.After(d))
	a.emit(agent.Compaction{Active: false})
	a.say(s, "Compacted for "+d.String()+".")
}

func (a *actor) background(s *scene, d time.Duration) {
	id := uuid.NewString()
	ctx, stop := context.WithCancel(a.life)
	a.mu.Lock()
	a.tasks[id] = stop
	a.mu.Unlock()
	a.emit(agent.TaskStarted{ID: id, Description: "sleep " + d.String()})
	a.say(s, "Started a background task of "+d.String()+".")

	a.running.Go(func() {
		defer a.dropTask(id)
		if !wait(ctx, time.After(d)) {
			a.emit(agent.TaskEnded{ID: id, Status: turn.TaskStopped})
			return
		}
		a.emit(agent.TaskEnded{ID: id, Status: turn.TaskCompleted})
		select {
		case a.finished <- "The background task of " + d.String() + " has finished.":
		case <-ctx.Done():
		}
	})
}

// limit fails a message's first attempt. The handle carries that to the agent that makes the next.
func (a *actor) limit(s *scene, d time.Duration) *turn.Fault {
	if slices.Contains(a.limited, s.MessageID) {
		a.say(s, "The usage limit has reset.")
		return nil
	}
	limited := append(slices.Clone(a.limited), s.MessageID)
	limited = limited[max(0, len(limited)-maxLimited):]
	if err := a.host.Remember(a.life, strings.Join(limited, " ")); err != nil {
		return turn.Faultf(turn.CodeAgentError, "The demo agent could not record its usage limit: %v.", err)
	}
	a.limited = limited
	fault := turn.Faultf(turn.CodeUsageLimit, "The demo agent hit a usage limit, as /limit asked.")
	fault.Until = time.Now().Add(d)
	return fault
}

// wait reports whether the time came before ctx ended.
func wait(ctx context.Context, timer <-chan time.Time) bool {
	select {
	case <-timer:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
