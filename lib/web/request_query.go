package web

// This file validates and parses the query parameters of API requests.

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/textutil"
	"convoy/schema"
)

// getDeclaredParameters returns the names of the query parameters that schema/openapi.json declares, by route pattern.
var getDeclaredParameters = sync.OnceValue(func() map[string][]string {
	var document struct {
		Paths map[string]map[string]struct {
			Parameters []struct {
				Ref string `json:"$ref"`
			}
		}
		Components struct {
			Parameters map[string]struct{ Name, In string }
		}
	}
	if err := decodeJSONValue(schema.OpenAPI, &document); err != nil {
		panic(err) // the document is embedded, and tests parse it
	}
	namesByPattern := map[string][]string{}
	for routePath, operations := range document.Paths {
		for method, operation := range operations {
			var names []string
			for _, reference := range operation.Parameters {
				parameter := document.Components.Parameters[path.Base(reference.Ref)]
				if parameter.In == "query" {
					names = append(names, parameter.Name)
				}
			}
			namesByPattern[strings.ToUpper(method)+" "+routePath] = names
		}
	}
	return namesByPattern
})

// checkQueryParameters rejects an API request that has an undeclared query parameter.
// Ignoring a misspelled filter would give a wrong result without any warning.
func checkQueryParameters(r *http.Request) error {
	if r.URL.RawQuery == "" {
		return nil
	}
	declared, isAPIRoute := getDeclaredParameters()[r.Pattern]
	if !isAPIRoute {
		return nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return exitcode.Usage.Errorf("invalid query string: %w", err)
	}
	for name := range query {
		if slices.Contains(declared, name) {
			continue
		}
		shortName := textutil.TruncateUTF8(name, 80)
		if len(declared) == 0 {
			return exitcode.Usage.Errorf("unknown parameter %q: %s takes none", shortName, r.Pattern)
		}
		return exitcode.Usage.Errorf("unknown parameter %q", shortName).Hintf("%s", config.SuggestName(name, declared))
	}
	return nil
}

// maxQueryInteger is the largest value of an integer parameter.
const maxQueryInteger = 1 << 40

// A queryParser parses query parameters. It keeps its first error in err, so a caller checks only once.
type queryParser struct {
	url.Values
	err error
}

// recordError keeps err unless there is an earlier error.
func (p *queryParser) recordError(err error) {
	if p.err == nil {
		p.err = err
	}
}

// parseInteger returns the non-negative integer parameter name, or 0 if it is absent.
func (p *queryParser) parseInteger(name string) int {
	if !p.Has(name) {
		return 0
	}
	value, err := strconv.Atoi(p.Get(name))
	if err != nil || value < 0 || value > maxQueryInteger {
		p.recordInvalidValue(name, "an integer from 0 to "+strconv.Itoa(maxQueryInteger))
	}
	return value
}

// parseBool returns the boolean parameter name. A parameter without a value, as in "?raw", is true.
func (p *queryParser) parseBool(name string) bool {
	if p.Get(name) == "" {
		return p.Has(name)
	}
	value, err := strconv.ParseBool(p.Get(name))
	if err != nil {
		p.recordInvalidValue(name, "true or false")
	}
	return value
}

func (p *queryParser) recordInvalidValue(name, requirement string) {
	value := textutil.TruncateUTF8(p.Get(name), 80)
	p.recordError(exitcode.Usage.Errorf("invalid value %q for parameter %q: must be %s", value, name, requirement))
}
