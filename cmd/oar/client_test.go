package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/openapi"
)

// A shell runs the binary in a folder of its own, with no terminal.
type shell struct {
	*rt.Host
	t      *testing.T
	folder string
}

func newShell(t *testing.T, env rt.Env) shell {
	t.Helper()
	return shell{Host: rt.NewHost(t, env), t: t, folder: agenttest.Folder(t)}
}

// expect runs a command that must end with a code.
func (s shell) expect(code int, stdin string, args ...string) (stdout, stderr string) {
	s.t.Helper()
	var out, errOut bytes.Buffer
	cmd := s.Command(args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = s.folder, strings.NewReader(stdin), &out, &errOut
	_ = cmd.Run() // the code tells
	require.Equal(s.t, code, cmd.ProcessState.ExitCode(), "oar %s\n%s%s", args, &out, &errOut)
	return out.String(), errOut.String()
}

func (s shell) ok(args ...string) string {
	s.t.Helper()
	stdout, _ := s.expect(exitOK, "", args...)
	return stdout
}

func (s shell) fails(code int, args ...string) string {
	s.t.Helper()
	_, stderr := s.expect(code, "", args...)
	return stderr
}

// start sends a prompt to a new demo conversation and does not wait.
func (s shell) start(relay *rt.Process, prompt string) (*rt.Conversation, turn.Message) {
	s.t.Helper()
	ids := strings.Fields(s.ok("send", "-p", "demo", "--no-wait", prompt))
	return relay.Conversation(ids[0]), turn.Message{ID: ids[1]}
}

func parsed[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func TestBesideARelayTheCommandsNeedNoConfiguration(t *testing.T) {
	s := newShell(t, nil)
	delete(s.Env, "OAR_TOKEN")
	assert.Contains(t, s.fails(exitUnreachable, "ls"), "Start one with `oar serve`")
	relay := s.Start("serve")
	delete(s.Env, "OAR_ADDR")

	stdout, stderr := s.expect(exitOK, "", "send", "--provider", "demo", "hello", "there")
	assert.Equal(t, "echo: hello there\n", stdout)
	assert.Empty(t, stderr)
	token, err := os.ReadFile(filepath.Join(s.DataDir, "token"))
	require.NoError(t, err)
	assert.Equal(t, relay.URL+"/#token="+string(token), s.ok("url"))

	var requests atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer other.Close()
	s.Env["OAR_URL"] = other.URL
	for _, command := range []string{"ls", "url", "doctor"} {
		assert.Contains(t, s.fails(exitError, command), "OAR_URL needs OAR_TOKEN")
	}
	assert.Zero(t, requests.Load(), "the data folder's token goes to no other server")

	delete(s.Env, "OAR_URL")
	relay.Kill()
	assert.Contains(t, s.fails(exitUnreachable, "queue"), "no relay answers at "+relay.URL)
}

func TestAConversationWorksInTheCurrentFolderAndCanBeContinued(t *testing.T) {
	s := newShell(t, nil)
	s.Start("serve")
	s.ok("send", "-p", "demo", "--mode", "Plan", "--model", "m", "-l", "team=a,b", "first")
	elsewhere := shell{Host: s.Host, t: t, folder: agenttest.Folder(t)}
	assert.Contains(t, elsewhere.fails(exitError, "send", "--continue", "lost"), "no conversation works in")
	elsewhere.ok("send", "-p", "demo", "other")
	s.ok("send", "--continue", "second")

	found := parsed[[]openapi.Conversation](t, s.ok("ls", "--label", "team=a,b", "--json"))
	require.Len(t, found, 1)
	assert.Equal(t, []string{s.folder, "plan", "m"}, []string{found[0].Workspace, string(found[0].Mode), found[0].Model})
	elsewhere.ok("send", "--conversation", found[0].ID, "third")
	assert.Equal(t, "> second\necho: second\n\n> third\necho: third\n\n", s.ok("tail", "-n", "2", "--no-follow"))
	assert.Regexp(t, `^ID .*\n\w+ +demo +done +0 +.* other\n$`, elsewhere.ok("ls", "--here"))

	again := []string{"send", "-p", "demo", "--key", "k", "--json", "once"}
	first := s.ok(again...)
	assert.Equal(t, first, s.ok(again...))
	assert.Contains(t, s.fails(exitError, "send", "-p", "demo", "-w", "absent", "hi"), filepath.Join(s.folder, "absent"))
}

func TestARelativeRepoIsTakenAsGitTakesIt(t *testing.T) {
	s := newShell(t, nil)
	s.Start("serve")
	for typed, want := range map[string]string{
		"app": filepath.Join(s.folder, "app"), "./a:b": filepath.Join(s.folder, "a:b"), "~/app": "~/app",
		"file:///absent": "file:///absent",
	} {
		s.ok("send", "-p", "demo", "--no-wait", "--label", "typed="+typed, "--repo", typed, "hi")
		assert.Equal(t, want, parsed[[]openapi.Conversation](t, s.ok("ls", "--label", "typed="+typed, "--json"))[0].Repo)
	}
}

func TestARelayThatListensEverywhereSaysSoAndItsLinkWorks(t *testing.T) {
	const everywhere = "listens on every network interface"
	for addr, shown := range map[string]string{":0": "0.0.0.0", `"0.0.0.0:0"`: "0.0.0.0", "[::]:0": "[::]"} {
		s := newShell(t, rt.Env{"OAR_ADDR": addr, "OAR_TOKEN": `"` + rt.Token + `"`, "OAR_URL": `""`})
		relay := s.Start("serve")
		port, found := strings.CutPrefix(relay.URL, "http://"+shown+":")
		require.True(t, found, relay.URL)
		rt.Eventually(t, "it says where to sign in", func() bool { return strings.Contains(relay.Output(), "Sign in at http://127.0.0.1:"+port) })
		assert.Contains(t, relay.Output(), everywhere)

		link := s.ok("url")
		assert.Equal(t, "http://127.0.0.1:"+port+"/#token="+rt.Token+"\n", link)
		assert.Contains(t, s.ok("doctor"), everywhere)
	}
}

func TestAPromptIsReadAsPeopleSaveIt(t *testing.T) {
	s := newShell(t, nil)
	s.Start("serve")
	for _, stdin := range []string{"é\nb", "\ufeffé\r\nb\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00"} {
		stdout, _ := s.expect(exitOK, stdin, "send", "-p", "demo")
		assert.Equal(t, "echo: é\nb\n", stdout)
	}
	longest := strings.Repeat("x", turn.MaxTextBytes)
	stdout, _ := s.expect(exitOK, longest+"\n", "send", "-p", "demo")
	assert.Len(t, stdout, len("echo: \n")+len(longest))

	before := s.ok("ls", "--json")
	for stdin, cause := range map[string]string{"\ufeff": "is empty", longest + "x": "longer than 1 MiB", "\xe9": "not text in UTF-8"} {
		_, stderr := s.expect(exitUsage, stdin, "send", "-p", "demo")
		assert.Contains(t, stderr, cause)
	}
	assert.Equal(t, before, s.ok("ls", "--json"), "a bad prompt leaves no conversation behind")
}

func TestAWrongCommandLineSaysWhy(t *testing.T) {
	s := newShell(t, nil)
	for cause, args := range map[string][]string{
		"Did you mean this?":        {"sned"},
		"one of plan, ask":          {"send", "--mode", "fast", "hi"},
		"is for a new conversation": {"send", "-c", "-p", "demo", "hi"},
		"--ref needs --repo":        {"send", "--ref", "main", "hi"},
		"--conversation takes":      {"send", "--conversation", "", "hi"},
		"[repo workspace]":          {"send", "--repo", ".", "-w", ".", "hi"},
		"an id is empty":            {"stop", ""},
	} {
		assert.Contains(t, s.fails(exitUsage, args...), cause)
	}
}

func TestTheExitCodeTellsTheOutcome(t *testing.T) {
	s := newShell(t, rt.Env{"OAR_MAX_ATTEMPTS": "1"})
	relay := s.Start("serve")
	assert.Contains(t, s.fails(exitFailed, "send", "-p", "demo", "/fail"), "Error code: relay.agent_error.")
	assert.Contains(t, s.fails(exitError, "send", "-p", "nobody", "hi"), "There is no provider")
	assert.Contains(t, s.fails(exitUsage, "send", "hi"), "--provider demo")
	assert.Regexp(t, `(?s)make test.*oar tail c\w+ m1-`, s.fails(exitWaiting, "send", "-p", "demo", "/permission make test"))

	conversation, running := s.start(relay, "/sleep 1h")
	queued := conversation.Queue("later")
	conversation.Reach(running, turn.Running)
	assert.Contains(t, s.ok("stop", conversation.ID, queued.ID), "is cancelled")
	assert.Contains(t, s.fails(exitStopped, "tail", conversation.ID, queued.ID), "Queued message cancelled.")
	s.ok("stop", "--pause")
	assert.Contains(t, s.fails(exitStopped, "tail", conversation.ID, running.ID), "stopped")
	assert.True(t, conversation.Get().Paused)
	s.ok("queue", "resume", conversation.ID)
	assert.False(t, conversation.Get().Paused)
	assert.Contains(t, s.fails(exitError, "stop"), "no turn is running")

	s.Env["OAR_TOKEN"] = "not-the-right-token"
	assert.Contains(t, s.fails(exitError, "ls"), "The token is wrong.")
}

func TestAnAgentCannotCommandTheTerminal(t *testing.T) {
	s := newShell(t, nil)
	s.Start("serve")
	const hostile = "a\x1b]0;title\a\u009b2J\rb\u202e"
	assert.Equal(t, `echo: a\u001b]0;title\u0007\u009b2J\u000db\u202e`+"\n", s.ok("send", "-p", "demo", hostile))
	exact := s.ok("send", "-c", "--json", hostile)
	assert.Equal(t, "echo: "+hostile, parsed[openapi.Message](t, exact).Reply)
	card := s.fails(exitWaiting, "send", "-c", "/permission "+hostile)
	for _, output := range []string{exact, card, s.ok("ls"), s.ok("tail", "--no-follow"), s.ok("__complete", "tail", "")} {
		assert.Contains(t, output, `\u001b`)
		assert.False(t, strings.ContainsAny(output, "\x1b\a\u009b\r\u202e"), "%q", output)
	}
}

func TestTheQueueIsEmptiedOnlyWhenConfirmed(t *testing.T) {
	s := newShell(t, nil)
	relay := s.Start("serve")
	s.ok("queue", "pause")
	s.start(relay, "one")
	s.start(relay, "two")
	assert.Contains(t, s.fails(exitUsage, "queue", "empty"), "--yes")
	assert.Equal(t, "pending=0, processing=0, parked=2\n", s.ok("queue"))
	assert.Equal(t, "Queue emptied: dropped 2 rows.\n", s.ok("queue", "empty", "--yes"))
	assert.Equal(t, "Queue is already empty.\n", s.ok("queue", "empty", "--yes"))
	relay.Kill()
	assert.Contains(t, s.fails(exitUnreachable, "queue", "empty", "--yes"), "Failed to empty queue: no relay answers")
}

func TestTheDoctorSaysWhatIsReadyWithAndWithoutARelay(t *testing.T) {
	s := newShell(t, rt.Env{"OAR_POOL": "attic", "OAR_TOKN": "x", "OAR_ADDR": "127.0.0.1:" + rt.FreePort(t)})
	alone, stderr := s.expect(exitUnreachable, "", "doctor")
	assert.Contains(t, stderr, "oar serve")
	s.Start("serve")
	for heading, report := range map[string]string{"On this machine:": alone, "Pool attic (workers: 1):": s.ok("doctor")} {
		assert.Contains(t, report, heading)
		assert.Regexp(t, `demo +ready +Version`, report)
		assert.Regexp(t, `deepseek +not ready .*npm install.*DEEPSEEK_API_KEY`, report)
		assert.Contains(t, report, "OAR_TOKN")
	}
	assert.Equal(t, "attic", parsed[diagnosis](t, s.ok("doctor", "--json")).Pools[0].Name)
}

func TestALineChoosesByNumberOrIsFreeText(t *testing.T) {
	one := openapi.Question{Choices: []openapi.Choice{{Label: "A"}, {Label: "B"}}}
	many := openapi.Question{Choices: one.Choices, MultiSelect: true}
	assert.Equal(t, []string{"B"}, choose(one, "2"))
	assert.Equal(t, []string{"B", "A"}, choose(many, "2, 1"))
	assert.Equal(t, []string{"1 2"}, choose(one, "1 2"))
	assert.Equal(t, []string{"2 apples"}, choose(many, "2 apples"))
	assert.Equal(t, []string{"3"}, choose(one, "3"))
	assert.Empty(t, choose(one, ""))
}
