package workspace

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A Source says where a conversation wants to work. The zero Source asks for a new, empty folder.
type Source struct {
	Folder string `json:"folder,omitempty" doc:"An existing folder on the worker: an absolute path, or one that starts with ~/."`
	Repo   string `json:"repo,omitempty" doc:"A git repository, as a path on the worker or a URL. The conversation gets a worktree and a branch of its own."`
	Ref    string `json:"ref,omitempty" doc:"The branch, tag or commit of repo to start from. By default its HEAD."`
}

const maxField = 4096

// transports are git's own. Any other would make it run a helper program.
var transports = []string{"https", "http", "ssh", "git", "file", "ftps", "ftp"}

var (
	// The API may run on another system than the worker, so the paths of every system pass.
	pathSyntax = regexp.MustCompile(`^(/|~$|~[/\\]|[A-Za-z]:[/\\]|\\\\)`)
	// git's short form of an ssh URL: [user@]host:path.
	scpSyntax    = regexp.MustCompile(`^(\w[\w.+@-]*@)?(\w[\w.+-]*|\[(\w[\w.+-]*@)?[\w:][\w.:%-]*\]):($|[^:-])`)
	schemeSyntax = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*$`)
	scpPassword  = regexp.MustCompile(`^[^/@]*:[^/]*@.*:`)
	// What git-check-ref-format forbids, and what git would read as an option.
	badRefSyntax = regexp.MustCompile(`^[-/.]|[ ~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$|^@$`)
)

// These never quote the repo, which may hold a secret.
var (
	errRepoSyntax = errors.New("repo must be an absolute path, a path that starts with ~/, user@host:path, " +
		"or a URL with one of the schemes " + strings.Join(transports, ", "))
	errRepoSecret = errors.New("repo must not hold a login, password or token, because it would be stored: " +
		"leave that out of the URL, and give it to git's credential helper on the worker")
)

// Validate checks a source's syntax, without looking at any file or host.
func Validate(source Source) error {
	for _, field := range [][2]string{{"folder", source.Folder}, {"repo", source.Repo}, {"ref", source.Ref}} {
		switch name, value := field[0], field[1]; {
		case len(value) > maxField:
			return fmt.Errorf("%s is longer than %d bytes", name, maxField)
		case strings.ContainsFunc(value, unicode.IsControl):
			return fmt.Errorf("%s holds a line break or another control character", name)
		}
	}
	switch {
	case source.Folder != "" && source.Repo != "":
		return errors.New("give folder or repo, not both")
	case source.Ref != "" && source.Repo == "":
		return errors.New("ref needs a repo")
	case source.Folder != "" && !isPath(source.Folder):
		return errors.New("folder must be an absolute path or start with ~/; a URL goes in repo")
	case badRefSyntax.MatchString(source.Ref):
		return fmt.Errorf("ref %q is not the name of a branch, tag or commit", source.Ref)
	case source.Repo != "" && !isPath(source.Repo):
		return validateURL(source.Repo)
	}
	return nil
}

func isPath(text string) bool { return pathSyntax.MatchString(text) }

// withPlainScheme spells a URL of one of the transports the way that git expects.
func withPlainScheme(repo string) string {
	scheme, rest, isURL := strings.Cut(repo, "://")
	if scheme = strings.ToLower(scheme); scheme == "git+ssh" || scheme == "ssh+git" {
		scheme = "ssh"
	}
	if isURL && slices.Contains(transports, scheme) {
		return scheme + "://" + rest
	}
	return repo
}

// validateURL lets an unknown scheme pass, as the worker's git may have an insteadOf rule for it.
// If not, git refuses it there.
func validateURL(repo string) error {
	scheme, rest, isURL := strings.Cut(withPlainScheme(repo), "://")
	if !isURL {
		switch {
		case scpPassword.MatchString(repo):
			return errRepoSecret
		case !scpSyntax.MatchString(repo):
			return errRepoSyntax
		}
		return nil
	}

	authority, path, _ := strings.Cut(rest, "/") // git takes paths that url.Parse does not
	u, err := url.Parse("//" + authority)
	if err != nil || !schemeSyntax.MatchString(scheme) {
		return errRepoSyntax
	}
	user := u.User.Username()
	_, hasPassword := u.User.Password()
	// Over HTTP a token often stands in the place of the user's name. A name that the path repeats,
	// as in the URLs that Azure DevOps gives out, is no token.
	mayBeToken := user != "" && scheme != "ssh" && !slices.Contains(strings.Split(path, "/"), user)
	hasQuery := strings.ContainsAny(authority, "?#") || strings.ContainsAny(path, "?#") && scheme != "file"
	if hasPassword || mayBeToken || hasQuery {
		return errRepoSecret
	}
	if (u.Hostname() == "" && scheme != "file") || strings.HasPrefix(u.Host, "-") || strings.HasPrefix(user, "-") {
		return errRepoSyntax
	}
	return nil
}
