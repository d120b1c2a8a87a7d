package functions

import (
	"net/http"
	"sync"

	"github.com/hibiken/asynqmon"

	"github.com/oar-relay/oar/internal/store"
)

// monitorPolicy allows the inline script and style of Asynqmon's page, and keeps out the fonts that
// it would load from another host.
const monitorPolicy = "default-src 'self'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"

// A monitor is Asynqmon, started on first use. It is read-only, as the truth is the conversation.
type monitor struct {
	backend store.Backend
	start   sync.Once
	handler *asynqmon.HTTPHandler
}

// MakeRedisClient implements asynq.RedisConnOpt.
func (m *monitor) MakeRedisClient() any {
	client := m.backend.Connect()
	client.AddHook(store.TimeoutHook{})
	return client
}

func (m *monitor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.start.Do(func() {
		m.handler = asynqmon.New(asynqmon.Options{RootPath: "/monitor", RedisConnOpt: m, ReadOnly: true})
	})
	if m.handler == nil {
		http.Error(w, "The relay is shutting down.", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Security-Policy", monitorPolicy)
	m.handler.ServeHTTP(w, r)
}

func (m *monitor) close() error {
	if m.start.Do(func() {}); m.handler == nil {
		return nil
	}
	return m.handler.Close()
}
