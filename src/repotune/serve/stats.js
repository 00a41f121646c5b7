// The statistics page: one table each by day, language and generation.
"use strict";

const GENERATION_NAMES = new Map([[0, "base"], [-1, "earlier fits"]]);
const [tables, statusLine, keyField] = ["tables", "status", "key"].map((id) => document.getElementById(id));

function addRow(table, tag, texts) {
  table.insertRow().append(...texts.map((textContent) => Object.assign(document.createElement(tag), { textContent })));
}

function tableOf([name, rows]) {
  const table = document.createElement("table");
  addRow(table, "th", [name, "shown", "accepted", "share", "characters saved"]);
  for (const { shown, accepted, characters, [name]: value } of rows) {
    const label = GENERATION_NAMES.get(value) ?? value;
    addRow(table, "td", [label, shown, accepted, `${Math.round((100 * accepted) / (shown || 1))}%`, characters]);
  }
  return table;
}

async function load() {
  const response = await fetch("usage", { headers: { Authorization: `Bearer ${keyField.value}` } });
  const reply = await response.json();
  keyField.hidden &&= response.status !== 401;
  statusLine.textContent = reply.error?.message ?? (reply.day.length ? "" : "No suggestion has been shown yet.");
  tables.replaceChildren(...(response.ok && reply.day.length ? Object.entries(reply).map(tableOf) : []));
}

keyField.addEventListener("change", load);
load();
