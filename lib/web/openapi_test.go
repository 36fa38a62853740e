package web

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"convoy/lib/queue/enqueue"
	"convoy/lib/testutil"
	"convoy/schema"
)

type openAPIOperation struct {
	Security    []map[string][]Role
	Parameters  []map[string]string
	RequestBody struct{ Content map[string]any }
	Responses   map[string]struct{ Content map[string]any }
}

type openAPIDocument struct {
	Paths      map[string]map[string]openAPIOperation
	Components struct {
		Parameters map[string]struct{ Name string }
		Schemas    map[string]struct{ Properties map[string]any }
	}
}

var getOpenAPIDocument = sync.OnceValue(func() openAPIDocument {
	var document openAPIDocument
	if err := json.Unmarshal(schema.OpenAPI, &document); err != nil {
		panic(err)
	}
	return document
})

func isAPIRoute(pattern string) bool {
	return strings.Contains(pattern, " /api/") || pattern == "GET /metrics"
}

func TestOpenAPIHasEveryRouteWithItsRole(t *testing.T) {
	documentedRoles := map[string]Role{}
	for path, operations := range getOpenAPIDocument().Paths {
		for method, operation := range operations {
			documentedRoles[strings.ToUpper(method)+" "+path] = operation.Security[0]["key"][0]
		}
	}
	for _, route := range routes {
		role, isDocumented := documentedRoles[route.pattern]
		if isAPIRoute(route.pattern) && (!isDocumented || role != route.requiredRole) {
			t.Errorf("%s in schema/openapi.json: expected the role %q, actual %q", route.pattern, route.requiredRole, role)
		}
		delete(documentedRoles, route.pattern)
	}
	for pattern := range documentedRoles {
		t.Errorf("expected a route for %s of schema/openapi.json, actual none", pattern)
	}
}

func TestOpenAPIHasEveryMessageKey(t *testing.T) {
	expected := []string{"files"}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[enqueue.Request]()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" && name != "-" && name != "file" {
			expected = append(expected, name)
		}
	}
	slices.Sort(expected)
	schemas := getOpenAPIDocument().Components.Schemas
	actual := slices.Collect(maps.Keys(schemas["settings"].Properties))
	actual = slices.AppendSeq(actual, maps.Keys(schemas["message"].Properties))
	slices.Sort(actual)
	if !slices.Equal(actual, expected) {
		t.Errorf("message keys in schema/openapi.json: expected\n%v\nactual\n%v", expected, actual)
	}
}

// schemaCompiler is shared by the parallel tests, because it caches the compiled schemas.
var schemaCompiler = struct {
	sync.Mutex
	*jsonschema.Compiler
}{Compiler: jsonschema.NewCompiler()}

// requireValidJSON validates data against the JSON schema of the request body or response at pointer in schema/openapi.json.
func (f *serverFixture) requireValidJSON(pointer string, data []byte) {
	f.Helper()
	schemaCompiler.Lock()
	defer schemaCompiler.Unlock()
	location := testutil.GetRepositoryRoot() + "/schema/openapi.json#" + pointer + "/content/application~1json/schema"
	compiled, err := schemaCompiler.Compile(location)
	f.requireNoError(err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	f.requireNoError(err)
	f.requireNoError(compiled.Validate(value))
}

// assertMatchesOpenAPI checks the response of an API route against schema/openapi.json.
// If the request succeeded, it checks the request too.
func (f *serverFixture) assertMatchesOpenAPI(response *http.Response, requestBody string, responseBody []byte) {
	f.Helper()
	_, pattern := f.server.mux.Handler(response.Request)
	if !isAPIRoute(pattern) {
		return
	}
	if response.StatusCode != http.StatusOK {
		f.requireValidJSON("/components/responses/error", responseBody)
		return
	}
	method, path, _ := strings.Cut(pattern, " ")
	method = strings.ToLower(method)
	document := getOpenAPIDocument()
	operation := document.Paths[path][method]
	pointer := "/paths/" + url.PathEscape(strings.ReplaceAll(path, "/", "~1")) + "/" + method

	var documentedParameters []string
	for _, reference := range operation.Parameters {
		id := strings.TrimPrefix(reference["$ref"], "#/components/parameters/")
		documentedParameters = append(documentedParameters, document.Components.Parameters[id].Name)
	}
	for name := range response.Request.URL.Query() {
		if !slices.Contains(documentedParameters, name) {
			f.Errorf("%s: expected one of the documented parameters %v, actual %q", pattern, documentedParameters, name)
		}
	}
	if requestBody != "" && operation.RequestBody.Content["application/json"] != nil {
		f.requireValidJSON(pointer+"/requestBody", []byte(requestBody))
	}
	mediaType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	switch {
	case operation.Responses["200"].Content[mediaType] == nil:
		f.Errorf("%s: expected a documented media type, actual %q", pattern, mediaType)
	case mediaType == "application/json":
		f.requireValidJSON(pointer+"/responses/200", responseBody)
	}
}
