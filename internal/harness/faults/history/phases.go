package history

import "slices"

// A Phase is how far a turn has come.
type Phase string

// The phases.
const (
	Prepare  Phase = "prepare"
	Run      Phase = "run"
	Finalize Phase = "finalize"
	// LateFinalize lists the files of a turn that is already final, as after Kill. The API shows no phase then.
	LateFinalize Phase = "late finalize"
)

// A Crash is the death of a turn's worker or agent while the turn was held in a phase.
type Crash struct {
	Phase Phase
	// Message is the turn's, as the API showed it just before.
	Message Message
}

// checkCrashes holds that a turn which the agent had completed keeps that ending.
func (c *checker) checkCrashes() {
	for _, crash := range c.Crashes {
		seen, last := crash.Message, c.stored[crash.Message.Text]
		if crash.Phase != Finalize || !c.completed(seen) {
			continue
		}
		// A Stop can still come in finalize. checkEnding sees to it that somebody asked for one.
		if last.Attempt != seen.Attempt || last.Reply != seen.Reply || last.State != Done && last.State != Stopped {
			c.report(EndingIsKept, "%q had the reply %q in attempt %d, and ended as %s with %q in attempt %d",
				seen.Text, seen.Reply, seen.Attempt, last.State, last.Reply, last.Attempt)
		}
	}
}

// checkFiles holds a message's list against the files that all its attempts left in the workspace.
func (c *checker) checkFiles(m Message) {
	var listed []string
	for _, file := range m.ChangedFiles {
		listed = append(listed, file.Path)
	}
	if written := c.filesOf(m); !slices.Equal(listed, written) {
		c.report(OwnFiles, "%q, which is %s, lists %q and wrote %q", m.Text, m.State, listed, written)
	}
}

func (c *Conversation) filesOf(m Message) []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(c.Files)), func(file string) bool { return !writtenFor(m.Text, file) })
}

// AwaitsFiles reports whether the latest turn has yet to get its list, which may come after its end.
func (c *Conversation) AwaitsFiles() bool {
	if len(c.Transcript.Items) == 0 {
		return false
	}
	latest := slices.MaxFunc(c.Transcript.Items, func(a, b Message) int { return a.StartedAt.Compare(b.StartedAt) })
	return len(latest.ChangedFiles) < len(c.filesOf(latest))
}

// checkUsage counts on agents that report one token for each turn that they complete.
func (c *checker) checkUsage() {
	var counted, reported int
	for _, m := range c.Transcript.Items {
		counted, reported = counted+m.Usage.OutputTokens, reported+len(c.deeds(m, Completed))
		if m.State == Done && m.Usage.OutputTokens == 0 {
			c.report(UsageOnce, "%q is done and has no usage", m.Text)
		}
	}
	if counted > reported {
		c.report(UsageOnce, "the messages have %d tokens, and the agents reported %d", counted, reported)
	}
}
