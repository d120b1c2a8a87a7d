//go:build linux

package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/harness/faults/history"
)

// A Report says what a run did and found.
type Report struct {
	Took time.Duration
	// Messages counts those that were acknowledged.
	Messages, Conversations int
	// Faults counts by kind, and Endings by final state.
	Faults, Endings map[string]int
	// Crashes counts those that were aimed at a phase, by victim and phase.
	Crashes map[string]int
	// Retries counts the attempts that ended in a requeue, by the phase that the relay says they were in.
	Retries map[string]int
	// Files counts the changed files that messages list.
	Answers, Files int
	// Events and Resets add up all watchers.
	Events, Resets int
	// Forgetting counts the conversations that lived through a loss of writes, and Forgotten the
	// acknowledged messages that went with those.
	Forgetting, Forgotten int
	Violations            []history.Violation
}

func (r *Report) add(c *history.Conversation) {
	r.Conversations++
	if len(c.Forgotten) > 0 {
		r.Forgetting++
		r.Forgotten += len(c.Sends) - len(c.Transcript.Items)
	}
	for _, message := range c.Transcript.Items {
		r.Endings[strings.TrimSuffix(message.State+":"+message.Failure.Code, ":")]++
		r.Files += len(message.ChangedFiles)
		for _, attempt := range message.Earlier {
			r.Retries[string(attempt.Phase)]++
		}
	}
	for _, record := range c.Agents {
		if record.Deed == history.Heard {
			r.Answers++
		}
	}
	for _, events := range c.Watchers {
		for i, event := range events {
			if event.Fetched == nil {
				r.Events++
			} else if i > 0 {
				r.Resets++
			}
		}
	}
}

func (r Report) String() string {
	claims := map[string]int{}
	for _, violation := range r.Violations {
		claims[string(violation.Claim)]++
	}
	text := fmt.Sprintf("messages    %d in %d conversations, in %s\nendings     %s\nretries     %s\nanswers     %d\nfiles       %d\nevents      %d, and %d resets\nfaults      %s\ncrashes     %s\n",
		r.Messages, r.Conversations, r.Took.Round(time.Second), spell(r.Endings), spell(r.Retries), r.Answers, r.Files,
		r.Events, r.Resets, spell(r.Faults), spell(r.Crashes))
	if r.Forgetting > 0 {
		text += fmt.Sprintf("forgotten   %d messages, by Redis; %d conversations were checked for convergence only\n", r.Forgotten, r.Forgetting)
	}
	return text + "violations  " + spell(claims) + "\n"
}

// spell writes a total and its parts.
func spell(counts map[string]int) string {
	var parts []string
	total := 0
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		total += counts[name]
		parts = append(parts, fmt.Sprintf("%s %d", name, counts[name]))
	}
	return strings.TrimSuffix(fmt.Sprintf("%d (%s)", total, strings.Join(parts, ", ")), " ()")
}
