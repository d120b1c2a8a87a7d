package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

// git runs in the rig's workspace, as the machine's user.
func (r *rig) git(args ...string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "git", args...)
	cmd.Dir, cmd.Env = r.workspace, r.host.Environ()
	output, err := cmd.CombinedOutput()
	require.NoError(r.t, err, "%s", output)
	return strings.TrimSpace(string(output))
}

// makeRepository commits whatever is in the rig's workspace to the branch main.
func (r *rig) makeRepository() {
	r.t.Helper()
	put(r.t, filepath.Join(r.host.Home(), ".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n")
	r.git("init", "--initial-branch=main")
	r.git("add", ".")
	r.git("commit", "--allow-empty", "--message=Begin")
}

func (r *rig) branches() []string {
	r.t.Helper()
	return strings.Fields(r.git("branch", "--list", "--format=%(refname:short)", "oar/*"))
}

// folders lists the folders and worktrees that the relay made.
func (r *rig) folders() []string {
	r.t.Helper()
	found, err := filepath.Glob(filepath.Join(r.host.Home(), "oar-workspaces", "[^.]*"))
	require.NoError(r.t, err)
	return found
}

func (r *rig) delete(c *relaytest.Conversation) {
	r.t.Helper()
	require.Equal(r.t, http.StatusNoContent, r.Do(http.MethodDelete, c.Path, nil).Status)
}

// awaitClearUp waits until the worker has logged all that it keeps, and no more than that is left.
func (r *rig) awaitClearUp(kept, folders, branches int) {
	r.t.Helper()
	relaytest.Eventually(r.t, "all is cleared up", func() bool {
		return strings.Count(r.Output(), "Kept the ") == kept && len(r.folders()) == folders && len(r.branches()) == branches
	})
}

// publish serves the rig's repository on loopback, to the requests that admit lets through.
func (r *rig) publish(admit func(*http.Request) bool) (url string) {
	r.t.Helper()
	r.git("update-server-info")
	files := http.FileServer(http.Dir(r.path(".git")))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !admit(request) {
			http.Error(w, "closed for repairs", http.StatusServiceUnavailable)
			return
		}
		files.ServeHTTP(w, request)
	}))
	r.t.Cleanup(server.Close)
	return server.URL
}

func TestAFailedCloneOffersRetryAndASlowOneShowsAsActivity(t *testing.T) {
	agenttest.Need(t, "git")
	r := prepare(t, demo, play{}.Script).serve()
	put(t, r.path("README"), "Ahoy.")
	r.makeRepository()
	repaired, noticed := make(chan struct{}), make(chan struct{})
	url := r.publish(func(*http.Request) bool {
		select {
		case <-repaired:
		default:
			return false
		}
		select {
		case <-noticed:
		case <-t.Context().Done():
		}
		return true
	})
	c := r.Create(object{"repo": url})
	message := c.Reach(c.Queue("hello"), turn.Failed)
	assert.Equal(t, turn.CodeCloneFailed, message.Failure.Code)
	assert.Regexp(t, url+".*503", message.Failure.Note)
	assert.Equal(t, []string{"Retry"}, buttons(message))

	close(repaired)
	c.Act("retry", message)
	c.Until("the wait shows", func() bool {
		return slices.ContainsFunc(c.Activity(message), func(a turn.Activity) bool { return a.Attempt == 2 && strings.Contains(a.Summary, url) })
	})
	close(noticed)
	assert.Equal(t, "echo: hello", c.Reach(message, turn.Done).Reply)
	assert.Equal(t, "Ahoy.", read(t, filepath.Join(c.Get().Workspace, "README")))
}

func TestBusyConversationsThatShareAFolderSaySo(t *testing.T) {
	r := prepare(t, demo, play{}.Script).serve()
	link := filepath.Join(r.host.Home(), "link")
	require.NoError(t, os.Symlink(r.workspace, link))
	first, second, idle, elsewhere := r.open(turn.ModeAgent), r.Create(object{"workspace": link}), r.open(turn.ModeAgent), r.Create(nil)
	var sleeping []turn.Message
	for _, c := range []*relaytest.Conversation{first, second, elsewhere} {
		sleeping = append(sleeping, c.Queue("/sleep 1h"))
		c.AwaitTool(sleeping[len(sleeping)-1])
	}

	assert.Equal(t, []string{second.ID}, first.Get().SharesFolderWith)
	assert.Equal(t, []string{first.ID}, second.Get().SharesFolderWith)
	assert.Empty(t, idle.Get().SharesFolderWith)
	assert.Empty(t, elsewhere.Get().SharesFolderWith)
	second.Reach(second.Act("stop", sleeping[1]), turn.Stopped)
	assert.Empty(t, first.Get().SharesFolderWith)
}

func TestDeletingKeepsWorkThatExistsNowhereElseAndRemovesTheRest(t *testing.T) {
	agenttest.Need(t, "git")
	r := prepare(t, demo, play{}.Script).serve()
	r.makeRepository()
	var all []*relaytest.Conversation
	begin := func(options object) turn.Conversation {
		c := r.Create(options)
		say(c, "hello")
		all = append(all, c)
		return c.Get()
	}
	commit := func(c turn.Conversation) { r.git("-C", c.Workspace, "commit", "--allow-empty", "--message="+c.ID) }
	inRepo := object{"repo": r.workspace}
	merged, committed, dirty, filled := begin(inRepo), begin(inRepo), begin(inRepo), begin(nil)
	begin(inRepo)
	begin(nil)
	begin(object{"workspace": r.workspace})
	commit(merged)
	r.git("merge", merged.Branch)
	commit(committed)
	put(t, filepath.Join(dirty.Workspace, "draft"), "words")
	put(t, filepath.Join(filled.Workspace, "draft"), "words")

	for _, c := range all {
		r.delete(c)
	}
	r.awaitClearUp(3, 2, 2)
	assert.ElementsMatch(t, []string{dirty.Workspace, filled.Workspace}, r.folders())
	assert.ElementsMatch(t, []string{dirty.Branch, committed.Branch}, r.branches())
	assert.Equal(t, "words", read(t, filepath.Join(dirty.Workspace, "draft")))
	assert.Equal(t, merged.ID, r.git("log", "-1", "--format=%s"))
}

func TestASubfolderAsRepoPutsTheAgentInThatFolderOfAWorktree(t *testing.T) {
	agenttest.Need(t, "git")
	r := prepare(t, demo, play{}.Script).serve()
	require.NoError(t, os.Mkdir(r.path("shop"), 0o700))
	put(t, r.path("shop/README"), "Ahoy.")
	r.makeRepository()
	c := r.Create(object{"repo": r.path("shop")})
	say(c, "hello")
	assert.Equal(t, filepath.Join(r.folders()[0], "shop"), c.Get().Workspace)
	assert.Equal(t, "Ahoy.", read(t, filepath.Join(c.Get().Workspace, "README")))

	r.delete(c)
	r.awaitClearUp(0, 0, 0)
}
