// Package functions is the HTTP API: Huma operations, a file per resource. It keeps no state that a
// request could miss on another process.
package functions

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/oar-relay/oar/internal/notify"
	"github.com/oar-relay/oar/internal/store"
)

// Options configure the API.
type Options struct {
	Store *store.Store
	// Backend is for the monitor, which reads Asynq's keys itself.
	Backend store.Backend
	Token   string
	// PublicURL is the address behind a proxy, or empty.
	PublicURL string
	Push      *notify.Push
	// Page serves the browser client, which holds no data and so needs no token.
	Page http.Handler
	Log  *slog.Logger
}

// An API serves HTTP.
type API struct {
	Options
	guard   *guard
	monitor *monitor
	huma    huma.API
	mux     *http.ServeMux

	// serving ends when the process shuts down, and with it every stream and wait.
	serving context.Context
	release context.CancelFunc
	streams sync.WaitGroup
}

// New returns the API, which the caller must Close.
func New(options Options) *API {
	a := &API{Options: options, mux: http.NewServeMux(), guard: newGuard(options), monitor: &monitor{backend: options.Backend}}
	a.serving, a.release = context.WithCancel(context.Background())
	a.huma = humago.New(a.mux, humaConfig())
	a.addHealth()
	a.addSession()
	a.addConversations()
	a.addMessages()
	a.addCards()
	a.addEvents()
	a.addQueue()
	a.addSettings()
	a.addProviders()
	a.addWorkers()
	a.addPush()
	a.addTransfer()
	a.addReference()
	a.mux.Handle("GET /openapi.json", http.HandlerFunc(a.serveOpenAPI))
	a.mux.Handle("GET /monitor/", a.monitor)
	a.mux.HandleFunc("GET /metrics", a.serveMetrics)
	return a
}

// OpenAPI returns the document that describes the API.
func (a *API) OpenAPI() *huma.OpenAPI { return a.huma.OpenAPI() }

func (a *API) serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, "application/json", a.OpenAPI())
}

// Release ends every event stream and answers every wait, so that a server can shut down.
func (a *API) Release() { a.release() }

// Close frees what the API holds.
func (a *API) Close() error {
	a.release()
	a.streams.Wait()
	return a.monitor.close()
}

// open lists the routes that need no token. Every other route does, so a new one is guarded by default.
var open = map[string]bool{"GET /healthz": true, "GET /readyz": true, "GET /openapi.json": true, "POST /v1/session": true}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, route := a.mux.Handler(r)
	if route == "" && !strings.HasPrefix(r.URL.Path, "/v1/") && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
		a.Page.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	if err := a.guard.admit(r, open[route]); err != nil {
		a.refuse(w, r, err)
		return
	}
	if route == "" {
		a.refuse(w, r, a.noRoute(w, r))
		return
	}
	// Every body is JSON, whatever curl calls it. The guard, not this header, keeps other sites out.
	r.Header.Set("Content-Type", "application/json")
	if !open[route] {
		ctx, end := a.guard.whileAdmitted(r.Context(), r)
		defer end()
		r = r.WithContext(ctx)
	}
	a.mux.ServeHTTP(w, r)
}

func (a *API) noRoute(w http.ResponseWriter, r *http.Request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		if _, route := a.mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL}); route != "" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return huma.Error404NotFound("There is no such route. /openapi.json lists them all.")
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return huma.Error405MethodNotAllowed("This route takes " + strings.Join(allowed, " and ") + ".")
}

// An operation describes one route.
type operation struct {
	id, route, tag       string
	summary, description string
	status               int
	// errors are those beyond what every operation can answer.
	errors []int
	// maxBody is in bytes; 0 is enough for anything but a prompt.
	maxBody int64
}

func (o operation) huma() huma.Operation {
	method, path, _ := strings.Cut(o.route, " ")
	op := huma.Operation{
		OperationID: o.id, Method: method, Path: path, Tags: []string{o.tag}, Summary: o.summary, Description: o.description,
		DefaultStatus: o.status, Errors: o.errors, MaxBodyBytes: cmp.Or(o.maxBody, 256<<10), BodyReadTimeout: 2 * time.Minute,
	}
	if open[o.route] {
		op.Security = []map[string][]string{{}}
		return op
	}
	op.Errors = append(op.Errors, http.StatusUnauthorized, http.StatusServiceUnavailable)
	if strings.Contains(path, "{") {
		op.Errors = append(op.Errors, http.StatusNotFound)
	}
	return op
}

// handle registers an operation and turns its errors into problems.
func handle[In, Out any](a *API, o operation, handler func(context.Context, *In) (*Out, error)) {
	huma.Register(a.huma, o.huma(), func(ctx context.Context, in *In) (*Out, error) {
		out, err := handler(ctx, in)
		if err != nil {
			return nil, a.problem(ctx, err)
		}
		return out, nil
	})
}

// body is a response that has only a body.
type body[T any] struct{ Body T }

func respond[T any](value T, err error) (*body[T], error) { return &body[T]{Body: value}, err }

// Paging selects a page of a list.
type Paging struct {
	Limit  int    `query:"limit" minimum:"1" maximum:"500" default:"50" doc:"How many items to return."`
	Cursor string `query:"cursor" maxLength:"100" doc:"The next_cursor of the page before."`
}

// List is a page of a list.
type List[T any] struct {
	Items      []T     `json:"items"`
	NextCursor *string `json:"next_cursor" doc:"Leads to the next page. Null on the last."`
}

func listOf[T any](items []T, next string) List[T] {
	list := List[T]{Items: items}
	if items == nil {
		list.Items = []T{}
	}
	if next != "" {
		list.NextCursor = &next
	}
	return list
}
