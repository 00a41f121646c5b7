// The next edit: it is asked for after a pause, drawn in place, and taken with one Tab to go there and one to apply it.
import * as vscode from "vscode";
import { NEXT_EDIT } from "./protocol";
import { isServed, placeIn, type Server } from "./server";
import { settings } from "./settings";

const PAUSE_MS = 400;

interface Offer {
  editor: vscode.TextEditor;
  edits: vscode.TextEdit[];
  /** The range from the first edit to the last. */
  span: vscode.Range;
  distance: number;
}

function linesFromCursor({ selection }: vscode.TextEditor, span: vscode.Range): number {
  return Math.max(0, span.start.line - selection.active.line, selection.active.line - span.end.line);
}

function hasOnePlainCursor(editor: vscode.TextEditor): boolean {
  return editor.selections.length === 1 && editor.selection.isEmpty;
}

function isInIndentation({ document, selection }: vscode.TextEditor): boolean {
  return !document.lineAt(selection.active).text.slice(0, selection.active.character).trim();
}

/** A decoration has one line and drops spaces. */
function onOneLine(text: string): string {
  return text.replace(/\r?\n\s*/g, " ⏎ ").replaceAll(" ", "\u00a0");
}

export class NextEdit {
  private offer: Offer | undefined;
  private timer: NodeJS.Timeout | undefined;
  private asking: vscode.CancellationTokenSource | undefined;
  private readonly changeStyle = vscode.window.createTextEditorDecorationType({
    backgroundColor: new vscode.ThemeColor("diffEditor.removedTextBackground"),
    textDecoration: "line-through",
    after: { backgroundColor: new vscode.ThemeColor("diffEditor.insertedTextBackground") },
  });
  private readonly hintStyle = vscode.window.createTextEditorDecorationType({
    after: { color: new vscode.ThemeColor("editorGhostText.foreground"), fontStyle: "italic", margin: "0 0 0 2em" },
  });

  constructor(private readonly server: Server) {}

  register(): vscode.Disposable[] {
    return [
      this.changeStyle,
      this.hintStyle,
      vscode.workspace.onDidChangeTextDocument((event) => this.followChange(event)),
      vscode.window.onDidChangeTextEditorSelection((event) => this.followCursor(event.textEditor)),
      vscode.window.onDidChangeActiveTextEditor(() => this.dismiss()),
      vscode.commands.registerCommand("repotune.takeNextEdit", this.take, this),
      vscode.commands.registerCommand("repotune.dismissNextEdit", this.dismiss, this),
    ];
  }

  private followChange({ document, contentChanges, reason }: vscode.TextDocumentChangeEvent): void {
    const editor = vscode.window.activeTextEditor;
    if (editor?.document !== document || contentChanges.length === 0) return;
    this.dismiss();
    const isUndoOrRedo = reason !== undefined;
    if (!isUndoOrRedo && isServed(document) && settings(document).get("nextEdits")) {
      this.timer = setTimeout(() => this.ask(editor), PAUSE_MS);
    }
  }

  private async ask(editor: vscode.TextEditor): Promise<void> {
    const client = this.server.client;
    if (!client || !hasOnePlainCursor(editor)) return;
    this.asking = new vscode.CancellationTokenSource();
    const { token } = this.asking;
    // A team's server has no next edits, and a cancelled request is an error too.
    const place = placeIn(editor.document, editor.selection.active);
    const reply = await client.sendRequest(NEXT_EDIT, place, token).catch(() => []);
    const edits = reply.map((edit) => client.protocol2CodeConverter.asTextEdit(edit));
    if (token.isCancellationRequested || edits.length === 0 || isInIndentation(editor)) return;
    const span = edits.map((edit) => edit.range).reduce((all, range) => all.union(range));
    this.draw({ editor, edits, span, distance: linesFromCursor(editor, span) });
  }

  /** Whoever moves away from the edit does not want it. */
  private followCursor(editor: vscode.TextEditor): void {
    if (this.offer?.editor !== editor) return;
    const distance = linesFromCursor(editor, this.offer.span);
    const wouldIndent = isInIndentation(editor) && !editor.selection.active.isEqual(this.offer.span.start);
    if (distance > this.offer.distance || wouldIndent || !hasOnePlainCursor(editor)) this.dismiss();
    else this.draw({ ...this.offer, distance });
  }

  private draw(offer: Offer): void {
    this.offer = offer;
    const { editor, edits, span, distance } = offer;
    const changes = edits.map(({ range, newText }) => ({
      range,
      renderOptions: { after: { contentText: onOneLine(newText) } },
    }));
    editor.setDecorations(this.changeStyle, changes);
    const { end } = editor.document.lineAt(editor.selection.active).range;
    const contentText = distance === 0 ? "Tab to apply" : `Tab to the edit at line ${span.start.line + 1}`;
    const hint = { range: new vscode.Range(end, end), renderOptions: { after: { contentText } } };
    editor.setDecorations(this.hintStyle, [hint]);
    vscode.commands.executeCommand("setContext", "repotune.hasNextEdit", true);
  }

  private dismiss(): void {
    clearTimeout(this.timer);
    this.asking?.cancel();
    if (!this.offer) return;
    this.offer.editor.setDecorations(this.changeStyle, []);
    this.offer.editor.setDecorations(this.hintStyle, []);
    this.offer = undefined;
    vscode.commands.executeCommand("setContext", "repotune.hasNextEdit", false);
  }

  private async take(): Promise<void> {
    if (!this.offer) {
      // The key was pressed just as the offer went.
      await vscode.commands.executeCommand("tab");
      return;
    }
    const { editor, edits, span } = this.offer;
    if (linesFromCursor(editor, span) > 0) {
      editor.selection = new vscode.Selection(span.start, span.start);
      editor.revealRange(span, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
      return;
    }
    this.dismiss();
    await editor.edit((builder) => {
      for (const { range, newText } of edits) {
        // Unlike a replacement, this leaves no selection that the next key would delete.
        builder.delete(range);
        builder.insert(range.end, newText);
      }
    });
  }
}
