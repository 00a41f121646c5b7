// The statistics page shows one table each by day, language and generation.
"use strict";

const GENERATION_NAMES = new Map([[0, "base"], [-1, "earlier fits"]]);

const tables = document.getElementById("tables");
const statusLine = document.getElementById("status");
const keyField = document.getElementById("key");

function addRow(table, tag, texts) {
  const row = table.insertRow();
  for (const text of texts) {
    const cell = document.createElement(tag);
    cell.textContent = text;
    row.append(cell);
  }
}

function tableOf(name, rows) {
  const table = document.createElement("table");
  addRow(table, "th", [name, "shown", "accepted", "share", "partly accepted", "still there", "characters saved"]);
  for (const row of rows) {
    const label = GENERATION_NAMES.get(row[name]) ?? row[name];
    const percent = Math.round((100 * row.accepted) / (row.shown || 1));
    const kept = row.checked ? `${row.kept} of ${row.checked}` : "";
    addRow(table, "td", [label, row.shown, row.accepted, `${percent}%`, row.partly_accepted ?? "", kept, row.characters]);
  }
  return table;
}

async function load() {
  const response = await fetch("usage", { headers: { Authorization: `Bearer ${sessionStorage.getItem("key")}` } });
  const reply = await response.json();
  if (response.status === 401) keyField.hidden = false;
  tables.replaceChildren();
  if (!response.ok) {
    statusLine.textContent = reply.error.message;
  } else if (!reply.day.length) {
    statusLine.textContent = "No suggestion has been shown yet.";
  } else {
    statusLine.textContent = "";
    for (const [name, rows] of Object.entries(reply)) tables.append(tableOf(name, rows));
  }
}

keyField.addEventListener("change", () => {
  sessionStorage.setItem("key", keyField.value.trim());
  load();
});
load();
