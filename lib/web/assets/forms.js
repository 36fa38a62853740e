// Submits forms and buttons to the HTTP API. The result appears through the page's live updates.
//
//   data-api="POST /api/…"  the request; a button's attribute overrides its form's
//   data-body="…"           the entry of bodyBuilders that builds the request body
//   data-each="/api/…"      repeats the request for every record that this URL lists
//   data-confirm="…"        a question that the user must confirm first
//   data-then="/…"          the URL to open afterwards
//
// In a URL, {name} is replaced by that field of the record or form.

const MODEL_KEY_STORAGE_NAME = "model-key";

const expandUrlPattern = (pattern, fields) => pattern.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(fields[name]));

// callApi returns the decoded response, or throws an Error whose message is meant for the user.
async function callApi(method, url, body) {
	const options = { method, headers: { "Content-Type": "application/json" }, body: body && JSON.stringify(body) };
	const response = await fetch(url, options).catch(() => {
		throw new Error("The server cannot be reached. Try again.");
	});
	const result = await response.json().catch(() => ({ message: `The server answered ${response.status}.` }));
	if (!response.ok) throw new Error([result.message, result.hint].filter(Boolean).join("\n"));
	return result;
}

const readAttachment = file => new Promise((resolve, reject) => {
	const reader = new FileReader();
	reader.onload = () => resolve({ name: file.name, base64: reader.result.slice(reader.result.lastIndexOf(",") + 1) });
	reader.onerror = () => reject(reader.error);
	reader.readAsDataURL(file);
});

// loadModelKeyEnv returns the user's model key as an array of NAME=VALUE strings, which is empty if none is saved.
const loadModelKeyEnv = () => JSON.parse(localStorage.getItem(MODEL_KEY_STORAGE_NAME) ?? "[]");

function buildAnswerBody(formData, form, button) {
	if (button?.value) return { answer: [button.value, formData.get("reason")].filter(Boolean) };
	const questions = [...form.querySelectorAll("fieldset")];
	const answer = questions.map((_, index) => formData.get(`custom-${index}`).trim() || formData.get(`option-${index}`));
	if (!answer.every(Boolean)) throw new Error("Choose or type an answer.");
	return { answer };
}

async function buildMessageBody(formData, form, button) {
	// The key prevents a duplicate message if the user resubmits a request that did reach the server.
	form.idempotencyKey ??= crypto.getRandomValues(new BigUint64Array(2)).join("-");
	const body = { key: form.idempotencyKey };
	for (const [name, value] of formData) {
		if (name === "files" || !value.trim()) continue;
		body[name] = name === "worktree" && value === "on" ? true : value;
	}
	const runtimeOption = form.elements.runtime?.selectedOptions[0];
	if (runtimeOption?.dataset.agent) body.agent = runtimeOption.dataset.agent;
	if ("modelKey" in (runtimeOption ?? form).dataset) body.env = loadModelKeyEnv();
	if (button?.value === "steer") body.steer = true;
	const files = form.elements.files?.files ?? [];
	body.files = await Promise.all([...files].map(readAttachment));
	return body;
}

function buildAgentBody(formData) {
	const crons = formData.getAll("cron");
	const prompts = formData.getAll("prompt");
	const schedules = formData.getAll("schedule")
		.map((name, index) => ({ name, cron: crons[index].trim(), prompt: prompts[index].trim() }))
		.filter(schedule => schedule.cron || schedule.prompt);
	return {
		base: Number(formData.get("base")),
		model: formData.get("model").trim(),
		instructions: formData.get("instructions"),
		tools: formData.getAll("tools"),
		approve: formData.getAll("approve"),
		schedules,
	};
}

// bodyBuilders maps each value of data-body to a function of (formData, form, button).
const bodyBuilders = {
	agent: buildAgentBody,
	answer: buildAnswerBody,
	message: buildMessageBody,
	note: formData => ({ text: formData.get("text") }),
	retry: () => ({ env: loadModelKeyEnv() }),
	version: formData => ({ version: Number(formData.get("version")) }),
};

async function submitForm(form, button) {
	const request = button?.dataset.api ? button.dataset : form.dataset;
	const { api, body: bodyType, each: listUrl, then: nextUrl, confirm: question } = request;
	if (form.ariaBusy) return;
	if (question && !confirm(question)) return;
	const [method, urlPattern] = api.split(" ");
	const errorOutput = form.querySelector(".form-error");
	const formData = new FormData(form);
	form.ariaBusy = "true";
	errorOutput.textContent = "";
	try {
		const body = await bodyBuilders[bodyType]?.(formData, form, button);
		const targets = listUrl ? await callApi("GET", listUrl) : [Object.fromEntries(formData)];
		let result;
		for (const fields of targets) {
			result = await callApi(method, expandUrlPattern(urlPattern, fields), body);
		}
		if (nextUrl) location.assign(expandUrlPattern(nextUrl, result));
		else if (body && !button?.dataset.api) resetForm(form, formData);
	} catch (error) {
		errorOutput.textContent = error.message;
	} finally {
		form.ariaBusy = null;
	}
}

// resetForm empties form, except for text that was typed after submittedData was read from it.
function resetForm(form, submittedData) {
	const textarea = form.querySelector("textarea");
	let unsentText = "";
	if (textarea) {
		const sentText = submittedData.get(textarea.name);
		unsentText = textarea.value.startsWith(sentText) ? textarea.value.slice(sentText.length) : textarea.value;
	}
	form.reset();
	if (unsentText.trim()) textarea.value = unsentText;
	handleFormChange(form);
	document.dispatchEvent(new Event("sent"));
}

// handleFormChange discards the idempotency key of form, and updates its list of attached files.
function handleFormChange(form) {
	form.idempotencyKey = null;
	const fileList = form.querySelector(".attached");
	if (fileList) fileList.textContent = [...form.elements.files.files].map(file => file.name).join(", ");
}

// submitModelKeyForm saves or removes the model key, according to button.value.
// A thread keeps its environment variables, so those of the other providers are saved as empty.
// Otherwise an earlier key would still be used, or this key would be sent to an earlier URL.
function submitModelKeyForm(form, button) {
	const { variable, key, url } = Object.fromEntries(new FormData(form));
	const env = [...form.elements.variable.options].map(({ value }) => `${value}=${value === variable ? key.trim() : ""}`);
	env.push(`${form.elements.url.dataset.variable}=${url.trim()}`);
	if (button.value === "remove") {
		localStorage.removeItem(MODEL_KEY_STORAGE_NAME);
	} else if (button.value === "save" && (key + url).trim()) {
		localStorage.setItem(MODEL_KEY_STORAGE_NAME, JSON.stringify(env));
	}
	form.reset();
	updateModelKeyIndicators();
}

function updateModelKeyIndicators() {
	for (const element of document.querySelectorAll(".has-key")) element.hidden = !loadModelKeyEnv().length;
}

document.addEventListener("submit", event => {
	const form = event.target;
	if (form.dataset.api || event.submitter?.dataset.api) {
		event.preventDefault();
		submitForm(form, event.submitter);
	} else if (form.id === "key-form") {
		submitModelKeyForm(form, event.submitter);
	} else if (form.id === "logout") {
		localStorage.removeItem(MODEL_KEY_STORAGE_NAME);
	}
});

document.addEventListener("input", event => {
	if (event.target.form) handleFormChange(event.target.form);
});

// Pasted files are added to the form's attachments.
document.addEventListener("paste", event => {
	const fileInput = event.target.form?.elements.files;
	if (!fileInput || !event.clipboardData.files.length) return;
	event.preventDefault();
	const transfer = new DataTransfer();
	for (const file of [...fileInput.files, ...event.clipboardData.files]) transfer.items.add(file);
	fileInput.files = transfer.files;
	handleFormChange(fileInput.form);
});

document.addEventListener("click", event => {
	// Ignore the second click of a double click: another approval request may have moved under the pointer.
	if (event.detail > 1 && event.target.closest("form button")) event.preventDefault();
	const dialogButton = event.target.closest("[data-dialog]");
	if (dialogButton) document.getElementById(dialogButton.dataset.dialog).showModal();
});

// moveThreadFocus moves the focus by offset rows in the list of threads.
function moveThreadFocus(offset) {
	const rows = [...document.querySelectorAll("a.thread")];
	rows[Math.max(0, rows.indexOf(document.activeElement) + offset)]?.focus();
}

const keyboardShortcuts = {
	"/": () => document.querySelector("main :is(textarea, [type=search])")?.focus(),
	n: () => document.body.dataset.new && location.assign(document.body.dataset.new),
	j: () => moveThreadFocus(1),
	k: () => moveThreadFocus(-1),
};

// isSubmitKey reports whether event submits the form of a textarea. Ctrl+Enter and Cmd+Enter
// always do. Enter alone does if the textarea has data-enter, except on a touch screen.
function isSubmitKey(event) {
	if (event.key !== "Enter" || !event.target.matches("textarea")) return false;
	if (event.ctrlKey || event.metaKey) return true;
	return "enter" in event.target.dataset && !event.shiftKey && matchMedia("not (pointer: coarse)").matches;
}

document.addEventListener("keydown", event => {
	const { target, key } = event;
	if (event.isComposing) return;
	if (target.matches("input, select, textarea")) {
		if (key === "Escape" && !target.closest("dialog")) target.blur();
		if (isSubmitKey(event)) {
			event.preventDefault();
			target.form.requestSubmit();
		}
		return;
	}
	const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
	if (keyboardShortcuts[key] && !hasModifier && !target.closest("dialog")) {
		event.preventDefault();
		keyboardShortcuts[key]();
	}
});

updateModelKeyIndicators();
