package functions

import (
	_ "embed"
	"encoding/json"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

const overview = `A relay for coding agents: it queues prompts per conversation, runs them in order and streams the replies.

Create a conversation, send it a message, and then get the message with ` + "`wait`" + ` or follow the conversation's events.
Errors are RFC 9457 problems, and times are RFC 3339. Responses may gain fields, and streams new kinds of event: ignore what you do not know.`

var tags = []*huma.Tag{
	{Name: "Conversations", Description: "A conversation has one provider and one folder, and runs one turn at a time."},
	{Name: "Messages", Description: "A message is a prompt and all that came of it."},
	{Name: "Cards", Description: "A card is a question, a plan or a permission that a turn waits on."},
	{Name: "Events", Description: "Server-sent events. Each is described as an object with the fields `id`, `event` and `data`."},
	{Name: "Queue", Description: "The unfinished messages of all conversations."},
	{Name: "Settings", Description: "What can change while the relay runs."},
	{Name: "Providers", Description: "The kinds of agent, and whether they are ready."},
	{Name: "Workers", Description: "The processes that run agents. Those that see the same files form a pool."},
	{Name: "Data", Description: "Backups, and the way from one store to another."},
	{Name: "Push", Description: "Web Push to a browser."},
	{Name: "Session", Description: "The cookie that a browser uses in place of the token."},
	{Name: "Health", Description: "For load balancers. These need no token."},
}

var schemaDescriptions = map[string]string{
	"Activity":     "One tool call or notice of a turn.",
	"Card":         "What an agent asks of its user. `kind` says whether `questions`, `plan` or `permission` is set.",
	"Conversation": "A queue of messages to one agent in one folder.",
	"Delivery":     "What becomes of a message that is sent during a turn: `auto` steers it where the provider can, `queue` waits, `interrupt` stops it and runs next, `reject` is refused.",
	"Delta":        "Reply text. It replaces whatever stood from `offset` on.",
	"Effect":       "`read` and `edit` stay inside the workspace, `lookup` reads beyond it, and `other` is all else, shell commands included.",
	"FailureCode":  "Why a message failed. Codes are stable.",
	"Message":      "A prompt and all that came of it. It is final once `finished_at` is set.",
	"MessageState": "`waiting` is a turn with an open card, and `steered` a message that another turn took in.",
	"Mode":         "`plan` changes nothing until a plan is approved, `ask` asks before any change, `agent` edits its workspace and asks before other risky tools, and `autopilot` asks only when blocked.",
	"ParkReason":   "Why queued messages are held back. Parking costs no attempt.",
	"Problem":      "An error, as RFC 9457 describes it.",
	"Reset":        "Events were missed: fetch again.",
	"RetryCause":   "Why an attempt ended in a requeue.",
	"Usage":        "What the agent reported having spent. A figure that it did not report is absent.",
	"Verdict":      "How a card was closed. Only `allowed` grants a permission or approves a plan.",
}

// problems says what each status means, whichever operation answers with it.
var problems = map[int]struct{ meaning, example string }{
	http.StatusBadRequest:            {"The body is not JSON.", "The body is not valid JSON: unexpected end of JSON input."},
	http.StatusUnauthorized:          {"The token is missing or wrong, or the session has ended.", "The token is wrong."},
	http.StatusForbidden:             {"A browser called from another origin.", "A browser may call the relay only from its own page. Behind a proxy, set OAR_PUBLIC_URL."},
	http.StatusNotFound:              {"Something that the path names does not exist.", "This conversation has no card with this id."},
	http.StatusConflict:              {"The present state does not allow it. Nothing was changed.", "This card was already answered."},
	http.StatusRequestEntityTooLarge: {"The body is too large.", "The request is too large. A message's text may be up to 1 MiB."},
	http.StatusUnprocessableEntity:   {"A value is not valid.", "The text is empty."},
	http.StatusInternalServerError:   {"Stored data is damaged.", "The stored data for this request is damaged. The relay's log says where."},
	http.StatusServiceUnavailable:    {"The store or a worker cannot be reached. Try again.", "The worker did not answer. Try again."},
}

//go:embed examples.json
var examplesJSON []byte

type examples struct {
	// Schemas are by schema, and Responses by operation, where the schema's own would mislead.
	Schemas, Responses, Parameters map[string]json.RawMessage
}

// completeDocument adds what the operations' Go types cannot say.
func completeDocument(document *huma.OpenAPI) {
	var given examples
	if err := json.Unmarshal(examplesJSON, &given); err != nil {
		panic(err)
	}
	document.Info.Description, document.Tags = overview, tags
	document.Servers = []*huma.Server{{URL: "/", Description: "The relay that serves this document."}}
	document.Components.Responses = map[string]*huma.Response{}
	schemas, strict := document.Components.Schemas, map[*huma.Schema]bool{}
	for op := range operations(document) {
		given.addTo(op)
		shareProblems(document, op)
		if op.RequestBody != nil {
			for _, media := range op.RequestBody.Content {
				markReachable(schemas, media.Schema, strict)
			}
		}
	}
	for name, schema := range schemas.Map() {
		schema.Description = schemaDescriptions[name]
		if !strict[schema] { // a request with an unknown field is refused, but a response may gain some
			schema.AdditionalProperties = nil
		}
	}
}

// operations yields every operation, by path.
func operations(document *huma.OpenAPI) iter.Seq[*huma.Operation] {
	return func(yield func(*huma.Operation) bool) {
		for _, path := range slices.Sorted(maps.Keys(document.Paths)) {
			item := document.Paths[path]
			for _, op := range []*huma.Operation{item.Post, item.Get, item.Put, item.Patch, item.Delete} {
				if op != nil && !yield(op) {
					return
				}
			}
		}
	}
}

func (e examples) addTo(op *huma.Operation) {
	add := func(content map[string]*huma.MediaType, own json.RawMessage) {
		for _, media := range content {
			if own == nil {
				own = e.Schemas[strings.TrimPrefix(media.Schema.Ref, schemaPrefix)]
			}
			if own != nil {
				media.Example = own
			}
		}
	}
	for _, parameter := range op.Parameters {
		if example, ok := e.Parameters[parameter.Name]; ok {
			parameter.Example = example
		}
	}
	if op.RequestBody != nil {
		add(op.RequestBody.Content, nil)
	}
	add(op.Responses[strconv.Itoa(op.DefaultStatus)].Content, e.Responses[op.OperationID])
}

// shareProblems points an operation's errors to one description each, and adds those that come
// from before its handler.
func shareProblems(document *huma.OpenAPI, op *huma.Operation) {
	hasBody := op.RequestBody != nil && op.RequestBody.Content["application/json"] != nil
	implied := map[int]bool{http.StatusBadRequest: hasBody, http.StatusRequestEntityTooLarge: hasBody, http.StatusForbidden: op.Security == nil}
	delete(op.Responses, "default")
	for status, problem := range problems {
		if op.Responses[strconv.Itoa(status)] == nil && !implied[status] {
			continue
		}
		name := strings.ReplaceAll(http.StatusText(status), " ", "")
		op.Responses[strconv.Itoa(status)] = &huma.Response{Ref: "#/components/responses/" + name}
		document.Components.Responses[name] = &huma.Response{Description: problem.meaning, Content: map[string]*huma.MediaType{problemType: {
			Schema:  &huma.Schema{Ref: schemaPrefix + "Problem"},
			Example: Problem{Title: http.StatusText(status), Status: status, Detail: problem.example},
		}}}
	}
}

func markReachable(schemas huma.Registry, schema *huma.Schema, marked map[*huma.Schema]bool) {
	if schema != nil && schema.Ref != "" {
		schema = schemas.SchemaFromRef(schema.Ref)
	}
	if schema == nil || marked[schema] {
		return
	}
	marked[schema] = true
	markReachable(schemas, schema.Items, marked)
	for _, property := range schema.Properties {
		markReachable(schemas, property, marked)
	}
}
