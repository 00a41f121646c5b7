// The parts of the page around the editor. Code and names only ever reach it through textContent.
import type { Snippet } from "./api";

function part<Kind extends HTMLElement>(id: string): Kind {
  return document.getElementById(id) as Kind;
}

export const editorBox = part("editor");
export const modelName = part("model");
export const keyField = part<HTMLInputElement>("key");
export const pathField = part<HTMLInputElement>("path");
export const pathChoices = part("paths");
export const revertButton = part<HTMLButtonElement>("revert");

export function element(tag: string, text: string, className = ""): HTMLElement {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

export function showStatus(text: string): void {
  part("status").textContent = text;
}

export function showSnippets(snippets: Snippet[]): void {
  const parts = snippets.flatMap(({ path, text }) => [element("h3", path), element("pre", text.trimEnd())]);
  part("snippets").replaceChildren(...(parts.length > 0 ? parts : [element("p", "None.")]));
}
