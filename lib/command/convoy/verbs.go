package convoy

type verbSummary struct{ name, description string }

// verbGroups lists the verbs in the order of the usage text, which moves everydayVerbs to a group before them.
var verbGroups = []struct {
	title string
	verbs []verbSummary
}{
	{"Queue and run work", []verbSummary{
		{"run", "Send a prompt, run it here and show its output"},
		{"send", "Queue a message"},
		{"import", "Convert a backlog to messages for convoy send"},
		{"work", "Process the queue"},
		{"schedule", "Queue a message at set times"},
		{"mcp", "Let an agent delegate tasks, as its MCP server"},
	}},
	{"Inspect results", []verbSummary{
		{"ls", "List threads, runs, workers and more"},
		{"report", "Summarize threads, and say what needs you"},
		{"diff", "Print what a thread has changed"},
		{"tail", "Print or follow a thread's events"},
		{"render", "Turn events into text, Markdown or just the answer"},
		{"wait", "Wait for threads to finish"},
		{"serve", "Serve the dashboard and the HTTP API"},
	}},
	{"Control threads", []verbSummary{
		{"answer", "Answer an approval, a question or a hook"},
		{"attach", "Attach to a run's terminal"},
		{"edit", "Change a queued prompt or a thread's settings"},
		{"pause", "Keep threads or a queue from starting work"},
		{"resume", "End a pause"},
		{"cancel", "Cancel a thread's work"},
		{"retry", "Retry a failed thread"},
		{"merge", "Check and merge the branches of finished threads"},
		{"purge", "Cancel a dead thread's remaining work"},
	}},
	{"Write durable scripts and agents", []verbSummary{
		{"step", "Run a command once, and replay its output after that"},
		{"await", "Suspend a script until a time, an approval or a hook"},
		{"agent", "Define and deploy the built-in agent"},
		{"note", "Manage the built-in agent's notes"},
	}},
	{"Build your own pipeline", []verbSummary{
		{"claim", "Lease threads and print orders"},
		{"spawn", "Execute orders: start and supervise agents"},
		{"normalize", "Turn any agent's output into events"},
		{"append", "Store records and finalize runs"},
		{"connect", "Run a worker for a server, without a database"},
	}},
	{"Maintain the database", []verbSummary{
		{"lease-reaper", "Release expired leases, in one pass"},
		{"dump", "Write the database as JSONL, or restore it"},
	}},
}

// verbSynonyms maps the names that other tools use to Convoy's verbs, for suggestions.
var verbSynonyms = map[string]string{
	"list": "ls", "status": "ls", "ps": "ls", "log": "tail", "logs": "tail", "show": "tail",
	"add": "send", "stop": "cancel", "kill": "cancel", "approve": "answer", "exec": "run",
}
