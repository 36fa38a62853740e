package web

// This file parses and executes the dashboard's templates. The compiler does not check
// their expressions, so templates_test.go does.

import (
	"embed"
	"html/template"
	"io/fs"
	"net/url"
	"path"
	"strings"
	"sync"

	"convoy/lib/textutil"
	"convoy/lib/transcript"
)

//go:embed templates
var templateFiles embed.FS

var templateFunctions = template.FuncMap{
	"escapePath":      url.PathEscape,
	"formatAge":       formatAge,
	"formatCost":      transcript.FormatCost,
	"formatUsageCost": transcript.FormatUsageCost,
	"formatDuration":  formatDuration,
	"formatLine":      formatLine,
	"formatReason":    formatReason,
	"formatTime":      formatTime,
	"formatTokens":    transcript.FormatTokens,
	"getAssetURL":     getAssetURL,
	"getDisplayState": getDisplayState,
	"indentJSON":      indentJSON,
	"renderMarkdown":  renderMarkdown,
	"sanitizeText":    textutil.StripControlCharacters,
	"shortenID":       shortenID,
	"splitDiff":       splitDiff,
}

// getTemplates returns the cached result of parseTemplates.
var getTemplates = sync.OnceValue(parseTemplates)

// parseTemplates returns a template set for each file templates/<name>.html, by name.
// Each set also contains the templates of templates/shared.
func parseTemplates() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(templateFunctions).ParseFS(templateFiles, "templates/shared/*.html"))
	sets := map[string]*template.Template{}
	files, _ := fs.Glob(templateFiles, "templates/*.html") // the pattern is valid
	for _, file := range files {
		name := strings.TrimSuffix(path.Base(file), ".html")
		set := template.Must(shared.Clone())
		sets[name] = template.Must(set.ParseFS(templateFiles, file))
	}
	return sets
}

// renderTemplate executes the template templateName of the set setName with data.
func renderTemplate(setName, templateName string, data any) (string, error) {
	var out strings.Builder
	err := getTemplates()[setName].ExecuteTemplate(&out, templateName, data)
	return out.String(), err
}
