package workspace

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/oar-relay/oar/internal/turn"
)

func TestEachConversationHasItsOwnWorktreeAndBranch(t *testing.T) {
	onPathAndURL(t, func(t *testing.T, f *fixture, repo string) {
		one, two := f.prepare("c1", Source{Repo: repo}), f.prepare("c2", Source{Repo: repo})
		require.Equal(t, "oar/c1", one.Branch)
		require.Equal(t, "oar/c1", f.sh(one.Path, "branch", "--show-current"))

		f.commit(one.Path, "a.txt", "changed")
		require.Equal(t, "a", f.read(two.Path, "a.txt"))
		require.Equal(t, "a", f.read(f.repo, "a.txt"))
		require.Equal(t, "main", f.sh(f.repo, "branch", "--show-current"))
	})
}

func TestPreparedWorktreeNeedsNoGit(t *testing.T) {
	f := newFixture(t)
	place := f.prepare("c1", Source{Repo: f.repo})
	t.Setenv("PATH", "")
	place.Created = false
	require.Equal(t, place, f.prepare("c1", Source{Repo: f.repo}))

	_, err := f.Prepare(t.Context(), "c2", Source{Repo: f.repo}, nil)
	requireFault(t, err, turn.CodeCloneFailed, "git is not installed")
}

func TestNewConversationStartsFromTheCurrentRef(t *testing.T) {
	onPathAndURL(t, func(t *testing.T, f *fixture, repo string) {
		f.prepare("before", Source{Repo: repo})
		tagged := f.commit(f.repo, "a.txt", "tagged")
		f.sh(f.repo, "tag", "--annotate", "--message", "One", "v1")
		f.sh(f.repo, "switch", "--detach")
		proposed := f.commit(f.repo, "a.txt", "proposed")
		f.sh(f.repo, "update-ref", "refs/pull/1/head", proposed)
		f.sh(f.repo, "switch", "--create", "feature/x", "main")
		latest := f.commit(f.repo, "a.txt", "latest")

		for i, c := range [][2]string{
			{"", latest},
			{"HEAD", latest},
			{"feature/x", latest},
			{"main", tagged},
			{"refs/heads/main", tagged},
			{"v1", tagged},
			{tagged, tagged},
			{tagged[:10], tagged},
			{"refs/pull/1/head", proposed},
		} {
			id, source := fmt.Sprint("c", i), Source{Repo: repo, Ref: c[0]}
			require.Equal(t, c[1], f.sh(f.prepare(id, source).Path, "rev-parse", "HEAD"), c[0])
			if repo != f.repo {
				require.Empty(t, f.remove(id, source), c[0])
			}
		}
	})
}

func TestUnknownRefFailsAndWorksOnceItExists(t *testing.T) {
	onPathAndURL(t, func(t *testing.T, f *fixture, repo string) {
		source := Source{Repo: repo, Ref: "later"}
		_, err := f.Prepare(t.Context(), "c1", source, nil)
		requireFault(t, err, turn.CodeCloneFailed, `no branch, tag or commit called "later"`)

		f.sh(f.repo, "branch", "later")
		f.prepare("c1", source)
	})
}

func TestCrowdFromSeveralProcessesSharesOneRepository(t *testing.T) {
	// Two processes at a time prepare the same ten conversations.
	if root := os.Getenv("CROWD_ROOT"); root != "" {
		var crowd errgroup.Group
		m := New(root, os.Environ())
		for i := range 10 {
			crowd.Go(func() error {
				_, err := m.Prepare(t.Context(), fmt.Sprint(os.Getenv("CROWD_NAME"), i), Source{Repo: os.Getenv("CROWD_REPO")}, nil)
				return err
			})
		}
		require.NoError(t, crowd.Wait())
		return
	}

	self, err := os.Executable()
	require.NoError(t, err)
	pattern := "-test.run=^" + t.Name() + "$"
	onPathAndURL(t, func(t *testing.T, f *fixture, repo string) {
		var processes errgroup.Group
		for _, name := range []string{"a", "a", "b", "b"} {
			processes.Go(func() error {
				cmd := exec.CommandContext(t.Context(), self, pattern)
				cmd.Env = append(testEnviron(f.home), "CROWD_ROOT="+f.root, "CROWD_NAME="+name, "CROWD_REPO="+repo)
				if out, err := cmd.CombinedOutput(); err != nil {
					return fmt.Errorf("%w: %s", err, out)
				}
				return nil
			})
		}
		require.NoError(t, processes.Wait())

		require.Equal(t, 20, strings.Count(f.sh(filepath.Join(f.root, "a0"), "worktree", "list"), "[oar/"))
		for i := range 20 {
			id := fmt.Sprint([]string{"a", "b"}[i/10], i%10)
			require.Equal(t, "## oar/"+id, f.sh(filepath.Join(f.root, id), "status", "--short", "--branch"))
		}
	})
}

func TestConversationsThatWaitTogetherShareAFetch(t *testing.T) {
	f := newFixture(t)
	f.slowAfter = 0
	var waiting sync.WaitGroup
	waiting.Add(10)
	var requests atomic.Int32
	url := f.serve(func(_ http.ResponseWriter, r *http.Request) bool {
		waiting.Wait()
		if r.Method == http.MethodGet {
			requests.Add(1)
		}
		return false
	})

	var crowd errgroup.Group
	for i := range 10 {
		crowd.Go(func() error {
			_, err := f.Prepare(t.Context(), fmt.Sprint("c", i), Source{Repo: url}, func(string) { waiting.Done() })
			return err
		})
	}
	require.NoError(t, crowd.Wait())
	require.LessOrEqual(t, requests.Load(), int32(5), "one to create the clone, and two updates of two each")
}

func TestWhatACrashLeftIsRepaired(t *testing.T) {
	onPathAndURL(t, func(t *testing.T, f *fixture, repo string) {
		place := f.prepare("c1", Source{Repo: repo})
		r, err := f.repositoryOf(t.Context(), repo)
		require.NoError(t, err)
		f.write(f.root, pendingFolder+"/c1", "")
		f.delete(place.Path, "a.txt")
		f.write(r.gitDir, "worktrees/c1/locked", "initializing")
		f.write(r.gitDir, "worktrees/c1/index.lock", "")
		f.write(r.gitDir, "refs/heads/oar/c1.lock", "")
		f.write(r.gitDir, "refs/remotes/origin/main.lock", "")
		require.NoError(t, writeFile(r.fetchRecord(), "unfinished"))
		f.commit(f.repo, "b.txt", "something to fetch")

		require.Equal(t, place, f.prepare("c1", Source{Repo: repo}))
		require.Equal(t, "a", f.read(place.Path, "a.txt"))
		f.commit(place.Path, "a.txt", "works")
	})
}

func TestCheckoutThatOutlivesItsWorkerIsWaitedFor(t *testing.T) {
	if root := os.Getenv("WORKER_ROOT"); root != "" {
		_, err := New(root, os.Environ()).Prepare(t.Context(), "c1", Source{Repo: "~/my repo"}, nil)
		t.Fatal("the worker should have been killed", err)
	}

	f := newFixture(t)
	f.commit(f.repo, ".gitattributes", "b.txt filter=slow\n")
	f.write(f.home, "hold", "")
	f.sh(f.repo, "config", "filter.slow.smudge", "touch ~/holding; while [ -e ~/hold ]; do sleep 0.05; done; cat")
	self, err := os.Executable()
	require.NoError(t, err)
	worker := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	worker.Env = append(testEnviron(f.home), "WORKER_ROOT="+f.root)
	require.NoError(t, worker.Start())
	require.Eventually(t, func() bool { return exists(filepath.Join(f.home, "holding")) }, time.Minute, 10*time.Millisecond)
	require.NoError(t, worker.Process.Kill())
	require.Error(t, worker.Wait())

	f.sh(f.repo, "config", "--unset", "filter.slow.smudge")
	brief, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	_, err = f.Prepare(brief, "c1", Source{Repo: f.repo}, nil)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	f.delete(f.home, "hold")
	place := f.prepare("c1", Source{Repo: f.repo})
	require.Equal(t, "## oar/c1", f.sh(place.Path, "status", "--short", "--branch"))
}

func TestDeletedWorktreeComesBackWithItsCommits(t *testing.T) {
	onPathAndURL(t, func(t *testing.T, f *fixture, repo string) {
		f.commit(f.prepare("c1", Source{Repo: repo}).Path, "a.txt", "work")
		f.delete(f.root, "c1")
		link := filepath.Join(f.home, "link")
		require.NoError(t, os.Symlink(f.root, link))
		f.Manager = New(link, f.environ) // git recorded the path without the link
		require.Equal(t, "work", f.read(f.prepare("c1", Source{Repo: repo}).Path, "a.txt"))
	})
}

func TestRemoteThatWantsAPasswordFailsWithoutAsking(t *testing.T) {
	f := newFixture(t)
	url := f.serve(func(w http.ResponseWriter, r *http.Request) bool {
		if _, password, _ := r.BasicAuth(); password == "s3cret" {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	askpass := filepath.Join(f.home, "askpass")
	ran := f.tripwire(askpass)
	f.sh(f.home, "config", "--global", "core.askPass", askpass)

	_, err := f.Prepare(t.Context(), "c1", Source{Repo: url}, nil)
	requireFault(t, err, turn.CodeCloneFailed, "could not read Username")
	require.NoFileExists(t, ran)

	f.write(f.home, ".git-credentials", strings.Replace(strings.TrimSuffix(url, "/repo.git"), "://", "://me:s3cret@", 1)+"\n")
	f.sh(f.home, "config", "--global", "credential.helper", "store")
	f.prepare("c1", Source{Repo: url})
}

func TestGitsReasonIsShownWithoutCredentials(t *testing.T) {
	f := newFixture(t)
	url := f.serve(func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, "moved to https://me:s3cret@example.com/app", http.StatusForbidden)
		return true
	})
	_, err := f.Prepare(t.Context(), "c1", Source{Repo: url}, nil)
	requireFault(t, err, turn.CodeCloneFailed, "moved to https://***@example.com/app")
	require.ErrorContains(t, err, "403")
}

func TestSilentRemoteTimesOut(t *testing.T) {
	f := newFixture(t)
	f.stallAfter = 100 * time.Millisecond
	url := f.serve(func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	})
	_, err := f.Prepare(t.Context(), "c1", Source{Repo: url}, nil)
	requireFault(t, err, turn.CodeCloneFailed, "git ls-remote made no progress for 100ms")
}

func TestSlowCloneIsAnnouncedAndCanBeStoppedAndRetried(t *testing.T) {
	f := newFixture(t)
	f.slowAfter = 0
	ctx, stop := context.WithCancel(t.Context())
	lines := make(chan string, 1)
	var line atomic.Value
	url := f.serve(func(_ http.ResponseWriter, r *http.Request) bool {
		if ctx.Err() != nil {
			return false
		}
		line.Store(<-lines)
		stop()
		<-r.Context().Done()
		return true
	})

	_, err := f.Prepare(ctx, "c1", Source{Repo: url}, func(line string) { lines <- line })
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, "Cloning "+url, line.Load())
	require.Equal(t, "a", f.read(f.prepare("c1", Source{Repo: url}).Path, "a.txt"))
}

func TestCheckoutRunsNoHookAndIgnoresAnInheritedRepository(t *testing.T) {
	f := newFixture(t)
	ran := f.tripwire(filepath.Join(f.repo, ".git", "hooks", "post-checkout"))
	f.Manager = New(f.root, append(testEnviron(f.home), "GIT_DIR="+filepath.Join(f.home, "elsewhere")))
	f.prepare("c1", Source{Repo: f.repo})
	require.NoFileExists(t, ran)
}
