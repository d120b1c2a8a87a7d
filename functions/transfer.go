package functions

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/workspace"
)

const (
	exportType = "application/jsonl"
	// transferPatience drops a client that has stopped sending or reading. A transfer that moves has no limit.
	transferPatience = 2 * time.Minute
)

type importInput struct {
	Pool   string `query:"pool" pattern:"^[a-z0-9][a-z0-9._-]{0,62}$" doc:"Puts every conversation into this pool. If absent, each keeps its own."`
	Resume bool   `query:"resume" doc:"Lets unfinished messages run at once. Set it only if the relay that they came from has not run them since, and never will."`

	file io.Reader
}

// Resolve takes the body as a stream, which Huma would read whole.
func (in *importInput) Resolve(ctx huma.Context) []error {
	r, w := humago.Unwrap(ctx)
	in.file = steadyReader{r.Body, http.NewResponseController(w)}
	return nil
}

func (a *API) addTransfer() {
	const tag = "Data"
	file := map[string]*huma.MediaType{exportType: {
		Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"},
		Example: `{"oar_export":{"format":1,"exported_at":"2027-01-02T15:04:05Z","settings":{}}}` + "\n" +
			`{"end":{"conversations":0,"messages":0}}` + "\n",
	}}

	handle(a, operation{
		id: "exportData", route: "GET /v1/export", tag: tag, summary: "Export everything",
		description: "The settings and every conversation, as JSON Lines. It holds no token and no session. Only an export whose last line is an `end` record is whole.",
	}, func(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: a.export}, a.Store.Ping(ctx)
	})
	a.OpenAPI().Paths["/v1/export"].Get.Responses["200"].Content = file

	handle(a, operation{
		id: "importData", route: "POST /v1/import", tag: tag, summary: "Import an export",
		description: "Each conversation appears whole or not at all, and one that exists is left alone, so it is safe to repeat. " +
			"A conversation with unfinished messages arrives paused. Of a damaged file, the whole conversations are imported, and the answer is 422 with the damaged lines in `errors`.",
	}, a.importFile)
	a.OpenAPI().Paths["/v1/import"].Post.RequestBody = &huma.RequestBody{Required: true, Description: "An export.", Content: file}
}

func (a *API) export(call huma.Context) {
	r, w := humago.Unwrap(call)
	control := http.NewResponseController(w)
	w.Header().Set("Content-Type", exportType)
	w.Header().Set("Content-Disposition", `attachment; filename="oar.jsonl"`)
	out := bufio.NewWriterSize(steadyWriter{w, control}, 64<<10)
	err := a.Store.Export(r.Context(), out)
	if out.Flush() != nil || err == nil { // a write that fails means that the client has left
		return
	}
	// It is too late for a status. Say why, and break the connection so that no client takes this for a backup.
	_ = marshal(w, map[string]string{"error": a.problem(r.Context(), err).Error()})
	_ = control.Flush()
	panic(http.ErrAbortHandler)
}

func (a *API) importFile(ctx context.Context, in *importInput) (*body[store.ImportReport], error) {
	report, err := a.Store.Import(ctx, in.file, store.ImportOptions{Pool: in.Pool, Resume: in.Resume, Check: checkImported})
	if err != nil || len(report.Damage) == 0 {
		return respond(report, err)
	}
	problem := &Problem{Status: http.StatusUnprocessableEntity, Title: http.StatusText(http.StatusUnprocessableEntity)}
	for _, damage := range report.Damage {
		flaw := Flaw{Location: fmt.Sprintf("line %d", damage.Line), Message: damage.Detail}
		if damage.Conversation != "" {
			flaw.Message += ", so conversation " + damage.Conversation + " was not imported"
		}
		problem.Errors = append(problem.Errors, flaw)
	}
	problem.Detail = fmt.Sprintf("The file is damaged at %s: %s. Its whole conversations: %d imported, %d of them paused with unfinished messages; %d left alone as they exist.",
		problem.Errors[0].Location, problem.Errors[0].Message, report.Conversations, len(report.Paused), len(report.Existing))
	return nil, problem
}

var poolName = regexp.MustCompile(`^([a-z0-9][a-z0-9._-]{0,62})?$`)

// checkImported holds a conversation from a file to what the API asks of a new one.
func checkImported(state *turn.State) (err error) {
	const maxLabels = 32
	source := workspace.Source{Repo: state.Repo, Ref: state.Ref}
	if state.Home == "" {
		source.Folder = state.Workspace
	}
	switch {
	case !poolName.MatchString(state.Pool):
		return turn.Refuse(turn.Invalid, `"pool" is not valid`)
	case len(state.Labels) > maxLabels:
		return turn.Refuse(turn.Invalid, "there are more than %d labels", maxLabels)
	}
	state.Labels, err = tidyLabels(state.Labels)
	if err := cmp.Or(err, checkModel(state.Model), workspace.Validate(source)); err != nil {
		return turn.Refuse(turn.Invalid, "%s", turn.Clip(strings.TrimSuffix(err.Error(), "."), 300))
	}
	return nil
}

type steadyReader struct {
	body    io.Reader
	control *http.ResponseController
}

func (s steadyReader) Read(p []byte) (int, error) {
	_ = s.control.SetReadDeadline(time.Now().Add(transferPatience)) // a reader without deadlines needs none
	n, err := s.body.Read(p)
	if err == nil {
		_ = s.control.SetReadDeadline(time.Time{}) // the time that the store takes is not the client's
	}
	return n, err
}

type steadyWriter struct {
	w       io.Writer
	control *http.ResponseController
}

// Write gives each part of a long line its own time.
func (s steadyWriter) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, 64<<10) {
		_ = s.control.SetWriteDeadline(time.Now().Add(transferPatience)) // a writer without deadlines needs none
		n, err := s.w.Write(part)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
