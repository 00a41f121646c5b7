// Ghost text. VS Code draws and inserts it; this keeps one suggestion as it is typed through, and reports its fate.
import * as vscode from "vscode";
import { ACCEPTED, SHOWN } from "./protocol";
import { placeIn, type Server } from "./server";

const AFTER_ACCEPTING = "repotune.afterAccepting";

type Items = vscode.InlineCompletionItem[] | vscode.InlineCompletionList | null | undefined;

interface Suggestion {
  document: vscode.TextDocument;
  /** The offset up to which the suggestion has been typed or accepted. */
  offset: number;
  /** What is left of each alternative from there on. */
  rests: string[];
  isManual: boolean;
  isCounted: boolean;
}

/** A part of a suggestion that one change has inserted. */
interface Piece {
  position: vscode.Position;
  text: string;
}

export class Suggestions {
  private current: Suggestion | undefined;
  private lastPiece: Piece | undefined;
  private isMenuOpen = false;

  constructor(private readonly server: Server) {}

  register(): vscode.Disposable[] {
    this.server.middleware.provideInlineCompletionItems = (document, position, context, token, next) =>
      this.provide(document, position, context, token, async () => next(document, position, context, token));
    return [
      vscode.workspace.onDidChangeTextDocument((event) => this.follow(event)),
      vscode.commands.registerCommand(AFTER_ACCEPTING, this.reportAccepted, this),
    ];
  }

  private async provide(
    document: vscode.TextDocument,
    position: vscode.Position,
    context: vscode.InlineCompletionContext,
    token: vscode.CancellationToken,
    ask: () => Promise<Items>,
  ): Promise<vscode.InlineCompletionItem[]> {
    this.isMenuOpen = context.selectedCompletionInfo !== undefined;
    const editor = vscode.window.activeTextEditor;
    // A suggestion is for one place, and VS Code would insert it at every cursor.
    if (editor?.document === document && editor.selections.length > 1) return [];

    const offset = document.offsetAt(position);
    const isManual = context.triggerKind === vscode.InlineCompletionTriggerKind.Invoke;
    const goesOn = this.current?.document === document && this.current.offset === offset;
    if (!goesOn || (isManual && !this.current?.isManual)) {
      // The alternatives to what is on screen are the same offer.
      const isCounted = goesOn && this.current?.isCounted === true;
      this.current = undefined;
      const version = document.version;
      const reply = await ask();
      const rests = (Array.isArray(reply) ? reply : (reply?.items ?? [])).map((item) => String(item.insertText));
      if (token.isCancellationRequested || document.version !== version || rests.length === 0) return [];
      this.current = { document, offset, rests, isManual, isCounted };
    }
    return this.current ? this.show(this.current, position, context.selectedCompletionInfo) : [];
  }

  /** While the menu is open, VS Code shows only what extends its selected entry. */
  private show(
    suggestion: Suggestion,
    position: vscode.Position,
    selected: vscode.SelectedCompletionInfo | undefined,
  ): vscode.InlineCompletionItem[] {
    const { document } = suggestion;
    const range = selected?.range ?? new vscode.Range(position, position);
    const begun = document.getText(new vscode.Range(range.start, position));
    const fitting = suggestion.rests.filter((rest) => (begun + rest).startsWith(selected?.text ?? ""));
    if (fitting.length > 0 && !suggestion.isCounted) {
      suggestion.isCounted = true;
      this.server.notify(SHOWN, {});
    }
    return fitting.map((rest) => {
      const command = { title: "", command: AFTER_ACCEPTING, arguments: [document] };
      return new vscode.InlineCompletionItem(begun + rest, range, command);
    });
  }

  private follow({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    const suggestion = this.current;
    const [change] = contentChanges;
    if (suggestion?.document !== document || !change) return;
    this.current = undefined;
    this.lastPiece = undefined;

    const numReplaced = suggestion.offset - change.rangeOffset;
    if (contentChanges.length > 1 || numReplaced < 0 || numReplaced > change.rangeLength) return;
    const text = change.text.slice(numReplaced);
    const matching = suggestion.rests.filter((rest) => text && rest.startsWith(text));
    if (matching.length === 0) return;

    const piece = { position: document.positionAt(suggestion.offset), text };
    const rests = matching.map((rest) => rest.slice(text.length)).filter(Boolean);
    this.lastPiece = piece;
    if (rests.length < matching.length) return;
    this.current = { ...suggestion, offset: suggestion.offset + text.length, rests };
    // No stable event reports a partial accept. A key gives one letter, or brackets or spaces, but never a word.
    const isTyped = [...text].length === 1 || !/\w/.test(text) || numReplaced > 0 || this.isMenuOpen;
    if (suggestion.isCounted && !isTyped) this.report(document, piece, false);
  }

  private reportAccepted(document: vscode.TextDocument): void {
    if (this.lastPiece) this.report(document, this.lastPiece, true);
    this.lastPiece = undefined;
    this.current = undefined;
  }

  /** The report waits a turn, so that the server has heard of the change first. */
  private report(document: vscode.TextDocument, { position, text }: Piece, whole: boolean): void {
    setTimeout(() => this.server.notify(ACCEPTED, { ...placeIn(document, position), text, whole }));
  }
}
