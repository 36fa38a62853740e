package web

// This file lists every route of the server. A route of the HTTP API must also be described
// in schema/openapi.json, which declares the query parameters that it accepts.

import (
	"net/http"
	"slices"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
	"convoy/schema"
)

// A handler handles an authorized request. If it returns an error before it has written
// anything, the error becomes the response.
type handler = func(*Server, http.ResponseWriter, *http.Request) error

// A route maps a pattern of http.ServeMux to its handler.
type route struct {
	pattern      string
	requiredRole Role
	handler      handler
}

// fallbackPattern matches the requests that no other pattern matches.
const fallbackPattern = "/"

var routes = []route{
	// Browser sessions and static files.
	{"GET /login", RoleAnonymous, (*Server).getLogin},
	{"POST /login", RoleAnonymous, (*Server).postLogin},
	{"POST /logout", RoleViewer, (*Server).postLogout},
	{"GET /assets/{file}", RoleAnonymous, (*Server).getAsset},

	// The dashboard.
	{"GET /{$}", RoleViewer, newPageHandler("threads", sectionThreads, loadThreadListPage)},
	{"GET /threads/{thread}", RoleViewer, newPageHandler("thread", sectionThreads, loadThreadPage)},
	{"GET /new", RoleAdmin, newPageHandler("new", sectionThreads, loadNewThreadPage)},
	{"GET /runs/{run}", RoleViewer, newPageHandler("run", sectionThreads, loadRunPage)},
	{"GET /steps/{id}/output", RoleAdmin, (*Server).getStepOutput},
	{"GET /agents", RoleAdmin, newPageHandler("agents", sectionAgents, loadAgentListPage)},
	{"GET /agents/{name}", RoleAdmin, newPageHandler("agent", sectionAgents, loadAgentPage)},
	{"GET /new/agent", RoleAdmin, newPageHandler("agent", sectionAgents, loadAgentPage)},
	{"GET /schedules", RoleAdmin, newPageHandler("schedules", sectionSchedules, loadScheduleListPage)},
	{"GET /workers", RoleViewer, newPageHandler("workers", sectionWorkers, loadWorkerListPage)},
	{"GET /notes", RoleViewer, newPageHandler("notes", sectionNotepad, loadNoteListPage)},
	{"GET /usage", RoleViewer, newPageHandler("usage", sectionUsage, loadUsagePage)},

	// Listings and the log.
	{"GET /api/threads", RoleViewer, (*Server).getThreads},
	{"GET /api/threads/{thread}", RoleViewer, (*Server).getThread},
	{"GET /api/threads/{thread}/messages", RoleViewer, newFilteredListHandler((*store.DB).ListMessages, record.MessageStates)},
	{"GET /api/threads/{thread}/events", RoleViewer, (*Server).getEvents},
	{"GET /api/messages", RoleViewer, newFilteredListHandler((*store.DB).ListMessages, record.MessageStates)},
	{"GET /api/events", RoleViewer, (*Server).getEvents},
	{"GET /api/runs", RoleViewer, newFilteredListHandler((*store.DB).ListRuns, record.RunStates)},
	{"GET /api/approvals", RoleViewer, newFilteredListHandler((*store.DB).ListApprovals, nil)},
	{"GET /api/steps", RoleAdmin, newFilteredListHandler((*store.DB).ListSteps, record.StepStates)},
	{"GET /api/workers", RoleViewer, newListHandler((*store.DB).ListWorkers)},
	{"GET /api/schedules", RoleAdmin, newListHandler((*store.DB).ListSchedules)},

	// Messages and actions on threads.
	{"POST /api/threads", RoleAdmin, (*Server).postMessage},
	{"POST /api/threads/{thread}/messages", RoleAdmin, (*Server).postMessage},
	{"POST /api/threads/{thread}/cancel", RoleAdmin, (*Server).postCancel},
	{"POST /api/threads/{thread}/retry", RoleAdmin, (*Server).postRetry},
	{"POST /api/threads/{thread}/purge", RoleAdmin, (*Server).postPurge},
	{"DELETE /api/threads/{thread}", RoleAdmin, (*Server).deleteThread},
	{"POST /api/approvals/{id}/answer", RoleAdmin, (*Server).postAnswer},
	{"POST /api/hooks/{token}", RoleAdmin, (*Server).postHook},
	{"POST /api/chat", RoleAdmin, (*Server).postChat},

	// Deployed agents and the notepad.
	{"GET /api/agents", RoleAdmin, (*Server).getAgents},
	{"GET /api/agents/{name}", RoleAdmin, (*Server).getAgents},
	{"POST /api/agents/{name}", RoleAdmin, (*Server).postAgent},
	{"POST /api/agents/{name}/rollback", RoleAdmin, (*Server).postRollback},
	{"DELETE /api/agents/{name}", RoleAdmin, (*Server).deleteAgent},
	{"GET /api/notes", RoleViewer, (*Server).getNotes},
	{"POST /api/notes", RoleAdmin, (*Server).postNote},
	{"DELETE /api/notes", RoleAdmin, (*Server).deleteNotes},

	// Remote workers (convoy-connect).
	{"POST /api/agent/register", RoleWorker, (*Server).postRegister},
	{"POST /api/agent/heartbeat", RoleWorker, (*Server).postHeartbeat},
	{"POST /api/agent/orders", RoleWorker, (*Server).postOrders},
	{"POST /api/agent/records", RoleWorker, (*Server).postRecords},
	{"POST /api/agent/disconnect", RoleWorker, (*Server).postDisconnect},

	// Monitoring and schemas.
	{"GET /api/health", RoleViewer, (*Server).getHealth},
	{"GET /metrics", RoleViewer, (*Server).getMetrics},
	{"GET /api/openapi.json", RoleViewer, newDocumentHandler(schema.OpenAPI)},
	{"GET /api/records.json", RoleViewer, newDocumentHandler(schema.Records)},

	{fallbackPattern, RoleAnonymous, (*Server).rejectUnknownRoute},
}

// rejectUnknownRoute returns a 405 error if the path has a route for another method, and otherwise a 404 error.
func (s *Server) rejectUnknownRoute(w http.ResponseWriter, r *http.Request) error {
	allowedMethods := []string{http.MethodGet, http.MethodPost, http.MethodDelete}
	allowedMethods = slices.DeleteFunc(allowedMethods, func(method string) bool {
		_, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL})
		return pattern == fallbackPattern
	})
	path := textutil.TruncateUTF8(r.URL.EscapedPath(), 200)
	switch {
	case len(allowedMethods) > 0:
		w.Header().Set("Allow", strings.Join(allowedMethods, ", "))
		err := exitcode.Usage.Errorf("%s accepts only %s", path, strings.Join(allowedMethods, " or "))
		return withHTTPStatus(http.StatusMethodNotAllowed, err)
	case expectsHTML(r):
		return exitcode.NoResult.Errorf("there is no page at %s", path)
	}
	return exitcode.NoResult.Errorf("there is no route %s", path).
		Hintf("/api/openapi.json lists the routes; a / in a name must be encoded as %%2F")
}
