// The playground: one editor, and the file that is open in it.
import { EditorState } from "@codemirror/state";
import { EditorView, type ViewUpdate } from "@codemirror/view";
import { Connection } from "./connection";
import { editing } from "./editing";
import { draftOf, lastPath, listChoices, rememberPath, saveDraft, savedText } from "./files";
import { editorBox, pathField, revertButton, showSnippets, showStatus } from "./page";
import { Suggester } from "./suggester";

const view = new EditorView({ parent: editorBox });
const connection = new Connection(connected);
const suggester = new Suggester(connection);
const fail = (error: unknown) => connection.failed(error);
let isWaitingForText = false;

function openPath(): string {
  return pathField.dataset.open ?? "";
}

function keepDraft({ docChanged, state }: ViewUpdate): void {
  if (!docChanged) return;
  isWaitingForText = false;
  revertButton.hidden = !openPath();
  try {
    saveDraft(openPath(), { text: state.doc.toString(), cursor: state.selection.main.head });
  } catch {
    showStatus("The browser has no room for this text, so a reload would lose it.");
  }
}

function show(path: string, text: string, cursor = 0): void {
  pathField.value = path;
  pathField.dataset.open = path;
  rememberPath(path);
  revertButton.hidden = !(path && draftOf(path));
  const extensions = [suggester.extensions(), editing(path, text), EditorView.updateListener.of(keepDraft)];
  view.setState(EditorState.create({ doc: text, selection: { anchor: cursor }, extensions }));
  view.dispatch({ effects: EditorView.scrollIntoView(cursor, { y: "center" }) });
  showSnippets([]);
  view.focus();
}

/** A name that the repository lacks is a new file. It takes over the text so far, if that has had no name. */
async function open(path: string): Promise<void> {
  const draft = draftOf(path);
  if (draft) return show(path, draft.text, draft.cursor);
  const saved = path ? await savedText(path) : "";
  const unnamed = saved === null && !openPath() ? draftOf("") : null;
  if (unnamed) saveDraft(path, unnamed);
  show(path, saved ?? unnamed?.text ?? "", unnamed?.cursor);
}

async function revert(): Promise<void> {
  const insert = (await savedText(openPath())) ?? "";
  view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert }, selection: { anchor: 0 } });
  saveDraft(openPath(), null);
  revertButton.hidden = true;
}

function connected(): void {
  listChoices().catch(fail);
  if (isWaitingForText) open(openPath()).catch(fail);
  else if (view.state.doc.length > 0) suggester.ask(view);
  isWaitingForText = false;
}

pathField.addEventListener("input", () => listChoices().catch(fail));
pathField.addEventListener("change", () => open(pathField.value.trim()).catch(fail));
revertButton.addEventListener("click", () => revert().catch(fail));

const draft = draftOf(lastPath());
isWaitingForText = !draft && lastPath() !== "";
show(lastPath(), draft?.text ?? "", draft?.cursor);
connection.connect();
