package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/agent"
)

// A hook is one run of one of the user's hooks.
type hook struct {
	// name is the event and what it matched, as in "PreToolUse:Bash".
	name string
	// claimed is set once it is known to belong to a call.
	claimed bool
	slow    *time.Timer
	// done is closed once verdict is set.
	done    chan struct{}
	verdict verdict
}

// A verdict is what a hook printed.
type verdict struct {
	Continue                                    *bool
	StopReason, Decision, Reason, SystemMessage string
	Specific                                    struct {
		PermissionDecision string
		UpdatedInput       input
		Decision           struct {
			Message   string
			Interrupt bool
		}
	} `json:"hookSpecificOutput"`
}

// blockingExit is the exit status with which a hook blocks, and gives its reason on stderr.
const blockingExit = 2

func verdictOf(m message) (v verdict) {
	_ = json.Unmarshal([]byte(m.Stdout), &v) // plain text decides nothing
	if m.ExitCode == blockingExit {
		v.Decision, v.Reason = "block", cmp.Or(v.Reason, m.Stderr)
	}
	return v
}

func (v verdict) stops() bool {
	return v.Continue != nil && !*v.Continue || v.Specific.Decision.Interrupt || v.Specific.PermissionDecision == "defer"
}

func (v verdict) allows() bool {
	return v.Specific.PermissionDecision == "allow" || v.Decision == "approve"
}

func (v verdict) blocks() bool {
	return v.Specific.PermissionDecision == "deny" || v.Decision == "block"
}

// aboutHook is a sentence on what a hook did, with its reason if it gave one.
func aboutHook(name, did, reason string) string {
	if reason = strings.TrimSpace(reason); reason != "" {
		return fmt.Sprintf("The %s hook %s: %s", name, did, reason)
	}
	return fmt.Sprintf("The %s hook %s.", name, did)
}

// hookNotices is what the terminal would show of a hook's end, and Claude Code does not report.
func hookNotices(m message) (notices []agent.Event) {
	add := func(did, reason string) {
		notices = append(notices, agent.Notice{Text: aboutHook(m.HookName, did, reason)})
	}
	v := verdictOf(m)
	atStart := m.HookEvent == "SessionStart" || m.HookEvent == "Setup"
	switch {
	case v.Decision == "block":
		// A refused prompt or call says so itself.
		if m.HookEvent != "UserPromptSubmit" && m.HookEvent != "PreToolUse" {
			add("objected", v.Reason)
		}
	case m.Outcome == "error":
		add(fmt.Sprintf("failed with exit status %d", m.ExitCode), m.Stderr)
	case atStart && v.stops():
		add("asked to stop, which Claude Code does not heed at its start", v.StopReason)
	}
	if atStart && v.SystemMessage != "" {
		add("says", v.SystemMessage)
	}
	return notices
}

// slowHook is how long a hook runs before the turn says so.
const slowHook = 5 * time.Second

func (s *session) hookStarted(m message) {
	h, during := &hook{name: m.HookName, done: make(chan struct{})}, s.current
	s.hooks[m.HookID] = h
	h.slow = s.after(slowHook, func() {
		if s.hooks[m.HookID] == h && s.current == during {
			s.show(agent.Notice{Text: aboutHook(h.name, "is still running", "")})
		}
	})
}

func (s *session) hookEnded(m message) {
	v := verdictOf(m)
	if h := s.hooks[m.HookID]; h != nil {
		delete(s.hooks, m.HookID)
		h.slow.Stop()
		h.verdict = v
		close(h.done)
	}
	s.notify(hookNotices(m)...)
	switch r := s.current; {
	case r == nil && v.stops(): // it is a subagent's
		s.notify(agent.Notice{Text: aboutHook(m.HookName, "asked to stop", v.StopReason)})
	case r == nil || r.stopping:
	case m.Outcome == "cancelled":
		s.show(agent.Notice{Text: aboutHook(m.HookName, "was ended before it had finished", "")})
	case v.stops():
		r.hookStop = aboutHook(m.HookName, "asked to stop", cmp.Or(v.StopReason, v.Specific.Decision.Message))
	case v.Decision == "block":
		r.hookBlock = aboutHook(m.HookName, "ended the turn", v.Reason)
	}
}

// promptRefused records that a hook kept the prompt from the model. Claude Code's own words for
// that end by quoting the prompt, with the relay's preamble.
func (s *session) promptRefused(m message) {
	if r := s.current; r != nil {
		said, _, _ := strings.Cut(m.Content, "\nOriginal prompt:")
		r.refusedByHook = r.prompted && !r.reachedModel
		if r.refusedByHook {
			r.hookStop = "A hook blocked the message: " + strings.TrimSpace(cmp.Or(m.PromptOutcome.Reason, said))
		} else {
			s.show(agent.Notice{Text: strings.TrimSpace(said)})
		}
	}
}

func (s *session) runningHooks(name string) (running []*hook) {
	for _, h := range s.hooks {
		if h.name == name {
			running = append(running, h)
		}
	}
	return running
}

func (h *hook) running() bool {
	select {
	case <-h.done:
		return false
	default:
		return true
	}
}

// awaitHooks waits until the hooks have ended, or ctx has.
func awaitHooks(ctx context.Context, hooks []*hook) {
	for _, h := range hooks {
		select {
		case <-h.done:
		case <-ctx.Done():
		}
	}
}

// awaitPermissionHooks gives the user's hooks the moment to refuse a call that a person at the
// terminal would. Claude Code takes whichever answer comes first, and a mode answers at once.
func (s *session) awaitPermissionHooks(ctx context.Context, tool string) {
	ctx, cancel := context.WithTimeout(ctx, slowHook)
	defer cancel()
	if !slices.ContainsFunc(s.listHooks(ctx), func(h listedHook) bool { return h.Event == "PermissionRequest" }) {
		return
	}
	var hooks []*hook // their start was reported ahead of the list
	s.change(func() { hooks = s.runningHooks("PermissionRequest:" + tool) })
	awaitHooks(ctx, hooks)
}

// A listedHook is a hook as the user has set it up.
type listedHook struct {
	Event, Matcher   string
	RunsInBackground bool
}

func (s *session) listHooks(ctx context.Context) []listedHook {
	return body[struct{ Hooks []listedHook }](s.await(ctx, "get_hooks_listing")).Hooks
}
