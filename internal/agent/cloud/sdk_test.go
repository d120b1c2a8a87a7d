//go:build sdk

// These tests hold the package's requests and fields against Anthropic's generated client. They are
// behind a tag because that client takes 2.7 GB of memory to compile.

package cloud

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
)

type recorded struct {
	Method, Path string
	Query        url.Values
	Header       []string
	Body         any
}

func TestRequestsEqualThoseOfTheSDK(t *testing.T) {
	requests := make(chan recorded, 20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := recorded{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query()}
		for name, values := range r.Header {
			if name != "User-Agent" && name != "Content-Length" && !strings.HasPrefix(name, "X-Stainless-") {
				request.Header = append(request.Header, name+": "+strings.Join(values, ","))
			}
		}
		slices.Sort(request.Header)
		_ = json.NewDecoder(r.Body).Decode(&request.Body)
		requests <- request
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"id":"id","data":[]}`)
	}))
	defer server.Close()
	base, err := url.Parse(server.URL)
	require.NoError(t, err)
	ctx := t.Context()
	drain := func() (all []recorded) {
		for len(requests) > 0 {
			all = append(all, <-requests)
		}
		return all
	}

	ours := newAPI(account{key: "key", base: base}, new(net.Dialer).DialContext)
	defer ours.client.CloseIdleConnections()
	schema := object{"type": "object", "properties": object{"question": object{"type": "string"}}}
	definition := agentDefinition("model", []*mcp.Tool{{Name: "ask_user", Description: "Ask.", InputSchema: schema}})
	_, _, _ = New(agent.Machine{}).(*driver).provision(ctx, ours, definition)
	_, _ = ours.createSession(ctx, "a", "e")
	_, _ = ours.session(ctx, "s")
	_, _ = ours.history(ctx, "s", "")
	stream, err := ours.stream(ctx, "s")
	require.NoError(t, err)
	stream.Body.Close()
	_ = ours.send(ctx, "s", userMessage("hi"), userInterrupt(), toolAllowed("t"), toolDenied("t", "no"), customToolResult("t", "hi", true))
	got := drain()

	beta := sdk.NewClient(option.WithoutEnvironmentDefaults(), option.WithAPIKey("key"), option.WithBaseURL(server.URL), option.WithHTTPClient(ours.client)).Beta
	_, _ = beta.Agents.List(ctx, sdk.BetaAgentListParams{Limit: sdk.Int(100)})
	_, _ = beta.Agents.New(ctx, sdkAgent(definition))
	_, _ = beta.Environments.List(ctx, sdk.BetaEnvironmentListParams{Limit: sdk.Int(100)})
	_, _ = beta.Environments.New(ctx, sdk.BetaEnvironmentNewParams{
		Name: resourceName, Config: sdk.BetaEnvironmentNewParamsConfigUnion{OfCloud: &sdk.BetaCloudConfigParams{}},
	})
	_, _ = beta.Sessions.New(ctx, sdk.BetaSessionNewParams{Agent: sdk.BetaSessionNewParamsAgentUnion{OfString: sdk.String("a")}, EnvironmentID: "e"})
	_, _ = beta.Sessions.Get(ctx, "s", sdk.BetaSessionGetParams{})
	_, _ = beta.Sessions.Events.List(ctx, "s", sdk.BetaSessionEventListParams{Limit: sdk.Int(100), Order: sdk.BetaSessionEventListParamsOrderDesc})
	previews := []sdk.BetaManagedAgentsDeltaType{sdk.BetaManagedAgentsDeltaTypeAgentMessage}
	_ = beta.Sessions.Events.StreamEvents(ctx, "s", sdk.BetaSessionEventStreamParams{EventDeltas: previews}).Close()
	_, _ = beta.Sessions.Events.Send(ctx, "s", sdk.BetaSessionEventSendParams{Events: sdkEvents()})

	require.Len(t, got, 9)
	assert.Equal(t, drain(), got)
}

func sdkAgent(definition object) sdk.BetaAgentNewParams {
	allow, ask := &sdk.BetaManagedAgentsAlwaysAllowPolicyParam{}, &sdk.BetaManagedAgentsAlwaysAskPolicyParam{}
	toolset := &sdk.BetaManagedAgentsAgentToolset20260401Params{Configs: make([]sdk.BetaManagedAgentsAgentToolConfigParamsUnion, 3)}
	toolset.DefaultConfig.Enabled = sdk.Bool(true)
	toolset.DefaultConfig.PermissionPolicy.OfAlwaysAsk = ask
	var (
		read sdk.BetaManagedAgentsReadToolConfigParams
		glob sdk.BetaManagedAgentsGlobToolConfigParams
		grep sdk.BetaManagedAgentsGrepToolConfigParams
	)
	read.PermissionPolicy.OfAlwaysAllow, glob.PermissionPolicy.OfAlwaysAllow, grep.PermissionPolicy.OfAlwaysAllow = allow, allow, allow
	toolset.Configs[0].OfRead, toolset.Configs[1].OfGlob, toolset.Configs[2].OfGrep = &read, &glob, &grep

	params := sdk.BetaAgentNewParams{
		Name:   definition["name"].(string),
		Model:  sdk.BetaManagedAgentsModelConfigParams{ID: "model"},
		System: sdk.String(systemPrompt),
		Tools:  []sdk.BetaAgentNewParamsToolUnion{{OfAgentToolset20260401: toolset}},
	}
	for _, tool := range definition["tools"].([]object)[1:] {
		schema := tool["input_schema"].(object)
		custom := &sdk.BetaManagedAgentsCustomToolParams{Name: tool["name"].(string), Description: tool["description"].(string)}
		custom.InputSchema.Properties = schema["properties"].(object)
		custom.InputSchema.Required, _ = schema["required"].([]string)
		params.Tools = append(params.Tools, sdk.BetaAgentNewParamsToolUnion{OfCustom: custom})
	}
	params.Multiagent.OfMultiagent20261001 = &sdk.BetaManagedAgentsMultiagent20261001Params{}
	params.Multiagent.OfMultiagent20261001.Workflows.OfEnabled = &sdk.BetaManagedAgentsMultiagentWorkflowsEnabledParams{}
	return params
}

func sdkEvents() []sdk.BetaManagedAgentsEventParamsUnion {
	text := &sdk.BetaManagedAgentsTextBlockParam{Text: "hi"}
	return []sdk.BetaManagedAgentsEventParamsUnion{
		{OfUserMessage: &sdk.BetaManagedAgentsUserMessageEventParams{
			Content: []sdk.BetaManagedAgentsUserMessageEventParamsContentUnion{{OfText: text}},
		}},
		{OfUserInterrupt: &sdk.BetaManagedAgentsUserInterruptEventParams{}},
		{OfUserToolConfirmation: &sdk.BetaManagedAgentsUserToolConfirmationEventParams{ToolUseID: "t", Result: "allow"}},
		{OfUserToolConfirmation: &sdk.BetaManagedAgentsUserToolConfirmationEventParams{ToolUseID: "t", Result: "deny", DenyMessage: sdk.String("no")}},
		{OfUserCustomToolResult: &sdk.BetaManagedAgentsUserCustomToolResultEventParams{
			CustomToolUseID: "t", IsError: sdk.Bool(true),
			Content: []sdk.BetaManagedAgentsUserCustomToolResultEventParamsContentUnion{{OfText: text}},
		}},
	}
}

func TestEveryFieldThatIsReadExistsInTheSDK(t *testing.T) {
	for ours, theirs := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[event]():         reflect.TypeFor[sdk.BetaManagedAgentsStreamSessionEventsUnion](),
		reflect.TypeFor[remoteSession](): reflect.TypeFor[sdk.BetaManagedAgentsSession](),
	} {
		assert.Subset(t, fieldPaths(theirs, 3), fieldPaths(ours, 3))
	}
}

// fieldPaths lists a struct's JSON fields down to a depth, such as "error.retry_status.type".
func fieldPaths(t reflect.Type, depth int) (paths []string) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || depth == 0 {
		return nil
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			paths = append(paths, name)
			for _, inner := range fieldPaths(field.Type, depth-1) {
				paths = append(paths, name+"."+inner)
			}
		}
	}
	return paths
}
