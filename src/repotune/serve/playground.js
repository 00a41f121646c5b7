// This is the playground's editor. Code only ever reaches the page through textContent.
"use strict";

const MAX_EARLIER_TEXTS = 6;

const editor = document.getElementById("editor");
const view = document.getElementById("view");
const before = document.getElementById("before");
const ghost = document.getElementById("ghost");
const after = document.getElementById("after");
const diff = document.getElementById("diff");
const removed = document.getElementById("removed");
const added = document.getElementById("added");
const statusLine = document.getElementById("status");
const modelName = document.getElementById("model");
const keyField = document.getElementById("key");
const pathField = document.getElementById("path");

let knowsEdits = false;
let offeredEdit = null;
// These are the texts as they were before each edit. Typing on one line is one edit.
let earlier = [];
let typing = { text: "", line: -1 };
let lastAsked = { text: "", cursor: 0 };
let pendingRequest = null;

function draw(suggestion) {
  before.textContent = editor.value.slice(0, editor.selectionStart);
  ghost.textContent = suggestion;
  after.textContent = editor.value.slice(editor.selectionStart) + "\n";
  view.scrollTo(editor.scrollLeft, editor.scrollTop);
}

function dismiss() {
  pendingRequest?.abort();
  draw("");
  offer(null);
}

function offer(edit) {
  offeredEdit = edit;
  diff.hidden = !edit;
  if (!edit) return;
  removed.textContent = edit.old;
  added.textContent = edit.new;
  const { paddingTop, lineHeight } = getComputedStyle(editor);
  diff.style.top = `${parseFloat(paddingTop) + edit.line * parseFloat(lineHeight) - editor.scrollTop}px`;
}

function acceptEdit() {
  const { line, old, new: text } = offeredEdit;
  const linesAbove = editor.value.split("\n", line);
  const start = linesAbove.reduce((offset, above) => offset + above.length + 1, 0);
  typing.line = -1;
  editor.setSelectionRange(start, start + old.length);
  const isPastLastLine = start > editor.value.length;
  insert(isPastLastLine ? "\n" + text : text);
  if (text) editor.selectionEnd -= 1;
  suggest();
}

function remember() {
  const line = editor.value.slice(0, editor.selectionStart).split("\n").length;
  if (line !== typing.line && typing.text) earlier = [...earlier, typing.text].slice(-MAX_EARLIER_TEXTS);
  typing = { text: editor.value, line };
}

async function call(route, options = {}) {
  const headers = keyField.value ? { Authorization: `Bearer ${keyField.value}` } : {};
  const response = await fetch(route, { ...options, headers });
  const reply = await response.json();
  if (response.status === 401) keyField.hidden = false;
  if (!response.ok) throw new Error(reply.error.message);
  return reply;
}

function report(error) {
  if (error.name === "AbortError") return;
  statusLine.textContent = error instanceof TypeError ? "The server does not answer." : error.message;
}

function outcomeOf(reply) {
  if (reply.typed_through) return "typed through";
  if (!reply.content) return "nothing to suggest";
  return `${Math.round(reply.confidence * 100)}% sure`;
}

function showStatus(started, outcome) {
  statusLine.textContent = `${Math.round(performance.now() - started)} ms · ${outcome}`;
}

async function suggest() {
  const text = editor.value;
  const cursor = editor.selectionStart;
  if (editor.selectionEnd !== cursor) return dismiss();
  if (text === lastAsked.text && cursor === lastAsked.cursor) return;
  lastAsked = { text, cursor };
  dismiss();
  if (!text) return;
  pendingRequest = new AbortController();
  const signal = pendingRequest.signal;
  const place = { input_prefix: text.slice(0, cursor), input_suffix: text.slice(cursor), path: pathField.value };
  const started = performance.now();
  try {
    const reply = await call("infill", { method: "POST", body: JSON.stringify(place), signal });
    if (signal.aborted) return;
    draw(reply.content);
    showStatus(started, outcomeOf(reply));
    if (!knowsEdits || !earlier.length) return;
    const { edit } = await call("edit", { method: "POST", body: JSON.stringify({ ...place, earlier }), signal });
    if (signal.aborted || !edit) return;
    if (reply.content && reply.confidence >= edit.confidence) return;
    draw("");
    offer(edit);
    showStatus(started, "next edit");
  } catch (error) {
    report(error);
  }
}

// Unlike setting the value, execCommand keeps the undo history and fires an input event.
const insert = (text) => document.execCommand("insertText", false, text);

editor.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.key === "Escape") dismiss();
  if (event.key === "Tab" && !event.shiftKey) {
    event.preventDefault();
    if (offeredEdit) return acceptEdit();
    const indent = editor.value.includes("\t") ? "\t" : "    ";
    insert(ghost.textContent || indent);
  }
  if (event.key === "Enter") {
    event.preventDefault();
    const line = editor.value.slice(0, editor.selectionStart).split("\n").pop();
    const [indent] = line.match(/^[ \t]*/);
    insert("\n" + indent);
  }
});
editor.addEventListener("input", remember);
for (const name of ["input", "keyup", "click"]) editor.addEventListener(name, suggest);
editor.addEventListener("scroll", () => {
  view.scrollTo(editor.scrollLeft, editor.scrollTop);
  offer(offeredEdit);
});

function showModel() {
  call("v1/models").then((reply) => {
    modelName.textContent = reply.data[0].id;
    knowsEdits = reply.data[0].edits;
    statusLine.textContent = "";
  }, report);
}
keyField.addEventListener("change", showModel);
showModel();
draw("");
