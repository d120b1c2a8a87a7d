package functions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/oar-relay/oar/internal/turn"
)

func init() {
	huma.NewError = newProblem
	huma.DefaultArrayNullable = false
}

func humaConfig() huma.Config {
	config := huma.DefaultConfig("OAR", "1")
	config.Components.Schemas = huma.NewMapRegistry(schemaPrefix, schemaName)
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil
	format := huma.Format{Marshal: marshal, Unmarshal: unmarshal}
	config.Formats = map[string]huma.Format{"application/json": format, "json": format}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"token":   {Type: "http", Scheme: "bearer", Description: "The relay's access token."},
		"session": {Type: "apiKey", In: "cookie", Name: cookieName, Description: "The browser's session, from POST /v1/session."},
	}
	config.Security = []map[string][]string{{"token": {}}, {"session": {}}}

	schemas := config.Components.Schemas
	enum[turn.Mode](schemas)
	enum[turn.Delivery](schemas)
	enum[turn.MessageState](schemas)
	enum[turn.SendMode](schemas)
	enum[turn.Phase](schemas)
	enum[turn.Cause](schemas)
	enum[turn.ParkReason](schemas)
	enum[turn.Code](schemas)
	enum[turn.ActionKind](schemas)
	enum[turn.CardKind](schemas)
	enum[turn.Effect](schemas)
	enum[turn.Verdict](schemas)
	enum[turn.TaskStatus](schemas)
	return config
}

const schemaPrefix = "#/components/schemas/"

// schemaNames are for the types whose Go names lean on their package or are generic.
var schemaNames = map[string]string{
	"Action": "FailureAction", "Cause": "RetryCause", "Code": "FailureCode", "Counts": "QueueCounts",
	"Earlier": "EarlierAttempt", "Emptied": "EmptiedQueue", "Listing": "FolderListing",
}

func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	for _, generic := range []string{"List", "History"} {
		if strings.HasPrefix(t.Name(), generic+"[") {
			return strings.TrimPrefix(name, generic) + generic
		}
	}
	return cmp.Or(schemaNames[name], name)
}

// An enumeration is a string type that lists its values.
type enumeration[T any] interface {
	~string
	Values() []T
}

// enum gives an enumeration a named schema.
func enum[T enumeration[T]](schemas huma.Registry) {
	schema := &huma.Schema{Type: huma.TypeString}
	for _, value := range T("").Values() {
		schema.Enum = append(schema.Enum, string(value))
	}
	schema.PrecomputeMessages()
	schemas.Map()[schemaName(reflect.TypeFor[T](), "")] = schema
	schemas.RegisterTypeAlias(reflect.TypeFor[T](), reflect.TypeFor[enumRef[T]]())
}

type enumRef[T any] string

func (enumRef[T]) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Ref: schemaPrefix + schemaName(reflect.TypeFor[T](), "")}
}

func marshal(w io.Writer, v any) error { return json.NewEncoder(w).Encode(v) }

// words are the fields that hold one of a fixed set of lower-case words, or a name made like one.
var words = []string{"provider", "mode", "delivery", "pool", "fix"}

// unmarshal accepts JSON as people save and type it. Huma calls it twice: into a map that it
// validates, and then into the input, whose handler applies word to the same fields.
func unmarshal(data []byte, v any) error {
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), v); err != nil {
		return err
	}
	if parsed, ok := v.(*any); ok {
		fields, _ := (*parsed).(map[string]any)
		for _, name := range words {
			if text, ok := fields[name].(string); ok {
				fields[name] = word(text)
			}
		}
	}
	return nil
}

func word[T ~string](text T) T { return T(strings.ToLower(strings.TrimSpace(string(text)))) }

// optional applies a function to a value that may be absent.
func optional[T, U any](value *T, convert func(T) U) *U {
	if value == nil {
		return nil
	}
	return new(convert(*value))
}
