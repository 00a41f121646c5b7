// The playground's editor. Code only ever reaches the page through textContent.
"use strict";

const [editor, view, before, ghost, after, statusLine, modelName, keyField, pathField] =
  ["editor", "view", "before", "ghost", "after", "status", "model", "key", "path"].map((id) => document.getElementById(id));

let asked = { text: "", cursor: 0 };
let pending = null;

function draw(suggestion) {
  before.textContent = editor.value.slice(0, editor.selectionStart);
  ghost.textContent = suggestion;
  after.textContent = editor.value.slice(editor.selectionStart) + "\n";
  view.scrollTo(editor.scrollLeft, editor.scrollTop);
}

function dismiss() {
  pending?.abort();
  draw("");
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

async function suggest() {
  const text = editor.value, cursor = editor.selectionStart;
  if (editor.selectionEnd !== cursor) return dismiss();
  if (text === asked.text && cursor === asked.cursor) return;
  asked = { text, cursor };
  dismiss();
  if (!text) return;
  const { signal } = (pending = new AbortController());
  const body = JSON.stringify({ input_prefix: text.slice(0, cursor), input_suffix: text.slice(cursor), path: pathField.value });
  const started = performance.now();
  try {
    const reply = await call("infill", { method: "POST", body, signal });
    if (signal.aborted) return;
    draw(reply.content);
    const confidence = reply.content ? `${Math.round(reply.confidence * 100)}% sure` : "nothing to suggest";
    statusLine.textContent = `${Math.round(performance.now() - started)} ms · ${reply.typed_through ? "typed through" : confidence}`;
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
    insert(ghost.textContent || (editor.value.includes("\t") ? "\t" : "    "));
  }
  if (event.key === "Enter") {
    event.preventDefault();
    insert("\n" + editor.value.slice(0, editor.selectionStart).split("\n").pop().match(/^[ \t]*/)[0]);
  }
});
for (const name of ["input", "keyup", "click"]) editor.addEventListener(name, suggest);
editor.addEventListener("scroll", () => view.scrollTo(editor.scrollLeft, editor.scrollTop));

function showModel() {
  call("v1/models").then((reply) => {
    modelName.textContent = reply.data[0].id;
    statusLine.textContent = "";
  }, report);
}
keyField.addEventListener("change", showModel);
showModel();
draw("");
