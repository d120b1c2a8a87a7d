package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/oar-relay/oar/openapi"
)

// takeStep shows a step of the current message once, though its end comes as a second event.
func (f *follower) takeStep(step *openapi.Activity) error {
	switch {
	case step.MessageID != f.message.ID || step.Index < f.steps:
		return nil
	case step.Index > f.steps:
		return f.showMissedNotices()
	}
	f.steps++
	if isNotice(step) {
		f.showNotice(step)
		return nil
	}
	mark := "•"
	if step.Parent != nil {
		mark = "  ◦"
	}
	if step.Kind == openapi.ActivityKindThinking {
		mark += " Thought:"
	}
	f.out.aside("%s %s", mark, excerpt(cmp.Or(step.Summary, step.Tool), 120))
	return nil
}

// isNotice leaves out the notices under a call, which are what its subagent said.
func isNotice(step *openapi.Activity) bool {
	return step.Kind == openapi.ActivityKindNotice && step.Parent == nil
}

func (f *follower) showNotice(step *openapi.Activity) {
	f.out.note("Notice: %s", strings.ReplaceAll(cmp.Or(step.Output, step.Summary), "\n", "\n  "))
}

// showMissedNotices reads the steps that came while the follower was not looking.
func (f *follower) showMissedNotices() error {
	params := &openapi.ListActivityParams{Limit: new(int64(500))}
	for {
		page, err := f.relay.ListActivity(f.ctx, f.conversation, f.message.ID, params)
		if err != nil {
			return err
		}
		for _, step := range page.Items {
			if step.Index >= f.steps && isNotice(&step) {
				f.showNotice(&step)
			}
			f.steps = max(f.steps, step.Index+1)
		}
		if params.Cursor = page.NextCursor; page.NextCursor == nil {
			f.steps = max(f.steps, f.message.ActivityCount)
			return nil
		}
	}
}

// showWait says why the current message is queued, whenever that changes.
func (f *follower) showWait() {
	wait, usual := waitOf(f.message, f.standing)
	switch {
	case wait == f.wait || wait == "":
	case usual:
		f.out.aside("%s", wait)
	default:
		f.out.note("%s", wait)
	}
	f.wait = wait
}

// waitOf goes by the conversation where it can, as a message has no event for a change around it.
func waitOf(m *openapi.Message, c *openapi.Conversation) (wait string, usual bool) {
	switch {
	case m.State != openapi.MessageStateQueued:
		return "", true
	case !m.Offered && holdUp(c) != "":
		return holdUp(c), false
	case m.Retry != nil:
		return "The next attempt starts at " + m.Retry.At.Local().Format(time.TimeOnly) + ".", false
	case c.Waiting && c.Turn != m.ID:
		return "Queued behind a turn that waits for an answer. Give it in the browser, or at a terminal with: oar tail " + c.ID, false
	case m.WaitsFor == openapi.MessageWaitsForTurn && m.Offered:
		return "A follow-up to background work runs first.", true
	case m.WaitsFor == openapi.MessageWaitsForTurn && m.Parked == nil:
		return "Queued behind earlier messages.", true
	}
	return "", true // every message waits for a slot, most for a millisecond
}

// holdUp says what keeps a conversation's whole queue from running, if anything does.
func holdUp(c *openapi.Conversation) string {
	switch {
	case c.Queued == 0:
		return ""
	case c.Parked != nil && !c.Parked.Until.IsZero():
		return fmt.Sprintf("Parked: %s It goes on at %s.", c.Parked.Detail, c.Parked.Until.Local().Format(time.DateTime))
	case c.Parked != nil:
		return "Parked: " + c.Parked.Detail
	case c.WaitsForAgent:
		return "Waiting for an agent: the worker is at its limit (OAR_MAX_AGENTS). Answering a card elsewhere frees one."
	}
	return ""
}

// showAccount says what a final message has spent and changed, however it ended.
func (f *follower) showAccount() {
	var figures []string
	if usage := f.message.Usage; usage != nil {
		if usage.CostUSD != nil {
			figures = append(figures, fmt.Sprintf("$%.4f", *usage.CostUSD))
		}
		if usage.InputTokens != nil && usage.OutputTokens != nil {
			figures = append(figures, fmt.Sprintf("%d tokens in, %d out", *usage.InputTokens, *usage.OutputTokens))
		}
	}
	if files := len(f.message.ChangedFiles); files > 0 {
		figures = append(figures, fmt.Sprintf("files changed: %d", files))
	}
	if len(figures) > 0 {
		f.out.aside("%s", strings.Join(figures, " · "))
	}
}
