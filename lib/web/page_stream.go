package web

// This file streams the changed elements of an open page to assets/live.js, rendered by the same templates
// as the page itself. A stream starts with the whole page, so a browser can reconnect without any state.

import (
	"net/http"
	"time"

	"convoy/lib/record"
	"convoy/lib/store"
)

// An htmlFragment is a sequence of elements with IDs. Each updates the page's element with the same ID.
// If there is none, it is appended to the element ParentID.
type htmlFragment struct {
	ParentID string `json:"into,omitempty"`
	HTML     string `json:"html"`
}

// After an update, a stream pauses for throttleFactor times as long as the update took,
// and at least for the minimum interval.
const (
	minPageInterval       = 200 * time.Millisecond
	minTranscriptInterval = 30 * time.Millisecond
	throttleFactor        = 10
)

// liveRegions are the templates that are sent again whenever their output changes.
var liveRegions = []string{"status", "main"}

// streamUpdates sends the changed regions of the page, and the changed nodes of its transcript,
// until the request is canceled.
func (p page) streamUpdates(w http.ResponseWriter, request *pageRequest) error {
	stream := newEventStream(w)
	sentHTML := map[string]string{}
	var nextRefreshAt time.Time
	for {
		queueChanged := request.db.SubscribeOnce(store.QueueTopic)
		logChanged := request.db.SubscribeOnce(store.LogTopic)
		var fragments []htmlFragment

		// If the refresh is throttled, the loop runs again when it is due, even without a notification.
		timeout := time.Until(nextRefreshAt)
		if timeout <= 0 {
			startedAt := time.Now()
			regions, err := p.renderChangedRegions(request, sentHTML)
			if err != nil {
				return err
			}
			fragments = regions
			nextRefreshAt = time.Now().Add(max(minPageInterval, throttleFactor*time.Since(startedAt)))
			timeout = store.FallbackPollInterval
		}

		pause := minTranscriptInterval
		if request.transcript != nil {
			startedAt := time.Now()
			nodes, err := request.transcript.renderUpdates(request.ctx)
			if err != nil {
				return err
			}
			fragments = append(fragments, nodes...)
			pause = max(pause, min(throttleFactor*time.Since(startedAt), store.FallbackPollInterval))
		}

		if len(fragments) > 0 {
			stream.writeEvent("", record.Marshal(fragments))
		}
		if err := stream.flushEvents(); err != nil {
			return err
		}

		pauseElapsed := time.After(pause)
		select {
		case <-queueChanged:
		case <-logChanged:
		case <-time.After(min(timeout, store.FallbackPollInterval)):
		case <-request.ctx.Done():
		}
		select {
		case <-pauseElapsed:
		case <-request.ctx.Done():
			return nil
		}
	}
}

// renderChangedRegions reloads the page's data, and returns the liveRegions whose HTML differs
// from their entry in sentHTML, which it updates.
func (p page) renderChangedRegions(request *pageRequest, sentHTML map[string]string) ([]htmlFragment, error) {
	if err := p.refreshRequest(request); err != nil {
		return nil, err
	}
	var fragments []htmlFragment
	for _, region := range liveRegions {
		html, err := renderTemplate(p.templateName, region, request)
		if err != nil {
			return nil, err
		}
		if html != sentHTML[region] {
			sentHTML[region] = html
			fragments = append(fragments, htmlFragment{HTML: html})
		}
	}
	return fragments, nil
}
