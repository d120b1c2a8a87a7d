// Package web serves the browser client, whose build is committed so that Go alone builds the relay.
package web

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed dist
var build embed.FS

// Handler serves the client.
func Handler() http.Handler {
	files, _ := fs.Sub(build, "dist") // the name is valid
	return http.FileServerFS(files)
}
