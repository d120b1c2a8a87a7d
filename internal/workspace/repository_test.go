package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

// script runs git commands in the home folder, where "repo" is a link to the fixture's repository.
// Semicolons part the commands, and $HOME is expanded.
func (f *fixture) script(commands string) {
	f.t.Helper()
	require.NoError(f.t, os.Symlink(f.repo, filepath.Join(f.home, "repo")))
	for command := range strings.SplitSeq(strings.ReplaceAll(commands, "$HOME", f.home), ";") {
		if command != "" {
			f.sh(f.home, strings.Fields(command)...)
		}
	}
}

func TestWhateverGitClonesGivesAWorktree(t *testing.T) {
	const (
		bare      = "clone --bare repo app.git"
		linked    = "-C repo worktree add $HOME/linked"
		submodule = "init super; -C super -c protocol.file.allow=always submodule add $HOME/repo lib"
		shallow   = "-C repo commit --allow-empty -m Second; clone --depth=1 file://$HOME/repo shallow"
	)
	for name, c := range map[string]struct{ setup, repo string }{
		"bare":                     {bare, "~/app.git"},
		"bare, if named only":      {bare + "; config --global safe.bareRepository explicit", "~/app.git"},
		"no suffix":                {bare, "~/app/"},
		"no suffix, not bare":      {"clone repo app.git", "~/app"},
		".git folder":              {"", "~/repo/.git"},
		"linked worktree":          {linked, "~/linked"},
		".git file":                {linked, "~/linked/.git"},
		"submodule":                {submodule, "~/super/lib"},
		"submodule's .git":         {submodule, "~/super/.git/modules/lib"},
		"bundle":                   {"-C repo bundle create $HOME/app.pack --all", "~/app.pack"},
		"bundle of a branch":       {"-C repo bundle create $HOME/app.bundle main", "~/app"},
		"bundle of HEAD":           {"-C repo bundle create $HOME/app.bundle HEAD", "~/app.bundle"},
		"bundle of a tag":          {"-C repo tag v1; -C repo bundle create $HOME/app.bundle v1", "~/app.bundle"},
		"shallow":                  {shallow, "~/shallow"},
		"shallow URL":              {shallow, "file://$HOME/shallow"},
		"partial":                  {"-C repo config uploadpack.allowFilter true; clone --bare --filter=blob:none file://$HOME/repo app", "~/app"},
		"HEAD on a missing branch": {bare + "; -C app.git symbolic-ref HEAD refs/heads/master", "file://$HOME/app"},
		"detached URL":             {"-C repo switch --detach; -C repo branch -D main", "file://$HOME/repo"},
		"URL with a space":         {"", "file://$HOME/my repo/"},
		"URL with an escape":       {"", "FILE://$HOME/my%20repo"},
		"URL with signs":           {"clone repo 100%#1", "file://$HOME/100%#1"},
		"alias":                    {"config --global url.$HOME/.insteadOf home:", "home:repo"},
		"alias like a scheme":      {"config --global url.$HOME/.insteadOf home://", "home://repo"},
		"ssh":                      {"", "git@host.invalid:repo"},
		"git+ssh":                  {"", "git+ssh://git@host.invalid/~/repo"},
		"ssh+git in upper case":    {"", "SSH+GIT://host.invalid$HOME/repo/"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.write(f.home, "ssh", "cd; shift; eval \"$1\"\n") // runs here what ssh would run on the host
			f.Manager = New(f.root, append(f.environ, "GIT_SSH_COMMAND=sh ~/ssh", "GIT_SSH_VARIANT=simple"))
			f.script(c.setup)
			source := Source{Repo: strings.ReplaceAll(c.repo, "$HOME", f.home)}

			place := f.prepare("c1", source)
			require.Equal(t, place.Path, f.sh(place.Path, "rev-parse", "--show-toplevel"))
			require.Equal(t, "a", f.read(place.Path, "a.txt"))
			require.Equal(t, []string{"modified a.txt"}, f.changes(place.Path, func() { f.commit(place.Path, "a.txt", "work") }))
			watch := f.watch(place)
			f.delete(place.Path, "")
			f.mend(watch, source)
			require.Equal(t, "work", f.read(place.Path, "a.txt"))

			require.Equal(t, "a", f.read(f.prepare("c2", source).Path, "a.txt"))
			require.Empty(t, f.remove("c2", source))
			require.Contains(t, f.remove("c1", source), "Kept the branch")
		})
	}
}

func TestCloneTakesTheRemotesObjectFormat(t *testing.T) {
	f := newFixture(t)
	f.script("init --object-format=sha256 app")
	commit := f.commit(filepath.Join(f.home, "app"), "a.txt", "a")
	require.Equal(t, commit, f.sh(f.prepare("c1", Source{Repo: "file://" + f.home + "/app"}).Path, "rev-parse", "HEAD"))
}

func TestConversationOutlivesItsBundle(t *testing.T) {
	f := newFixture(t)
	f.script("-C repo bundle create $HOME/app.bundle --all")
	source := Source{Repo: "~/app.bundle"}
	f.delete(f.prepare("c1", source).Path, "")
	f.delete(f.home, "app.bundle")
	require.Equal(t, "a", f.read(f.prepare("c1", source).Path, "a.txt"))
	require.Empty(t, f.remove("c1", source))
}

func TestReadOnlyRepositoryIsCloned(t *testing.T) {
	f := newFixture(t)
	gitDir := filepath.Join(f.repo, ".git")
	require.NoError(t, os.Chmod(gitDir, 0o500))
	defer func() { require.NoError(t, os.Chmod(gitDir, 0o700)) }()
	f.commit(f.prepare("c1", Source{Repo: f.repo}).Path, "a.txt", "work")
	require.Empty(t, f.sh(f.repo, "branch", "--list", "oar/*"))
}

func TestEmptyRepositoryGivesABranchWithoutCommits(t *testing.T) {
	for _, repo := range []string{"~/empty", "file://$HOME/empty"} {
		f := newFixture(t)
		f.script("init empty")
		source := Source{Repo: strings.ReplaceAll(repo, "$HOME", f.home)}
		place := f.prepare("c1", source)
		watch := f.watch(place)
		f.write(place.Path, "draft", "words")
		f.delete(f.sh(place.Path, "rev-parse", "--git-dir"), "")
		f.mend(watch, source)

		require.Equal(t, []string{"added a.txt"}, f.changes(place.Path, func() { f.commit(place.Path, "a.txt", "work") }))
		require.Equal(t, "1", f.sh(place.Path, "rev-list", "--count", "oar/c1"))
		require.Equal(t, "## No commits yet on oar/c2", f.sh(f.prepare("c2", source).Path, "status", "--short", "--branch"))
		require.Empty(t, f.remove("c2", source))
	}
}

func TestUnusableSourceFailsWithTheCauseAndLeavesNoBranch(t *testing.T) {
	f := newFixture(t)
	f.script("-C repo branch other; clone --bare repo headless; -C headless symbolic-ref HEAD refs/heads/master")
	f.write(f.home, "plain/file", "")
	f.write(f.repo, "untracked/file", "")
	for repo, why := range map[string]string{
		"~/gone":           "does not exist",
		"~/plain":          "not a git repository",
		"~/plain/file":     "not a git repository",
		"~/headless":       "name a ref, such as main or other",
		"~/repo/untracked": "has no folder untracked in HEAD",
		"~/repo/a.txt":     "has no folder a.txt in HEAD",
		"~/repo/no/such":   "has no folder no/such in HEAD",
		"helper://a/b":     "transport 'helper' not allowed",
	} {
		_, err := f.Prepare(t.Context(), "c1", Source{Repo: repo}, nil)
		requireFault(t, err, turn.CodeCloneFailed, why)
	}
	require.Empty(t, f.sh(f.repo, "branch", "--list", "oar/*"))
}

func TestSubfolderGivesAWorktreeWithTheAgentInIt(t *testing.T) {
	for name, c := range map[string]struct{ setup, repo, ref string }{
		"checkout":            {"", "~/repo/apps/my shop/", ""},
		"bare":                {"clone --bare repo app.git", "~/app.git/apps/my shop", ""},
		"linked worktree":     {"-C repo worktree add $HOME/linked", "~/linked/apps/my shop", ""},
		"only in the ref":     {"-C repo switch --detach HEAD^", "~/repo/apps/my shop", "main"},
		"left out of the set": {"-C repo sparse-checkout set other", "~/repo/apps/my shop", ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.commit(f.repo, "apps/my shop/main.go", "package main")
			f.script(c.setup)
			source, top := Source{Repo: c.repo, Ref: c.ref}, filepath.Join(f.root, "c1")
			place := f.prepare("c1", source)
			require.Equal(t, filepath.Join(top, "apps", "my shop"), place.Path)

			for _, damaged := range []string{place.Path, top, filepath.Join(top, ".git")} {
				watch := f.watch(place)
				f.delete(damaged, "")
				f.mend(watch, source)
				require.Equal(t, "package main", f.read(place.Path, "main.go"))
			}
			require.Equal(t, []string{"modified ../../a.txt", "modified main.go"}, f.changes(place.Path, func() {
				f.write(place.Path, "main.go", "work")
				f.write(top, "a.txt", "work")
			}))

			f.write(place.Path, "main.go", "package main")
			require.Contains(t, f.remove("c1", source), "Kept the worktree "+top)
			f.write(top, "a.txt", "a")
			require.Empty(t, f.remove("c1", source))
			require.NoDirExists(t, top)
		})
	}
}
