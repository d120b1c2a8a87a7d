package config_test

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/config"
)

var update = flag.Bool("update", false, "rewrite the table in docs/configuration.md")

func TestTheReferenceMatchesTheStruct(t *testing.T) {
	const path = "../../docs/configuration.md"
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	generated := regexp.MustCompile(`(?s)<!-- Generated.*?-->\n\n(.*)\n<!-- End`).FindSubmatchIndex(page)
	require.NotNil(t, generated, "the page has lost its markers")

	code := regexp.MustCompile(`OAR_\w+|whsec_|oar (api|worker|serve)|\S*[/_?]\S*[^\s.,;]|\S+/`)
	table := "| Variable | Default | Meaning |\n|---|---|---|\n"
	for field := range reflect.TypeFor[config.Config]().Fields() {
		doc, fallback := field.Tag.Get("doc"), field.Tag.Get("envDefault")
		require.NotEmpty(t, doc, "%s has no doc tag", field.Name)
		if fallback != "" {
			fallback = "`" + fallback + "`"
		}
		if least := field.Tag.Get("min"); least != "" {
			doc += " At least " + least + "."
		}
		table += fmt.Sprintf("| `%s` | %s | %s |\n", field.Tag.Get("env"), fallback, code.ReplaceAllString(doc, "`$0`"))
	}

	want := string(page[:generated[2]]) + table + string(page[generated[3]:])
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o600))
		return
	}
	require.Equal(t, want, string(page), "run: go test ./internal/config -update")
}
