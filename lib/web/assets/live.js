// Applies the server's live updates to the page (see page_stream.go). The server sends
// elements with IDs, so applying an update twice has no further effect. The user's state is
// preserved: typed text, focus, open <details> elements, selection and scroll position.
//
//   data-keep    on an element in an update: the existing element is left unchanged
//   data-expand  on a link: its query parameters are added to the stream's URL, without navigation

const BOTTOM_THRESHOLD_PX = 24;
const LOAD_EARLIER_THRESHOLD_PX = 200;
const RECONNECT_DELAY_MS = 1000;

const offlineBanner = document.getElementById("offline");
const transcriptScroller = document.getElementById("chat")?.closest(".scroll");
const streamQuery = new URLSearchParams(location.search);
let eventSource;
let reconnectTimer;
let autoScroll = true;
let lastScrollTop = 0;
let isExpanding = false;

// These attributes are set in the browser, so updates do not change them.
const isClientAttribute = name => name === "open" || name === "aria-busy";

// patchNode modifies current to match updated.
function patchNode(current, updated) {
	if (current.nodeType !== Node.ELEMENT_NODE) {
		// Appending to a text node, unlike replacing its text, keeps the selection.
		if (!updated.data.startsWith(current.data)) current.data = updated.data;
		else if (updated.length > current.length) current.appendData(updated.data.slice(current.length));
		return;
	}
	if (updated.hasAttribute("data-keep")) return;
	for (const name of current.getAttributeNames()) {
		if (!isClientAttribute(name) && !updated.hasAttribute(name)) current.removeAttribute(name);
	}
	for (const name of updated.getAttributeNames()) {
		const value = updated.getAttribute(name);
		if (!isClientAttribute(name) && current.getAttribute(name) !== value) current.setAttribute(name, value);
	}
	patchChildren(current, updated);
}

// patchChildren matches children by ID, or else by node name and order. It removes the
// unmatched children first, so that the others rarely have to move, which would drop their focus.
function patchChildren(current, updated) {
	const getKey = node => node.id || node.nodeName;
	const unmatched = Map.groupBy(current.childNodes, getKey);
	for (const nodes of unmatched.values()) nodes.reverse();
	const pairs = [...updated.childNodes].map(node => [unmatched.get(getKey(node))?.pop(), node]);
	for (const nodes of unmatched.values()) nodes.forEach(node => node.remove());
	const focused = document.activeElement;
	let insertionPoint = current.firstChild;
	for (const [currentChild, updatedChild] of pairs) {
		if (currentChild) patchNode(currentChild, updatedChild);
		if (currentChild && currentChild === insertionPoint) insertionPoint = insertionPoint.nextSibling;
		else current.insertBefore(currentChild ?? updatedChild, insertionPoint);
	}
	if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function applyFragment({ into: parentId, html }) {
	const template = document.createElement("template");
	template.innerHTML = html;
	for (const updated of [...template.content.children]) {
		const current = document.getElementById(updated.id);
		if (current) patchNode(current, updated);
		else if (parentId) document.getElementById(parentId)?.append(updated);
	}
}

// applyAutoScroll scrolls to the end of the transcript, unless the user has scrolled up.
function applyAutoScroll() {
	if (autoScroll) transcriptScroller.scrollTop = transcriptScroller.scrollHeight;
	lastScrollTop = transcriptScroller.scrollTop;
}

// trackScrollPosition disables autoScroll when the user scrolls up, and enables it at the end of the transcript.
function trackScrollPosition() {
	const { scrollTop, scrollHeight, clientHeight } = transcriptScroller;
	if (scrollTop !== lastScrollTop) {
		const isAtBottom = scrollHeight - scrollTop - clientHeight < BOTTOM_THRESHOLD_PX;
		autoScroll = isAtBottom || (autoScroll && scrollTop > lastScrollTop);
	}
	lastScrollTop = scrollTop;
}

function applyUpdate(fragments) {
	if (transcriptScroller) trackScrollPosition(); // a scroll event may still be pending
	const offsetFromBottom = transcriptScroller && transcriptScroller.scrollHeight - transcriptScroller.scrollTop;
	fragments.forEach(applyFragment);
	document.title = document.getElementById("nav").dataset.title;
	if (!transcriptScroller) return;
	if (isExpanding) transcriptScroller.scrollTop = transcriptScroller.scrollHeight - offsetFromBottom;
	applyAutoScroll();
	isExpanding = false;
	loadEarlierIfNearTop();
}

// reconnectStream closes the stream and opens a new one, unless the tab is hidden:
// a browser allows only six connections to one server.
function reconnectStream() {
	eventSource?.close();
	clearTimeout(reconnectTimer);
	if (document.hidden || !("live" in document.body.dataset)) return;
	if (transcriptScroller && !streamQuery.has("after")) {
		streamQuery.set("after", document.getElementById("chat").dataset.after);
	}
	eventSource = new EventSource(`${location.pathname}?${streamQuery}`);
	eventSource.onmessage = event => {
		offlineBanner.hidden = true;
		applyUpdate(JSON.parse(event.data));
	};
	eventSource.onerror = handleStreamError;
}

async function handleStreamError() {
	eventSource.close();
	offlineBanner.hidden = false;
	reconnectTimer = setTimeout(reconnectStream, RECONNECT_DELAY_MS);
	// EventSource does not expose the HTTP status, so a second request gets it.
	const status = await fetch(location.pathname, { method: "HEAD" }).then(response => response.status, () => 0);
	if (status === 401) offlineBanner.textContent = "Signed out. Reload to sign in.";
	else if (status === 404) offlineBanner.textContent = "This no longer exists.";
}

// expandPage requests this page with the query parameters of link, and keeps the scroll position.
function expandPage(link) {
	new URLSearchParams(link.search).forEach((value, name) => streamQuery.set(name, value));
	isExpanding = true;
	reconnectStream();
}

function loadEarlierIfNearTop() {
	const link = document.querySelector("#older[data-expand]");
	if (!link || isExpanding) return;
	const isVisible = transcriptScroller.clientHeight > 0;
	if (isVisible && transcriptScroller.scrollTop < LOAD_EARLIER_THRESHOLD_PX) expandPage(link);
}

document.addEventListener("click", event => {
	const link = event.target.closest("a[data-expand]");
	if (link) {
		event.preventDefault();
		expandPage(link);
	}
	if (event.target.closest("#chat summary")) autoScroll = false;
});

if (transcriptScroller) {
	transcriptScroller.addEventListener("scroll", () => {
		trackScrollPosition();
		loadEarlierIfNearTop();
	});
	// forms.js dispatches this event after it has submitted a form.
	document.addEventListener("sent", () => {
		autoScroll = true;
		applyAutoScroll();
	});
	const resizeObserver = new ResizeObserver(() => {
		trackScrollPosition();
		applyAutoScroll();
	});
	resizeObserver.observe(transcriptScroller);
	applyAutoScroll();
}
document.addEventListener("visibilitychange", reconnectStream);
addEventListener("pageshow", reconnectStream);
addEventListener("pagehide", () => eventSource?.close());
