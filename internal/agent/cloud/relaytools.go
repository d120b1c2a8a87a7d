package cloud

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/oar-relay/oar/internal/agent"
)

// relayTools calls the relay's MCP server for the remote session, which cannot reach it.
type relayTools struct {
	agent.Tools
	transport http.RoundTripper
	// server is nil if the relay serves no tools.
	server *mcp.ClientSession
	// abandoned is set once a call was cancelled, which the server may not have finished yet.
	abandoned atomic.Bool
}

func newRelayTools(tools agent.Tools, dial dialer) *relayTools {
	return &relayTools{Tools: tools, transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
}

// RoundTrip adds the token. It skips a farewell that would wait for an abandoned call.
func (r *relayTools) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodDelete && r.abandoned.Load() {
		return nil, context.Canceled
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+r.Token)
	return r.transport.RoundTrip(request)
}

// connect returns the tools that the relay serves.
func (r *relayTools) connect(ctx context.Context) (tools []*mcp.Tool, err error) {
	if r.URL == "" {
		return nil, nil
	}
	transport := &mcp.StreamableClientTransport{Endpoint: r.URL, HTTPClient: &http.Client{Transport: r}, DisableStandaloneSSE: true}
	if r.server, err = mcp.NewClient(&mcp.Implementation{Name: "claude-cloud", Version: "1"}, nil).Connect(ctx, transport, nil); err != nil {
		return nil, err
	}
	listed, err := r.server.ListTools(ctx, nil)
	if err != nil {
		return nil, err
	}
	return listed.Tools, nil
}

func (r *relayTools) close() {
	if r.server != nil {
		_ = r.server.Close()
	}
}

// call returns what to tell the model.
func (r *relayTools) call(ctx context.Context, name string, input json.RawMessage) (text string, failed bool) {
	if r.server == nil {
		return "The relay serves no tools now.", true
	}
	result, err := r.server.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: input})
	if err != nil {
		r.abandoned.CompareAndSwap(false, ctx.Err() != nil)
		return err.Error(), true
	}
	var texts []string
	for _, content := range result.Content {
		if t, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, t.Text)
		}
	}
	return strings.Join(texts, "\n"), result.IsError
}
