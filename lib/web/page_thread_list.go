package web

// This file loads the data of templates/threads.html.

import (
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/store"
)

// A threadGroup is a heading of the list, with the threads that are in one of its states.
type threadGroup struct {
	Tab     string
	Heading string
	states  []string
	Threads []*store.Thread
	MoreURL string
}

// attentionTab is the group that also shows the open approval requests.
const attentionTab = "attention"

var threadGroups = []threadGroup{
	{Tab: attentionTab, Heading: "Needs you", states: []string{record.StateDead}},
	{Tab: "running", Heading: "Running", states: []string{record.StateStreaming, record.StateClaimed}},
	{Tab: "queued", Heading: "Queued", states: []string{record.StatePending}},
	{Tab: "waiting", Heading: "Waiting", states: []string{record.StateWaiting}},
	{Tab: "finished", Heading: "Finished", states: []string{record.StateIdle}},
}

// overviewRowLimit is the number of threads per state when no tab is selected and all groups are shown.
const overviewRowLimit = 20

type threadListData struct {
	Tabs      []threadGroup // every group, without its threads
	Groups    []threadGroup // the groups that are shown
	Approvals []approvalCard
}

func loadThreadListPage(r *pageRequest) (*threadListData, error) {
	if searchText := strings.TrimSpace(r.GetParameter("q")); searchText != "" {
		return loadSearchResults(r, searchText)
	}
	data := &threadListData{Tabs: threadGroups}
	selectedTab := r.GetParameter("tab")
	isOverview := selectedTab == ""
	limit := r.getRowLimit()
	if isOverview {
		limit = overviewRowLimit
	}
	for _, group := range threadGroups {
		if !isOverview && group.Tab != selectedTab {
			continue
		}
		for _, state := range group.states {
			threads, err := r.db.ListThreadsInState(r.ctx, state, limit)
			if err != nil {
				return nil, err
			}
			redactThreads(r.role, threads...)
			group.Threads = append(group.Threads, threads...)
		}
		group.MoreURL = r.GetMoreURL(len(group.Threads))
		if isOverview {
			if len(group.Threads) >= limit {
				group.MoreURL = "?tab=" + group.Tab
			}
			group.Threads = slices.DeleteFunc(group.Threads, data.hasApprovalCard)
		}
		isEmpty := len(group.Threads) == 0
		if group.Tab == attentionTab {
			approvals, err := r.loadApprovalCards("")
			if err != nil {
				return nil, err
			}
			data.Approvals = approvals
			isEmpty = isEmpty && len(approvals) == 0
		}
		if !isEmpty {
			data.Groups = append(data.Groups, group)
		}
	}
	return data, nil
}

// hasApprovalCard reports whether thread is already shown in d.Approvals.
func (d *threadListData) hasApprovalCard(thread *store.Thread) bool {
	return thread.Asking && slices.ContainsFunc(d.Approvals, func(card approvalCard) bool {
		return card.Thread == thread.Thread
	})
}

// loadSearchResults returns the threads that match searchText as a single group, newest first.
func loadSearchResults(r *pageRequest, searchText string) (*threadListData, error) {
	threads, err := r.db.SearchThreads(r.ctx, store.Filter{Last: r.getRowLimit()}, searchText)
	if err != nil {
		return nil, err
	}
	slices.Reverse(threads)
	redactThreads(r.role, threads...)
	data := &threadListData{Tabs: threadGroups}
	if len(threads) > 0 {
		data.Groups = []threadGroup{{Heading: "Found", Threads: threads, MoreURL: r.GetMoreURL(len(threads))}}
	}
	return data, nil
}
