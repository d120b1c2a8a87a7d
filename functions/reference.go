package functions

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

//go:embed reference.html
var referenceHTML string

// addReference completes the document, so it comes after every operation. The page is plain HTML:
// the usual viewers are a megabyte or more of script, and most load some from elsewhere.
func (a *API) addReference() {
	completeDocument(a.OpenAPI())
	a.mux.HandleFunc("GET /docs", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'")
		page := template.Must(template.New("reference").Funcs(referenceFuncs).Parse(referenceHTML))
		if err := page.Execute(w, reference{a.OpenAPI()}); err != nil {
			a.Log.Debug("the reference page was cut off", "error", err)
		}
	})
}

// A reference is the document as the page reads it.
type reference struct{ *huma.OpenAPI }

// Tagged returns the operations that have a tag.
func (r reference) Tagged(tag string) []*huma.Operation {
	return slices.DeleteFunc(slices.Collect(operations(r.OpenAPI)), func(op *huma.Operation) bool { return !slices.Contains(op.Tags, tag) })
}

// Problems returns the meaning of each error status.
func (reference) Problems() map[string]string {
	meanings := map[string]string{}
	for status, problem := range problems {
		meanings[strconv.Itoa(status)] = problem.meaning
	}
	return meanings
}

var referenceFuncs = template.FuncMap{
	"spans":    func(text string) []string { return strings.Split(text, "`") },
	"odd":      func(i int) bool { return i%2 == 1 },
	"name":     func(ref string) string { return strings.TrimPrefix(ref, schemaPrefix) },
	"contains": slices.Contains[[]string],
	"limits":   limits,
	"example": func(value any) (string, error) {
		if text, ok := value.(string); ok {
			return text, nil
		}
		encoded, err := json.MarshalIndent(value, "", "  ")
		return string(encoded), err
	},
}

// limits words what a schema asks beyond its type.
func limits(schema *huma.Schema) (string, error) {
	encoded, err := json.Marshal(schema)
	if err != nil {
		return "", err
	}
	var keywords map[string]any
	err = json.Unmarshal(encoded, &keywords)
	var found []string
	for _, keyword := range slices.Sorted(maps.Keys(keywords)) {
		if strings.HasPrefix(keyword, "m") || keyword == "pattern" || keyword == "default" { // min…, max… and multipleOf
			found = append(found, fmt.Sprint(keyword, " ", keywords[keyword]))
		}
	}
	return strings.Join(found, ", "), err
}
