package mockmodel

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// A Request is what an agent asked the model, in either dialect.
type Request struct {
	// Prompt is the latest thing that the user said, with whatever the agent wrapped around it.
	Prompt string
	// Results are those of the tools that ran since Prompt.
	Results []Entry
	// Text is all of Entries, one after the other.
	Text    string
	Entries []Entry
	// Tools names the tools on offer. Most side calls offer none.
	Tools []string

	Model    string
	Streamed bool
	// Key is the API key or the bearer token.
	Key    string
	Path   string
	Header http.Header
	Body   []byte
	// Done closes once the request is answered or cancelled.
	Done <-chan struct{}
}

// Role says who wrote an entry.
type Role string

// The roles.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// An Entry is one block of text or one tool result.
type Entry struct {
	Role Role
	Text string
	// Failed marks a tool result as an error, which only Anthropic's dialect can.
	Failed bool
}

// Offers says whether the tool is on offer.
func (r Request) Offers(tool string) bool { return slices.Contains(r.Tools, tool) }

// Latest returns the phrase that the user or the system said last, and the tool results since.
// Unlike Prompt, it finds a steer that arrives as a system entry, and it is not misled by notes
// that an agent adds in the user's name. It returns "" if none of the phrases was said.
func (r Request) Latest(phrases ...string) (phrase string, results []Entry) {
	for i, entry := range slices.Backward(r.Entries) {
		if entry.Role != User && entry.Role != System {
			continue
		}
		last := -1
		for _, candidate := range phrases {
			if at := strings.LastIndex(entry.Text, candidate); at > last {
				phrase, last = candidate, at
			}
		}
		if last >= 0 {
			return phrase, toolResults(r.Entries[i:])
		}
	}
	return "", nil
}

func toolResults(entries []Entry) []Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Role != Tool })
}

// wireRequest has the fields of both dialects, which do not clash.
type wireRequest struct {
	Model    string
	Stream   bool
	System   content
	Messages []struct {
		Role    Role
		Content content
	}
	Tools []struct {
		Name     string
		Function struct{ Name string }
	}
}

type block struct {
	Type, Text string
	Content    content
	IsError    bool `json:"is_error"`
}

// content is a list of blocks, for which both dialects also accept a string.
type content []block

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]block)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c content) entries(role Role) []Entry {
	var entries []Entry
	for _, b := range c {
		switch b.Type {
		case "text":
			entries = append(entries, Entry{Role: role, Text: b.Text})
		case "tool_result":
			entries = append(entries, Entry{Role: Tool, Text: join(b.Content.entries(Tool)), Failed: b.IsError})
		}
	}
	return entries
}

func join(entries []Entry) string {
	texts := make([]string, len(entries))
	for i, entry := range entries {
		texts[i] = entry.Text
	}
	return strings.Join(texts, "\n")
}

// reminder matches the notes that agents add to a conversation in the user's name.
var reminder = regexp.MustCompile(`(?s)<system[-_]reminder>.*?</system[-_]reminder>`)

func readRequest(r *http.Request) (Request, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return Request{}, err
	}
	var wire wireRequest
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, err
	}
	entries := wire.System.entries(System)
	for _, message := range wire.Messages {
		entries = append(entries, message.Content.entries(message.Role)...)
	}
	var tools []string
	for _, tool := range wire.Tools {
		tools = append(tools, cmp.Or(tool.Name, tool.Function.Name))
	}
	request := newRequest(entries, tools)
	request.Model, request.Streamed = wire.Model, wire.Stream
	request.Key = cmp.Or(r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	request.Path, request.Header, request.Body, request.Done = r.URL.Path, r.Header.Clone(), body, r.Context().Done()
	return request, nil
}

func newRequest(entries []Entry, tools []string) Request {
	request := Request{Entries: entries, Text: join(entries), Tools: tools}
	for i, entry := range slices.Backward(entries) {
		if entry.Role != User {
			continue
		}
		if said := strings.TrimSpace(reminder.ReplaceAllString(entry.Text, "")); said != "" {
			request.Prompt, request.Results = said, toolResults(entries[i:])
			break
		}
	}
	return request
}
