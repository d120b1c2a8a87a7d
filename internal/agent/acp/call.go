package acp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// A callPatch is what one message says about a tool call.
type callPatch struct {
	ToolCallID          string
	Name, Title         string
	Kind, Status        string
	Content             content
	Locations           []struct{ Path string }
	RawInput, RawOutput json.RawMessage
	Meta                struct {
		GrokTool struct{ Name string }    `json:"x.ai/tool"`
		Copilot  struct{ AgentID string } `json:"github.com/copilot"`
	} `json:"_meta"`
}

// failed also looks at the output, since Cursor calls every call completed.
func (p callPatch) failed() bool {
	var output struct {
		Error    string
		ExitCode int
	}
	_ = json.Unmarshal(p.RawOutput, &output) // it has any form
	return p.Status == "failed" || output.Error != "" || output.ExitCode != 0
}

// A call is all that is known of a tool call. No one message has it all: a request for permission
// may carry little more than the id.
type call struct {
	id string
	// subagent is nil if the call is the agent's own.
	subagent *subagent

	tool, kind string
	// announced is the first title, and title the latest.
	announced, title string
	input            object
	locations        []string
	diffs            []block
	// progress is the latest output while it ran.
	progress string

	shown, ended, failed bool
	// allowed is the last request that was granted. A cleared call needs no further one.
	allowed *turn.Permission
	cleared bool
}

func (c *call) open() bool { return c.shown && !c.ended }

func (c *call) apply(p callPatch) {
	c.tool = cmp.Or(p.Meta.GrokTool.Name, p.Name, c.tool)
	c.announced, c.title = cmp.Or(c.announced, p.Title), cmp.Or(p.Title, c.title)
	// Leave to reach a folder is asked as a read, also for a call that does more there.
	if c.kind == "" || p.Kind != "" && p.Kind != "read" {
		c.kind = p.Kind
	}
	if c.input == nil {
		c.input = object{}
	}
	maps.Copy(c.input, arguments(p.RawInput))
	if len(p.Locations) > 0 {
		c.locations = nil
		for _, location := range p.Locations {
			c.locations = append(c.locations, location.Path)
		}
	}
	if diffs := slices.DeleteFunc(slices.Clone(p.Content), func(b block) bool { return b.Type != "diff" }); len(diffs) > 0 {
		c.diffs = diffs
	}
	if p.Status == "in_progress" || p.Status == "" && p.Title == "" {
		c.progress = cmp.Or(p.Content.text(), c.progress)
	}
}

func arguments(raw json.RawMessage) object {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil || value == nil {
		return nil
	}
	if fields, ok := value.(object); ok {
		return fields
	}
	return object{"input": value}
}

func (c *call) argument(name string) string {
	value, _ := c.input[name].(string)
	return value
}

// ownTitle is the title that the agent gave the call, or "" if the model may have chosen it: some
// agents take the title from an argument.
func (c *call) ownTitle() string {
	if strings.Contains(encode(c.input), c.announced) {
		return ""
	}
	return c.announced
}

func (c *call) name() string {
	if c.kind == "" || c.kind == "other" {
		return cmp.Or(c.tool, c.ownTitle(), c.title, "tool")
	}
	return cmp.Or(c.tool, c.kind)
}

func (c *call) command() string {
	command := c.argument("command")
	// Cursor may give the command only as the title, in backticks.
	if _, given := c.input["command"]; !given && c.kind == "execute" && len(c.title) > 2 &&
		strings.HasPrefix(c.title, "`") && strings.HasSuffix(c.title, "`") {
		return c.title[1 : len(c.title)-1]
	}
	return command
}

// pathArguments are the arguments by which agents name a file.
var pathArguments = []string{"path", "file_path", "fileName", "target_file", "target_directory"}

func (c *call) paths(workspace string) []string {
	paths := slices.Clone(c.locations)
	for _, diff := range c.diffs {
		paths = append(paths, diff.Path)
	}
	for _, name := range pathArguments {
		paths = append(paths, c.argument(name))
	}
	distinct := map[string]bool{}
	for _, path := range paths {
		if path != "" {
			distinct[absolute(workspace, path)] = true
		}
	}
	return slices.Sorted(maps.Keys(distinct))
}

// absolute does not clean the path, which would change its meaning where it passes through a link.
func absolute(workspace, path string) string {
	if workspace == "" || !filepath.IsLocal(path) || strings.HasPrefix(path, "~") {
		return path
	}
	return workspace + string(filepath.Separator) + path
}

func (c *call) summary() string {
	line, _, _ := strings.Cut(cmp.Or(c.command(), strings.Join(c.paths(""), ", "), c.argument("tool_name"), c.title), "\n")
	return line
}

func (c *call) output(last callPatch) string {
	raw := arguments(last.RawOutput)
	said := func(name string) string {
		text, _ := raw[name].(string)
		return text
	}
	text := cmp.Or(last.Content.text(), c.progress, said("content"), said("message"), said("stdout")+said("stderr"), said("output_for_prompt"))
	switch {
	case text == "" && len(c.diffs) == 0:
		return encode(raw)
	case strings.HasPrefix(text, copilotPreview) && c.progress != "":
		return text + "\n…\n" + c.progress
	}
	return text
}

// describe says exactly what the call would do, and classes it.
func (c *call) describe(workspace string) turn.Permission {
	p := turn.Permission{Tool: c.name(), Effect: turn.EffectOther, Command: c.command(), Paths: c.paths(workspace)}
	rest := maps.Clone(c.input)
	drop := func(names ...string) {
		for _, name := range names {
			delete(rest, name)
		}
	}
	// Grok adds these to some of its messages about a call.
	drop("variant")
	if c.input["is_background"] == false {
		drop("is_background")
	}
	if p.Command != "" {
		drop("command", "commands", "description")
	}
	if c.kind == "edit" {
		for _, diff := range c.diffs {
			p.Diff += unified(absolute(workspace, diff.Path), diff, c.input["replace_all"] == true)
		}
		if p.Diff = cmp.Or(p.Diff, c.argument("diff")); p.Diff != "" {
			drop("diff", "content", "file_text", "old_string", "new_string", "old_str", "new_str")
			drop(pathArguments...)
		}
	}
	if p.Command == "" && p.Paths == nil && len(rest) == 0 {
		rest = object{"title": c.title} // all that tells this call from another
	}
	p.Input = encode(rest)

	switch {
	case p.Command != "":
	case c.kind == "read" || c.kind == "search":
		p.Effect = agent.ReadEffect(workspace, p.Paths...)
	case c.kind == "fetch":
		p.Effect = turn.EffectLookup
	case c.kind == "edit" || c.kind == "delete" || c.kind == "move" && len(p.Paths) > 1:
		p.Effect = agent.EditEffect(workspace, p.Paths...)
	}
	return p
}

// unified shows a change against the file as it is. Agents give only the passage that they replace,
// and no old text at all when they overwrite a file.
func unified(path string, change block, everywhere bool) string {
	before, after := change.OldText, change.NewText
	switch present := readSmall(path); {
	case before == "":
		before = present
	case everywhere && strings.Contains(present, before):
		before, after = present, strings.ReplaceAll(present, before, after)
	case strings.Count(present, before) == 1:
		before, after = present, strings.Replace(present, before, after, 1)
	}
	return agent.Diff(path, before, after)
}

// readSmall returns the text of an ordinary file of modest size, or "".
func readSmall(path string) string {
	const limit = 1 << 20
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return ""
	}
	text, _ := os.ReadFile(path)
	return string(text)
}

// encode gives decoded JSON as text, with its keys in order, or "" if there is none.
func encode(fields object) string {
	if len(fields) == 0 {
		return ""
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(fields) // what was decoded can be encoded
	return strings.TrimSpace(text.String())
}
