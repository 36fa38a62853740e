// Package model is a scripted language model for testing real agents without an
// account. It serves three protocols, each named after the last element of its path:
//
//	messages     Anthropic Messages (Claude Code)
//	responses    OpenAI Responses (Codex)
//	completions  OpenAI Chat Completions (OpenCode and others)
//
// The prompt contains a script that specifies the replies:
//
//	fix it [[read: a.txt]] [[edit: a.txt old new]] [[run: make]] [[say: Fixed.]]
//
// The newest user message that has steps is the script. A reply is the steps up
// to and including a tool call, and the number of replies since that message selects
// the next one. If no steps remain, or there is no script, the reply is "Done."
// An error in a script is reported with status 400 and its cause.
//
// # Text
//
//	[[say: TEXT]]     Streams TEXT, one word per delta. In it, {replies} and {images} count
//	                  those in the conversation, {result} is the latest tool results and
//	                  {model} is the requested model.
//	[[think: TEXT]]   The same, as reasoning.
//	[[find: REGEXP]]  Says "Found MATCH." or "Not found." It searches, newest first, in system
//	                  prompts, user messages (without their steps) and tool results.
//
// # Tools
//
// Each step becomes a call of the agent's corresponding tool. A word with
// spaces or line breaks is written as a Go string, in double quotes.
//
//	[[read: FILE]]
//	[[write: FILE WORD...]]       The words, and a newline.
//	[[edit: FILE OLD NEW]]        OLD must be whole lines for Codex.
//	[[run: COMMAND]]              Codex stops waiting for it after 30 s.
//	[[escalate: COMMAND]]         Also asks to leave the sandbox, so Codex needs approval. Claude Code
//	                              needs it for all but simple commands: sh -c 'touch x' works for both.
//	[[ask: QUESTION OPTION...]]   Codex's default model does not wait for the answer.
//	[[call: TOOL JSON]]           Any tool, offered or not.
//	[[and]]                       Between two calls, puts them in one reply.
//	[[until: REGEXP]]             After a call, repeats its reply until the result matches.
//
// # Waiting and failing
//
//	[[hold: FILE]]        Creates FILE.held, then stalls the reply until FILE exists or the
//	                      client disconnects. FILE is relative to the server's Dir.
//	[[error: STATUS N]]   Fails the first N attempts at its reply; without N, all of them.
//	[[drop: N]]           Closes the connection at this point, in the first N attempts or in all.
//	[[limit: DURATION]]   A subscription's usage limit, which resets DURATION after it is first reached.
//	[[used: PERCENT]]     Reports that this much of the subscription is used.
//
// Attempt counts and reset times are the server's only state. They are keyed by protocol and by
// the script's steps, so they persist when a prompt is sent again, even with other
// prose or in a new session. Claude Code distinguishes a usage limit from a rate limit only
// with ANTHROPIC_API_KEY empty and CLAUDE_CODE_OAUTH_TOKEN=dummy.
//
// # Other steps
//
//	[[next]]         What follows answers the next message that has no steps of its own.
//	[[start]]        Ignores the steps before it, such as those quoted in a summary.
//	[[tokens: N]]    Its reply reports N input tokens.
//	[[STEP@PROTOCOL: ...]]  A step for one protocol only, as in [[limit@messages: 3s]].
//
// Square brackets within a step must balance, so a call can carry a sub-agent's
// script. Every reply reports [InputTokens], of which [CachedTokens] are cached, and
// [OutputTokens]. An agent's own requests for a title or a summary report no tokens.
package model
