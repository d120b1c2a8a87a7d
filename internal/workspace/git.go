package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

// git runs the git program in one folder. Its methods return changed copies.
type git struct {
	dir     string
	environ []string
	options []string
	// patience is how long git may go without a word on its standard error.
	patience time.Duration
	// inherited are files that git keeps open.
	inherited []*os.File
}

// redirections would point git at another repository, as they do when the relay starts from a hook.
var redirections = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY",
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_PREFIX", "GIT_CONFIG",
}

func newGit(environ []string) git {
	environ = slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(redirections, name)
	})
	return git{
		environ: append(environ,
			"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
			"GIT_ALLOW_PROTOCOL="+strings.Join(transports, ":"),
			"GIT_OPTIONAL_LOCKS=0", // or git status would rewrite the index
			"LC_ALL=C",
		),
		options: []string{
			"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=",
			"-c", "gc.auto=0", "-c", "maintenance.auto=false",
		},
		patience: 10 * time.Minute,
	}
}

func (g git) in(dir string) git {
	g.dir = dir
	return g
}

func (g git) withEnv(variables ...string) git {
	g.environ = slices.Concat(g.environ, variables)
	return g
}

// withoutFilters turns off the content filters that the repository's own configuration defines.
// They are programs, and git status runs them on any file whose time has changed.
func (g git) withoutFilters(ctx context.Context) (git, error) {
	out, err := g.run(ctx, "config", "--list", "--show-scope", "--name-only", "-z")
	if err != nil {
		return g, err
	}
	g = g.withEnv("GIT_EMPTY_VALUE=")
	for scope, key := range pairs(out) {
		if (scope == "local" || scope == "worktree") && strings.HasPrefix(key, "filter.") {
			filter := key[:strings.LastIndexByte(key, '.')]
			for _, setting := range []string{".clean", ".process", ".required"} {
				// Unlike -c, this takes a name with an equals sign in it.
				g.options = append(slices.Clip(g.options), "--config-env="+filter+setting+"=GIT_EMPTY_VALUE")
			}
		}
	}
	return g, nil
}

// run returns what git printed, less the last line end. Its error gives git's reason.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(g.patience, func() {
		cancel(fmt.Errorf("git %s made no progress for %s", args[0], g.patience))
	})
	defer stall.Stop()

	var stdout bytes.Buffer
	stderr := tail{written: func() { stall.Reset(g.patience) }}
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"-C", g.dir}, g.options, args)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = g.environ, &stdout, &stderr
	cmd.ExtraFiles, cmd.WaitDelay = g.inherited, 2*time.Second
	detach(cmd)

	switch err := cmd.Run(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // a shared ssh connection keeps the pipes open
		return strings.TrimSuffix(stdout.String(), "\n"), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("git is not installed on the worker")
	case stderr.reason() == "":
		return "", fmt.Errorf("git %s: %w", args[0], err)
	default:
		return "", errors.New(stderr.reason())
	}
}

// A tail keeps the end of git's standard error.
type tail struct {
	text    []byte
	written func()
	// inWord says that text begins within a word whose start was cut off.
	inWord bool
}

func (t *tail) Write(p []byte) (int, error) {
	const limit = 2048
	t.written()
	t.text = append(t.text, p...)
	if excess := len(t.text) - limit; excess > 0 {
		t.text, t.inWord = t.text[excess:], true
	}
	if t.inWord { // its rest could be a password without the scheme that gives it away
		t.text = bytes.TrimLeftFunc(t.text, func(r rune) bool { return r != ' ' && r != '\r' && r != '\n' })
		t.inWord = len(t.text) == 0
	}
	return len(p), nil
}

var (
	chatter     = regexp.MustCompile(`^(hint:|Preparing worktree|From |remote: (Total|Enumerating)| [ *+=t-] )|: +\d+% \(`)
	credentials = regexp.MustCompile(`://[^\s/]*@`)
)

func (t *tail) reason() string {
	var lines []string
	for line := range strings.FieldsFuncSeq(string(t.text), func(r rune) bool { return r == '\r' || r == '\n' }) {
		if !chatter.MatchString(line) {
			lines = append(lines, strings.TrimSpace(strings.TrimPrefix(line, "fatal: ")))
		}
	}
	text := strings.TrimRight(strings.Join(lines, " "), ". ")
	return strings.ToValidUTF8(credentials.ReplaceAllString(text, "://***@"), "?")
}

// pairs yields fields that each end in a NUL, two at a time.
func pairs(text string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for text != "" {
			var first, second string
			first, text, _ = strings.Cut(text, "\x00")
			second, text, _ = strings.Cut(text, "\x00")
			if !yield(first, second) {
				return
			}
		}
	}
}
