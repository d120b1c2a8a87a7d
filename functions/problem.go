package functions

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// A Problem is an error as RFC 9457 describes it. It never echoes the request.
type Problem struct {
	Title  string `json:"title" example:"Conflict"`
	Status int    `json:"status" example:"409"`
	Detail string `json:"detail" doc:"The cause, in words fit to show to a user." example:"This card was already answered."`
	Errors []Flaw `json:"errors,omitempty" doc:"Each thing that is wrong with the request."`
}

// A Flaw is one thing that is wrong with a request.
type Flaw struct {
	Location string `json:"location,omitempty" example:"body.mode"`
	Message  string `json:"message"`
}

const problemType = "application/problem+json"

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (*Problem) ContentType(string) string { return problemType }

// newProblem puts the flaws into the detail too, as that is all that most clients show.
func newProblem(status int, detail string, errs ...error) huma.StatusError {
	const shown = 10
	problem := &Problem{Title: http.StatusText(status), Status: status, Detail: detail}
	var causes []string
	for _, err := range errs[:min(len(errs), shown)] {
		if err == nil {
			continue
		}
		flaw := Flaw{Message: err.Error()}
		if detailed, ok := errors.AsType[*huma.ErrorDetail](err); ok {
			flaw = Flaw{Location: turn.Clip(detailed.Location, 100), Message: turn.Clip(detailed.Message, 300)}
		}
		problem.Errors = append(problem.Errors, flaw)
		causes = append(causes, strings.TrimPrefix(flaw.Location+": "+flaw.Message, ": "))
	}
	switch {
	case status == http.StatusRequestEntityTooLarge:
		problem.Detail = "The request is too large. A message's text may be up to 1 MiB."
	case len(causes) > 0 && status == http.StatusBadRequest:
		problem.Detail = "The body is not valid JSON: " + problem.Errors[0].Message + "."
	case len(causes) > 0:
		problem.Detail = "The request is not valid: " + strings.Join(causes, "; ") + "."
	}
	return problem
}

var refusalStatus = map[turn.RefusalKind]int{
	turn.NotFound: http.StatusNotFound, turn.Conflict: http.StatusConflict, turn.Invalid: http.StatusUnprocessableEntity,
	turn.Overloaded: http.StatusTooManyRequests,
}

// problem words an error for the client. The store's own errors name its address, so they go to the log.
func (a *API) problem(ctx context.Context, err error) huma.StatusError {
	if problem, ok := errors.AsType[huma.StatusError](cmp.Or(context.Cause(ctx), err)); ok {
		return problem
	}
	if refusal, ok := errors.AsType[*turn.Refusal](err); ok {
		return newProblem(refusalStatus[refusal.Kind], refusal.Notice)
	}
	if ctx.Err() == nil {
		a.Log.Warn("a request failed", "error", err)
	}
	switch {
	case errors.Is(err, store.ErrCorrupt):
		return newProblem(http.StatusInternalServerError, "The stored data for this request is damaged. The relay's log says where.")
	case errors.Is(err, store.ErrNoAnswer):
		return newProblem(http.StatusServiceUnavailable, "The worker did not answer. Try again.")
	case errors.Is(err, store.ErrDisk):
		return newProblem(http.StatusServiceUnavailable, "The relay cannot write to its disk, which may be full. Nothing was changed.")
	}
	return newProblem(http.StatusServiceUnavailable,
		"The relay cannot reach Redis, or Redis refuses to write. Try again; a send with the same Idempotency-Key is never doubled.")
}

// refuse answers a request that does not reach an operation.
func (a *API) refuse(w http.ResponseWriter, r *http.Request, err error) {
	problem := a.problem(r.Context(), err)
	if problem.GetStatus() == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, problem.GetStatus(), problemType, problem)
}

func writeJSON(w http.ResponseWriter, status int, contentType string, v any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = marshal(w, v) // the client has left
}
