// When the server is asked, and what the keys do with its answers.
import { isolateHistory } from "@codemirror/commands";
import type { Extension, Text } from "@codemirror/state";
import { EditorView, keymap, type ViewUpdate } from "@codemirror/view";
import { call, type Edit, type Infill } from "./api";
import type { Connection } from "./connection";
import { type NextEdit, offer, offered } from "./offers";
import { pathField, showSnippets, showStatus } from "./page";

const SIDE_CHARACTERS = 100_000; // with the earlier versions, these stay within the limit on a body
const MAX_CHARACTERS_FOR_EDITS = 60_000;
const MAX_EARLIER_VERSIONS = 6;
const PAUSE_MS = 400;

function asRange(edit: Edit, text: Text): NextEdit {
  if (edit.line >= text.lines) return { kind: "edit", from: text.length, to: text.length, text: `\n${edit.new}` };
  const { from } = text.line(edit.line + 1);
  const to = from + edit.old.length;
  const lacksLastBreak = to > text.length;
  return { kind: "edit", from, to: Math.min(to, text.length), text: lacksLastBreak ? edit.new.slice(0, -1) : edit.new };
}

export class Suggester {
  private asking = new AbortController();
  private numRequests = 0;
  /** The texts as they were before each edit. Typing on one line is one edit. */
  private earlier: Text[] = [];
  private editedLine = 0;

  constructor(private readonly connection: Connection) {}

  /** Return the extensions for a newly opened text, which has no earlier edits. */
  extensions(): Extension {
    this.asking.abort();
    this.earlier = [];
    this.editedLine = 0;
    const keys = keymap.of([
      { key: "Tab", run: (view) => this.accept(view) || this.takeEdit(view) },
      { key: "Ctrl-ArrowRight", mac: "Cmd-ArrowRight", run: (view) => this.accept(view, /^\s*(\w+|[^\w\s]+)/) },
      { key: "Escape", run: (view) => this.dismiss(view) },
      { key: "Ctrl-Space", run: (view) => this.ask(view, { manual: true }) },
    ]);
    return [offered, keys, EditorView.updateListener.of((update) => this.follow(update))];
  }

  ask(view: EditorView, { manual = false, edited = false } = {}): true {
    this.asking.abort();
    this.asking = new AbortController();
    const { selection } = view.state;
    if (selection.main.empty && selection.ranges.length === 1 && !view.composing) {
      this.suggest(view, manual, edited, this.asking.signal).catch((error) => this.connection.failed(error));
    }
    return true;
  }

  private follow(update: ViewUpdate): void {
    if (update.docChanged) this.remember(update);
    if (!(update.docChanged || update.selectionSet)) return;
    const isUndo = update.transactions.some((one) => one.isUserEvent("undo") || one.isUserEvent("redo"));
    if (update.state.field(offered)) this.asking.abort();
    else this.ask(update.view, { edited: update.docChanged && !isUndo });
  }

  private remember({ state, startState }: ViewUpdate): void {
    const line = state.doc.lineAt(state.selection.main.head).number;
    if (line !== this.editedLine) this.earlier = [...this.earlier, startState.doc].slice(-MAX_EARLIER_VERSIONS);
    this.editedLine = line;
  }

  private async suggest(view: EditorView, manual: boolean, edited: boolean, signal: AbortSignal): Promise<void> {
    const { doc, selection } = view.state;
    const at = selection.main.head;
    const place = {
      input_prefix: doc.sliceString(Math.max(0, at - SIDE_CHARACTERS), at),
      input_suffix: doc.sliceString(at, at + SIDE_CHARACTERS),
      path: pathField.dataset.open,
    };
    const id = String(++this.numRequests);
    const started = performance.now();
    const reply = await call<Infill>("infill", { ...place, manual, report_id: id, show_snippets: true }, signal);
    signal.throwIfAborted();
    const outcome = reply.why_silent ?? `${Math.round(reply.confidence * 100)}% sure`;
    showStatus(`${Math.round(performance.now() - started)} ms · ${outcome}`);
    showSnippets(reply.snippets);
    if (reply.content) {
      view.dispatch({ effects: offer.of({ kind: "ghost", id, at, text: reply.content }) });
      await call("usage", { id });
      return;
    }

    if (!(edited && this.connection.offersEdits && doc.length <= MAX_CHARACTERS_FOR_EDITS)) return;
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    const earlier = this.earlier.filter((text) => text.length <= MAX_CHARACTERS_FOR_EDITS).map(String);
    const { edit } = await call<{ edit: Edit | null }>("edit", { ...place, earlier }, signal);
    signal.throwIfAborted();
    if (edit) {
      view.dispatch({ effects: offer.of(asRange(edit, doc)) });
      showStatus(`Tab applies the next edit, at line ${edit.line + 1}.`);
    }
  }

  private accept(view: EditorView, part?: RegExp): boolean {
    const ghost = view.state.field(offered);
    if (ghost?.kind !== "ghost") return false;
    const text = (part && ghost.text.match(part)?.[0]) || ghost.text;
    const selection = { anchor: ghost.at + text.length };
    const changes = { from: ghost.at, insert: text };
    view.dispatch({ changes, selection, scrollIntoView: true, userEvent: "input.complete" });
    const report = { id: ghost.id, characters: [...text].length, whole: text === ghost.text };
    call("usage", report).catch((error) => this.connection.failed(error));
    return true;
  }

  private takeEdit(view: EditorView): boolean {
    const edit = view.state.field(offered);
    if (edit?.kind !== "edit") return false;
    const selection = { anchor: edit.from + edit.text.replace(/\n$/, "").length };
    const changes = { from: edit.from, to: edit.to, insert: edit.text };
    this.editedLine = 0;
    view.dispatch({ changes, selection, scrollIntoView: true, annotations: isolateHistory.of("full") });
    return true;
  }

  private dismiss(view: EditorView): boolean {
    this.asking.abort();
    if (!view.state.field(offered)) return false;
    view.dispatch({ effects: offer.of(null) });
    return true;
  }
}
