package cloud

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/turn"
)

// A world is a service, the relay's tools and a launched agent, on a virtual clock.
type world struct {
	*service
	*agenttest.Session
	t       *testing.T
	driver  agent.Driver
	network *agenttest.Listener
	tools   *mcp.Server
}

func inWorld(t *testing.T, test func(t *testing.T, w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{service: newService(), t: t, network: agenttest.NewListener()}
		w.tools = agenttest.ToolServer(currentHost{w: w})
		routes := http.NewServeMux()
		routes.Handle("/v1/", w.service)
		routes.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return w.tools }, nil))
		server := &http.Server{Handler: routes}
		go func() { _ = server.Serve(w.network) }()
		t.Cleanup(func() {
			for session := range w.tools.Sessions() {
				_ = session.Close()
			}
			_ = server.Close()
			time.Sleep(time.Minute) // lets the server's lingering connections end
		})
		require.NoError(t, w.launch(agent.Spec{}))
		test(t, w)
	})
}

// currentHost puts the questions of the relay's tools to the latest agent's host.
type currentHost struct {
	agent.Host
	w *world
}

func (h currentHost) Ask(ctx context.Context, request turn.Request) turn.Answer {
	return h.w.Ask(ctx, request)
}

// launch starts an agent on a new driver, as another worker would.
func (w *world) launch(spec agent.Spec) error {
	w.driver = New(agent.NewMachine(map[string]string{"ANTHROPIC_API_KEY": agenttest.Key, "ANTHROPIC_BASE_URL": "http://localhost"}, ""))
	w.driver.(*driver).dial = w.network.Dial
	spec.Tools = agent.Tools{URL: "http://localhost/mcp", Token: "token"}
	session, err := agenttest.TryLaunch(w.t, w.driver, spec)
	if err == nil {
		session.Patience = 24 * time.Hour
		w.Session = session
	}
	return err
}

// restart replaces the agent, as the death of its worker does.
func (w *world) restart() {
	w.t.Helper()
	w.Close()
	synctest.Wait()
	require.NoError(w.t, w.launch(agent.Spec{Handle: w.Handle()}))
}

// try begins an attempt and lets it get as far as it can.
func (w *world) try(prompt agent.Prompt) agent.Prompt {
	w.Send(prompt)
	synctest.Wait()
	return prompt
}

// begin sends a new message, which the remote agent takes up.
func (w *world) begin(text string) agent.Prompt {
	prompt := w.try(agenttest.NewPrompt(text))
	w.emit(running())
	return prompt
}

// pass lets time go by, during which the service keeps its streams alive.
func (w *world) pass(d time.Duration) {
	for ; d > 0; d -= 15 * time.Second {
		time.Sleep(min(d, 15*time.Second))
		w.write(": keep-alive\n\n")
	}
	synctest.Wait()
}

func (w *world) messages() (texts []string) {
	for _, sent := range w.sent("user.message") {
		texts = append(texts, textOf(sent))
	}
	return texts
}

func (w *world) endings() []agent.Ended {
	synctest.Wait()
	return agenttest.All[agent.Ended](w.Events())
}

func (w *world) notices() string {
	synctest.Wait()
	var lines []string
	for _, notice := range agenttest.All[agent.Notice](w.Events()) {
		lines = append(lines, notice.Text)
	}
	return strings.Join(lines, "\n")
}
