package web

// This file serves the dashboard's pages. Each page has one URL, which returns either HTML or,
// if the request accepts text/event-stream, live updates (see page_stream.go).

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"convoy/lib/config"
	"convoy/lib/record"
	"convoy/lib/store"
)

// The names of the navigation's sections.
const (
	sectionThreads   = "Threads"
	sectionAgents    = "Agents"
	sectionSchedules = "Schedules"
	sectionWorkers   = "Workers"
	sectionNotepad   = "Notepad"
	sectionUsage     = "Usage"
)

// A page is a template and the function that loads its data.
type page struct {
	templateName string
	section      string
	loadData     func(*pageRequest) (any, error)
}

// newPageHandler returns a handler that renders templates/<templateName>.html, with the result of loadData as .Data.
func newPageHandler[T any](templateName, section string, loadData func(*pageRequest) (T, error)) handler {
	p := page{
		templateName: templateName,
		section:      section,
		loadData:     func(request *pageRequest) (any, error) { return loadData(request) },
	}
	return p.serveRequest
}

// A pageRequest is one request for a page. Templates receive it as their data, and use its exported members.
type pageRequest struct {
	db          *store.DB
	cfg         *config.Config
	ctx         context.Context
	httpRequest *http.Request
	query       url.Values
	role        Role
	transcript  *transcriptView // on a thread's page; it is kept between live updates

	Admin          bool
	Live           bool // the output updates a page that is already open
	Failed         bool // Data is the result of record.NewAPIError
	HideNavigation bool // the client may be unauthenticated
	Section        string
	Title          string
	Health         store.Health
	Data           any
}

type navigationLink struct{ Name, Path, Icon string }

// ListNavigationLinks returns a link to each section that the request's role may open.
func (r *pageRequest) ListNavigationLinks() []navigationLink {
	links := []navigationLink{
		{sectionThreads, "/", "threads"},
		{sectionWorkers, "/workers", "workers"},
		{sectionNotepad, "/notes", "read"},
		{sectionUsage, "/usage", "usage"},
	}
	if r.Admin {
		links = slices.Insert(links, 1,
			navigationLink{sectionAgents, "/agents", "agent"},
			navigationLink{sectionSchedules, "/schedules", "clock"})
	}
	return links
}

// GetParameter returns the query parameter name, or "".
func (r *pageRequest) GetParameter(name string) string { return r.query.Get(name) }

// getIntegerParameter returns the query parameter name if it is a non-negative integer, and otherwise defaultValue.
func (r *pageRequest) getIntegerParameter(name string, defaultValue int64) int64 {
	value, err := strconv.ParseInt(r.query.Get(name), 10, 48)
	if err != nil || value < 0 {
		return defaultValue
	}
	return value
}

// A listing shows defaultRowLimit rows at first. Each "Show more" doubles the limit, up to maxRowLimit.
const (
	defaultRowLimit = 50
	maxRowLimit     = 6400
)

func (r *pageRequest) getRowLimit() int {
	return int(min(max(r.getIntegerParameter("rows", defaultRowLimit), 1), maxRowLimit))
}

// GetMoreURL returns the URL of this page with twice the row limit. It returns "" if a listing
// of rowCount rows is complete, or if the limit cannot be raised.
func (r *pageRequest) GetMoreURL(rowCount int) string {
	limit := r.getRowLimit()
	if rowCount < limit || limit == maxRowLimit {
		return ""
	}
	query := r.httpRequest.URL.Query()
	query.Set("rows", strconv.Itoa(2*limit))
	return "?" + query.Encode()
}

// refreshRequest reloads request.Health and request.Data from the database.
func (p page) refreshRequest(request *pageRequest) (err error) {
	request.Health, err = request.db.GetHealth(request.ctx)
	if err != nil {
		return err
	}
	request.Data, err = p.loadData(request)
	return err
}

func (p page) serveRequest(s *Server, w http.ResponseWriter, r *http.Request) error {
	role := getRequestRole(r)
	request := &pageRequest{
		db:          s.db,
		cfg:         s.cfg,
		ctx:         r.Context(),
		httpRequest: r,
		query:       r.URL.Query(),
		role:        role,
		Admin:       role == RoleAdmin,
		Live:        r.Header.Get("Accept") == "text/event-stream",
		Section:     p.section,
		Title:       p.section,
	}
	if request.Live {
		return p.streamUpdates(w, request)
	}
	err := p.refreshRequest(request)
	if err == nil {
		return writePage(w, http.StatusOK, p.templateName, request)
	}
	status := getHTTPStatus(err)
	if status == http.StatusInternalServerError {
		return err
	}
	// Unlike the page of writeError, this error page keeps the navigation.
	request.Failed = true
	request.Title = http.StatusText(status)
	request.Data = record.NewAPIError(err)
	return writePage(w, status, "error", request)
}

// writePage responds with a complete HTML document. It writes nothing if the template fails.
func writePage(w http.ResponseWriter, status int, templateName string, request *pageRequest) error {
	var out bytes.Buffer
	if err := getTemplates()[templateName].ExecuteTemplate(&out, "page", request); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, err := out.WriteTo(w)
	return err
}
