package record

import "bytes"

// A bundle is several events that are encoded in the otherJson field of one metadata event.
type bundle struct {
	Events []RawJSON `json:"events"`
}

// BundleEvents packs events, which are consecutive and derive from the same record, into one metadata event.
func BundleEvents(events []Event) *Event {
	head := events[0].Head
	head.Kind = KindMetadata
	var content bundle
	for _, event := range events {
		event.Head = Head{Kind: event.Kind}
		content.Events = append(content.Events, Marshal(&event))
	}
	return &Event{Head: head, OtherJSON: string(Marshal(content))}
}

// expandBundle returns the events in line, or nil if line is not a bundle.
func expandBundle(line *Line) []Line {
	if line.Kind != KindMetadata || !bytes.Contains(line.JSON, []byte("events")) {
		return nil
	}
	var metadata Event
	var content bundle
	if line.Decode(&metadata) != nil || Unmarshal([]byte(metadata.OtherJSON), &content) != nil {
		return nil
	}
	var events []Line
	for i, data := range content.Events {
		event, err := Parse(data)
		if err != nil {
			return nil
		}
		head := line.Head
		head.Kind = event.Kind
		head.I = max(head.I, 1) + int64(i)
		events = append(events, Line{Raw: Raw{Head: head}, JSON: Rewrite(data, head), Number: line.Number})
	}
	return events
}
