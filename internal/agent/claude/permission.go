package claude

import (
	"maps"
	"os"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// insisted reports whether a rule, a hook or a safety check wants a person to decide.
func (r request) insisted() bool {
	return r.AskRule != nil || r.Reason == "rule" || r.Reason == "hook" || r.Reason == "safetyCheck"
}

// describe says exactly what a tool call would do. Arguments that it does not know go into Input.
func describe(workspace string, req request) *turn.Permission {
	p := &turn.Permission{Tool: req.Tool, Effect: turn.EffectOther}
	rest := maps.Clone(req.Input)
	take := func(name string) string {
		delete(rest, name)
		return field[string](req.Input, name)
	}
	edits := func(path string) {
		if p.Paths = []string{path}; !req.insisted() {
			p.Effect = agent.EditEffect(workspace, path)
		}
	}
	switch req.Tool {
	case "Bash", "PowerShell":
		p.Command = take("command")
		delete(rest, "description")
		delete(rest, "timeout")
	case "Write":
		edits(take("file_path"))
		before, _ := readText(p.Paths[0])
		p.Diff = agent.Diff(p.Paths[0], before, take("content"))
	case "Edit":
		edits(take("file_path"))
		p.Diff = replacementDiff(p.Paths[0], take("old_string"), take("new_string"), field[bool](rest, "replace_all"))
		if !field[bool](rest, "replace_all") {
			delete(rest, "replace_all")
		}
	case "NotebookEdit":
		edits(take("notebook_path"))
	case "Read", "Glob", "Grep":
		// Claude Code reads its workspace unasked, so this goes beyond it or against a rule.
		p.Effect = turn.EffectLookup
		for _, name := range []string{"file_path", "path"} {
			if path := take(name); path != "" {
				p.Paths = append(p.Paths, path)
			}
		}
	case "WebFetch", "WebSearch":
		p.Effect = turn.EffectLookup
		delete(rest, "prompt") // what to look for in the page, once it is here
	}
	p.Input = rest.String()
	return p
}

func replacementDiff(path, old, replacement string, all bool) string {
	before, ok := readText(path)
	switch {
	case !ok || old == "" || !strings.Contains(before, old):
		return agent.Diff(path, old, replacement)
	case all:
		return agent.Diff(path, before, strings.ReplaceAll(before, old, replacement))
	}
	return agent.Diff(path, before, strings.Replace(before, old, replacement, 1))
}

// readText returns the content of an ordinary file that is small enough to compare.
func readText(path string) (string, bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 4<<20 {
		return "", false
	}
	text, err := os.ReadFile(path)
	return string(text), err == nil
}
