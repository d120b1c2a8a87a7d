package workspace

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestValidSourcesPass(t *testing.T) {
	for _, source := range []Source{
		{},
		{Folder: "/srv/my app"},
		{Folder: "~"},
		{Folder: "~/code"},
		{Folder: `C:\code`},
		{Repo: "~/code", Ref: "feature/größe-2"},
		{Repo: "https://example.com/team/app.git", Ref: "v1.2.3"},
		{Repo: "ssh://git@example.com:2222/app.git", Ref: "refs/pull/1/head"},
		{Repo: "git@example.com:team/app.git", Ref: "0123abc"},
		{Repo: "alias:app"},
		{Repo: "[git@example.com:2222]:app"},
		{Repo: "me@example.com@example.com:app"},
		{Repo: "https://team@example.com/team/shop/_git/app"},
		{Repo: "file:///srv/app.git"},
	} {
		assert.NoError(t, Validate(source), "%+v", source)
	}
}

func TestBadSourcesAreRefusedWithTheCause(t *testing.T) {
	for source, cause := range map[Source]string{
		{Folder: "/a", Repo: "/b"}:                        "not both",
		{Ref: "main"}:                                     "needs a repo",
		{Folder: "code"}:                                  "absolute",
		{Folder: "~other/code"}:                           "absolute",
		{Folder: "/code\n"}:                               "control character",
		{Folder: "/" + strings.Repeat("a", maxField)}:     "longer",
		{Repo: "../code"}:                                 "absolute",
		{Repo: "--upload-pack=x"}:                         "absolute",
		{Repo: "ext::true"}:                               "schemes",
		{Repo: "ext::https://example.com/a"}:              "schemes",
		{Repo: "GIT+SSH://me:s3cret@example.com/a"}:       "credential helper",
		{Repo: "alias://s3cret@example.com/a"}:            "credential helper",
		{Repo: "[me:s3cret@example.com:22]:a"}:            "credential helper",
		{Repo: "[-option]:a"}:                             "schemes",
		{Repo: "ssh://-option/a"}:                         "schemes",
		{Repo: "https:///a"}:                              "schemes",
		{Repo: "https://me:s3cret%zz@example.com/a"}:      "schemes",
		{Repo: "https://me:s3cret@example.com/a"}:         "credential helper",
		{Repo: "https://s3cret@example.com/a"}:            "credential helper",
		{Repo: "https://example.com/a?token=s3cret"}:      "credential helper",
		{Repo: "ssh://me:s3cret@example.com/a"}:           "credential helper",
		{Repo: "me:s3cret@example.com:a"}:                 "credential helper",
		{Repo: "/code", Ref: "--force"}:                   "not the name",
		{Repo: "/code", Ref: "main:refs/heads/other"}:     "not the name",
		{Repo: "/code", Ref: "main..other"}:               "not the name",
		{Repo: "https://example.com/a", Ref: "release/*"}: "not the name",
		{Repo: "https://example.com/a", Ref: "main@{1}"}:  "not the name",
	} {
		if err := Validate(source); assert.ErrorContains(t, err, cause, "%+v", source) {
			assert.NotContains(t, err.Error(), "s3cret")
		}
	}
}
