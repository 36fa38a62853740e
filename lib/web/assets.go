package web

// This file serves the dashboard's scripts, style sheets and icon.

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"sync"

	"convoy/lib/exitcode"
	"convoy/lib/textutil"
)

//go:embed assets
var assetFiles embed.FS

// getAssetVersion returns a hash of all assets. It is part of their URLs, so browsers can cache them indefinitely.
var getAssetVersion = sync.OnceValue(func() string {
	hash := sha256.New()
	paths, _ := fs.Glob(assetFiles, "assets/*") // the pattern is valid
	for _, path := range paths {
		data, _ := assetFiles.ReadFile(path) // the file is in memory
		hash.Write(data)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
})

func getAssetURL(name string) string { return "/assets/" + name + "?" + getAssetVersion() }

func (s *Server) getAsset(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("file")
	path := "assets/" + name
	if _, err := fs.Stat(assetFiles, path); err != nil {
		return exitcode.NoResult.Errorf("there is no asset %q", textutil.TruncateUTF8(name, 80))
	}
	w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	http.ServeFileFS(w, r, assetFiles, path)
	return nil
}
