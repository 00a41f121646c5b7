// What is on offer in the editor: ghost text at the cursor, or a next edit. CodeMirror lays both out beside the text.
import { type EditorState, StateEffect, StateField, type Transaction } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, WidgetType } from "@codemirror/view";
import { element } from "./page";

export interface Ghost {
  kind: "ghost";
  id: string;
  at: number;
  text: string;
}

export interface NextEdit {
  kind: "edit";
  from: number;
  to: number;
  text: string;
}

export type Offer = Ghost | NextEdit | null;

export const offer = StateEffect.define<Offer>();

class Drawn extends WidgetType {
  constructor(
    readonly tag: string,
    readonly text: string,
    readonly className: string,
  ) {
    super();
  }

  override eq(other: Drawn): boolean {
    return other.text === this.text && other.className === this.className;
  }

  override get lineBreaks(): number {
    return this.text.split("\n").length - 1;
  }

  toDOM(): HTMLElement {
    return element(this.tag, this.text, this.className);
  }

  override ignoreEvent(): boolean {
    return false;
  }
}

function afterTyping(ghost: Ghost, transaction: Transaction): Ghost | null {
  const length = transaction.newDoc.length - transaction.startState.doc.length;
  const typed = transaction.newDoc.sliceString(ghost.at, ghost.at + length);
  const isTypedThrough =
    transaction.isUserEvent("input") &&
    transaction.newSelection.main.head === ghost.at + length &&
    length > 0 &&
    length < ghost.text.length &&
    ghost.text.startsWith(typed);
  return isTypedThrough ? { ...ghost, at: ghost.at + length, text: ghost.text.slice(length) } : null;
}

function decorationsOf(offered: Offer, state: EditorState): DecorationSet {
  if (!offered) return Decoration.none;
  if (offered.kind === "ghost") {
    const widget = new Drawn("span", offered.text, "ghost");
    return Decoration.set(Decoration.widget({ widget, side: 1 }).range(offered.at));
  }
  const { from, to, text } = offered;
  const removed = to > from ? [Decoration.mark({ class: "removed" }).range(from, to)] : [];
  const widget = new Drawn("div", text.replace(/^\n|\n$/g, ""), "added");
  const side = to > from || from === state.doc.length ? 1 : -1;
  const added = text
    ? [Decoration.widget({ widget, block: true, side }).range(to > from ? state.doc.lineAt(to - 1).to : from)]
    : [];
  return Decoration.set([...removed, ...added], true);
}

export const offered = StateField.define<Offer>({
  create: () => null,
  update(current, transaction) {
    const effect = transaction.effects.find((one) => one.is(offer));
    if (effect) return effect.value;
    if (current?.kind === "ghost" && transaction.docChanged) return afterTyping(current, transaction);
    return transaction.docChanged || transaction.selection ? null : current;
  },
  provide: (field) => EditorView.decorations.compute([field], (state) => decorationsOf(state.field(field), state)),
});
