// Package web serves the browser client, whose build is committed so that Go alone builds the relay.
package web

import (
	"embed"
	"io/fs"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzhttp"
)

//go:embed dist
var build embed.FS

// The page shows what agents write, so it may run only its own scripts and reach only its own host.
var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; " +
		"connect-src 'self'; manifest-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Permissions-Policy":           "camera=(), geolocation=(), microphone=()",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
}

// Handler serves the client: its files, and its one page at each address that the client routes itself.
func Handler() http.Handler {
	files, _ := fs.Sub(build, "dist") // the name is valid
	mux := http.NewServeMux()
	for _, address := range []string{"/{$}", "/c/{id}", "/settings", "/settings/"} {
		mux.HandleFunc(address, func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, files, "index.html") })
	}
	mux.HandleFunc("/{file...}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, files, r.PathValue("file")) })
	return gzhttp.GzipHandler(mux)
}

func serveFile(w http.ResponseWriter, r *http.Request, files fs.FS, name string) {
	for header, value := range securityHeaders {
		w.Header().Set(header, value)
	}
	if info, err := fs.Stat(files, name); err != nil || info.IsDir() {
		http.NotFound(w, r)
		return
	}
	if strings.HasPrefix(name, "assets/") { // named by their content
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	} else {
		w.Header().Set("Cache-Control", "no-cache")
	}
	http.ServeFileFS(w, r, files, name)
}
