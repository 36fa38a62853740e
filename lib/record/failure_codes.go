package record

// Codes of a failure whose cause is a provider, a session or a worker, and not the task.
const (
	CodeProviderUnavailable = "provider-unavailable" // a server error, a rate limit or a network error
	CodeOutage              = "outage"               // of a thread that waits for the end of its provider's outage
	CodeSessionRejected     = "session-rejected"     // the provider answered status 400 in a resumed session
	CodeSessionTooLong      = "session-too-long"     // the session exceeds the model's context window
	CodeResources           = "resources"            // the worker has no free file descriptor, process or memory
)
