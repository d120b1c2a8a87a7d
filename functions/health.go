package functions

import (
	"context"
	"net/http"
)

// Health says that all is well.
type Health struct {
	Status string `json:"status" enum:"ok"`
}

func (a *API) addHealth() {
	handle(a, operation{
		id: "checkHealth", route: "GET /healthz", tag: "Health", summary: "Check that the process runs",
		description: "Answers whether or not the store can be reached.",
	}, func(context.Context, *struct{}) (*body[Health], error) {
		return respond(Health{Status: "ok"}, nil)
	})

	handle(a, operation{
		id: "checkReadiness", route: "GET /readyz", tag: "Health", summary: "Check that messages can be taken",
		description: "Answers 503 while the store cannot be reached.", errors: []int{http.StatusServiceUnavailable},
	}, func(ctx context.Context, _ *struct{}) (*body[Health], error) {
		return respond(Health{Status: "ok"}, a.Store.Ping(ctx))
	})
}
