package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

// This runs the real git, as only that can say what it prints for a name.
func FuzzAFileOfAnyNameIsListedByThatName(f *testing.F) {
	for _, name := range []string{"a b", " 1 .M\t\"x\"\\", "line\nend\n", "# branch.oid 0", ":100644 é", "-"} {
		f.Add(name, true)
		f.Add(name, false)
	}
	f.Fuzz(func(t *testing.T, name string, commit bool) {
		f := newFixture(t)
		dir := filepath.Join(f.repo, "sub folder")
		f.commit(dir, ".gitignore", "!*\n")
		if strings.HasPrefix(strings.ToLower(name), ".git") || strings.Contains(name, "/") || os.WriteFile(filepath.Join(dir, name), nil, 0o600) != nil {
			return // git or the file system reserves it
		}
		if _, err := f.try(dir, "add", "--all"); err != nil {
			return
		}
		f.sh(dir, "rm", "--cached", "--force", "--", ":(literal)"+name)
		f.delete(dir, name)

		for _, step := range [][2]string{{"added", "one"}, {"modified", "two"}} {
			assert.Equal(t, []string{step[0] + " " + name}, f.changes(dir, func() {
				if f.write(dir, name, step[1]); commit {
					f.commit(dir, name, step[1])
				}
			}))
			f.sh(dir, "add", "--all")
		}
	})
}

func FuzzGitsComplaintIsOneShortLineWithoutThePassword(f *testing.F) {
	f.Add("hint: no\nfatal: unable to access '", "': 403\r\n", uint8(7))
	for length := 2010; length < 2040; length += 3 { // the cut then falls within the URL
		f.Add("fatal: ", strings.Repeat("x", length), uint8(200))
		f.Add("fatal: ", " "+strings.Repeat("x", length), uint8(0))
	}
	f.Fuzz(func(t *testing.T, before, after string, size uint8) {
		if strings.Contains(before+after, "§") {
			return
		}
		stderr := tail{written: func() {}}
		for chunk := range slices.Chunk([]byte(before+"https://user:§§§§§§@example.com"+after), int(size)+1) {
			_, _ = stderr.Write(chunk)
		}
		reason := stderr.reason()
		assert.NotContains(t, reason, "§")
		assert.True(t, utf8.ValidString(reason) && !strings.ContainsAny(reason, "\r\n") && len(reason) < 4<<10, "%q", reason)
	})
}

func FuzzASourceThatPassesIsNoOptionAndHasNoPassword(f *testing.F) {
	for _, repo := range []string{"/srv/a", "git@host:a.git", "ssh://git@[::1]/a", "ssh://-oProxyCommand=x/a", "https://u:p@host/a", "ext::sh", "u:p@host:a"} {
		f.Add(repo, "main")
	}
	f.Add("~/a", "--upload-pack=x")
	f.Fuzz(func(t *testing.T, repo, ref string) {
		if Validate(Source{Repo: repo, Ref: ref}) != nil {
			return
		}
		assert.NotRegexp(t, `^(-|\w+::|\w+://([^/]*@)?-|\w+://[^/@]*:[^/]*@)`, repo)
		assert.NotRegexp(t, `^-|[\x00-\x20:]`, ref)
	})
}
